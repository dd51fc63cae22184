"""Draws docs/images from the demo cases, by driving the real window. Needs the dev extras and a display.

    xvfb-run -a -s "-screen 0 1600x1000x24" python docs/make_pictures.py [FOLDER]

FOLDER keeps the demo cases, so that a second run need not make them again.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from toothstudio.io.meshes import write_mesh
from toothstudio.jobs.demo import demo_input, run_demo
from toothstudio.training.cleft import demo_cleft
from toothstudio.ui.state import Step

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "tests"))

from window_driver import Driver  # noqa: E402


def save(user: Driver, name: str) -> None:
    user.settle()
    QTest.qWait(400)  # The 3D view returns to full detail after a drag.
    path = DOCS / "images" / f"{name}.png"
    user.window.grab().save(str(path))
    with Image.open(path) as picture:
        small = picture.convert("RGB")
    if name != "window":  # The README's picture keeps all its colours.
        small = small.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    small.save(path, optimize=True)


def teeth_pictures(user: Driver) -> None:
    user.press(user.window.start_page.demos["teeth"])
    model = user.workspace.model
    user.click(model.chart, model.chart.cells()["16"].center())
    user.press(model.view_buttons["Right"])
    save(user, "window")
    user.go(Step.CURVATURE)
    user.press(model.view_buttons["Upper"])
    save(user, "curvature")
    user.go(Step.CROP)
    user.press(model.view_buttons["Front"])
    user.move_side(1, 2, user.state.scene.get().surfaces["11"].centre[2] + 4)
    save(user, "crop")


def palate_pictures(user: Driver, folder: Path) -> None:
    user.drop(demo_input("palate"))
    user.describe_demo_video()
    save(user, "video")
    user.drop(user.home / "Demo palate")
    user.go(Step.SIZE)
    user.mark_demo_lengths()
    save(user, "size")
    user.press(user.panel.apply)
    user.go(Step.COMPARE)
    write_mesh(demo_cleft().tissue, folder / "true-shape.stl")
    user.browse(user.panel.choose, folder / "true-shape.stl")
    save(user, "compare")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kept = Path(sys.argv[1]) if len(sys.argv) > 1 else folder
        application = QApplication([])
        user = Driver(folder)
        for kind in ("teeth", "palate"):
            shutil.copytree(run_demo(kind, kept / f"Demo {kind}").folder, user.home / f"Demo {kind}")
        teeth_pictures(user)
        palate_pictures(user, folder)
        user.press(user.window.header.close_case)
        save(user, "start")
        user.close()
        application.quit()


if __name__ == "__main__":
    main()
