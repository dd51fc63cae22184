import numpy as np
import pytest
from mesh_shapes import ball, is_solid, molar, palate, pose, solid

from toothstudio.geometry.bases import on_base
from toothstudio.geometry.carving import crop_to_balls, crop_to_outline
from toothstudio.geometry.cropping import crop_to_box, crop_to_plane
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.pieces import border_edges, face_areas, inside_out, merge_meshes, mesh_volume
from toothstudio.geometry.volume import Grid
from toothstudio.geometry.voxelise import voxelised


@pytest.mark.parametrize("step", [1e-9, 0.5], ids=["anywhere", "through vertices"])
def test_a_capped_tooth_stays_solid_and_its_parts_add_up(step):
    random, tooth = np.random.default_rng(0), molar()
    for _ in range(25):
        box = np.round(random.uniform([(-7, -7, -13), (1, 1, 3)], [(-1, -1, 1), (7, 7, 9)]) / step) * step
        part = crop_to_box(tooth, box, cap=True)
        assert is_solid(part)
        assert (part.bounds[0] >= box[0] - 1e-3).all() and (part.bounds[1] <= box[1] + 1e-3).all()
        lower, upper = box.copy(), box.copy()
        lower[1, 2] = upper[0, 2] = np.round(box[:, 2].mean() / step) * step
        halves = [crop_to_box(tooth, half, cap=True) for half in (lower, upper)]
        assert sum(map(mesh_volume, halves)) == pytest.approx(mesh_volume(part), rel=1e-3)


def test_a_box_inside_a_tooth_is_a_box():
    block = crop_to_box(molar(), np.array([[-1, -1, 3], [1, 2, 4]]), cap=True)
    assert (mesh_volume(block), face_areas(block).sum()) == pytest.approx((6, 22))


def test_a_cap_leaves_a_pulp_chamber_open():
    hollow = merge_meshes([ball(5.0, 4), inside_out(ball(2.0, 4))])
    half = crop_to_box(hollow, np.array([[-9, -9, 0], [9, 9, 9]]), cap=True)
    cap = (half.vertices[half.faces, 2] == 0).all(1)
    assert is_solid(half)
    assert face_areas(half)[cap].sum() == pytest.approx(np.pi * (25 - 4), rel=0.01)


def test_a_cut_along_flat_faces_stays_solid():
    steps = solid(lambda x, y, z: np.where(z < 3 + 3 * (x > 4), -1, 1), (0, 0, 0), (9, 9, 9), 1.0)
    for box in ([[-9, -9, 2.5], [20, 20, 20]], [[-9, -9, -9], [20, 20, 2.5]]):
        assert is_solid(crop_to_box(steps, np.array(box), cap=True))


def test_an_open_cut_is_exact_and_attributes_follow_it():
    x = palate().vertices[:, 0]
    colour = np.repeat((x * 5 + 120)[:, None], 3, axis=1).round().astype(np.uint8)
    mesh = palate().with_attributes(x=x, colour=colour, origin=np.where(x > 3.1, 2, 0).astype(np.uint8))
    before = mesh.vertices.copy()
    part = crop_to_box(mesh, np.array([[-7.3, -5.1, -99], [3.2, 4.4, 99]]), cap=False)
    assert part.bounds[:, :2].tolist() == [[-7.3, -5.1], [3.2, 4.4]]
    assert len(border_edges(part.faces))
    assert part.attributes["x"] == pytest.approx(part.vertices[:, 0])
    assert part.attributes["colour"][:, 1] == pytest.approx(part.vertices[:, 0] * 5 + 120, abs=1.5)
    assert set(part.attributes["origin"]) == {0, 2}
    assert np.array_equal(mesh.vertices, before)


def test_a_mesh_wholly_inside_is_untouched_and_one_outside_is_empty():
    tooth = molar()
    assert crop_to_box(tooth, tooth.bounds, cap=True) is tooth
    assert not len(crop_to_box(tooth, tooth.bounds + 100, cap=True).faces)


def test_a_plane_in_any_direction_parts_a_tooth_into_two_solids():
    random = np.random.default_rng(1)
    for point, normal in random.normal(size=(10, 2, 3)):
        halves = [crop_to_plane(molar(), point, side * normal, cap=True) for side in (1, -1)]
        assert all(map(is_solid, halves))
        assert sum(map(mesh_volume, halves)) == pytest.approx(mesh_volume(molar()), rel=1e-3)
        assert ((halves[0].vertices - point) @ normal).max() < 1e-6


def test_a_lasso_cuts_across_large_triangles_and_its_two_sides_add_up():
    block = crop_to_box(molar(), np.array([[-2, -2, 3], [2, 2, 5]]), cap=True)
    corners, up = np.array([(-1, -1, 0), (1, -1, 0), (0, 1, 0)]), np.array([0, 0, 1.0])
    inside, outside = (crop_to_outline(block, corners, up, keep, cap=True) for keep in (True, False))
    assert is_solid(inside) and is_solid(outside)
    assert (mesh_volume(inside), mesh_volume(outside)) == pytest.approx((4, 28), rel=1e-3)
    inside, outside = (
        face_areas(crop_to_outline(block, corners, up, keep, cap=False)) for keep in (True, False)
    )
    assert inside.sum() == pytest.approx(4, rel=0.03)
    assert inside.sum() + outside.sum() == pytest.approx(64, rel=1e-3)


@pytest.mark.parametrize("cap", [False, True])
def test_a_brush_takes_away_what_it_covers(cap):
    mesh = ball(5.0, 2).with_attributes(height=ball(5.0, 2).vertices[:, 2])
    part = crop_to_balls(mesh, np.array([(0, 0, 5, 2.0), (40, 0, 0, 3.0)]), cap)
    assert np.linalg.norm(part.vertices - (0, 0, 5), axis=1).min() == pytest.approx(2, abs=0.03)
    assert part.attributes["height"] == pytest.approx(part.vertices[:, 2], abs=2 if cap else 1e-6)
    assert is_solid(part) == cap


def test_a_sheet_with_a_hole_stands_on_a_flat_base_in_any_pose():
    holed = crop_to_balls(palate(), np.array([[*palate().vertices[700], 2.5]]), cap=False)
    for seed in range(3):
        model = on_base(holed.transformed(pose(seed))).transformed(np.linalg.inv(pose(seed)))
        assert is_solid(model)
        assert model.bounds[0, 2] < holed.bounds[0, 2] - 2
        assert model.bounds[1, 2] == pytest.approx(holed.bounds[1, 2])


def test_voxels_inside_a_mesh_are_found_on_any_grid():
    for seed in range(5):
        grid = Grid.around(np.full(3, seed), (20, 24, 28), pose(seed)[:3, :3] * (0.6, -0.5, 0.4))
        radii = np.linalg.norm(
            transform_points(grid.affine, np.indices(grid.shape).transpose(1, 2, 3, 0)), axis=-1
        )
        clear = np.abs(radii - 5) < 0.03
        assert ((voxelised(ball(5.0, 3), grid) == (radii < 5)) | clear).all()
