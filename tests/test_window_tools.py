"""The window's tools for looking, measuring, correcting, cropping and saving. Balls stand in for teeth."""

import csv
import shutil

import nibabel
import numpy as np
import pytest
import trimesh
from mesh_shapes import as_trimesh, is_solid, palate, saved
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from trimesh.transformations import translation_matrix
from visits import PLACES, visit
from window_cases import CENTRES, RADIUS, teeth_case
from window_driver import RIGHT

from toothstudio.geometry.mesh import Mesh
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]

BALL_MM3 = 4 / 3 * np.pi * RADIUS**3


@pytest.fixture
def balls(user, tmp_path):
    user.drop(teeth_case(tmp_path / "case", subdivisions=3))
    return user


def shown(user):
    return {surface.name for surface in user.viewport.actors.visible}


def mesh(user, name):
    return user.state.scene.get().surfaces[name].mesh


def place(user, point):
    return user.viewport.project(np.array([point], float))[0]


def test_the_chart_hides_isolates_and_speaks_each_notation(balls):
    user, chart = balls, balls.workspace.model.chart
    user.click(chart, chart.cells()["11"].center(), RIGHT)
    assert shown(user) == CENTRES.keys() - {"11"}
    user.click_chart("26")
    assert "Length 8.0 mm" in user.text
    user.press(user.panel.isolate)
    assert shown(user) == {"26"}
    user.press(user.panel.show_all)
    assert shown(user) == set(CENTRES)
    for notation, name in (("Universal", "14"), ("Palmer", "UL6")):
        user.select(user.panel.notation, notation)
        assert f"{name}, upper left first molar" in user.text


def test_the_window_fits_a_full_hd_screen_at_200_percent(balls):
    least = balls.window.minimumSizeHint()
    assert least.width() <= 960 and least.height() <= 500


def test_the_panorama_and_the_voxels_show_the_same_teeth(balls):
    user, model = balls, balls.workspace.model
    user.press(model.beside.buttons["panorama"])
    places = [model.panorama.place_of(np.array(CENTRES[name])) for name in ("46", "11", "21", "26")]
    assert [p.x() for p in places] == sorted(p.x() for p in places), "the patient's right is on the left"
    picture = model.panorama.grab().toImage()
    assert min(picture.pixelColor(p.toPoint() + QPoint(8, 0)).red() for p in places) > 120
    user.click(model.panorama, places[3])
    assert user.state.cursor.get() == pytest.approx(CENTRES["26"], abs=2)

    user.press(model.beside.buttons["voxels"])
    blocks = model.voxels.own.scene.get().surfaces["11"].mesh
    radii = np.linalg.norm(blocks.vertices - CENTRES["11"], axis=1)
    assert radii.mean() == pytest.approx(RADIUS, abs=0.05) and np.ptp(radii) > 0.3
    before = user.viewport.axes
    user.drag(model.voxels.viewport.plotter, QPointF(40, 60), QPointF(140, 60))
    assert not np.allclose(user.viewport.axes, before)
    np.testing.assert_allclose(user.viewport.axes, model.voxels.viewport.axes)


def test_a_section_opens_a_tooth_and_curvature_is_read_under_the_pointer(balls):
    user = balls
    user.go(Step.CURVATURE)
    QTest.mouseMove(user.viewport.plotter, place(user, CENTRES["11"]).toPoint())
    user.wait_until(user.workspace.model.readout.text)
    assert user.workspace.model.readout.text().strip() == "0.25 /mm"
    user.click_chart("11")
    user.press(user.workspace.model.section)
    assert user.viewport.pick(place(user, CENTRES["11"]))[1][1] == pytest.approx(-12 + RADIUS, abs=0.1)


def test_distances_and_angles_are_saved_undone_and_tabled(balls, tmp_path):
    user = balls
    user.click_chart("11")
    user.go(Step.MEASURE)
    for name in ("11", "21"):
        user.click_on(np.array(CENTRES[name]))
    user.press(user.panel.modes.buttons["angle"])
    axial = user.workspace.slices.views[0]
    for point in ((10, -12, 6), (-10, -12, 6), (0, -2, 6)):
        user.click(axial, axial.project(np.array([point]))[0])
    user.settle()
    user.press(user.panel.clear)
    user.press(user.window.header.undo)
    user.go(Step.EXPORT)
    user.browse(user.panel.table, tmp_path / "table.csv")
    rows = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    values = {row["quantity"]: float(row["value"]) for row in rows if row["item"].startswith("measurement")}
    assert values == {"distance": pytest.approx(10, abs=0.15), "angle": pytest.approx(45, abs=2)}

    user.browse(user.panel.picture, tmp_path / "view.png")
    assert QImage(str(tmp_path / "view.png")).size() == user.viewport.size()
    user.browse(user.panel.report, tmp_path / "report.pdf")
    assert (tmp_path / "report.pdf").read_bytes().count(b"/Type /Page\n") == 1


def test_renumbering_deleting_and_painting_reach_the_files(balls, tmp_path):
    user = balls
    user.go(Step.CORRECT)
    user.click_chart("unnumbered-1")
    user.select(user.panel.number, "75")
    user.press(user.panel.renumber)
    assert user.state.selected.get() == "75"
    user.click_chart("46")
    user.key(Qt.Key.Key_Delete)
    assert "46" not in shown(user)
    user.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert "46" in shown(user)
    user.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)

    user.click_chart("26")
    user.press(user.panel.modes.buttons["paint"])
    axial = user.workspace.slices.views[0]
    user.drag(axial, *axial.project(np.array([(18, 8, 6), (18, 14, 6)])))
    user.settle()
    assert mesh(user, "26").bounds[1, 1] == pytest.approx(15, abs=0.6)
    user.go(Step.EXPORT)
    user.select(user.panel.by_jaw, "One for each jaw")
    user.press(user.panel.more.toggle)
    user.press(user.panel.labels)
    user.select(user.panel.decimation, "Fewer, within 0.1")
    user.browse(user.panel.export, tmp_path)
    assert "moved no surface by more than 0.0" in user.notice
    assert trimesh.load_mesh(tmp_path / "Balls-upper.stl").body_count == 3
    assert set(np.unique(nibabel.load(tmp_path / "Balls-labels.nii.gz").dataobj)) == {0, 11, 21, 26, 75}


def test_a_tooth_is_split_merged_and_added_again(user, teeth_demo, tmp_path):
    user.drop(shutil.copytree(teeth_demo, tmp_path / "case"))
    tooth = user.state.scene.get().teeth["31"]
    user.click_chart("31")
    user.select(user.workspace.slices.zoom, "Tooth's axis")
    along = user.workspace.slices.views[2]
    assert abs(along.plane.axes[1] @ tooth.axis) == pytest.approx(1)
    assert np.ptp(along.slice.outlines["31"][..., 1]) > 17, "from the edge to near the apex, which bends"
    user.press(user.panel.isolate)
    user.go(Step.CORRECT)
    user.press(user.panel.modes.buttons["split"])
    middle = place(user, tooth.centre)
    user.drag(user.viewport.plotter, middle - QPointF(60, 0), middle + QPointF(60, 0))
    user.settle()
    assert 0.2 < user.state.scene.get().teeth["unnumbered-1"].volume_mm3 / tooth.volume_mm3 < 0.55
    user.state.select("31")
    user.press(user.panel.modes.buttons["merge"])
    user.click_chart("unnumbered-1")
    user.settle()
    assert user.state.scene.get().teeth["31"].volume_mm3 == pytest.approx(tooth.volume_mm3, rel=0.06)
    user.press(user.panel.delete)
    user.press(user.panel.modes.buttons["add"])
    user.click(along, along.project(np.array([tooth.centre]))[0])
    user.settle()
    assert user.state.selected.get() == "unnumbered-1", user.notice
    assert as_trimesh(mesh(user, "unnumbered-1")).volume == pytest.approx(tooth.volume_mm3, rel=0.06)


def test_each_way_of_cropping_leaves_what_was_drawn(balls):
    user, plotter = balls, balls.viewport.plotter
    user.go(Step.CROP)
    panel = user.panel
    user.select(panel.shape, "Plane")
    user.press(panel.draw.buttons[True])
    user.drag(plotter, place(user, (-20, 0, 6)), place(user, (20, 0, 6)))
    user.press(panel.flip)
    user.press(panel.apply)
    assert mesh(user, "11").bounds[:, 2] == pytest.approx((6, 10), abs=0.1)

    user.select(panel.shape, "Lasso")
    user.press(panel.draw.buttons[True])
    user.trace(plotter, [place(user, (x, 0, z)) for x, z in ((-5, 0), (12, 0), (12, 12), (-5, 12))])
    user.press(panel.apply)
    assert shown(user) == {"11", "21"}
    assert as_trimesh(mesh(user, "11")).volume == pytest.approx(BALL_MM3 / 4, rel=0.08)

    user.select(panel.shape, "Brush")
    user.click_on(np.array([5, 0, 8.0]))
    user.select(panel.finish, "Leave it open")
    user.press(panel.apply)
    assert is_solid(mesh(user, "11")) and not is_solid(mesh(user, "21"))
    for _ in range(3):
        user.press(user.window.header.undo)
    user.select(panel.shape, "Crowns")
    user.select(panel.finish, "Add a printable base")
    user.press(panel.apply)
    assert mesh(user, "11").bounds[:, 2] == pytest.approx((2, 8), abs=0.05)
    assert mesh(user, "upper-base").bounds[1, 2] == pytest.approx(11, abs=0.05)


def test_a_painted_region_decides_the_alignment(user, tmp_path):
    sheet = palate()
    grown = np.clip((sheet.vertices[:, :1] + 8) / 29, 0, 1) * (0, 0, 1.2)
    user.drop(saved(Mesh(sheet.vertices + grown, sheet.faces), tmp_path / "later.ply"))
    user.go(Step.COMPARE)
    user.browse(
        user.panel.choose, saved(sheet.transformed(translation_matrix((3, 1, 2))), tmp_path / "first.ply")
    )
    assert user.state.shading.get().comparison.max_mm < 0.6, "aligning on all of it hides the growth"
    user.select(user.panel.align, "Align on a painted")
    for x in (-18, -13):
        user.drag(user.viewport.plotter, place(user, (x, -10, 0)), place(user, (x, 12, 0)))
    user.press(user.panel.use_region)
    x, values = mesh(user, "mesh").vertices[:, 0], user.state.shading.get().values["mesh"]
    assert np.nanmax(np.abs(values[x < -9])) < 0.02
    assert np.nanmax(values) == pytest.approx(1.15, abs=0.1)
    user.press(user.panel.colours.toggle)
    user.select(user.panel.limit, "0 to 1.5")
    user.select(user.panel.tolerance, "Green within 0.1")
    legend = user.state.shading.get().legend
    assert (legend.lowest, legend.highest, legend.colours[0].argmax()) == (0, 1.5, 1)
    assert user.panel.histogram.counts.argmax() == 0


def test_movement_since_an_earlier_case_is_listed_and_coloured(user, tmp_path):
    user.drop(visit(tmp_path / "later", moves={"31": translation_matrix((0, -1.5, 0))}))
    user.go(Step.MOVEMENT)
    user.browse(user.panel.choose, visit(tmp_path / "earlier"))
    rows = [user.panel.table.topLevelItem(index) for index in range(len(PLACES))]
    assert {row.text(0): row.text(1) for row in rows} == dict.fromkeys(PLACES, "0.0 mm") | {"31": "1.5 mm"}
    assert user.state.shading.get().values["31"][0] == pytest.approx(1.5, abs=0.05)
