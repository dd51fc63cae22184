"""Looking at a volume through another grid."""

import numpy as np
import torch
from torch.nn import functional

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume

_SLAB_VOXELS = 20_000_000


def resample(volume: Volume, grid: Grid, fill: float, average: bool = True) -> torch.Tensor:
    """Trilinear values on the grid. With `average`, finer voxels are pooled first to quieten their noise."""
    # Slowest axis first: readers keep their file's order, and striding across it is many times slower.
    order = np.argsort(-np.abs(volume.voxels.strides), kind="stable")
    voxels, affine = volume.voxels.transpose(order), volume.affine[:, [*order, 3]]
    to_source = np.linalg.inv(affine) @ grid.affine
    bins = np.clip(
        np.floor(average * grid.spacing.min() / volume.spacing[order] + 0.25), 1, voxels.shape
    ).astype(int)
    corners = transform_points(to_source, grid.corners)
    start = np.maximum(np.floor(corners.min(0)).astype(int) - bins, 0)
    stop = np.minimum(np.ceil(corners.max(0)).astype(int) + 2 * bins, voxels.shape)
    if (stop - start < bins).any():
        return torch.full(grid.shape, fill)
    source = _binned(voxels[tuple(map(slice, start, stop))], bins.tolist())

    # grid_sample wants -1 to 1 across the outer faces of the source, with the axes reversed.
    extent = np.array(source.shape) * bins
    to_unit = np.c_[to_source[:3, :3], to_source[:3, 3] - start + 0.5] * (2 / extent)[:, None]
    to_unit[:, 3] -= 1
    points = grid_points(to_unit[::-1], grid.shape)
    values = functional.grid_sample(
        source[None, None], points[None], padding_mode="border", align_corners=False
    )
    limit = torch.tensor((1 + 2 * (bins - 1) / extent)[::-1].copy(), dtype=torch.float32)
    return values[0, 0].masked_fill_((points.abs_() > limit).any(-1), fill)


def values_at(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Trilinear values at n × 3 points. Beyond the volume they are those at its edge."""
    unit = (volume.grid.indices_of(points) + 0.5) * (2 / np.array(volume.voxels.shape)) - 1
    voxels, where = torch.from_numpy(volume.voxels).float(), torch.from_numpy(unit).float().flip(-1)
    values = functional.grid_sample(
        voxels[None, None], where[None, None, None], padding_mode="border", align_corners=False
    )
    return values.flatten().numpy()


def grid_points(affine: np.ndarray, shape: tuple[int, ...]) -> torch.Tensor:
    """Where an affine map puts each index of a grid: its shape × 3."""
    matrix = torch.tensor(affine[:3].copy(), dtype=torch.float32)
    i, j, k = (torch.arange(size)[:, None] * matrix[:, axis] for axis, size in enumerate(shape))
    return (i[:, None, None] + j[None, :, None] + matrix[:, 3]) + k


def _binned(voxels: np.ndarray, bins: list[int]) -> torch.Tensor:
    step = bins[0] * max(1, _SLAB_VOXELS // (voxels[0].size * bins[0]))
    starts = range(0, len(voxels) - bins[0] + 1, step)
    slabs = (torch.from_numpy(np.array(voxels[at : at + step], np.float32, order="C")) for at in starts)
    return torch.cat(
        [functional.avg_pool3d(slab[None], bins)[0] if max(bins) > 1 else slab for slab in slabs]
    )
