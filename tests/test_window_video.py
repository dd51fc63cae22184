"""Looking into how the demo palate was filmed and built, and changing that."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from toothstudio.case.folder import read_case
from toothstudio.geometry.curvature import curvature
from toothstudio.geometry.surface import Surface
from toothstudio.jobs.demo import demo_input
from toothstudio.palate.anatomy import LANDMARKS
from toothstudio.ui import session
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


@pytest.fixture
def case(user, palate_demo, tmp_path):
    user.drop(folder := shutil.copytree(palate_demo, tmp_path / "case"))
    return folder


def palate(user):
    return user.state.scene.get().surfaces["palate"].mesh


def test_the_cameras_ring_the_palate_and_the_points_lie_on_it(user, case):
    user.select(user.panel.view, "Cameras")
    filming = user.state.filming.get()
    assert filming.cameras[..., 2].min() > palate(user).bounds[1, 2]
    assert np.median(np.abs(Surface(palate(user)).closest(filming.points).signed)) < 0.3
    user.select(user.panel.view, "Gum ridges")
    assert 0.2 < user.state.shading.get().values["palate"].mean() < 0.8


def test_a_click_on_a_keyframe_goes_to_the_job_as_a_correction(user, case, monkeypatch):
    user.go(Step.VIDEO)
    timeline, picture = user.workspace.timeline, user.workspace.frame_view
    assert len(timeline.frames) == read_case(case).findings("masks")["keyframes"]
    user.browse(user.panel.again, demo_input("palate"))
    user.click(timeline, QPointF(timeline.place_of(timeline.frames[20].frame), 30))
    QTest.keyClick(timeline, Qt.Key.Key_Right)
    user.click(picture, picture.to_widget.map(QPointF(480, 360)))
    calls = []
    monkeypatch.setattr(session, "reconstruct_palate", lambda *_, **how: calls.append(how) or read_case(case))
    frame = timeline.frames[21].frame
    user.press(user.panel.start)
    [correction] = calls[0]["corrections"]
    assert correction[:3] == pytest.approx((frame, 480, 360), abs=1.5)


def test_smoothing_is_previewed_and_keeps_the_size(user, case):
    def roughness(mesh):
        return np.nanmedian(np.abs(curvature(mesh, "gaussian", 0.4)))

    user.go(Step.SIZE)
    user.mark_demo_lengths()
    user.press(user.panel.apply)
    user.go(Step.SURFACE)
    options, before, scale = user.panel.options, palate(user), user.state.case.scale
    user.press(options.fold.toggle)
    user.select(options.smoothing, "Very strong")
    [preview] = user.viewport.actors.visible
    assert roughness(preview.mesh) < 0.9 * roughness(before)
    user.press(options.apply)
    assert user.state.step.get() == Step.SURFACE, user.notice
    assert user.state.case.scale == scale
    assert options.smoothing.currentText().startswith("Very strong")
    assert np.median(np.abs(Surface(palate(user)).closest(preview.mesh.vertices[::9]).signed)) < 0.03


def test_three_clicks_become_the_landmarks(user, case, monkeypatch):
    calls = []
    monkeypatch.setattr(session, "revise_palate", lambda _, **how: calls.append(how) or read_case(case))
    user.press(user.panel.options.fold.toggle)
    user.press(user.panel.options.landmarks.buttons[True])
    places = [(12, -8), (0, 10), (-12, -8)]
    for place in places:
        user.click_on(np.array([*place, 0.0]))
    marked = np.array([calls[0]["landmarks"][name] for name in LANDMARKS])
    np.testing.assert_allclose(marked[:, :2], places, atol=0.2)
    assert np.abs(Surface(palate(user)).closest(marked).signed).max() < 0.01


def test_the_marker_sheet_is_saved_from_the_start_page(user, tmp_path):
    user.browse(user.window.start_page.marker, tmp_path / "marker.pdf")
    assert (tmp_path / "marker.pdf").read_bytes().startswith(b"%PDF")
