"""Sampling a distance field finely only where it is near zero."""

from collections.abc import Callable

import numpy as np

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume

Field = Callable[[np.ndarray], np.ndarray]
"""About the signed distance, in mm, at n × 3 points."""

_COARSEST_MM = 0.45


def sample_near_surface(field: Field, guess: Callable[[Grid], np.ndarray], grid: Grid) -> Volume:
    """The field on a grid: exact near its surface, and interpolated elsewhere.

    Starts from a cheap `guess` on a coarser grid, and halves the step until it is the grid's own.
    """
    halvings = max(0, int(np.log2(_COARSEST_MM / grid.spacing.max())))
    values = np.empty(0)
    for stride in (2**n for n in range(halvings, -1, -1)):
        shape = tuple(-(-(size - 1) // stride) + 1 for size in grid.shape)
        level = Grid(shape, grid.affine @ np.diag([stride, stride, stride, 1]))
        band_steps = 0.3 if values.size else 2
        values = _doubled(values)[tuple(map(slice, shape))] if values.size else guess(level)
        values = np.ascontiguousarray(values)
        _follow_surface(field, level, values, band_steps * level.spacing.max())
    return Volume(values, grid.affine)


def _follow_surface(field: Field, grid: Grid, values: np.ndarray, band_mm: float) -> None:
    """Make the values exact in the band and either side of the surface, until that stops moving."""
    flat = values.reshape(-1)
    exact = np.zeros(len(flat), bool)
    steps = np.array(values.strides) // values.itemsize
    inside, near = flat > 0, np.abs(flat) < band_mm
    for step in steps:
        crossed = inside[step:] != inside[:-step]
        near[step:] |= crossed
        near[:-step] |= crossed
    wanted = np.flatnonzero(near)
    while len(wanted):
        indices = np.stack(np.unravel_index(wanted, grid.shape), 1)
        flat[wanted], exact[wanted] = field(transform_points(grid.affine, indices)), True
        beside = np.clip(wanted[:, None] + np.r_[steps, -steps], 0, len(flat) - 1)
        wanted = np.unique(beside[~exact[beside] & ((flat[beside] > 0) != (flat[wanted, None] > 0))])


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
