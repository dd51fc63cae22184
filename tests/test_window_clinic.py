"""Each kind of file that clinics have, through the window. The troubled clip is in `test_window_jobs`."""

import re

import clinic_files as clinic
import numpy as np
import pytest
from mesh_shapes import assert_same_mesh, cast, molar, palate, pose, saved
from PySide6.QtCore import Qt
from scan_files import assert_same
from window_cases import CENTRES, teeth_case

import toothstudio
from toothstudio.io.volumes import read_nifti
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]
pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")


def imported(user, path):
    """As far as the slices, which a search box needs. The teeth are not looked for."""
    user.drop(path)
    if not user.notice:
        user.press(user.panel.options.fold)
        user.press(user.panel.options.draw_box.buttons[True])
    return user.state.case


@pytest.mark.parametrize("row", clinic.SAME_SCANS)
def test_scans_that_read_the_same(user, tmp_path, row):
    make, clean = clinic.SAME_SCANS[row]
    (folder := tmp_path / "in").mkdir()
    for path in make(folder):
        case = imported(user, path)
        assert case and not case.orientation_in_doubt, user.notice
        assert_same(read_nifti(case.folder / "scan.nii.gz"), clean)


def test_a_scan_without_positions_leaves_its_sides_in_doubt(user, tmp_path):
    assert imported(user, clinic.series(tmp_path / "in", **clinic.NO_PLACE)).orientation_in_doubt
    assert user.state.scan.get().volume.spacing == pytest.approx(clinic.SCAN.spacing)


@pytest.mark.parametrize("make", [clinic.faulty_scans, clinic.other_scans, clinic.faulty_clips])
def test_files_that_are_refused_by_name(user, tmp_path, make):
    for path, words in make(tmp_path).items():
        assert not imported(user, path)
        assert re.search(words, user.notice)


def test_what_is_past_a_limit_is_refused(user, tmp_path):
    for path, (_, words) in clinic.oversized(tmp_path).items():
        user.drop(path)
        assert words in user.notice


def test_the_patient_is_shown_but_reaches_no_file(user, tmp_path):
    user.drop(clinic.named_scan(tmp_path, "tens of thousands"))
    assert f"Scan of {clinic.NAME} Ada" in user.text
    user.press(user.panel.start)
    assert {"24", "25", "26"} <= set(user.state.scene.get().teeth)
    assert clinic.NAME not in user.text + user.window.windowTitle()
    user.go(Step.EXPORT)
    (out := tmp_path / "out").mkdir()
    user.browse(user.panel.export, out)
    for button, name in (
        (user.panel.report, "a.pdf"),
        (user.panel.table, "a.csv"),
        (user.panel.picture, "a.png"),
    ):
        user.browse(button, out / name)
    user.window.close()
    assert not clinic.leaks(out, user.home, tmp_path / "window.ini")


def test_phone_files_look_natural_and_a_still_phone_gives_advice(user, tmp_path):
    for clip in clinic.phone_clips(tmp_path):
        user.drop(clip)
        assert clinic.looks_natural(user.state.source.get().frame.image, clinic.demo_pictures()[0])
    user.describe_demo_video(clinic.SMALL)
    user.press(user.panel.start)
    assert re.search("one direction only.*Film again", user.notice)


def test_meshes_that_read_the_same(user, tmp_path):
    for path in clinic.same_meshes(tmp_path):
        user.drop(path)
        assert_same_mesh(user.state.scene.get().surfaces["mesh"].mesh, molar())


def test_any_pose_and_base_give_the_same_comparison(user, tmp_path):
    user.drop(saved(palate().transformed(pose(1)), tmp_path / "sheet.ply"))
    user.go(Step.COMPARE)
    user.browse(user.panel.choose, saved(cast().transformed(pose(2)), tmp_path / "cast.stl"))
    assert user.state.shading.get().comparison.mean_mm < 0.05


def test_a_case_that_another_window_changed_is_shown_anew_before_it_is_changed(user, tmp_path):
    user.drop(folder := teeth_case(tmp_path / "case", subdivisions=2))
    user.go(Step.CORRECT)
    user.click_chart("11")
    toothstudio.renumber_tooth(folder, "21", 11)
    user.key(Qt.Key.Key_Delete)
    assert "had changed" in user.notice
    teeth = user.state.scene.get().teeth
    assert len(teeth) == len(CENTRES)
    np.testing.assert_allclose(teeth["11"].centre, CENTRES["21"], atol=0.1)


def test_the_window_outlives_a_worker_that_is_killed(user, tmp_path):
    user.drop(clinic.series(tmp_path / "in", clinic.PREMOLARS))
    user.click(user.panel.start)
    user.midway(lambda: user.state.case and user.state.progress.get().fraction > 0.15 and user.workers)
    for worker in user.workers:
        worker.kill()
    user.settle()
    assert "stopped abruptly" in user.notice and "finished steps are kept" in user.notice
    assert user.panel.start.text() == "Resume" and user.panel.start.isEnabled()
