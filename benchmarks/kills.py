"""Kills real jobs, or their workers, at random moments, and checks that nothing finished is lost.

python benchmarks/kills.py [--teeth 88] [--palate 12]
"""

import argparse
import hashlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import toothstudio as ts
from toothstudio.case.folder import is_case, read_case
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti, write_nifti

_EDITS = 12


def work(kind: str, folder: Path) -> None:
    """A job and then edits, from wherever the case stands. Says how far it has surely come."""

    def announce(*_: object) -> None:
        record = read_case(folder).record
        print(len(record.stages), len(record.edits), flush=True)

    if kind == "palate":
        case = ts.run_demo(kind, folder, on_progress=announce)
    else:
        case = ts.segment_teeth(
            folder.parent / "scan.nii.gz", folder, resolution_mm=0.3, on_progress=announce
        )
    for edit in range(len(case.record.edits), _EDITS):
        if kind == "teeth" and edit % 2:
            ts.renumber_tooth(folder, next(iter(ts.current_teeth(read_case(folder)))), 31 + edit // 2)
        else:
            ts.crop_case(folder, ts.Plane((0, 0, 14 - edit / 2), (0, 0, 1)))
        announce()


def start(kind: str, folder: Path) -> psutil.Popen:
    command = [sys.executable, __file__, "--work", kind, folder]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def announced(lines: Iterable[str]) -> Iterator[tuple[int, ...]]:
    return (tuple(map(int, line.split())) for line in lines)


def result(folder: Path) -> str:
    paths = sorted([*folder.glob("teeth/*"), *folder.glob("*.ply"), *folder.glob("*.nii.gz")])
    return hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in paths)).hexdigest()


def kill_often(kind: str, kills: int, scratch: Path) -> None:
    assert not start(kind, scratch / f"{kind}-undisturbed").wait()
    wanted = result(scratch / f"{kind}-undisturbed")
    chance, killed, lingered, cases = random.Random(0), Counter(), 0.0, 0
    while killed.total() < kills:
        folder, reached = scratch / f"{kind}-{cases}", (0, 0)
        while True:
            app = start(kind, folder)
            # Steps last from milliseconds to a minute, so a few go by first, and the delay has any size.
            for _ in range(chance.randrange(3)):
                reached = next((now for now in announced(app.stdout) if now > reached), reached)
            with suppress(psutil.TimeoutExpired):
                app.wait(10 ** chance.uniform(-2.5, 0.5) if killed.total() < kills else None)
                break
            workers = app.children()
            with suppress(psutil.NoSuchProcess):
                (workers[0] if workers and chance.random() < 0.3 else app).kill()
            reached, died = max([reached, *announced(app.stdout)]), time.perf_counter()
            app.wait()
            while any(map(is_working, workers)):
                assert time.perf_counter() - died < 30, "a worker outlived the app"
                time.sleep(0.01)
            lingered = max(lingered, time.perf_counter() - died)
            case = ts.open_case(folder) if is_case(folder) else None
            held = (len(case.record.stages), len(case.record.edits)) if case else (0, 0)
            assert held >= reached, "finished work was lost"
            assert not (case and case.finished) or ts.current_meshes(case)
            killed["while editing" if case and case.finished else f"after {held[0]} stages"] += 1
        assert not app.wait() and result(folder) == wanted, "the result differs"
        cases += 1
    print(
        f"{kind}: {killed.total()} kills in {cases} cases, all the same bytes: {dict(sorted(killed.items()))}"
    )
    print(f"  a worker outlived its app by at most {lingered:.2f} s", flush=True)


def is_working(process: psutil.Process) -> bool:
    """A dead one may wait a second or two to be reaped."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teeth", type=int, default=88)
    parser.add_argument("--palate", type=int, default=12)
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work[0], Path(options.work[1]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        scan = read_nifti(ts.demo_input("teeth"))
        box, grid = scan.grid.part_covering(np.array([(12, 3, -4), (30, 30, 22)]))
        write_nifti(Volume(scan.voxels[box], grid.affine), Path(scratch, "scan.nii.gz"))
        for kind in ("teeth", "palate"):
            if kills := getattr(options, kind):
                kill_often(kind, kills, Path(scratch))


if __name__ == "__main__":
    main()
