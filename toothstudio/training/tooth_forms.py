"""A new tooth for each placement: two source teeth blended, bent, grooved, worn, chipped and resorbed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from toothstudio.training.dentition import Placement
from toothstudio.training.fields import smooth_overlap
from toothstudio.training.tooth_library import LOWER_CORNER, UPPER_CORNER, Library, SourceTooth

_KINDRED = {1: (1, 2), 2: (1, 2, 3), 3: (2, 3), 4: (4, 5), 5: (4, 5), 6: (6, 7), 7: (6, 7, 8), 8: (6, 7, 8)}
_RESORBED_SHARE = 0.25


class ToothFields(NamedTuple):
    """Mm at each point that a form was asked about."""

    distance: Tensor
    intact_distance: Tensor
    """To the surface before wear and damage, which the enamel follows."""
    pulp_distance: Tensor
    below_neck: Tensor
    """Rootward of where the enamel ends."""


Form = Callable[[Tensor], ToothFields]
"""A tooth at any resolution. Takes n × 3 points: distal, buccal and rootward mm from the crown's tip."""


def random_form(library: Library, rng: np.random.Generator, placement: Placement) -> Form:
    return partial(_fields, library, int(rng.integers(2**32)), placement)


def _fields(library: Library, seed: int, placement: Placement, local: Tensor) -> ToothFields:
    rng = np.random.default_rng(seed)  # The same tooth at every call.
    first = library[placement.jaw, placement.shape]
    other_jaw = placement.shape in (2, 3, 4, 5, 8) and rng.random() < 0.4
    kin_jaw = {"upper": "lower", "lower": "upper"}[placement.jaw] if other_jaw else placement.jaw
    second = library[kin_jaw, int(rng.choice(_KINDRED[placement.shape]))]
    girth = placement.width / first.width
    crown_height = min(first.crown_height * rng.uniform(0.85, 1.15), 0.46 * placement.length)
    warped = _warped(rng, local, placement, crown_height)
    depth_scale = girth**0.6 * rng.uniform(0.88, 1.12)
    sculpted, pulp_distance, rounded = torch.lerp(
        _sample(first, warped, placement.width, depth_scale),
        _sample(second, warped, placement.width, depth_scale),
        rng.uniform(0, 0.55),
    )
    x, y, z = local.T
    rootward = ((z - crown_height) / (placement.length - crown_height)).clamp(0, 1)
    # Crowns without the source's grooves, or with others, stop a network from drawing them from memory.
    distance = sculpted.lerp(rounded, rng.choice([0, rng.random(), 1], p=[0.25, 0.35, 0.4])) * girth**0.4
    distance += _waves(rng, local, 1.3) * rng.uniform(0, 0.07) - rootward.sqrt() * rng.uniform(-0.3, 0.4)
    if placement.shape >= 4 and rng.random() < 0.4:
        table = torch.sigmoid((4 - z) * 3) * torch.sigmoid((0.36 * placement.width - torch.hypot(x, y)) * 2)
        lines = _waves(rng, local * torch.tensor([1, 1, 0]), 0.55) / rng.uniform(0.12, 0.3)
        distance += table * torch.exp(-lines.abs().clamp(max=20)) * rng.uniform(0.15, 0.6)
    if placement.shape >= 6 and rng.random() < (0.1 if placement.shape == 6 else 0.35):  # Fused roots.
        cone = torch.hypot(x, y) - placement.width * 0.4 * (1 - 0.7 * rootward**1.5)
        ends = (z - placement.length).maximum(crown_height - z)
        distance = distance.minimum(smooth_overlap(cone, ends, 2))
    scallop = (2 * x / placement.width).clamp(-1, 1) ** 2 * rng.uniform(0.8, 2.6) * (placement.shape < 6)
    damaged = _damaged(rng, distance, local, placement)
    return ToothFields(damaged, distance, pulp_distance, z - crown_height + scallop)


def _damaged(rng: np.random.Generator, distance: Tensor, local: Tensor, placement: Placement) -> Tensor:
    x, y, z = local.T
    if rng.random() < 0.3:
        facet = rng.uniform(0.3, 2) - z + rng.normal(0, 0.12) * x + rng.normal(0, 0.15) * y
        distance = smooth_overlap(distance, facet, rng.uniform(0.1, 0.5))
    if placement.formed < 1:
        slant = rng.normal(0, 0.2) * x + rng.normal(0, 0.2) * y
        distance = smooth_overlap(
            distance, z - placement.formed * placement.length + slant, rng.uniform(0.2, 1)
        )
    for _ in range(rng.poisson(0.7)):  # A chip in a cusp, a notch at the neck, or a pit in the root.
        chip, angle = rng.random() < 0.55, rng.uniform(0, 2 * np.pi)
        way = functional.normalize(
            torch.tensor([np.cos(angle), np.sin(angle), -chip * rng.uniform(0.5, 3)]).float(), dim=0
        )
        offset = local - torch.tensor([0, 0, 4 if chip else rng.uniform(5, 0.8 * placement.length)])
        along = offset @ way
        aside = (offset - along[:, None] * way).norm(dim=1) / rng.uniform(0.7, 2.2)
        distance = distance + (1 - aside**2).clamp(min=0) * along.clamp(0, 1) * rng.uniform(0.4, 1.3)
    if placement.formed == 1 and rng.random() < _RESORBED_SHARE:  # Blunt and ragged, with a narrow canal.
        end = placement.length - rng.uniform(1.5, 6.5) + rng.normal(0, 0.2) * x + rng.normal(0, 0.2) * y
        ragged = _waves(rng, local, 0.9) * rng.uniform(0, 0.3)
        distance = smooth_overlap(distance, z - end + ragged, rng.uniform(0.05, 0.8))
    return distance


def _waves(rng: np.random.Generator, local: Tensor, radians_per_mm: float) -> Tensor:
    """A smooth random field with a spread of about 1."""
    directions = torch.tensor(rng.normal(0, radians_per_mm, (3, 8))).float()
    return torch.sin(local @ directions + torch.tensor(rng.uniform(0, 6.3, 8)).float()).sum(1) / 2


def _warped(rng: np.random.Generator, local: Tensor, placement: Placement, crown_height: float) -> Tensor:
    """x and y in mm, and z as 0 at the tip, 1 at the neck and 2 at the apex."""
    x, y, z = (axis + 0.3 * _waves(rng, local, 0.28) for axis in local.T)
    rootward = ((z - crown_height) / (placement.length - crown_height)).clamp(min=0)
    along = rootward.clamp(max=1)
    hook = along ** rng.uniform(1.5, 6)
    x = (x - hook * rng.normal(0.3, 1.3)) / (1 + along * rng.uniform(-0.35, 0.25))
    y = (y - hook * rng.normal(0, 0.8)) / (1 + along * rng.uniform(-0.35, 0.25))
    twist = along * rng.normal(0, 0.25)
    x, y = x * twist.cos() - y * twist.sin(), x * twist.sin() + y * twist.cos()
    return torch.stack([x, y, (z / crown_height).clamp(max=1) + rootward])


def _sample(source: SourceTooth, warped: Tensor, width: float, depth_scale: float) -> Tensor:
    x, y, share = warped
    z = share.clamp(max=1) * source.crown_height + (share - 1).clamp(min=0) * (
        source.length - source.crown_height
    )
    points = torch.stack([z, y / depth_scale, x * source.width / width], 1)
    low, high = (torch.tensor(corner[::-1].copy()).float() for corner in (LOWER_CORNER, UPPER_CORNER))
    unit = ((points - low) / (high - low) * 2 - 1)[None, None, None]
    fields = torch.from_numpy(source.fields)[None]
    return functional.grid_sample(fields, unit, padding_mode="border", align_corners=True)[0, :, 0, 0]
