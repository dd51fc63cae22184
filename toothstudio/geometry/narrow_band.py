"""Sampling a distance field finely only where it is near zero."""

from collections.abc import Callable

import numpy as np

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume

Field = Callable[[np.ndarray], np.ndarray]
"""About the signed distance, in mm, at n × 3 points."""

_COARSEST_MM = 0.45
_BAND_STEPS = 1.0
_BAND_MM = 0.06


def sample_near_surface(field: Field, guess: Callable[[Grid], np.ndarray], grid: Grid) -> Volume:
    """The field on a grid: exact near its surface, and interpolated elsewhere.

    Starts from a cheap `guess` on a coarser grid, and halves the step until it is the grid's own.
    """
    halvings = max(0, int(np.log2(_COARSEST_MM / grid.spacing.max())))
    values = np.empty(0)
    for stride in (2**n for n in range(halvings, -1, -1)):
        shape = tuple(-(-(size - 1) // stride) + 1 for size in grid.shape)
        level = Grid(shape, grid.affine @ np.diag([stride, stride, stride, 1]))
        values = _doubled(values)[tuple(map(slice, shape))] if values.size else guess(level)
        known_before = stride < 2**halvings
        width = _BAND_MM + _BAND_STEPS * level.spacing.max() * (1 if known_before else 2)
        band = np.unravel_index(np.flatnonzero(np.abs(values) < width), shape)
        values[band] = field(transform_points(level.affine, np.stack(band, 1)))
    return Volume(values, grid.affine)


def _doubled(values: np.ndarray) -> np.ndarray:
    """With a new, interpolated point between each two."""
    for axis in (2, 1, 0):
        old = np.moveaxis(values, axis, 0)
        values = np.empty(
            [2 * size - 1 if n == axis else size for n, size in enumerate(values.shape)], old.dtype
        )
        new = np.moveaxis(values, axis, 0)
        new[::2], new[1::2] = old, (old[:-1] + old[1:]) / 2
    return values
