"""What the detector says of each cell that it takes for part of a tooth."""

from dataclasses import dataclass

import numpy as np
import torch

from toothstudio.devices import fast_precision
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Detector
from toothstudio.teeth.resample import resample

CELL_MM3 = (2 * Detector.VOXEL_MM) ** 3


@dataclass(frozen=True)
class Detection:
    centre: np.ndarray
    crownward: np.ndarray
    upper: float
    left: float
    position: np.ndarray
    """The chance of each position from 1 to 8, then of a primary tooth."""
    support_mm3: float
    """The volume that voted for it."""


@dataclass(frozen=True)
class Ballot:
    """One row for each cell."""

    places: np.ndarray
    rows: np.ndarray
    """The fields of `Votes` side by side, as chances, with the centre in LPS."""

    @property
    def centres(self) -> np.ndarray:
        return self.rows[:, 1:4]

    def tally(self, cells: np.ndarray | list[int]) -> Detection:
        mean = np.average(self.rows[cells], 0, self.rows[cells, 0] + 1e-3)
        crownward = mean[4:7] / np.linalg.norm(mean[4:7])
        return Detection(mean[1:4], crownward, mean[7], mean[8], mean[9:], len(cells) * CELL_MM3)


def overview_grid(bounds: np.ndarray) -> Grid:
    """Along the LPS axes, and of a size that the detector can halve at every level."""
    steps = np.ceil((bounds[1] - bounds[0] + 2) / Detector.VOXEL_MM / Detector.SIZE_STEP).astype(int)
    shape = tuple((np.maximum(steps, 3) * Detector.SIZE_STEP).tolist())
    return Grid.around(bounds.mean(0), shape, np.eye(3) * Detector.VOXEL_MM)


@torch.inference_mode()
def poll(
    scan: Volume,
    greys: GreyScale,
    detector: Detector,
    bounds: np.ndarray,
    least_chance: float = 0.4,
    twice: bool = True,
) -> Ballot:
    """Votes from within a box. With `twice`, they are averaged with those for the mirror image."""
    grid = overview_grid(bounds)
    device = next(detector.parameters()).device
    image = greys.apply(resample(scan, grid, greys.air)).to(device)
    views = []
    for mirrored in (False, True)[: 1 + twice]:
        with fast_precision(device):
            votes = detector((image.flip(0) if mirrored else image)[None])
        if mirrored:
            for x_part in (votes.to_centre_mm, votes.crownward, votes.left):
                x_part[..., 0] *= -1
        chances = [votes.upper.sigmoid(), votes.left.sigmoid(), votes.position.softmax(-1)]
        cells = torch.cat([votes.tooth.sigmoid(), votes.to_centre_mm, votes.crownward, *chances], -1)[0]
        views.append(cells.flip(0) if mirrored else cells)
    mean = torch.stack(views).mean(0).cpu().numpy()
    voters = mean[..., 0] >= least_chance
    places, rows = transform_points(grid.affine, 2 * np.argwhere(voters) + 0.5), mean[voters].astype(float)
    rows[:, 1:4] += places
    return Ballot(places, rows)
