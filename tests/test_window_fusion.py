import fusion_cases as made
import numpy as np
from mesh_shapes import saved
from PySide6.QtCore import QPointF

from toothstudio.geometry.mesh import transform_points
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def test_a_small_scan_is_placed_by_hand_mapped_and_taken_back(user, teeth_demo, tmp_path):
    scan, truth = made.scan_behind(teeth_demo, "35"), made.true_teeth(teeth_demo)
    user.drop(made.make_case(teeth_demo, tmp_path / "case", made.LOWER))
    user.go(Step.FUSE)
    user.browse(user.panel.choose, saved(scan.transformed(made.POSE), tmp_path / "scan.ply"))
    assert "too few" in user.notice and not user.state.scene.get().fused

    user.press(user.panel.by_hand)
    user.press(user.workspace.model.view_buttons["Lower"])
    beside = user.workspace.intraoral.viewport
    top = truth["36"].vertices[truth["36"].vertices[:, 2] > made.tip(truth["36"])[2] - 1.5]
    for cusp in (made.tip(truth["35"]), top[top[:, 0].argmin()], top[top[:, 0].argmax()]):
        assert not user.panel.use_pairs.isEnabled()
        user.click(beside.plotter, beside.project(transform_points(made.POSE, cusp[None]))[0] + QPointF(2, 2))
        user.click_on(cusp)
    user.press(user.panel.use_pairs)
    assert user.state.scene.get().fused == ["35", "36"] and "2 lower fused" in user.text
    assert user.state.shading.get().legend.ticks == ("intra-oral scan", "CBCT")
    errors = user.workspace.intraoral.own.shading.get().values["mesh"]
    assert beside.isVisible() and 0 < np.nanmedian(np.abs(errors)) < 0.1

    user.click_chart("35")
    user.press(user.panel.revert)
    user.go(Step.CURVATURE)
    assert "crowns of 36 are from an intra-oral scan" in user.text and user.workspace.slices.isVisible()
    user.go(Step.FUSE)
    user.press(user.panel.revert_all)
    assert not user.state.scene.get().fused and not user.state.shading.get()
    user.press(user.window.header.undo)
    assert user.state.scene.get().fused == ["36"]
