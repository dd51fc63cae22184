"""A new tooth for each placement: a blend of two source teeth, stretched, bent, worn and resorbed."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from toothstudio.geometry.volume import Grid
from toothstudio.teeth.resample import grid_points
from toothstudio.training.dentition import Placement
from toothstudio.training.fields import smooth_overlap
from toothstudio.training.tooth_library import LOWER_CORNER, UPPER_CORNER, Library, SourceTooth

REACH_MM = 2.4
"""How far outside a tooth its distance is known."""

_KINDRED = {1: (1, 2), 2: (1, 2, 3), 3: (2, 3), 4: (4, 5), 5: (4, 5), 6: (6, 7), 7: (6, 7, 8), 8: (6, 7, 8)}


@dataclass
class ToothShape:
    """Values at the voxels in and near one tooth."""

    placement: Placement
    voxels: Tensor
    """Flat indices into the scan."""
    local: Tensor
    """Distal, buccal and rootward mm from the crown's tip."""
    distance: Tensor
    pulp_distance: Tensor
    below_neck: Tensor
    """Mm rootward of where the enamel ends."""


def shape_tooth(rng: np.random.Generator, library: Library, placement: Placement, grid: Grid) -> ToothShape:
    half = np.array([placement.width / 2 + 4.5, 7.5 if placement.shape < 4 else 9.5])
    low, high = np.r_[-half, -REACH_MM], np.r_[half, placement.length + REACH_MM]
    corners = np.array(list(product(*zip(low, high, strict=True)))) @ placement.frame.T + placement.tip
    box, part = grid.part_covering(corners)
    to_local = placement.frame.T @ np.c_[part.affine[:3, :3], part.affine[:3, 3] - placement.tip]
    local = grid_points(to_local, part.shape)
    near = ((local > torch.tensor(low).float()) & (local < torch.tensor(high).float())).all(-1)
    i, j, k = (index + part.start for index, part in zip(near.nonzero().T, box, strict=True))
    voxels, local = (i * grid.shape[1] + j) * grid.shape[2] + k, local[near]

    first = library[placement.jaw, placement.shape]
    other_jaw = placement.shape in (2, 3, 4, 5, 8) and rng.random() < 0.4
    kin_jaw = {"upper": "lower", "lower": "upper"}[placement.jaw] if other_jaw else placement.jaw
    second = library[kin_jaw, int(rng.choice(_KINDRED[placement.shape]))]
    girth = placement.width / first.width
    crown_height = min(first.crown_height * rng.uniform(0.88, 1.15), 0.46 * placement.length)
    share = _warped(rng, local, placement, crown_height)
    depth_scale = girth**0.6 * rng.uniform(0.9, 1.1)
    fields = torch.lerp(
        _sample(first, share, placement.width, depth_scale),
        _sample(second, share, placement.width, depth_scale),
        rng.uniform(0, 0.55),
    )
    x, y, z = local.T
    rootward = ((z - crown_height) / (placement.length - crown_height)).clamp(0, 1)
    distance = fields[0] * girth**0.4 - rootward.sqrt() * rng.uniform(-0.3, 0.35)
    if placement.shape >= 7 and rng.random() < 0.3:  # Fused roots.
        cone = torch.hypot(x, y) - placement.width * 0.4 * (1 - 0.7 * rootward**1.5)
        distance = distance.minimum(smooth_overlap(cone, (z - placement.length).maximum(crown_height - z), 2))
    if rng.random() < 0.3:
        facet = rng.uniform(0.3, 1.8) - z + rng.normal(0, 0.12) * x + rng.normal(0, 0.15) * y
        distance = smooth_overlap(distance, facet, 0.5)
    if placement.formed < 1:
        distance = smooth_overlap(distance, z - placement.formed * placement.length, 1.0)
    neck = crown_height - rng.uniform(0.8, 2.6) * (2 * x / placement.width).clamp(-1, 1) ** 2 * (
        placement.shape < 6
    )
    keep = distance < REACH_MM
    return ToothShape(placement, voxels[keep], local[keep], distance[keep], fields[1][keep], (z - neck)[keep])


def separate(teeth: list[ToothShape], voxel_count: int) -> None:
    """Where two teeth overlap, give each its side of the middle."""
    nearest, second = torch.full((2, voxel_count), 2 * REACH_MM)
    for tooth in teeth:
        best = nearest[tooth.voxels]
        second[tooth.voxels] = second[tooth.voxels].minimum(best.maximum(tooth.distance))
        nearest[tooth.voxels] = best.minimum(tooth.distance)
    for tooth in teeth:
        best = nearest[tooth.voxels]
        rival = torch.where(tooth.distance == best, second[tooth.voxels], best)
        tooth.distance = tooth.distance.maximum((tooth.distance - rival) / 2 + 0.03)


def _warped(rng: np.random.Generator, local: Tensor, placement: Placement, crown_height: float) -> Tensor:
    """x and y in mm, and z as 0 at the tip, 1 at the neck and 2 at the apex."""
    waves = torch.tensor(rng.normal(0, 0.28, (3, 6))).float()
    phases = torch.tensor(rng.uniform(0, 6.3, 6)).float()
    x, y, z = (
        local + torch.sin(local @ waves + phases) @ torch.tensor(rng.normal(0, 0.15, (6, 3))).float()
    ).T
    rootward = ((z - crown_height) / (placement.length - crown_height)).clamp(min=0)
    along = rootward.clamp(max=1)
    hook = along ** rng.uniform(1.5, 5)
    spread = 1 + along * torch.tensor(rng.uniform(-0.3, 0.25, (2, 1))).float()
    x = (x - hook * rng.normal(0.3, 1.1)) / spread[0]
    y = (y - hook * rng.normal(0, 0.7)) / spread[1]
    twist = along * rng.normal(0, 0.2)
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
