"""The plate's shape, measured without the code that made it."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold, Mesh64
from mesh_shapes import ball, is_solid, pose, resized, saved
from plate_palates import SIZES, cleft, failed, plate, preview, site
from scipy.spatial import KDTree

from toothstudio import (
    Dab,
    Design,
    InputError,
    Mesh,
    analyse_palate,
    cross_section,
    make_plate,
    preview_plate,
    read_mesh,
)
from toothstudio.geometry.cropping import cut_where
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.pieces import inside_out
from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import CleftForm, CleftSizes


def overlap_mm3(mesh, tissue, axis, lifts=(0, 0.5, 1.5, 3, 6)):
    """The most that a plate shares with the tissue while it is lifted off."""
    one, other = (Manifold(Mesh64(np.array(m.vertices), m.faces.astype(np.uint64))) for m in (mesh, tissue))
    assert one.volume() > 1000 and other.volume() > 1000
    return max((one.translate(tuple(lift * axis)) ^ other).volume() for lift in lifts)


def heights_at(mesh, x, y):
    """Where a line along z meets the mesh, lowest first."""
    start, end = cross_section(mesh, np.array([0, y, 0]), np.array([0, 1, 0])).transpose(1, 0, 2)
    crossing = (start[:, 0] > x) != (end[:, 0] > x)
    return np.sort((start + end)[crossing, 2] / 2)


def shallow(kind):
    """With a vomer nearly as high as the ridges."""
    sizes, form = replace(SIZES, vault=5, cleft_width=14), CleftForm(vomer_lift=3, vomer_girth=1.5)
    return make_cleft(kind, 7, sizes, voxel_mm=0.6, form=form).palate


def test_the_default_plate_fits_and_spans_the_cleft():
    made, tissue = plate(), cleft().tissue
    assert made.passed and is_solid(made.mesh)
    crest = np.vstack([top[20:-20] for top in cleft().crests])
    on_gum = cleft().ridge[KDTree(cleft().ridge).query(crest)[1]]
    nearest = KDTree(made.mesh.vertices).query(on_gum)[1]
    assert np.median(np.linalg.norm(made.mesh.vertices[nearest] - on_gum, axis=1)) < 0.16
    assert np.median(made.mesh.attributes["gap"][nearest]) == pytest.approx(0.1, abs=0.03)
    assert np.median(made.mesh.attributes["thickness"][nearest]) == pytest.approx(2.1, abs=0.2)
    for y in (-7, -2, 3):
        fitting, tongue = heights_at(made.mesh, 1.03, y)
        assert fitting > heights_at(tissue, 1.03, y)[-1] + 1.5
        assert tongue - fitting == pytest.approx(2.2, abs=0.4)


def test_it_lifts_off_undercut_ridges_along_any_allowed_axis():
    tissue, tilted = cleft().tissue, preview_plate(site(), Design(axis=(0.2, 0.3, 1)))
    assert tilted.axis == pytest.approx(np.array([0.2, 0.3, 1]) / np.linalg.norm([0.2, 0.3, 1]))
    assert overlap_mm3(preview().mesh, tissue, plate().axis) < 0.01
    assert overlap_mm3(tilted.mesh, tissue, tilted.axis) < 0.01
    assert overlap_mm3(tilted.mesh, tissue, np.array([-0.3, -0.4, 0.87]), lifts=[1.5]) > 0.3


@pytest.mark.parametrize(("kind", "on_a_base"), [("right", True), ("bilateral", False), ("palate", False)])
def test_the_arch_is_found_in_any_pose(kind, on_a_base):
    placing = pose(len(kind))
    mesh = cleft(kind).tissue if on_a_base else inside_out(cleft(kind).palate)
    found = analyse_palate(mesh.transformed(placing))
    assert found.cleft == kind
    assert (found.axes @ placing[:3, :3]).diagonal().min() > 0.97
    true_crest = transform_points(placing, np.vstack([top[15:-15] for top in cleft(kind).crests]))
    assert KDTree(found.crest).query(true_crest)[0].mean() < 1.6


def test_a_jutting_premaxilla_is_covered():
    sizes = CleftSizes(width=28, depth=31, vault=6, cleft_width=12, gap=12, ridge_radius=3.5)
    jutting = make_cleft("bilateral", 3, sizes, voxel_mm=0.5)
    made = make_plate(analyse_palate(jutting.palate))
    assert made.passed
    assert KDTree(made.mesh.vertices).query(jutting.crests[1])[0].max() < 1.5


def test_a_high_vomer_is_not_touched():
    mesh = shallow("bilateral")
    made = preview_plate(analyse_palate(mesh))
    for y in (-2, 2, 5):
        assert heights_at(made.mesh, 1.03, y)[0] > heights_at(mesh, 1.03, y)[-1] + 1


def test_the_hollow_back_of_a_ridge_is_not_taken_for_the_arch():
    palate = shallow("left")
    for mesh in (palate, inside_out(palate)):
        assert analyse_palate(mesh).axes.diagonal().min() > 0.97


def test_the_plate_stops_at_low_tuberosities():
    low = make_cleft("left", 7, SIZES, voxel_mm=0.6, form=CleftForm(shoulder=0.5, sulcus=3))
    ridges_end = low.crest_line[:, 1].min() - SIZES.ridge_radius
    assert preview_plate(analyse_palate(low.tissue)).mesh.bounds[0, 1] == pytest.approx(ridges_end, abs=3.5)


def test_a_cleft_that_the_scanner_missed_is_roofed_to_the_back():
    mesh = cleft().palate
    made = preview_plate(analyse_palate(cut_where(mesh, -7.5 - mesh.vertices[:, 2])))
    assert not failed(made.checks)
    for y in (-9, -2, 4):
        assert heights_at(made.mesh, 1.03, y) == pytest.approx(heights_at(plate().mesh, 1.03, y), abs=1.5)


def test_the_numbers_of_a_design_shape_the_plate():
    made = preview_plate(site(), Design(gap_mm=0.4, thickness_mm=3, flange_mm=1, shorten_back_mm=4))
    assert np.nanquantile(made.mesh.attributes["gap"], 0.1) == pytest.approx(0.4, abs=0.07)
    assert np.median(made.mesh.attributes["thickness"]) == pytest.approx(3.2, abs=0.3)
    assert made.rim[:, 1].min() == pytest.approx(plate().rim[:, 1].min() + 4, abs=1)
    assert np.median(made.rim[:, 2]) > np.median(plate().rim[:, 2]) + 0.7


def test_the_frena_are_relieved():
    plain = preview_plate(site(), Design(frenum_relief_mm=0)).rim
    notched = KDTree(plain).query(plate().rim)[0] > 0.8
    assert np.count_nonzero(notched & ~np.roll(notched, 1)) == 3


def test_relief_is_painted_where_the_brush_is_and_never_into_the_tissue():
    before, gum = preview().mesh, tuple(cleft().crests[0][30])
    dabs = (Dab((1, -5, -6), 4, 1), Dab(gum, 4, -2))
    after = preview_plate(site(), Design(relief=dabs)).mesh
    lifts = [heights_at(after, x, y)[0] - heights_at(before, x, y)[0] for x, y in [(1, -5), (1, 3), gum[:2]]]
    assert lifts == pytest.approx([1, 0, 0], abs=0.15)


def test_a_moved_point_of_the_outline_moves_the_rim():
    outline = plate().outline.copy()
    back = np.linalg.norm(outline[:, :2] - [0, -14], axis=1).argmin()
    outline[back - 1 : back + 2, 1] += 3
    moved = preview_plate(site(), Design(outline=tuple(map(tuple, outline)))).mesh
    x, y, _ = outline[back]
    assert len(heights_at(plate().mesh, x, y - 1.5)) == len(heights_at(moved, x, y + 1.5)) == 2
    assert len(heights_at(moved, x, y - 1.5)) == 0


def test_a_vent_and_a_label_leave_a_sound_plate():
    made = make_plate(site(), Design(vent_mm=3, label="A$7"))
    assert made.passed and trimesh.Trimesh(made.mesh.vertices, made.mesh.faces).euler_number == 0
    off = KDTree(plate().mesh.vertices).query(made.mesh.vertices)[0]
    raised = (off > 0.2) & (made.mesh.vertices[:, 1] > -2)
    assert raised.sum() > 50 and np.isnan(made.mesh.attributes["gap"][raised]).all()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (Design(thickness_mm=0.8), "thickness” must be from 1.2"),
        (Design(gap_mm=float("nan")), "gap"),
        (Design(vent_mm=0.3), "would clog"),
        (Design(axis=(0, 0, -1)), "towards the tongue"),
        (Design(axis=(0, 0, 0)), "towards the tongue"),
        (Design(outline=((0, 0, 0),) * 8), "six points"),
        (Design(outline=tuple((x, 90, 0) for x in range(8))), "far from the palate"),
        (Design(label="A very long label indeed"), "too long"),
        (Design(label="A\nB"), "cannot be embossed"),
    ],
)
def test_an_impossible_design_is_refused(design, message):
    with pytest.raises(InputError, match=message):
        preview_plate(site(), design)


def test_what_is_no_infant_jaw_is_refused():
    with pytest.raises(InputError, match="No infant's upper jaw"):
        analyse_palate(ball(18))
    with pytest.raises(InputError, match="from birth to 14 months"):
        analyse_palate(resized(cleft().palate, 2.54))
    adult = analyse_palate(resized(cleft().palate, 1.75))
    assert "Infant size" in failed(preview_plate(adult).checks)


def test_a_hole_in_the_ridge_is_named():
    mesh, place = cleft().palate, cleft().crests[0][30]
    holed = cut_where(mesh, 3.5 - np.linalg.norm((mesh.vertices - place)[:, :2], axis=1))
    check = failed(preview_plate(analyse_palate(holed)).checks)["Whole ridges"]
    assert "patient's left side" in check.text and np.linalg.norm((check.place - place)[:2]) < 5


@pytest.mark.parametrize("name", ["bilateral", "right-alveolar"])
def test_a_real_cast_in_a_random_pose(shared, tmp_path, name):
    cast, placing = shared / f"data/check/cleft-casts/{name}.ply", pose(len(name))
    made = make_plate(analyse_palate(read_mesh(cast).transformed(placing)))
    assert made.passed
    back = made.mesh.transformed(np.linalg.inv(placing))
    path = saved(Mesh(back.vertices, back.faces), tmp_path / "plate.ply")
    fit = json.loads(subprocess.check_output([sys.executable, shared / "score.py", "plate", path, cast]))
    assert fit["solid"] and fit["sunk"] <= 0.001 and fit["locked"] <= 0.002
    assert 0.05 <= fit["gap_mm"] <= 0.15 and 1.8 <= fit["thickness_mm"] <= 2.4 and fit["thinnest_mm"] >= 1
    assert fit["crests_covered"] >= 0.9 and fit["roofed"] >= 0.98 and fit["cleft_clear"] >= 0.95


@pytest.mark.parametrize("name", ["left-complete", "right-alveolar"])
def test_the_front_of_a_real_arch_is_found_without_its_base(shared, name):
    cast = read_mesh(shared / f"data/check/cleft-casts/{name}.ply")
    x, y, z = ((cast.vertices - cast.bounds.mean(0)) / np.ptp(cast.bounds, axis=0) * 2).T
    found = analyse_palate(cut_where(cast, np.maximum(np.hypot(x, z) - 0.9, -0.8 - y)))
    assert found.axes[1, 2] > 0.95 and found.axes[2, 1] > 0.95 and name.startswith(found.cleft)
