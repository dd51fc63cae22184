"""What a scanner does to the truth: streaks, shading, blur and noise."""

import numpy as np
import torch
from torch import Tensor

from toothstudio.training.fields import blurred, log_uniform, smooth_noise

_MOST_STREAK_SOURCES = 8


def scan_of(rng: np.random.Generator, density: Tensor, metals: list[Tensor], voxel_mm: float) -> Tensor:
    shape = density.shape
    streak_strength = log_uniform(rng, 0.2, 1.3)
    sources = [torch.stack(torch.unravel_index(metal, shape), 1).float() for metal in metals]
    chosen = [sources[index] for index in rng.permutation(len(sources))[:_MOST_STREAK_SOURCES]]
    for index, source in enumerate(chosen):
        _add_streaks(rng, density, source, chosen[index - 1], streak_strength, voxel_mm)
    # Enamel hardens the beam too, and draws faint lines through the slices that hold crowns.
    enamel = (density[::3, ::3] > 1.2).sum((0, 1)).float()
    lines = smooth_noise((shape[0], shape[1] // 8 + 1, shape[2]), 2.2 / voxel_mm).repeat_interleave(8, 1)
    density += blurred(lines[:, : shape[1]], (0, 5, 0)) * (
        enamel / enamel.max().clamp(min=1) * rng.uniform(0, 0.12)
    )

    density.mul_(smooth_noise(shape, 35 / voxel_mm).mul_(rng.uniform(0, 0.1)).add_(1))
    density.add_(smooth_noise(shape, rng.uniform(10, 40) / voxel_mm), alpha=rng.uniform(0, 0.06))
    sigma = log_uniform(rng, 0.08, max(0.32, 0.7 * voxel_mm)) / voxel_mm
    image = blurred(density, (sigma, sigma, sigma))
    image.add_(smooth_noise(shape, rng.uniform(1, 1.6)), alpha=log_uniform(rng, 0.012, 0.09))
    if rng.random() < 0.35:  # Edge enhancement, with its dark halo.
        image.lerp_(blurred(image, (0.55 / voxel_mm,) * 3), -rng.uniform(0.2, 0.9))
    return image.clamp_(max=log_uniform(rng, 2.2, 9))


def _add_streaks(
    rng: np.random.Generator, density: Tensor, metal: Tensor, other: Tensor, strength: float, voxel_mm: float
) -> None:
    """Rays and glare round one piece of metal, and a dark band towards another, in the slices it spans."""
    centre = metal.mean(0)
    area = torch.bincount(metal[:, 2].long(), minlength=density.shape[2]).float() * voxel_mm**2
    low, high = int(metal[:, 2].min()), int(metal[:, 2].max()) + 1
    x, y = ((torch.arange(density.shape[axis]) - centre[axis]) * voxel_mm for axis in (0, 1))
    radius, angle = torch.hypot(x[:, None], y), torch.atan2(y, x[:, None])
    rays = smooth_noise((720, 1, high - low), rng.uniform(6, 22))[:, 0]
    pattern = rays[(angle % np.pi / np.pi * 719).long()] * (2.2 / (radius + 3))[..., None]
    pattern += (rng.uniform(-0.5, 0.9) * torch.exp(-((radius / 7) ** 2)))[..., None]
    towards = (other.mean(0) - centre)[:2] if other is not metal else torch.randn(2)
    across = radius * torch.sin(angle - torch.atan2(towards[1], towards[0]))
    pattern -= (rng.uniform(0.2, 1.2) * torch.exp(-((across / rng.uniform(1, 3)) ** 2) - radius / 25))[
        ..., None
    ]
    density[:, :, low:high] += pattern * strength * (area[low:high] / 30).sqrt().clamp(max=1.2)
