import numpy as np
import pytest
from mesh_shapes import as_trimesh, ball, is_solid, molar, pose, solid

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.pieces import largest_piece, merge_meshes, mesh_volume


def test_a_sphere_has_its_size_and_place():
    mesh = solid(lambda x, y, z: np.sqrt((x - 2) ** 2 + y**2 + z**2) - 3, (-2, -4, -4), (6, 4, 4), 0.25)
    assert np.linalg.norm(mesh.vertices - (2, 0, 0), axis=1) == pytest.approx(3, abs=0.01)
    assert mesh_volume(mesh) == pytest.approx(36 * np.pi, rel=0.01)


@pytest.mark.parametrize("values", [np.asarray, np.round, np.sign, lambda field: field * 1e-9])
@pytest.mark.parametrize("seed", range(4))
def test_any_field_gives_a_solid_with_distinct_vertices(values, seed):
    affine = pose(seed) @ np.diag([(-1) ** seed, 0.4, 0.7, 1])
    mesh = isosurface(values(np.random.default_rng(seed).normal(size=(9, 10, 11))), affine)
    assert is_solid(mesh)
    assert len(as_trimesh(mesh).vertices) == len(mesh.vertices)


def test_the_surface_closes_half_a_voxel_beyond_the_grid():
    mesh = isosurface(np.full((2, 3, 4), -7.0), np.eye(4))
    assert mesh.bounds == pytest.approx(np.array([[-0.5, -0.5, -0.5], [1.5, 2.5, 3.5]]), abs=1e-3)


def test_a_field_with_no_inside_gives_an_empty_mesh():
    assert not len(largest_piece(isosurface(np.ones((3, 3, 3)), np.eye(4))).faces)


def test_merging_keeps_shared_attributes_and_the_largest_piece_comes_back():
    tooth = molar().with_attributes(label=np.full(len(molar().vertices), 16), only=molar().vertices[:, 0])
    small = ball(1.0, 5).with_attributes(label=np.zeros(len(ball(1.0, 5).vertices), int))
    both = merge_meshes([small, tooth])
    assert mesh_volume(both) == pytest.approx(mesh_volume(small) + mesh_volume(tooth))
    piece = largest_piece(both)
    assert np.array_equal(piece.vertices[piece.faces], tooth.vertices[tooth.faces])
    assert {name: set(values) for name, values in piece.attributes.items()} == {"label": {16}}
