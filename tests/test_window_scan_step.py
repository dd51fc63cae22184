"""The Scan step: teeth that appear while the job runs, and the advanced settings. The job is a stand-in."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from window_cases import CENTRES, TeethJob, scan_of_balls, teeth_case

from toothstudio.errors import JobError
from toothstudio.io.volumes import write_nifti
from toothstudio.ui import session
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setattr(session, "segment_teeth", stand_in := TeethJob())
    return stand_in


@pytest.fixture
def scan(tmp_path):
    write_nifti(scan_of_balls(), tmp_path / "balls.nii.gz")
    return tmp_path / "balls.nii.gz"


def send(user, job, name):
    def tooth():
        return user.state.previewing and user.state.scene.get().surfaces.get(name)

    before = tooth()
    job.orders.put(name)
    user.midway(lambda: tooth() and tooth() is not before)


def run_to_the_end(user, job):
    job.orders.put("finish")
    user.press(user.panel.start)
    assert user.state.step.get() == Step.TEETH, user.notice
    user.go(Step.SCAN)


def camera(user):
    return np.r_[user.viewport.plotter.camera.position, user.viewport.pixels_per_unit].tolist()


def actors(user):
    return set(user.viewport.plotter.renderer.GetActors())


def test_teeth_join_a_still_view_one_by_one(user, job, scan):
    user.drop(scan)
    user.click(user.panel.start)
    model, axial = user.workspace.model, user.workspace.slices.views[0]
    send(user, job, "11")
    user.midway(lambda: axial.slice and "11" in axial.slice.outlines)
    assert model.isVisible()
    assert set(model.annotations.numbers()) == {"11"}
    assert (model.chart.status("11"), model.chart.status("21")) == ("present", "not yet")
    framing, first = camera(user), actors(user)

    for name in ("21", "26", "46", "21"):
        send(user, job, name)
    user.midway(lambda: set(axial.slice.outlines) == {"11", "21", "26"})
    assert camera(user) == framing
    assert first < actors(user)
    assert len(actors(user)) == 4 * len(first), "a tooth that comes twice replaces itself"
    numbers = model.annotations.numbers()
    assert set(numbers) == {"11", "21", "26", "46"}
    assert all(user.viewport.rect().contains(place.toPoint()) for place in numbers.values())
    assert (
        user.viewport.actors.triangles_drawn < sum(s.full.n_cells for s in user.viewport.actors.visible) / 2
    )

    user.click_chart("46")
    assert user.state.selected.get() == "46"
    assert user.panel.bar.isVisible() and user.panel.cancel.isVisible()
    assert [step for step, b in user.workspace.steps.buttons.items() if b.isVisible() and b.isEnabled()] == [
        Step.SCAN
    ]
    assert not user.window.header.undo.isVisible()

    user.drag(user.viewport.plotter, QPointF(60, 60), QPointF(160, 60))
    turned = camera(user)
    job.orders.put("finish")
    user.settle()
    assert "5 teeth found" in user.text
    assert (model.chart.status("46"), model.chart.status("36")) == ("flagged", "missing")
    assert camera(user) == turned != framing
    assert not user.viewport.actors.light


@pytest.mark.parametrize("ending", ["Cancelled", "stopped abruptly"])
def test_the_teeth_of_a_stopped_job_go_away_and_its_settings_stay(user, job, scan, ending):
    user.drop(scan)
    user.press(user.panel.options.fold)
    user.select(user.panel.options.detail, "Quick")
    user.click(user.panel.start)
    send(user, job, "unnumbered-1")
    if ending == "Cancelled":
        user.click(user.panel.cancel)
        assert not actors(user), "at once, not only when the job has stopped"
    else:
        job.orders.put(JobError("It stopped abruptly."))
    user.settle()
    assert ending in user.notice
    assert not actors(user)
    assert not any(view.slice.outlines for view in user.workspace.slices.views)
    assert not user.workspace.steps.buttons[Step.EXPORT].isEnabled()
    assert user.panel.start.text() == "Resume"
    run_to_the_end(user, job)
    assert job.calls == 2 * [{"resolution_mm": 0.2, "grid": None, "labels": None}]


def test_labels_and_detail_belong_to_one_case(user, job, scan):
    user.drop(scan)
    options = user.panel.options
    assert not options.detail.isVisible()
    user.press(options.fold)
    user.browse(options.choose_labels, scan)
    user.press(options.remove_labels)
    assert scan.name not in user.text
    user.browse(options.choose_labels, scan)
    user.select(options.detail, "Finest")
    user.press(options.fold)
    assert "256³ grid, label file" in options.fold.text()
    run_to_the_end(user, job)
    user.press(options.fold)
    assert "came from a label file" in user.text
    assert not user.panel.start.isEnabled()

    user.browse(options.choose_labels, scan)
    user.drop(scan)
    run_to_the_end(user, job)
    assert job.calls == [
        {"resolution_mm": 0.1, "grid": 256, "labels": scan},
        {"resolution_mm": 0.1, "grid": None, "labels": None},
    ]


def test_a_finished_case_is_rebuilt_at_another_detail_or_left_as_it_was(user, job, tmp_path):
    user.drop(teeth_case(tmp_path / "case", resolution_mm=0.15, grid=None))
    user.go(Step.SCAN)
    assert not user.panel.start.isVisible()
    options, chart = user.panel.options, user.workspace.model.chart
    user.press(options.fold)
    assert options.detail.currentText() == "As before, 0.15 mm"
    assert not user.panel.start.isEnabled()
    user.select(options.detail, "Standard")
    user.click(user.panel.start)
    send(user, job, "11")
    assert chart.status("21") == "not yet"
    assert not user.workspace.steps.buttons[Step.EXPORT].isEnabled()
    user.press(user.panel.cancel)
    assert user.state.scene.get().surfaces.keys() == CENTRES.keys()
    assert user.workspace.steps.buttons[Step.EXPORT].isEnabled()

    run_to_the_end(user, job)
    assert user.state.case.record.stages["surface"].settings == {"resolution_mm": 0.1, "grid": None}
    assert options.detail.currentText() == "Standard, 0.1 mm"
    assert not user.panel.start.isEnabled()


def test_a_box_drawn_on_the_slices_limits_the_search(user, job, scan):
    user.drop(scan)
    user.press(user.panel.options.fold)
    user.press(user.panel.options.draw_box.buttons[True])
    axial, coronal, _ = user.workspace.slices.views
    user.drag(axial, *axial.project(np.array([(-12, -18, 0), (12, 0, 0)])))
    user.drag(coronal, *coronal.project(np.array([(-12, 0, 12), (12, 0, -3)])))
    run_to_the_end(user, job)
    np.testing.assert_allclose([job.box.lower, job.box.upper], [(-12, -18, -3), (12, 0, 12)], atol=0.3)
