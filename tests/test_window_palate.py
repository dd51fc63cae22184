"""The window on a video and on a palate's case."""

import numpy as np
import pytest
import trimesh
from mesh_shapes import pose, saved
from PySide6.QtCore import QPointF
from window_cases import palate_case
from window_driver import RIGHT

from toothstudio.case.folder import changing
from toothstudio.case.record import Scale
from toothstudio.jobs.demo import demo_input
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def test_a_video_needs_mirror_or_direct_and_a_mark(user):
    user.browse(user.window.start_page.video, demo_input("palate"))
    panel, picture = user.panel, user.workspace.frame_view
    user.click(picture, picture.to_widget.map(QPointF(300, 400)))
    assert user.state.marks.get().points == ((300, 400),)
    assert panel.mirror.chosen is None
    assert not panel.start.isEnabled()
    user.click(panel.mirror.buttons[False])
    assert panel.start.isEnabled()
    user.click(picture, button=RIGHT)
    assert not panel.start.isEnabled()

    user.click(panel.method.buttons["outline"])
    user.drag(picture, QPointF(300, 200), QPointF(600, 300))
    assert user.state.marks.get().complete
    user.drop(demo_input("palate"))
    assert panel.mirror.chosen is None, "the next patient's video is asked about afresh"
    assert not user.state.marks.get().points


def test_nothing_is_in_millimetres_until_the_size_is_set(user, tmp_path):
    user.drop(palate_case(tmp_path / "case"))
    steps = user.workspace.steps.buttons
    user.select(user.panel.view, "Seen or filled")
    assert user.state.shading.get().legend.ticks == ("seen", "filled in")
    for step in (Step.SURFACE, Step.SIZE, Step.CROP, Step.EXPORT):
        user.go(step)
        assert " mm" not in user.text
        assert "Not to scale" in user.text
    assert not steps[Step.CURVATURE].isEnabled()
    assert not steps[Step.COMPARE].isEnabled()
    assert not user.panel.export.isEnabled()
    user.press(user.panel.unscaled)
    user.browse(user.panel.export, tmp_path)
    user.drop(tmp_path / "Sheet-palate-unscaled.stl")
    assert " mm" not in user.text, "nor when that file is opened again"
    assert not steps[Step.CURVATURE].isEnabled()


def test_lengths_set_the_size_and_its_uncertainty_stays_in_view(user, tmp_path):
    user.drop(palate_case(tmp_path / "case"))
    user.press(user.workspace.steps.next)
    panel = user.panel
    for x, y in ((3, 3), (9, 3), (-16, 0), (16, 0), (0, -10), (0, 10)):
        user.click_on(np.array([x, y, 0.0]))
    np.testing.assert_allclose(np.array(user.state.picked.get())[2:4, :2], [(-16, 0), (16, 0)], atol=0.1)
    spans = np.linalg.norm(np.diff(np.reshape(user.state.picked.get(), (3, 2, 3)), axis=1), axis=2).ravel()
    user.type(panel.entries[1], f"{0.75 * spans[1]:.1f}")
    user.type(panel.entries[2], "30")
    assert not panel.apply.isEnabled()
    user.press(panel.entries[0].parentWidget().findChild(type(panel.apply)))
    user.press(panel.apply)
    assert "disagree" in user.notice
    assert user.state.case.scale is None

    user.type(panel.entries[1], f"{0.75 * spans[2]:.1f}".replace(".", ","))
    user.press(panel.apply)
    user.go(Step.EXPORT)
    assert "Size ±1." in user.text
    user.select(user.panel.format, "PLY")
    user.browse(user.panel.export, tmp_path)
    assert trimesh.load_mesh(tmp_path / "Sheet-palate.ply").extents[0] == pytest.approx(33, abs=0.15)

    user.go(Step.CURVATURE)
    assert user.state.shading.get()
    user.press(user.window.header.undo)
    assert user.state.step.get() == Step.SIZE
    assert user.state.shading.get() is None


def test_a_same_day_scan_sets_the_size(user, tmp_path):
    user.drop(palate_case(tmp_path / "case"))
    scan = user.state.scene.get().surfaces["palate"].mesh.transformed(pose(1, scale=0.8))
    user.go(Step.SIZE)
    user.browse(user.panel.from_scan, saved(scan, tmp_path / "scan.stl"))
    assert user.state.case.scale.mm_per_unit == pytest.approx(0.8, rel=0.01)
    assert "size is set from the scan" in user.text


def test_edits_to_an_earlier_surface_are_explained(user, tmp_path):
    with changing(palate_case(tmp_path / "case")) as case:
        case.record.edits.append(Scale(0.8, 0.01, "scan", basis="an earlier surface"))
        case.save()
    user.drop(case.folder / "case.json")
    assert "your earlier size cannot apply" in user.text
    assert "Not to scale" in user.text
