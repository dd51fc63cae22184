"""Draws docs/images from the demo cases, by driving the real window. Needs the dev extras and a display.

    xvfb-run -a -s "-screen 0 1600x1000x24" python docs/make_pictures.py [FOLDER]

FOLDER keeps the demo cases, so that a second run need not make them again. To check the layout at 200 %, set
QT_SCALE_FACTOR=2 on a screen of 2732x1536, look at the pictures and discard them.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

from toothstudio.case.folder import Case
from toothstudio.case.meshes import original_meshes
from toothstudio.case.teeth import current_teeth, jaw
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.volume import Volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.volumes import read_nifti, write_nifti
from toothstudio.jobs.demo import demo_input, run_demo
from toothstudio.jobs.teeth import segment_teeth
from toothstudio.training.cleft import demo_cleft
from toothstudio.training.intraoral_scan import random_pose, simulate_intraoral_scan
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


def earlier_visit(folder: Path) -> Path:
    """The demo patient before treatment: the scan is warped so that the incisors lean 2 mm further out."""
    if not folder.exists():
        scan = read_nifti(demo_input("teeth"))
        points = transform_points(
            scan.affine, np.indices(scan.voxels.shape, np.float32).transpose(1, 2, 3, 0)
        )
        x, _, z = np.moveaxis(points, -1, 0)
        points[..., 1] += 2 * np.exp(-((x / 16) ** 2)) * np.clip(1 - np.abs(z) / 20, 0, 1)
        indices = np.moveaxis(transform_points(np.linalg.inv(scan.affine), points), -1, 0)
        warped = ndimage.map_coordinates(scan.voxels, indices, order=1, mode="nearest")
        write_nifti(Volume(warped, scan.affine), folder.with_suffix(".nii.gz"))
        segment_teeth(folder.with_suffix(".nii.gz"), folder)
    return folder


def dentists_pictures(user: Driver) -> None:
    user.press(user.window.start_page.demos["teeth"])
    model, slices = user.workspace.model, user.workspace.slices
    user.click_chart("16")
    user.press(model.view_buttons["Right"])
    save(user, "window")
    user.go(Step.CORRECT)
    user.select(slices.zoom, "Tooth's axis")
    user.press(user.panel.modes.buttons["paint"])
    save(user, "correct")
    user.select(slices.zoom, "All teeth")
    user.go(Step.MEASURE)
    user.press(model.view_buttons["Front"])
    user.press(model.beside.buttons["panorama"])
    for name in ("13", "23"):
        tooth = user.state.scene.get().teeth[name]
        user.click_on(np.add(tooth.centre, np.multiply(tooth.axis, 7)))
    save(user, "measure")
    user.press(user.window.header.undo)
    user.press(model.beside.buttons["panorama"])


def intraoral_scan(case: Case, path: Path) -> Path:
    """Of the demo's upper jaw, in a pose of its own. Tooth 22 has moved since the CBCT."""
    teeth = {name: tooth for name, tooth in current_teeth(case).items() if jaw(tooth) == "upper"}
    meshes = {name: mesh for name, mesh in original_meshes(case).items() if name in teeth}
    meshes["22"] = Mesh(meshes["22"].vertices + np.array([0.2, -0.6, 0]), meshes["22"].faces)
    write_mesh(simulate_intraoral_scan(meshes, teeth, 0, palate=True).transformed(random_pose(0)), path)
    return path


def fusion_picture(user: Driver, folder: Path) -> None:
    user.go(Step.FUSE)
    user.browse(user.panel.choose, intraoral_scan(user.state.case, folder / "upper.stl"))
    save(user, "fuse")
    user.press(user.window.header.undo)


def orthodontists_pictures(user: Driver, earlier: Path) -> None:
    model = user.workspace.model
    user.go(Step.MOVEMENT)
    user.browse(user.panel.choose, earlier)
    save(user, "movement")
    user.go(Step.CURVATURE)
    user.press(model.view_buttons["Upper"])
    save(user, "curvature")
    user.press(model.view_buttons["Front"])
    user.go(Step.CROP)
    user.select(user.panel.shape, "Crowns")
    user.select(user.panel.finish, "Add a printable base")
    user.press(user.panel.apply)
    save(user, "crop")


def technicians_pictures(user: Driver, folder: Path) -> None:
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
    user.go(Step.PLATE)
    user.press(user.workspace.model.view_buttons["Tilted"])
    save(user, "plate")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kept = Path(sys.argv[1]) if len(sys.argv) > 1 else folder
        application = QApplication([])
        user = Driver(folder)
        for kind in ("teeth", "palate"):
            shutil.copytree(run_demo(kind, kept / f"Demo {kind}").folder, user.home / f"Demo {kind}")
        dentists_pictures(user)
        fusion_picture(user, folder)
        orthodontists_pictures(user, earlier_visit(kept / "Earlier"))
        technicians_pictures(user, folder)
        user.press(user.window.header.close_case)
        save(user, "start")
        user.close()
        application.quit()


if __name__ == "__main__":
    main()
