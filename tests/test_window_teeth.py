"""The window on a CBCT's case: slices, chart, maps, crop and export. Balls stand in for teeth."""

from itertools import combinations

import numpy as np
import pytest
import trimesh
from mesh_shapes import saved
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from window_cases import CENTRES, RADIUS, ball, teeth_case
from window_driver import LEFT, NO_KEYS, RIGHT

from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


def choose_tooth(user, name):
    user.click_chart(name)
    user.settle()


def test_chart_numbers_and_slices_agree_on_each_tooth(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case"))
    model = user.workspace.model
    assert user.window.windowTitle() == "Balls – ToothStudio"
    assert "5 teeth found" in user.text
    statuses = {name: model.chart.status(name) for name in ("11", "36", "46", "unnumbered-1")}
    assert statuses == {"11": "present", "36": "missing", "46": "flagged", "unnumbered-1": "flagged"}
    numbers = model.annotations.numbers()
    assert numbers["11"].x() < numbers["21"].x(), "facing the patient, their right is on the left"
    assert numbers["11"].y() < numbers["46"].y()

    user.click(user.viewport.plotter, numbers["26"])
    assert user.state.selected.get() == "26"
    choose_tooth(user, "46")
    assert "lower right first molar" in user.text
    assert "Cut by the edge of the scan" in user.text
    for view in user.workspace.slices.views:
        centre = view.plane.flatten(np.array(CENTRES["46"]))
        radii = np.linalg.norm(view.slice.outlines["46"] - centre, axis=-1)
        np.testing.assert_allclose(radii, RADIUS, atol=0.02)
        # The voxels are turned and flipped, yet the bright disc lies under its outline.
        first, last = view.slice.extent
        bright = np.argwhere(view.slice.grey > 1000)[:, ::-1] + 0.5
        places = first + bright / view.slice.grey.shape[::-1] * (last - first)
        disc = places[np.linalg.norm(places - centre, axis=1) < RADIUS + 1]
        np.testing.assert_allclose(disc.mean(0), centre, atol=0.15)
    axial, coronal, sagittal = (
        view.to_widget.map(QPointF(*view.plane.flatten(np.array(CENTRES["46"]))))
        - QPointF(view.rect().center())
        for view in user.workspace.slices.views
    )
    assert axial.x() < 0 < axial.y(), "right and posterior"
    assert coronal.x() < 0 < coronal.y(), "right and inferior"
    assert sagittal.x() > 0 and sagittal.y() > 0, "posterior and inferior"

    user.press(model.view_buttons["Upper"])
    assert "46" not in model.annotations.numbers()
    numbers = model.annotations.numbers()
    assert numbers["11"].x() < numbers["21"].x()


def test_primary_teeth_have_places_of_their_own_in_the_chart(user, tmp_path):
    primary = {
        f"{quadrant}{n}": (side * (9 * n - 4.5), -24.0, height)
        for quadrant, side, height in ((5, -1, 16.0), (6, 1, 16.0), (7, 1, -16.0), (8, -1, -16.0))
        for n in range(1, 6)
    }
    user.drop(teeth_case(tmp_path / "case", CENTRES | primary, subdivisions=2))
    model = user.workspace.model
    assert "13 upper, 11 lower, 1 unnumbered" in user.text
    assert primary.keys() <= model.annotations.numbers().keys()
    cells = {name: cell.adjusted(1, 1, -1, -1) for name, cell in model.chart.cells().items()}
    assert all(model.chart.rect().contains(cell.toRect()) for cell in cells.values())
    assert not any(one.intersects(other) for one, other in combinations(cells.values(), 2))
    for name, successor, words in (
        ("55", "15", "upper right primary second molar"),
        ("61", "21", "upper left primary central incisor"),
        ("73", "33", "lower left primary canine"),
        ("84", "44", "lower right primary first molar"),
    ):
        assert cells[name].left() == cells[successor].left()
        choose_tooth(user, name)
        assert f"{name}, {words}" in user.text


def test_slices_are_linked_and_take_a_level_and_window(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case"))
    choose_tooth(user, "11")
    axial, coronal, sagittal = user.workspace.slices.views
    user.click(axial, axial.to_widget.map(QPointF(*CENTRES["26"][:2])))
    user.settle()
    np.testing.assert_allclose(user.state.cursor.get(), CENTRES["26"], atol=0.4)
    assert set(sagittal.slice.outlines) == {"26"}
    assert set(coronal.slice.outlines) == {"26", "46"}
    user.scroll(axial, -12)
    user.settle()
    assert not axial.slice.outlines

    user.select(user.workspace.slices.zoom, "One tooth")
    choose_tooth(user, "26")
    np.testing.assert_allclose(axial.slice.extent.mean(0), CENTRES["26"][:2], atol=0.3)
    assert np.ptp(axial.slice.extent, axis=0).min() < 20

    def brightness():
        return np.frombuffer(coronal.image.constBits(), np.uint8).mean()

    before, slider = brightness(), user.workspace.slices.level.value()
    user.drag(coronal, QPointF(100, 180), QPointF(100, 20), RIGHT)
    assert brightness() > before + 20
    assert user.workspace.slices.level.value() < slider


def test_curvature_and_error_map_measure_what_is_there(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case"))
    user.go(Step.CURVATURE)
    assert "inferred" in user.text
    assert np.median(user.state.shading.get().values["11"]) == pytest.approx(1 / RADIUS, rel=0.02)
    user.select(user.panel.kind, "Gaussian")
    user.select(user.panel.scale, "1 mm")
    assert user.state.shading.get().legend.title == "Gaussian curvature at 1 mm, in 1/mm²"
    assert np.median(user.state.shading.get().values["11"]) == pytest.approx(RADIUS**-2, rel=0.03)

    user.go(Step.COMPARE)
    assert user.state.shading.get() is None
    choose_tooth(user, "21")
    user.press(user.panel.only_selected)
    user.select(user.panel.align, "As they lie")
    user.browse(user.panel.choose, saved(ball(CENTRES["21"], RADIUS - 0.2), tmp_path / "smaller.stl"))
    assert user.panel.figures["mean_mm"].text() == "0.20 mm"
    assert set(user.state.shading.get().values) == {"21"}
    user.press(user.panel.colours.toggle)
    user.select(user.panel.limit, "±0.25")
    picture = user.viewport.plotter.grabFramebuffer()
    red, green, blue, _ = picture.pixelColor(
        user.viewport.project(np.array([CENTRES["21"]]))[0].toPoint()
    ).getRgb()
    assert red > 1.5 * max(green, blue), "outside the reference is red"

    user.select(user.panel.align, "Align them")
    choose_tooth(user, "26")
    assert set(user.state.shading.get().values) == {"26"}
    assert user.panel.figures["mean_mm"].text() == "0.20 mm"


def test_crop_is_saved_exported_and_undone(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case"))
    user.go(Step.CROP)
    assert not user.panel.apply.isEnabled()
    user.move_side(0, 2, 6.0)
    user.press(user.panel.apply)
    assert user.workspace.model.chart.status("46") == "cropped away"

    user.press(user.window.header.close_case)
    assert user.window.windowTitle() == "ToothStudio"
    user.press(user.window.start_page.recent[0])
    user.go(Step.EXPORT)
    out = tmp_path / "out"
    out.mkdir()
    user.browse(user.panel.export, out)
    assert sorted(path.name for path in out.iterdir()) == ["Balls-11.stl", "Balls-21.stl", "Balls-26.stl"]
    half = trimesh.load_mesh(out / "Balls-11.stl")
    assert half.is_watertight
    assert half.volume == pytest.approx(2 / 3 * np.pi * RADIUS**3, rel=0.05)

    user.window.activateWindow()
    user.wait_until(user.window.isActiveWindow)
    QTest.keyClick(user.window, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.wait_until(lambda: len(user.state.scene.get().surfaces) == len(CENTRES))
    choose_tooth(user, "11")
    user.press(user.panel.only_selected)
    for answer, volume in (("Cancel", half.volume), ("Replace", 4 / 3 * np.pi * RADIUS**3)):
        user.browse(user.panel.export, out)
        user.answer(answer)
        assert trimesh.load_mesh(out / "Balls-11.stl").volume == pytest.approx(volume, rel=0.01)
    assert len(list(out.iterdir())) == 3


def test_an_unknown_orientation_is_confirmed_before_export(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case", orientation_known=False))
    user.go(Step.EXPORT)
    assert not user.panel.export.isEnabled()
    assert "confirm left and right" in user.text
    user.go(Step.TEETH)
    user.press(user.panel.confirm)
    user.go(Step.EXPORT)
    assert user.panel.export.isEnabled()


def test_a_scan_without_teeth_gives_advice_beside_its_slices(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case", centres={}))
    assert "No teeth found" in user.text
    assert "export it again" in user.text
    assert all(view.isVisible() and view.slice for view in user.workspace.slices.views)
    assert not user.workspace.steps.buttons[Step.EXPORT].isEnabled()


def test_dragging_turns_a_light_copy_and_ends_on_the_full_mesh(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case", subdivisions=5))
    viewport = user.viewport
    full, before = viewport.actors.triangles_drawn, viewport.axes
    user.drag(viewport.plotter, QPointF(60, 60), QPointF(160, 60), release=False)
    assert viewport.actors.triangles_drawn < full / 2
    QTest.mouseRelease(viewport.plotter, LEFT, NO_KEYS)
    user.wait_until(lambda: viewport.actors.triangles_drawn == full)
    assert not np.allclose(viewport.axes, before)
    assert user.state.selected.get() is None
