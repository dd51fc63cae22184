"""How quickly the real window answers. Needs the dev extras. speed.py times its jobs.

xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/window.py TEETH_CASE SCAN
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import trimesh
from PySide6.QtCore import QPoint, QPointF, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from toothstudio.ui.state import Step

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from window_driver import LEFT, NO_KEYS, Driver

_TRIANGLES = 1_000_000
_DRAG_MOVES = 80


@contextmanager
def timing(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start:.2f} s", flush=True)


def dragging(user: Driver) -> None:
    plotter, frames = user.viewport.plotter, []
    watcher = plotter.renderer.AddObserver("EndEvent", lambda *_: frames.append(time.perf_counter()))
    QTest.mousePress(plotter, LEFT, NO_KEYS, QPoint(20, 20))
    for move in range(_DRAG_MOVES):
        QTest.mouseMove(plotter, QPoint(40 + 4 * move, 20))
        QApplication.processEvents()
    QTest.mouseRelease(plotter, LEFT, NO_KEYS)
    plotter.renderer.RemoveObserver(watcher)
    print(f"dragging: {min(len(frames) - 1, _DRAG_MOVES) / np.ptp(frames):.1f} frames a second", flush=True)


def correcting(user: Driver) -> None:
    user.click_chart("36")
    user.go(Step.CORRECT)
    centre = user.state.scene.get().teeth["36"].centre
    with timing("deleting a tooth"):
        user.press(user.panel.delete)
    user.press(user.panel.modes.buttons["add"])
    axial = user.workspace.slices.views[0]
    with timing("adding it with a click"):
        user.click(axial, QPointF(axial.project(np.array([centre]))[0]))
        user.settle()
    assert user.state.selected.get(), user.notice


def maps(user: Driver, case: Path, scratch: Path) -> None:
    """On as many of the case's teeth as make a million triangles, against a bumpy copy in another pose."""
    teeth = []
    for path in sorted((case / "teeth").iterdir()):
        if sum(len(tooth.faces) for tooth in teeth) < _TRIANGLES:
            teeth.append(trimesh.load_mesh(path).subdivide())
    mesh = trimesh.util.concatenate(teeth)
    mesh.export(scratch / "mesh.ply")
    mesh.vertices += 0.1 * np.sin(mesh.vertices[:, ::-1])
    mesh.apply_transform(trimesh.transformations.rotation_matrix(0.7, (1, 2, 3))).export(
        scratch / "other.ply"
    )
    with timing(f"opening {len(mesh.faces):,} triangles"):
        user.drop(scratch / "mesh.ply")
    dragging(user)
    with timing("curvature"):
        user.go(Step.CURVATURE)
    user.go(Step.COMPARE)
    with timing("error map, with reading and aligning the reference"):
        user.browse(user.panel.choose, scratch / "other.ply")
    assert user.state.shading.get(), user.notice


def during_a_job(user: Driver, scan: Path) -> None:
    user.drop(scan)
    user.click(user.panel.start)
    user.midway(lambda: user.state.progress.get().fraction > 0.3)
    with timing("cancelling"):
        user.press(user.panel.cancel)
    user.drop(scan)
    ticks: list[float] = []
    timer = QTimer(interval=5, timeout=lambda: ticks.append(time.perf_counter()))
    timer.start()
    with timing("finding the teeth"):
        user.press(user.panel.start)
    timer.stop()
    print("longest stalls meanwhile, in ms:", np.sort(np.diff(ticks) * 1000)[:-6:-1].round(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("scan", type=Path)
    options = parser.parse_args()
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        case = shutil.copytree(options.case, scratch / "case")
        user = Driver(scratch)
        user.settle()
        with timing("opening the case"):
            user.drop(case)
        dragging(user)
        correcting(user)
        maps(user, options.case, scratch)
        during_a_job(user, options.scan)
        user.close()
    application.quit()


if __name__ == "__main__":
    main()
