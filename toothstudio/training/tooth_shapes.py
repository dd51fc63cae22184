"""Teeth on a scan's grid, with their overlaps resolved."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from toothstudio.geometry.volume import Grid
from toothstudio.teeth.resample import grid_points
from toothstudio.training.dentition import Placement
from toothstudio.training.tooth_forms import Form

REACH_MM = 2.4
"""How far outside a tooth its distance is known."""
CONTACT_GAP_MM = 0.06


@dataclass
class ToothShape:
    """A form's `ToothFields` at the voxels in and near the tooth."""

    placement: Placement
    form: Form
    voxels: Tensor
    """Flat indices into the scan."""
    local: Tensor
    distance: Tensor
    intact_distance: Tensor
    pulp_distance: Tensor
    below_neck: Tensor
    trespass: Tensor
    """The distance past the boundary with the nearest other tooth."""


def shape_teeth(forms: list[tuple[Placement, Form]], grid: Grid) -> list[ToothShape]:
    """Where two teeth overlap, each keeps its side of the middle."""
    teeth = [_shape(placement, form, grid) for placement, form in forms]
    nearest, second = torch.full((2, int(np.prod(grid.shape))), 2 * REACH_MM)
    for tooth in teeth:
        best = nearest[tooth.voxels]
        second[tooth.voxels] = second[tooth.voxels].minimum(best.maximum(tooth.distance))
        nearest[tooth.voxels] = best.minimum(tooth.distance)
    for tooth in teeth:
        best = nearest[tooth.voxels]
        rival = torch.where(tooth.distance == best, second[tooth.voxels], best)
        tooth.trespass = (tooth.distance - rival) / 2 + CONTACT_GAP_MM / 2
        tooth.distance = tooth.distance.maximum(tooth.trespass)
    return teeth


def _shape(placement: Placement, form: Form, grid: Grid) -> ToothShape:
    half = np.array([placement.width / 2 + 4.5, 7.5 if placement.shape < 4 else 9.5])
    low, high = np.r_[-half, -REACH_MM], np.r_[half, placement.length + REACH_MM]
    corners = np.array(list(product(*zip(low, high, strict=True)))) @ placement.frame.T + placement.tip
    box, part = grid.part_covering(corners)
    to_local = placement.frame.T @ np.c_[part.affine[:3, :3], part.affine[:3, 3] - placement.tip]
    local = grid_points(to_local, part.shape)
    near = ((local > torch.tensor(low).float()) & (local < torch.tensor(high).float())).all(-1)
    i, j, k = (index + side.start for index, side in zip(near.nonzero().T, box, strict=True))
    voxels, local = (i * grid.shape[1] + j) * grid.shape[2] + k, local[near]
    fields = form(local)
    keep = (fields.distance < REACH_MM).nonzero()[:, 0]
    distance, intact, pulp, below_neck = (field[keep] for field in fields)
    return ToothShape(
        placement, form, voxels[keep], local[keep], distance, intact, pulp, below_neck, 0 * distance
    )
