import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.resample import resample

SLOPE = np.array([1.0, -2.0, 3.0])


def ramp(grid):
    return transform_points(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1)) @ SLOPE


@pytest.mark.parametrize("seed", range(12))
def test_values_stay_in_place_whatever_the_voxels_size_order_and_direction(seed):
    rng = np.random.default_rng(seed)
    spacing = rng.uniform(0.12, 0.9, 3)
    steps = Rotation.random(rng=rng).as_matrix() * spacing * rng.choice([-1, 1], 3)
    source = Grid.around(rng.normal(0, 30, 3), tuple((14 / spacing).astype(int)), steps)
    voxels = np.asarray(ramp(source), order="CF"[seed % 2])
    target = Grid.around(source.bounds.mean(0), (8, 9, 7), Rotation.random(rng=rng).as_matrix() * 0.75)
    assert resample(Volume(voxels, source.affine), target, np.nan).numpy() == pytest.approx(
        ramp(target), abs=1e-3
    )


def test_what_lies_beyond_the_volume_is_filled():
    ones = Volume(np.ones((10, 10, 10), np.uint16), np.eye(4))
    line = Grid.around(np.array([4.5, 4, 4]), (14, 1, 1), np.eye(3))
    assert resample(ones, line, -5).flatten().tolist() == pytest.approx([-5] * 2 + [1] * 10 + [-5] * 2)
    assert (resample(ones, Grid.around(np.full(3, 99), (2, 2, 2), np.eye(3)), -5) == -5).all()
