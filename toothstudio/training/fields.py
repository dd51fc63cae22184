"""Small tools for painting volumes. Distances are signed, in mm, and negative inside."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Triple = Sequence[float] | np.ndarray


def enlarged(field: Tensor, shape: Sequence[int]) -> Tensor:
    """Trilinear, with the corner voxels kept in place. Done as three products, which is far faster."""
    for size in shape:
        weights = functional.interpolate(torch.eye(len(field))[None], size, mode="linear", align_corners=True)
        field = torch.tensordot(field, weights[0], ([0], [0]))
    return field


def smooth_noise(shape: Sequence[int], grain_voxels: float) -> Tensor:
    """Blobs about `grain_voxels` across, with a spread of about 1."""
    return enlarged(1.8 * torch.randn([int(size / grain_voxels) + 2 for size in shape]), shape)


def blurred(image: Tensor, sigma_voxels: Sequence[float]) -> Tensor:
    for sigma in sigma_voxels:
        index = torch.arange(len(image))
        weights = torch.exp(-0.5 * ((index[:, None] - index) / max(sigma, 0.1)) ** 2)
        weights[weights < 1e-4] = 0  # Denormal numbers are very slow.
        image = torch.tensordot(image, weights / weights.sum(0), ([0], [0]))
    return image


def coverage(distance: Tensor, voxel_mm: float) -> Tensor:
    """The share of each voxel that lies inside."""
    return (distance * (-1 / voxel_mm)).add_(0.5).clamp_(0, 1)


def smooth_union(a: Tensor, b: Tensor, radius: float) -> Tensor:
    return torch.minimum(a, b) - (radius - (a - b).abs()).clamp(min=0) ** 2 / (4 * radius)


def smooth_overlap(a: Tensor, b: Tensor, radius: float) -> Tensor:
    return -smooth_union(-a, -b, radius)


def ellipsoid(axes: Sequence[Tensor], centre: Triple, radii: Triple) -> Tensor:
    """An approximate distance. `axes` are x, y and z, in shapes that broadcast."""
    x, y, z = (((axis - c) / r) ** 2 for axis, c, r in zip(axes, centre, radii, strict=True))
    return ((x + y + z).sqrt() - 1) * min(radii)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
