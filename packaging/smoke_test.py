"""Use a built app as a new user would. Run it with the project's Python, and on Linux with sudo.

On Linux it needs Xvfb, xdotool and Tesseract.
"""

import argparse
import json
import runpy
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import trimesh
from desktop import SIZE, Desktop, virtual_desktop
from scipy.cluster.hierarchy import fclusterdata
from stranger import SmokeError, Stranger, expect, wait_for

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "assets/demo"
TEETH_CASE = "Zähne 歯"
TEETH, PALATE = (json.loads((DEMO / f"{kind}.json").read_bytes()) for kind in ("teeth", "palate"))


def set_size(user: Stranger, case: Path) -> None:
    """From the demo's lengths between its three yellow spots."""
    mesh = trimesh.load_mesh(case / "palate-unscaled.ply")
    red, green, blue, _ = mesh.visual.vertex_colors.astype(float).T
    yellowness = (green - blue) / (red + 50)
    yellow = mesh.vertices[yellowness > 0.55 * yellowness.max()]
    spot = fclusterdata(yellow, 3, "maxclust")
    spots = sorted(tuple(yellow[spot == n].mean(0)) for n in (1, 2, 3))
    right, front, left = ("{:.3f},{:.3f},{:.3f}".format(*place) for place in spots)
    across, slanting = (length["mm"] for length in PALATE["lengths"])
    user.run("scale", case, "--length", right, left, across, front, left, slanting)


def expect_teeth(folder: Path) -> None:
    found = {path.stem[-2:]: trimesh.load_mesh(path) for path in folder.glob("*.stl")}
    expect(found.keys() == TEETH.keys(), f"The teeth are {sorted(found)}.")
    for number, tooth in found.items():
        miss = np.linalg.norm(tooth.center_mass - TEETH[number]["centre"])
        expect(tooth.is_watertight and miss < 1, f"Tooth {number} is open, or {miss:.1f} mm from its place.")


def expect_plate(folder: Path) -> None:
    plate = trimesh.load_mesh(next(folder.glob("*plate.stl")))
    expect(
        plate.is_watertight and 35 < plate.extents.max() < 60, f"The plate is open, or {plate.extents} mm."
    )
    expect(next(folder.glob("*plate.pdf")).stat().st_size > 10_000, "The plate's sheet is empty.")


def doctor(user: Stranger, without_opengl: bool) -> None:
    expect("demo" in user.run("--help"), "The help lists no demo.")
    printed = user.run("doctor", status=int(without_opengl))
    print(printed)
    verdict = "Needs attention: OpenGL." if without_opengl else "No faults"
    expect(verdict in printed and "ok    SAM" in printed, "The doctor found a fault, or no SAM.")


def teeth(user: Stranger) -> None:
    case = TEETH_CASE
    user.run("demo", "teeth", "-o", case)
    user.run("export", case, "-o", "teeth")
    expect_teeth(user.home / "teeth")
    for form in ("ply", "obj", "3mf", "glb"):
        user.run("export", case, "-o", form, "--format", form, "--only", "11", "--decimate", 0.05)
    user.run("measure", case, "-o", "sizes.csv")
    meshes = (next((user.home / form).glob("*11.*")) for form in ("3mf", "teeth"))
    expect(
        json.loads(user.run("compare", *meshes, "--json"))["mean_mm"] < 0.05, "A tooth differs from itself."
    )


def palate(user: Stranger) -> None:
    case = "Gaumen 口蓋"
    user.run("demo", "palate", "-o", case)
    set_size(user, user.home / case)
    user.run("plate", case, "-o", "plate.stl", "--label", "AB 1")
    expect_plate(user.home)
    user.run("export", case, "-o", "palate", "--format", "3mf")
    user.run("marker", "-o", "marker.pdf")


def sam(user: Stranger) -> None:
    clicks = [f"--click={x},{y}" for x, y in PALATE["clicks"]]
    clip = shutil.copy(DEMO / "palate.mp4", user.home)
    printed = user.run("palate", clip, "-o", "clicked", "--mirror", "--cleft", "left", *clicks)
    expect("The whole gum ridge was seen" in printed, printed)


def learning(user: Stranger) -> None:
    """Goes on from `teeth`, whose results stand in for a clinic's own labels and intra-oral scan."""
    helpers = runpy.run_path(str(ROOT / "tests/labelled_scans.py"))
    for name, number, part in (("one", 34, "Tr"), ("two", 44, "Ts")):
        pair = helpers["round_tooth"](user.home / TEETH_CASE, number)
        helpers["save_pair"](user.home / "labelled", name, *pair, part=part)
    user.run(
        "train", "tooth-delineator", "-o", "models", "--data", "labelled", "--simulated", 0, "--steps", 2
    )
    expect((user.home / "models/tooth-delineator-losses.png").exists(), "Training drew no loss curves.")
    expect("dice" in user.run("evaluate", "labelled", "--models", "models", "--json"), "There are no scores.")
    upper = trimesh.util.concatenate(
        [trimesh.load_mesh(path) for path in user.home.glob("teeth/*-[12]?.stl")]
    )
    crowns = upper.triangles_center[:, 2] < upper.bounds[0, 2] + 9
    upper.submesh([crowns], append=True).export(user.home / "crowns.stl")
    print(user.run("fuse", TEETH_CASE, "crowns.stl"))


def finished(user: Stranger, kind: str) -> Path:
    result = f"Documents/ToothStudio/Demo {kind}/{kind}*"
    return wait_for(lambda: next(user.home.glob(result), None), f"the window's {kind} demo")


def export_by_mouse(user: Stranger, desktop: Desktop, button: str, name: str, files: str, count: int) -> Path:
    (folder := user.home / name).mkdir()
    folder.chmod(0o777)
    desktop.click(button)
    desktop.type(f"{folder}\t", "Export to which folder")
    desktop.click("Choose", -1, SIZE[0])
    wait_for(lambda: len(list(folder.glob(files))) == count, f"the files in {name}", seconds=120)
    return folder


def window_by_mouse(user: Stranger, desktop: Desktop) -> None:
    everywhere = SIZE[0]
    with user.started("toothstudio"):
        desktop.click("Try the demo", 0, everywhere)
        finished(user, "teeth")
        desktop.places("28 teeth")
        desktop.click("Curvature")
        desktop.xdotool("sleep", 5)
        desktop.keep("teeth")
        desktop.click("Export")
        expect_teeth(export_by_mouse(user, desktop, "Export to a folder", "window teeth", "[!.]*.stl", 28))

        desktop.click("Close", 0, everywhere)
        desktop.click("Try the demo", 1, everywhere)
        case = finished(user, "palate").parent
        desktop.places("Next Set the size")
        desktop.keep("palate")
        desktop.click("Close", 0, everywhere)
        set_size(user, case)
        desktop.click("Try the demo", 1, everywhere)
        desktop.places("Undo size", everywhere)
        desktop.click("Plate")
        desktop.places("checks passed")
        desktop.keep("plate")
        expect_plate(export_by_mouse(user, desktop, "Export the plate", "window plate", "[!.]*.pdf", 1))

        desktop.click("About", 0, everywhere)
        desktop.click("Check this computer", 0, everywhere)
        desktop.places("No faults were found", everywhere)
        desktop.keep("doctor")


def window_by_itself(user: Stranger) -> None:
    for kind in ("teeth", "palate"):
        with user.started("toothstudio-window", "demo", kind) as window:
            finished(user, kind)
            expect(window.poll() is None, "The window has closed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["doctor", "teeth", "learning", "palate", "sam", "window"]
    parser.add_argument("app", type=Path, help="the folder that holds the program")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--without-opengl", action="store_true", help="expect that fault, and open no window")
    parser.add_argument("--screenshots", type=Path, help="a folder to keep them in")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        user = Stranger(options.app.absolute(), Path(home))
        print("As nobody, with no network." if user.isolated else "As you, and the network is not cut.")
        parts = {
            "doctor": lambda user: doctor(user, options.without_opengl),
            "teeth": teeth,
            "palate": palate,
        }
        parts |= {"learning": learning, "sam": sam, "window": window_by_itself}
        if sys.platform == "linux":
            desktop = stack.enter_context(virtual_desktop(options.screenshots))
            user.environment["DISPLAY"] = desktop.display
            parts["window"] = lambda user: window_by_mouse(user, desktop)
        for name in options.only:
            if not (name == "window" and options.without_opengl):
                parts[name](user)
                print(f"Passed: {name}.", flush=True)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main()
    except SmokeError as error:
        sys.exit(f"Failed: {error}")
