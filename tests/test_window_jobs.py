"""Both jobs in the real window, from the demo files through the real pipelines to exported meshes."""

import json

import numpy as np
import psutil
import pytest
import trimesh
from clinic_files import SMALL, leaks, troubled_clip

from toothstudio.geometry.surface import Surface
from toothstudio.jobs.compare import compare_meshes
from toothstudio.jobs.demo import demo_input
from toothstudio.resources import asset_path
from toothstudio.training.cleft import demo_cleft
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def cancel_and_reopen(user):
    """Stop the job once its first stage is saved, and come back to it from the start page."""
    user.press(user.panel.cancel)
    assert not psutil.Process().children()
    assert not user.state.case.finished
    user.press(user.window.header.close_case)
    user.press(user.window.start_page.recent[0])


def test_from_a_scan_to_exported_teeth(user, tmp_path):
    truth = json.loads(asset_path("demo/teeth.json").read_bytes())
    user.browse(user.window.start_page.scan_file, demo_input("teeth"))
    user.type(user.panel.label_edit, "Implant 36")
    user.click(user.panel.start)
    user.midway(lambda: user.workspace.slices.views[0].slice)
    assert user.state.progress.get(), "slices appear while the teeth are still being found"
    cancel_and_reopen(user)
    assert user.panel.start.text() == "Resume"
    user.click(user.panel.start)
    user.midway(lambda: user.state.has_surfaces and user.workspace.model.annotations.numbers())
    assert user.panel.cancel.isVisible(), "teeth appear before the job has finished"
    assert not user.state.case.finished
    assert len(user.viewport.actors.visible) < len(truth)
    user.settle()
    assert user.state.step.get() == Step.TEETH, user.notice

    user.go(Step.EXPORT)
    user.browse(user.panel.export, tmp_path)
    teeth = {
        path.stem.split("-", 1)[1]: trimesh.load_mesh(path) for path in tmp_path.glob("Implant 36-*.stl")
    }
    assert all(tooth.is_watertight for tooth in teeth.values())
    right = [
        name
        for name in truth.keys() & teeth.keys()
        if np.linalg.norm(teeth[name].center_mass - truth[name]["centre"]) < 1.5
        and teeth[name].volume == pytest.approx(truth[name]["volume_mm3"], rel=0.25)
    ]
    assert len(truth) == 28
    assert sorted(right) == sorted(teeth) == sorted(truth)


def test_from_a_troubled_video_to_an_exported_palate(user, tmp_path):
    user.drop(clip := troubled_clip(tmp_path))
    user.describe_demo_video(SMALL)
    user.click(user.panel.start)
    user.midway(lambda: user.state.case)
    cancel_and_reopen(user)
    user.browse(user.panel.again, clip)
    assert user.panel.start.text() == "Resume"
    user.press(user.panel.start)
    assert user.state.step.get() == Step.SURFACE, user.notice
    assert "Filmed through a mirror" in user.text

    user.press(user.workspace.steps.next)
    user.mark_demo_lengths()
    user.press(user.panel.apply)
    user.go(Step.EXPORT)
    user.browse(user.panel.export, tmp_path)
    # Alignment is rigid, so this fails for a wrong size or a mirror image too.
    error = compare_meshes(tmp_path / "Case 1-palate.stl", demo_cleft().palate)
    assert error.mean_mm < 0.35
    assert error.overlap > 0.9
    ridges = Surface(error.mesh.transformed(error.transform)).closest(demo_cleft().ridge)
    assert (np.abs(ridges.signed) < 0.5).mean() > 0.9, "the cleft's depths, too dark to measure, are left out"
    assert not leaks(user.home, tmp_path / "Case 1-palate.stl")
