"""Opening things in the window: good files, bad files, and jobs that are cancelled."""

import subprocess
import sys
import threading

import psutil
import pytest
import trimesh
from mesh_shapes import cast, resized, saved
from PySide6.QtWidgets import QMessageBox
from scan_files import dicom_slices, sample, save
from window_cases import ball, teeth_case

from toothstudio.io.volumes import read_nifti
from toothstudio.jobs.demo import demo_input
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def test_bad_files_give_plain_messages_and_leave_the_open_case(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case"))
    (tmp_path / "broken").mkdir()
    for name in ("scan.nii.gz", "clip.mp4", "cast.stl", "notes.txt", "broken/case.json"):
        (tmp_path / name).write_bytes(b"not what its name says")
        user.drop(tmp_path / name)
        assert user.notice
        assert "Traceback" not in user.notice
        assert "fault in ToothStudio" not in user.notice
        user.press(user.window.notices.dismiss)
        assert not user.notice
    user.drop(tmp_path / "gone")
    assert "does not exist" in user.notice
    user.drop(tmp_path / "clip.mp4", tmp_path / "cast.stl")
    assert "one thing at a time" in user.notice
    assert user.state.case.label == "Balls"
    assert not user.home.exists()


def test_a_chosen_volume_is_imported_without_the_patients_name(user, tmp_path):
    export, wanted = tmp_path / "Jane Doe", sample(1, (30, 28, 26))
    save(dicom_slices(sample(0, (24, 24, 24)), SeriesDescription="Upper jaw"), export / "a")
    save(dicom_slices(wanted, SeriesDescription="Lower jaw"), export / "b")
    user.browse(user.window.start_page.scan_folder, export)
    assert "Doe" in user.workspace.scan_card.patient.text()
    assert not user.panel.start.isEnabled()
    user.click(next(b for b in user.workspace.scan_card.volumes.buttons.values() if "Lower jaw" in b.text()))
    (tmp_path / "elsewhere").mkdir()
    user.browse(user.panel.change_place, tmp_path / "elsewhere")
    user.click(user.panel.start)
    user.midway(lambda: user.workspace.slices.views[0].slice)
    assert user.window.windowTitle() == "Case 1 – ToothStudio"
    user.press(user.window.header.close_case)
    user.window.close()

    case = tmp_path / "elsewhere" / "Case 1"
    assert read_nifti(case / "scan.nii.gz").voxels.size == wanted.voxels.size
    for file in (case / "case.json", tmp_path / "window.ini"):
        assert "Doe" not in file.read_text()


def test_cancelling_before_anything_is_saved_returns_to_the_form(user):
    user.drop(demo_input("teeth"))
    user.click(user.panel.start)
    user.press(user.panel.cancel)
    assert "Cancelled" in user.notice
    assert user.panel.start.isEnabled()
    assert user.state.case is None
    assert not psutil.Process().children()
    assert not list(user.home.glob("*"))


def test_closing_the_window_stops_a_running_job(user):
    user.click(user.window.start_page.demos["palate"])
    user.midway(psutil.Process().children)
    user.drop(demo_input("teeth"), wait=False)
    assert "cancel it" in user.notice
    user.window.close()
    assert not psutil.Process().children()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("toothstudio")]


def test_a_finished_demo_is_reused(user):
    teeth_case(user.home / "Demo teeth")
    user.press(user.window.start_page.demos["teeth"])
    assert user.state.case.label == "Balls"


def test_a_mesh_in_metres_is_asked_about_cropped_and_exported(user, tmp_path):
    source = saved(resized(cast(), 0.001), tmp_path / "Jane Doe.stl")
    original = source.read_bytes()
    user.browse(user.window.start_page.mesh, source)
    assert "--unit" not in user.dialog(QMessageBox).informativeText()
    user.answer("Metres")
    user.go(Step.CROP)
    user.move_side(1, 0, 5.0)
    user.press(user.panel.apply)
    user.press(user.workspace.steps.next)
    user.browse(user.panel.export, tmp_path)
    cropped = trimesh.load_mesh(tmp_path / "mesh.stl")
    assert cropped.is_watertight
    assert cropped.bounds[:, 0] == pytest.approx((cast().bounds[0, 0], 5.0), abs=0.1)
    assert source.read_bytes() == original

    user.drop(tmp_path / "mesh.stl")
    user.go(Step.EXPORT)
    user.browse(user.panel.export, tmp_path)
    assert "the file that you opened" in user.notice


def test_about_states_the_limits(user):
    user.click(user.window.header.about)
    text = user.dialog(QMessageBox).informativeText()
    assert "not a certified medical device" in text
    assert "trained on simulated data" in text


_MAIN = """
import sys
from pathlib import Path
from PySide6.QtCore import QTimer
from toothstudio.ui import app, preferences, window

print("at start:", sorted({"pyvista", "scipy", "av", "trimesh"} & set(sys.modules)))
folder = Path(sys.argv[1])

class Window(window.MainWindow):
    def __init__(self, _):
        super().__init__(preferences.Preferences(folder / "window.ini", folder))
        self.state.scene.subscribe(lambda: QTimer.singleShot(100, self.close))
        self.state.notice.subscribe(lambda: sys.exit(self.state.notice.get().text))

app.MainWindow = Window
status = app.main(folder / "ball.ply")
print("at exit:", sorted({"torch", "open3d", "pycolmap"} & set(sys.modules)), status)
"""


def test_main_starts_light_opens_its_file_and_exits_cleanly(tmp_path):
    saved(ball((0, 0, 0), 8), tmp_path / "ball.ply")
    run = subprocess.run([sys.executable, "-c", _MAIN, tmp_path], capture_output=True, text=True, timeout=120)
    assert run.stdout.splitlines() == ["at start: []", "at exit: [] 0"], run.stderr
    assert run.returncode == 0
    assert "Traceback" not in run.stderr
