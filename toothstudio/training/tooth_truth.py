"""What is known about a tooth to learn from, including detail finer than its scan's voxels."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.anatomy import PRIMARY, fdi_number
from toothstudio.training.tooth_forms import Form
from toothstudio.training.tooth_shapes import REACH_MM, ToothShape

SURFACE_POINTS = 3000
CURVATURE_POINTS = 400
QUERY_SPREADS_MM = (0.12, 0.5)
LEAST_TOOTH_MM3 = 25
_CURVATURE_STEP_MM = 0.3


@dataclass(frozen=True)
class TrueTooth:
    upper: bool
    left: bool
    position: int
    """1 to 8, `PRIMARY`, or 0 if the tooth has no number; `left` then means nothing."""
    centre: np.ndarray
    crownward: np.ndarray
    distance: Volume
    queries: np.ndarray
    """Rows of x, y, z and the exact distance, scattered about the surface by two Gaussians."""
    curvatures: np.ndarray
    """Rows of x, y, z on the surface and its mean curvature there."""

    @property
    def number(self) -> int | None:
        return fdi_number(self.upper, self.left, self.position) if 0 < self.position < PRIMARY else None

    @property
    def depth(self) -> Volume:
        return Volume(-self.distance.voxels, self.distance.affine)


@dataclass(frozen=True)
class KnownScan:
    scan: Volume
    labels: np.ndarray
    """1 + the index into `teeth`, on the scan's grid."""
    teeth: list[TrueTooth]
    decoys: np.ndarray
    """The centre and direction of each implant, pontic and empty socket: n × 2 × 3."""


def tooth_truth(rng: np.random.Generator, tooth: ToothShape, grid: Grid) -> TrueTooth:
    placement = tooth.placement
    indices = np.stack(np.unravel_index(tooth.voxels.numpy(), grid.shape), 1)
    points = transform_points(grid.affine, indices)
    box, part = grid.part_covering(points)

    def dense(values: Tensor, fill: float) -> np.ndarray:
        voxels = np.full(part.shape, fill, np.float32)
        voxels[tuple((indices - [side.start for side in box]).T)] = values.numpy()
        return voxels

    def placed(local: Tensor) -> np.ndarray:
        return local.numpy() @ placement.frame.T + placement.tip

    surface = _surface_points(rng, tooth)
    queries = torch.cat([surface + spread * torch.randn(surface.shape) for spread in QUERY_SPREADS_MM])
    query_indices = part.indices_of(placed(queries))
    trespass = ndimage.map_coordinates(
        dense(tooth.trespass, -REACH_MM), query_indices.T, order=1, mode="nearest"
    )
    distances = np.maximum(tooth.form(queries).distance.numpy(), trespass)
    # At a contact the neighbour shapes the surface, so the form's curvature is not the true one.
    free = surface[np.resize(np.argsort(trespass[: len(surface)] > -0.2, kind="stable"), CURVATURE_POINTS)]
    return TrueTooth(
        placement.jaw == "upper",
        bool(placement.left),
        placement.position,
        points[tooth.distance.numpy() < 0].mean(0),
        -placement.frame[:, 2],
        Volume(dense(tooth.distance, REACH_MM), part.affine),
        np.c_[placed(queries), distances].astype(np.float32),
        np.c_[placed(free), _mean_curvature(tooth.form, free)].astype(np.float32),
    )


def _surface_points(rng: np.random.Generator, tooth: ToothShape) -> Tensor:
    """Densest on the biting end, where the detail is."""
    near = tooth.local[tooth.distance.abs() < 0.5]
    weights = np.where(near[:, 2] < 4.5, 3.0, 1.0)
    points = near[rng.choice(len(near), SURFACE_POINTS, p=weights / weights.sum())]
    points = points + 0.15 * torch.randn(points.shape)
    for _ in range(2):
        distance, *shifted = _distances_around(tooth.form, points, 0.05 * torch.eye(3))
        slope = (torch.stack(shifted, 1) - distance[:, None]) / 0.05
        points = points - (distance / slope.square().sum(1).clamp(min=0.3))[:, None] * slope
    return points


def _mean_curvature(form: Form, points: Tensor) -> Tensor:
    steps = _CURVATURE_STEP_MM * torch.cat([torch.eye(3), -torch.eye(3)])
    distances = _distances_around(form, points, steps)
    return ((distances[1:] - distances[0]).sum(0) / (2 * _CURVATURE_STEP_MM**2)).clamp(-3, 3)


def _distances_around(form: Form, points: Tensor, steps: Tensor) -> Tensor:
    """At the points, then after each step."""
    return form(torch.cat([points, *(points + step for step in steps)])).distance.view(-1, len(points))
