import json

import numpy as np
import pytest
import trimesh
from mesh_shapes import as_trimesh, ball, cast, molar, palate, pose, resized, saved

from toothstudio.errors import InputError
from toothstudio.geometry.colouring import NO_VALUE_COLOUR
from toothstudio.geometry.cropping import crop_to_box
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import inside_out, merge_meshes
from toothstudio.geometry.surface import Surface
from toothstudio.io.meshes import read_mesh, read_own_mesh
from toothstudio.jobs.compare import compare_meshes, read_measurable, write_error_map
from toothstudio.jobs.export import ExportExistsError


def compare_from_pose(mesh, reference, seed):
    """The comparison, and how far its alignment leaves any vertex from where it started."""
    found = compare_meshes(mesh.transformed(pose(seed)), reference)
    return found, np.abs(transform_points(found.transform @ pose(seed), mesh.vertices) - mesh.vertices).max()


def raised(mesh, heights):
    return Mesh(mesh.vertices + np.multiply.outer(heights, (0, 0, 1)), mesh.faces)


def test_closest_points_match_a_full_search_among_long_and_small_triangles():
    drum = trimesh.creation.cylinder(15, 8, sections=40)
    mesh = merge_meshes([Mesh(drum.vertices, drum.faces), raised(ball(2.0, 2), 6.3)])
    points = np.random.default_rng(0).uniform((-18, -18, -7), (18, 18, 10), (300, 3))
    _, expected, _ = trimesh.proximity.closest_point_naive(as_trimesh(mesh), points)
    assert np.abs(Surface(mesh).closest(points).signed) == pytest.approx(expected, abs=1e-4)


def test_a_known_offset_measures_as_it_is_in_both_directions():
    found, _ = compare_from_pose(molar(0.2), molar(), seed=0)
    figures = [found.mean_mm, found.rms_mm, found.signed_mean_mm, np.median(found.signed_mm)]
    assert [*figures, -found.reverse.signed_mean_mm] == pytest.approx([0.2] * 5, abs=0.01)
    assert found.overlap == found.reverse.overlap == 1
    assert json.loads(json.dumps(found.summary(), allow_nan=False))["reverse"]["p95_mm"] > 0.2


def test_without_alignment_a_shift_is_measured():
    found = compare_meshes(raised(ball(), 0.4), ball(), align=False)
    assert (found.mean_mm, found.max_mm) == pytest.approx((0.2, 0.4), abs=0.005)
    assert np.array_equal(found.transform, np.eye(4))


def test_figures_are_weighted_by_area_and_not_by_vertices():
    fine, coarse = raised(ball(2.0, 4), 20), ball(6.0, 2)
    found = compare_meshes(merge_meshes([raised(fine, 1), coarse]), merge_meshes([fine, coarse]), align=False)
    assert found.mean_mm == pytest.approx(0.1 * 0.5, rel=0.05)


def test_a_palate_finds_its_place_on_a_cast_with_a_base():
    found, error = compare_from_pose(palate(), cast(), seed=1)
    assert error < 0.05 and found.overlap == 1
    assert found.reverse.max_mm < 0.3 and 0.2 < found.reverse.overlap < 0.4


def test_a_casts_base_is_left_out_when_the_reference_has_none():
    found, error = compare_from_pose(cast(), palate(), seed=2)
    assert error < 0.05 and found.max_mm < 0.3
    assert np.isnan(found.signed_mm[cast().vertices[:, 2] < -13]).all()


def test_two_scans_that_share_only_their_middle():
    left = crop_to_box(palate(), np.array([[-99, -99, -99], [8, 99, 99]]), cap=False)
    right = crop_to_box(palate(), np.array([[-8, -99, -99], [99, 99, 99]]), cap=False)
    found, error = compare_from_pose(left, right, seed=3)
    assert error < 0.01 and found.overlap == pytest.approx(0.55, abs=0.07)


def test_a_tooth_finds_itself_among_similar_teeth():
    others = [resized(molar(), 1.1 + n / 20, 0.9, 1).transformed(pose(n)) for n in range(4)]
    assert compare_from_pose(molar(), merge_meshes([*others, molar()]), seed=4)[1] < 0.01


@pytest.mark.parametrize("height", [4, -4])
def test_a_defect_counts_in_full_and_does_not_tilt_the_rest(height):
    x, y, _ = palate().vertices.T
    faulty = raised(palate(), height * np.exp(-((x + 14) ** 2 + (y + 6) ** 2) / 9))
    found, error = compare_from_pose(faulty, palate(), seed=5)
    assert error < 0.02 and found.overlap > 0.98
    assert np.nanmax(found.signed_mm * np.sign(height)) == pytest.approx(found.max_mm, rel=0.1)
    assert found.max_mm > 2.5  # Measured to the nearest surface, which on a slope is not straight up.


@pytest.mark.parametrize("shape", [molar, palate])
def test_a_mirror_image_is_never_made_to_fit(shape):
    found = compare_meshes(resized(shape(), -1, 1, 1), shape())
    assert np.linalg.det(found.transform) == pytest.approx(1)
    assert found.rms_mm > 0.5 and found.overlap > 0.6


def test_a_sheet_saved_inside_out_compares_the_same():
    sheet = raised(palate(), 0.3)
    expected, found = (compare_meshes(each, palate(), align=False) for each in (sheet, inside_out(sheet)))
    assert found.signed_mm == pytest.approx(expected.signed_mm, nan_ok=True)
    assert found.reverse.signed_mean_mm == pytest.approx(expected.reverse.signed_mean_mm, abs=0.005)


def test_a_reference_saved_inside_out_is_still_found_on_a_cast():
    found, error = compare_from_pose(cast(), inside_out(palate()), seed=6)
    assert error < 0.05 and found.max_mm < 0.3


def test_sheets_that_do_not_overlap_are_refused():
    beside = Mesh(palate().vertices + np.array([70, 0, 0]), palate().faces)
    with pytest.raises(InputError, match="too little to compare"):
        compare_meshes(beside, palate(), align=False)


def test_an_unscaled_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no size in millimetres"):
        compare_meshes(saved(palate(), tmp_path / "Case-palate-unscaled.stl"), palate())


def test_the_unit_goes_to_the_file_that_needs_it(tmp_path):
    paths = [saved(ball(), tmp_path / "mm.stl"), saved(resized(ball(), 0.1), tmp_path / "cm.stl")]
    for mesh in read_measurable(paths, "cm"):
        assert mesh.bounds == pytest.approx(ball().bounds)


def test_the_error_map_is_coloured_and_never_overwrites(tmp_path):
    found = compare_meshes(raised(cast(), 0.7), palate(), align=False)
    path = write_error_map(found, tmp_path / "map.ply")
    attributes = read_own_mesh(path).attributes
    assert attributes["signed_mm"] == pytest.approx(found.signed_mm, nan_ok=True, abs=1e-5)
    assert (attributes["colour"][np.isnan(found.signed_mm)] == NO_VALUE_COLOUR).all()
    assert (attributes["colour"][found.signed_mm > 0.2].argmax(1) == 0).all()
    with pytest.raises(ExportExistsError):
        write_error_map(found, path)


def test_a_real_crown_finds_its_place_in_its_arch(shared):
    paths = sorted((shared / "data/check/crowns/patient-1").glob("[12]?.ply"))
    crowns = {path.stem: read_mesh(path) for path in paths}
    assert compare_from_pose(crowns["14"], merge_meshes(crowns.values()), seed=7)[1] < 0.01


def test_the_quick_distances_agree_with_the_exact_ones():
    random = np.random.default_rng(0)
    fine = [Mesh(*trimesh.remesh.subdivide(mesh.vertices, mesh.faces)) for mesh in (molar(), palate())]
    finer = Mesh(*trimesh.remesh.subdivide(fine[1].vertices, fine[1].faces))
    for mesh in (ball(5.0, 5), molar(), palate(), fine[0], finer):
        surface = Surface(mesh)
        points = surface.sample(4000)[0] + random.normal(0, 0.3, (4000, 3))
        quick, exact = surface.nearly_closest(points), surface.closest(points)
        assert quick.signed == pytest.approx(exact.signed, abs=0.01)
        assert (quick.beyond_border == exact.beyond_border).all()
