"""Finding each tooth in a coarse view of the whole scan, from its cells' votes for their centre."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy.spatial import KDTree

from toothstudio.devices import fast_precision
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.progress import Report
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Detector
from toothstudio.teeth.resample import resample

_TILE = 192
_TILE_MARGIN = 32
_CELL_MM3 = (2 * Detector.VOXEL_MM) ** 3
_LEAST_CHANCE = 0.4
_VOTE_RADIUS_MM = 1.8
_LEAST_SEPARATION_MM = 3.0
_LEAST_SUPPORT_MM3 = 35.0


@dataclass(frozen=True)
class Detection:
    centre: np.ndarray
    crownward: np.ndarray
    upper: float
    left: float
    position: np.ndarray
    """The chance of each position from 1 to 8, then of a primary tooth."""


def overview_grid(bounds: np.ndarray, voxel_mm: float) -> Grid:
    """Along the LPS axes, and of a size that the detector can halve at every level."""
    steps = np.ceil((bounds[1] - bounds[0] + 2) / voxel_mm / Detector.SIZE_STEP).astype(int)
    shape = tuple((np.maximum(steps, 3) * Detector.SIZE_STEP).tolist())
    return Grid.around(bounds.mean(0), shape, np.eye(3) * voxel_mm)


def detect_teeth(scan: Volume, greys: GreyScale, detector: Detector, report: Report) -> list[Detection]:
    grid = overview_grid(scan.bounds, Detector.VOXEL_MM)
    overview = greys.apply(resample(scan, grid, greys.air))
    tiles = list(_tiles(grid.shape))
    rows = []
    for done, (tile, core) in enumerate(tiles):
        report(done / len(tiles))
        cells = _cell_votes(detector, overview[tile])[core]
        indices = np.argwhere(cells[..., 0] > _LEAST_CHANCE)
        first_voxel = [outer.start + 2 * inner.start for outer, inner in zip(tile, core, strict=True)]
        votes = cells[tuple(indices.T)]
        votes[:, 1:4] += transform_points(grid.affine, 2 * indices + first_voxel + 0.5)
        rows.append(votes)
    return _gather(np.concatenate(rows))


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """Overlapping blocks of voxels, each with the block of its cells that no other tile answers for."""

    def along(size: int) -> list[tuple[slice, slice]]:
        stride = size if size <= _TILE else _TILE - 2 * _TILE_MARGIN
        spans = []
        for start in range(0, size, stride):
            low, high = max(start - _TILE_MARGIN, 0), min(start + stride + _TILE_MARGIN, size)
            spans.append((slice(low, high), slice((start - low) // 2, (start + stride - low) // 2)))
        return spans

    for spans in product(*map(along, shape)):
        yield tuple(span[0] for span in spans), tuple(span[1] for span in spans)


@torch.inference_mode()
def _cell_votes(detector: Detector, image: torch.Tensor) -> np.ndarray:
    """Each cell's `Votes` in one row, as chances, and averaged with those for the mirror image."""
    device = next(detector.parameters()).device
    views = []
    for mirrored in (False, True):
        with fast_precision(device):
            votes = detector((image.flip(0) if mirrored else image)[None].to(device))
        if mirrored:
            for x_part in (votes.to_centre_mm, votes.crownward, votes.left):
                x_part[..., 0] *= -1
        chances = [votes.upper.sigmoid(), votes.left.sigmoid(), votes.position.softmax(-1)]
        cells = torch.cat([votes.tooth.sigmoid(), votes.to_centre_mm, votes.crownward, *chances], -1)[0]
        views.append(cells.flip(0) if mirrored else cells)
        if cells[..., 0].max() < _LEAST_CHANCE:
            break
    return torch.stack(views).mean(0).cpu().numpy()


def _gather(votes: np.ndarray) -> list[Detection]:
    """One tooth for each dense knot of votes, densest first."""
    centres = votes[:, 1:4]
    tree = KDTree(centres)
    support = tree.query_ball_point(centres, _VOTE_RADIUS_MM, return_length=True) * _CELL_MM3
    free = np.ones(len(votes), bool)
    detections = []
    for seed in np.argsort(-support, kind="stable"):
        if support[seed] < _LEAST_SUPPORT_MM3:
            break
        if free[seed]:
            members = votes[tree.query_ball_point(centres[seed], _VOTE_RADIUS_MM)]
            mean = np.average(members, 0, members[:, 0])
            free[tree.query_ball_point(mean[1:4], _LEAST_SEPARATION_MM)] = False
            crownward = mean[4:7] / np.linalg.norm(mean[4:7])
            detections.append(Detection(mean[1:4], crownward, mean[7], mean[8], mean[9:]))
    return detections
