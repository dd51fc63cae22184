import numpy as np
import pytest
import trimesh
from mesh_shapes import ball, pose, solid

from toothstudio.errors import InputError
from toothstudio.geometry.colouring import NO_VALUE_COLOUR, value_colours
from toothstudio.geometry.cropping import crop_to_box
from toothstudio.geometry.curvature import curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import inside_out, merge_meshes


@pytest.mark.parametrize(("radius", "subdivisions"), [(2.0, 5), (5.0, 5), (20.0, 5)])
def test_spheres_whose_triangles_are_finer_or_coarser_than_the_scale(radius, subdivisions):
    sphere = ball(radius, subdivisions).transformed(pose(0))
    assert curvature(sphere) == pytest.approx(1 / radius, rel=0.02)
    assert curvature(sphere, "gaussian") == pytest.approx(1 / radius**2, rel=0.02)
    assert curvature(inside_out(sphere)) == pytest.approx(-1 / radius, rel=0.02)


def test_every_kind_on_a_torus():
    ring = trimesh.creation.torus(8, 3, major_sections=200, minor_sections=80)
    from_axis = np.hypot(*ring.vertices.T[:2])
    tube, round_ring = np.full(len(from_axis), 1 / 3), (from_axis - 8) / (3 * from_axis)
    torus = Mesh(np.array(ring.vertices), np.array(ring.faces)).transformed(pose(1))
    kinds = {
        "maximum": tube,
        "minimum": round_ring,
        "mean": (tube + round_ring) / 2,
        "gaussian": tube * round_ring,
    }
    for kind, expected in kinds.items():
        assert np.abs(curvature(torus, kind) - expected).max() < 0.02 * np.abs(expected).max()


def test_marching_cubes_slivers_do_not_show():
    sphere = solid(lambda x, y, z: np.sqrt(x**2 + y**2 + z**2) - 4, (-4.5, -4.5, -4.5), (5, 5, 5), 0.2)
    assert np.percentile(np.abs(curvature(sphere) * 4 - 1), 95) < 0.02


def test_a_larger_scale_smooths_ripples_away():
    sphere = ball(5.0, 5)
    rippled = Mesh(sphere.vertices * (1 + 0.002 * np.sin(4 * sphere.vertices[:, :1])), sphere.faces)
    assert curvature(rippled, scale_mm=1.0).std() < curvature(rippled, scale_mm=0.2).std() / 5


def test_a_touching_neighbour_does_not_count():
    sphere = ball(3.0, 4)
    pair = merge_meshes([sphere, Mesh(sphere.vertices + np.array([6.05, 0, 0]), sphere.faces)])
    assert curvature(pair) == pytest.approx(1 / 3, rel=0.02)


def test_an_open_border_has_no_value_and_the_rest_is_right():
    dome = crop_to_box(ball(5.0, 5), np.array([[-9, -9, 1], [9, 9, 9]]), cap=False)
    values, height = curvature(dome), dome.vertices[:, 2] - 1
    assert np.isnan(values[height < 0.3]).all()
    assert np.isfinite(values[height > 0.6]).all()
    assert values[np.isfinite(values)] == pytest.approx(0.2, rel=0.02)


def test_an_unused_vertex_has_no_value_and_spoils_no_other():
    sphere = ball(5.0, 4)
    values = curvature(Mesh(np.r_[sphere.vertices, [[5.1, 0, 0]]], sphere.faces))
    assert np.isnan(values[-1])
    assert values[:-1] == pytest.approx(0.2, rel=0.03)


def test_a_scale_of_zero_is_refused():
    with pytest.raises(InputError, match="scale"):
        curvature(ball(), scale_mm=0)


def test_colours_run_from_blue_to_red_with_grey_for_no_value():
    far_below, below, zero, above, unknown = value_colours(np.array([-9, -2, 0, 2, np.nan]), 2).tolist()
    assert far_below == below
    assert np.argmax(below) == 2 and np.argmax(above) == 0 and min(zero) > 240
    assert tuple(unknown) == NO_VALUE_COLOUR
