"""Time and peak memory of every feature through every interface, and of the baselines, as Markdown tables.

xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/speed.py WORK [--bundle APP] [--shared SHARED]

WORK keeps the inputs, which take some minutes to make, and each figure as it comes, so a stopped run resumes.
Delete WORK/figures.json to time again. Needs the dev extras and xwininfo. This process stays small, since
its children would count its memory as theirs.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from measuring import COMMAND, measured, seconds_to_window
from speed_features import commands

HERE = Path(__file__).resolve().parent
SIZES = ("small", "large")
INPUTS = ("scan", "case", "video.mp4", "cast.stl", "jaw.stl", "jaw-again.stl")
REAL_FIELD_MM = (120, 120, 90)


def evaluated(module: str, expression: str) -> dict:
    """In a process of its own."""
    script = f"import json; from pathlib import Path; from {module} import *; print(json.dumps({expression}))"
    return json.loads(measured([sys.executable, "-c", script], HERE)[1].splitlines()[-1])


def time_feature(program: tuple, interface: str, feature: str, inputs: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(inputs / "case", Path(folder, "case"))
        if program:
            return measured([*program, *commands(inputs)[feature]], Path(folder))[0]
        if (interface, feature) == ("window", "start-up"):
            return {"seconds": seconds_to_window()}
        script = [sys.executable, HERE / "speed_features.py", interface, feature, inputs]
        figures, printed = measured(script, Path(folder))
        return {"seconds": float(printed.split()[-1]), "peak_gb": figures["peak_gb"]}


def against_nnunet(shared: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        ours = measured([*COMMAND, "teeth", shared / "data/check/cbct-real/dicom", "-o", folder])[0]
    patch, count = evaluated("nnunet_baseline", f"[patch_seconds(), patches_for({REAL_FIELD_MM})]")
    return {
        "ours": ours,
        "theirs": {"seconds": patch * count},
        "note": f"extrapolated: {count} patches of {patch:.1f} s",
    }


def against_sift(shared: Path) -> dict:
    clip = shared / "data/check/palate-clips/left-mirror"
    with tempfile.TemporaryDirectory() as folder:
        ours = measured([*COMMAND, "palate", clip / "video.mp4", "-o", folder, "--mirror"])[0]
        theirs = evaluated("sift_baseline", f"sift_baseline(Path({folder!r}), Path({str(clip)!r}), False)")
    return {"ours": ours, "theirs": theirs, "note": f"its points are {theirs.get('sparse_mean_mm')} mm off"}


def against_vtk(what: str, size: str) -> dict:
    meshes = f"*mesh_pair(*SIZES[{size!r}])[:{1 if what == 'curvature' else 2}]"
    ours, theirs = (evaluated("vtk_baseline", f"{whose}_{what}({meshes})") for whose in ("our", "vtk"))
    return {"ours": ours, "theirs": theirs, "note": ""}


def seconds(figures: dict) -> str:
    value = figures["seconds"]
    return f"{value:.0f} s" if value >= 10 else f"{value:.2g} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--bundle", type=lambda text: Path(text).resolve(), help="the built app's folder")
    parser.add_argument("--shared", type=lambda text: Path(text).resolve(), help="for nnU-Net and SIFT")
    options = parser.parse_args()
    for path in (options.work / size / name for size, name in product(SIZES, INPUTS)):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            measured([sys.executable, HERE / "speed_inputs.py", path])
    record = options.work / "figures.json"
    kept = json.loads(record.read_text()) if record.exists() else {}

    def once(name: str, measure: Callable[[], dict]) -> dict:
        if name not in kept:
            kept[name] = measure()
            record.write_text(json.dumps(kept, indent=1))
        return kept[name]

    programs: dict[str, tuple] = {"api": (), "command": COMMAND, "window": ()}
    if options.bundle:
        programs["bundle"] = (options.bundle / "toothstudio",)
    print("| Feature | Input |", *(f"{name} |" for name in programs), "Memory |")
    print("| --- " * (len(programs) + 3) + "|")
    for feature, size in product(commands(Path()), SIZES):
        if (feature, size) != ("start-up", "large"):
            row = [
                once(
                    f"{feature} {size} {way}",
                    partial(time_feature, program, way, feature, options.work / size),
                )
                for way, program in programs.items()
            ]
            memory = f"{row[1]['peak_gb']:.1f} GB; {row[2].get('peak_gb', 0):.1f} GB |"
            print(f"| {feature} | {size} |", *(f"{seconds(each)} |" for each in row), memory, flush=True)
    if options.bundle:
        opening = once("bundle's window", lambda: {"seconds": seconds_to_window(programs["bundle"])})
        print(f"\nThe bundle's window opens in {seconds(opening)}.")

    contests = {
        f"VTK {w}, {s}": partial(against_vtk, w, s) for w, s in product(("curvature", "error_map"), SIZES)
    }
    if options.shared:
        contests |= {
            "nnU-Net": partial(against_nnunet, options.shared),
            "SIFT": partial(against_sift, options.shared),
        }
    print("\n| Baseline | Its time | Ours | Times as fast | Note |\n" + "| --- " * 5 + "|")
    for name, contest in contests.items():
        ours, theirs, note = once(name, contest).values()
        ratio = theirs["seconds"] / ours["seconds"]
        print(f"| {name} | {seconds(theirs)} | {seconds(ours)} | {ratio:.2f} | {note} |", flush=True)


if __name__ == "__main__":
    main()
