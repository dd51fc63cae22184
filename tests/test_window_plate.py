"""The Plate step, on a generated cleft."""

import numpy as np
import pytest
import trimesh
from mesh_shapes import finish_case, pose, saved
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from toothstudio.case.folder import starting
from toothstudio.case.record import Scale
from toothstudio.geometry.surface import Surface
from toothstudio.training.cleft import demo_cleft
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def plate(user):
    return user.panel.work.shown.get().plate


def until_previewed(user, act):
    """Each full check takes seconds, so these tests go on from the preview, as a user would."""
    before = plate(user)
    act()
    user.midway(lambda: plate(user) is not before and plate(user).design != before.design)
    assert not user.panel.export.isEnabled(), "a preview has not been checked"
    return before, plate(user)


def test_a_technician_adjusts_a_plate_on_a_cast_and_exports_it(user, tmp_path):
    cast = demo_cleft().tissue.transformed(pose(3))
    user.drop(saved(cast, tmp_path / "cast.stl"))
    user.click(user.workspace.steps.buttons[Step.PLATE])
    panel, view = user.panel, user.viewport
    user.midway(panel.work.shown.get)
    site = panel.work.site.get()

    user.click(panel.modes.buttons["outline"])
    back = plate(user).outline[(plate(user).outline @ site.axes[1]).argmin()]
    ends = view.project(np.array([back, back + 2 * site.axes[1]]))
    _, moved = until_previewed(user, lambda: user.drag(view.plotter, *ends))
    assert np.linalg.norm(moved.outline - back, axis=1).min() > 0.8
    until_previewed(user, lambda: user.click(user.window.header.undo))
    assert not plate(user).design.outline

    user.click(panel.modes.buttons["more"])
    crest = site.crest[len(site.crest) // 5]
    [spot] = view.project(crest[None])
    plates = until_previewed(user, lambda: user.drag(view.plotter, spot, spot + QPointF(0, 25)))
    before, after = (Surface(each.mesh).closest(crest[None]).signed[0] for each in plates)
    assert after > before + 0.1
    until_previewed(user, lambda: user.click(panel.start_over))

    user.click(panel.modes.buttons["more"])
    user.drag(view.plotter, QPointF(20, 20), QPointF(20, 40))
    _, tilted = until_previewed(user, lambda: user.click(panel.axis))
    assert tilted.axis == pytest.approx(view.axes[2], abs=1e-3)

    user.click(panel.settings.toggle)
    user.type(thickness := panel.settings.lengths["thickness_mm"], "2.6")
    until_previewed(user, lambda: QTest.keyClick(thickness, Qt.Key.Key_Return))
    user.select(panel.view, "Thickness")
    assert np.median(user.state.shading.get().values["plate"]) == pytest.approx(2.6, abs=0.15)
    user.browse(panel.export, tmp_path)
    assert trimesh.load_mesh(tmp_path / "mesh-plate.stl").is_watertight
    assert (tmp_path / "mesh-plate.pdf").exists()


def test_a_palate_that_contradicts_its_cleft_gives_no_plate(user, tmp_path):
    with starting(tmp_path / "case", "palate") as case:
        case.record.edits.append(Scale(1.0, 0.005, "marker", basis=""))
        finish_case(case, {"palate": demo_cleft().palate}, {"cleft": "right"})
    user.drop(case.folder)
    user.go(Step.PLATE)
    assert "the mesh shows a cleft on the left" in user.text
    assert not user.panel.export.isEnabled()
