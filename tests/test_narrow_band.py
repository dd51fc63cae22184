import numpy as np
import pytest
import trimesh
from mesh_shapes import is_solid
from scipy import ndimage

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.narrow_band import sample_near_surface
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.simplify import simplified
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.volume import Grid
from toothstudio.io.meshes import write_mesh


def on_grid(field, grid):
    return field(transform_points(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1)))


@pytest.mark.parametrize("seed", range(4))
def test_the_band_finds_the_full_grids_surface_with_few_queries(seed):
    rng = np.random.default_rng(seed)
    waves, asked = rng.normal(0, 1.5, (3, 4)), []

    def bumpy_ball(points):
        asked.append(points.size // 3)
        return 3 - np.linalg.norm(points, axis=-1) + 0.08 * np.sin(points @ waves).sum(-1)

    grid = Grid.around(
        rng.normal(0, 0.1, 3), tuple(rng.integers(90, 110, 3)), np.diag(rng.uniform(0.085, 0.1, 3))
    )
    full = on_grid(bumpy_ball, grid)
    asked.clear()
    band = sample_near_surface(
        bumpy_ball, lambda coarse: on_grid(lambda p: 3.1 - np.linalg.norm(p, axis=-1), coarse), grid
    )
    assert sum(asked) < full.size / 10
    exact, ours = (isosurface(-values, grid.affine) for values in (full, band.voxels))
    assert np.abs(Surface(exact).closest(ours.vertices).signed).max() < 0.005

    light = simplified(ours, 0.01)
    assert is_solid(light)
    assert len(light.faces) < len(ours.faces) / 2
    assert np.abs(Surface(light).closest(ours.vertices[::5]).signed).max() < 0.01


@pytest.mark.parametrize("seed", range(12))
def test_a_ragged_solid_is_still_closed_as_stl_after_simplifying(seed, tmp_path):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(20, 20, 20)), 0.8)
    affine = np.diag([0.1, 0.1, 0.1, 1])
    affine[:3, 3] = [80, -200, 400]
    write_mesh(simplified(largest_piece(isosurface(field, affine)), 0.01), tmp_path / "ragged.stl")
    assert trimesh.load(tmp_path / "ragged.stl").is_watertight
