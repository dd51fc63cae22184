"""Making each view of a stored scan look like another scanner's, of another patient."""

import numpy as np
import torch
from torch import Tensor

from toothstudio.geometry.volume import Grid
from toothstudio.teeth.greys import AIR
from toothstudio.teeth.resample import grid_points
from toothstudio.training.fields import blurred, log_uniform, smooth_noise


def stretched(rng: np.random.Generator, grid: Grid, spread: float, mirror: bool) -> Grid:
    """The grid scaled and sheared a little about its middle, and perhaps mirrored in its first axis."""
    change = np.eye(3) * rng.normal(1, spread) + rng.normal(0, spread / 2, (3, 3))
    change[:, 0] *= -1 if mirror else 1
    return Grid.around(grid.bounds.mean(0), grid.shape, grid.affine[:3, :3] @ change)


def field_of_view(rng: np.random.Generator, grid: Grid, cuts: int, reach_mm: float) -> Tensor:
    """The voxels left by some planes that pass within `reach_mm` of the grid's middle."""
    points = grid_points(grid.affine, grid.shape) - torch.tensor(grid.bounds.mean(0)).float()
    kept = torch.ones(grid.shape, dtype=torch.bool)
    for _ in range(cuts):
        angle = rng.uniform(0, 2 * np.pi)
        normal = [0, 0, rng.choice([-1, 1])] if rng.random() < 0.5 else [np.cos(angle), np.sin(angle), 0]
        kept &= (
            points @ torch.tensor(normal + rng.normal(0, 0.08, 3)).float() < rng.uniform(0.1, 1) * reach_mm
        )
    return kept


def regreyed(rng: np.random.Generator, values: Tensor, voxel_mm: float, seen: Tensor) -> Tensor:
    """The common grey scale misjudged, with more blur and noise, and with padding where unseen."""
    image = (values.nan_to_num(AIR) - rng.normal(0, 0.08)) / np.exp(rng.normal(0, 0.17))
    image = image + rng.uniform(-0.15, 0.15) * image.clamp(0, 2) * (1 - image.clamp(0, 2))
    if rng.random() < 0.25:
        image = blurred(image, (rng.uniform(0.25, 0.95) * rng.uniform(0.8, 1.2, 3)).tolist())
    if rng.random() < 0.5:
        image = image + torch.randn(image.shape) * log_uniform(rng, 0.01, 0.1)
    if rng.random() < 0.5:
        image = image + smooth_noise(image.shape, rng.uniform(1.2, 8) / voxel_mm) * rng.uniform(0, 0.07)
    if rng.random() < 0.15:
        image = image.clamp(max=rng.uniform(1.3, 2.2))
    return image.masked_fill(~seen, AIR if rng.random() < 0.5 else rng.uniform(-1.3, -0.3))


def rough_label(rng: np.random.Generator, distance: Tensor, voxel_mm: float) -> Tensor:
    """A label as another segmenter might draw it, so that the surface must follow the image instead."""
    error = log_uniform(rng, 0.15, 0.6)
    rough = blurred(distance, (rng.uniform(0.3, 0.8) / voxel_mm,) * 3) + rng.normal(-0.05, error / 2)
    rough += error * smooth_noise(distance.shape, rng.uniform(1.5, 6) / voxel_mm)
    return (rough < 0).float()
