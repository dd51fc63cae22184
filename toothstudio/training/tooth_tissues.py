"""Painting teeth into a head: socket, dentin, enamel, pulp, and what dentists have put in."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from toothstudio.training.fields import coverage, ellipsoid, log_uniform
from toothstudio.training.head import Head
from toothstudio.training.tooth_shapes import ToothShape


@dataclass(frozen=True)
class _Patient:
    """What all of one patient's teeth have in common."""

    ligament_mm: float
    lamina: float
    sheath_mm: float
    enamel: float
    enamel_mm: float
    pulp_mm: float
    ribbon_canals: bool
    restored: float
    brackets: bool


def paint_teeth(
    rng: np.random.Generator, head: Head, teeth: list[ToothShape], voxel_mm: float, healthy: bool
) -> list[Tensor]:
    """Paints into `head.density`. Returns the flat indices of each piece of metal."""
    patient = _Patient(
        ligament_mm=rng.uniform(0.03, 0.32),
        lamina=rng.uniform(0.2, 1),
        sheath_mm=rng.uniform(0, 1.0) if rng.random() < 0.7 else rng.uniform(1, 2.1),
        enamel=rng.uniform(1.25, 2.1),
        enamel_mm=rng.uniform(0.9, 2.1),
        pulp_mm=rng.uniform(0.12, 0.7),
        ribbon_canals=rng.random() < 0.25,
        restored=0.0 if healthy else rng.choice([0, 0.1, 0.3, 0.7], p=[0.3, 0.4, 0.22, 0.08]),
        brackets=not healthy and rng.random() < 0.08,
    )
    density, bone = head.density.view(-1), head.bone.view(-1)
    for tooth in teeth:
        _paint_surroundings(rng, patient, tooth, head, voxel_mm)
    metals = []
    for tooth in teeth:
        if tooth.placement.state in ("tooth", "socket"):
            gap = patient.ligament_mm * rng.uniform(0.6, 1.4) + 0.05 * torch.sin(tooth.local.sum(1) * 0.6)
            if tooth.placement.buried:
                gap = gap + rng.uniform(0.2, 1.3) * torch.sigmoid(-tooth.below_neck)
            elif rng.random() < 0.05:
                lesion = (tooth.local[:, 2] - tooth.placement.length * tooth.placement.formed) / 2.5
                gap = gap + rng.uniform(0.8, 2.2) * torch.exp(-(lesion**2))
            density[tooth.voxels] *= 1 - coverage(tooth.distance - gap, voxel_mm) * bone[tooth.voxels]
    # Shares of a voxel add up; painting one tooth over the next would leave a dark seam at each contact.
    covered, tissue = torch.zeros(2, len(density))
    for tooth in teeth:
        share, value = _tissue(rng, patient, tooth, voxel_mm)
        covered[tooth.voxels] += share
        tissue[tooth.voxels] += share * value
        metal = tooth.voxels[share * value > 3]
        metals += [metal] if len(metal) > 20 else []
    density.mul_((1 - covered).clamp_(min=0)).add_(tissue.div_(covered.clamp_(min=1)))
    return metals


def _paint_surroundings(
    rng: np.random.Generator, patient: _Patient, tooth: ToothShape, head: Head, voxel_mm: float
) -> None:
    """Gum, a sheath of bone where the root would leave the jaw, and the socket's dense wall."""
    if tooth.placement.state not in ("tooth", "socket"):
        return
    density, bone = head.density.view(-1), head.bone.view(-1)
    values, in_bone = density[tooth.voxels], bone[tooth.voxels]
    below = tooth.below_neck + (20 if tooth.placement.buried else 0)
    gum = coverage((tooth.distance - 2).maximum(-below - 0.5), voxel_mm)
    values = torch.lerp(values, values.clamp(min=0), gum * (tooth.below_neck < 6))
    sheath = tooth.distance - patient.ligament_mm - patient.sheath_mm * ((below - 1.5) / 4).clamp(0, 1)
    added = coverage(sheath.maximum(2 - below), voxel_mm) * (1 - in_bone)
    wall = coverage(tooth.distance - patient.ligament_mm - rng.uniform(0.25, 0.75), voxel_mm) * in_bone
    density[tooth.voxels] = values.lerp(
        torch.tensor(head.cortex * 0.92), (added + wall * patient.lamina).clamp(max=1)
    )
    bone[tooth.voxels] = in_bone + added


def _tissue(
    rng: np.random.Generator, patient: _Patient, tooth: ToothShape, voxel_mm: float
) -> tuple[Tensor, Tensor]:
    """The share of each voxel that the tooth fills, and its density there."""
    placement, distance, below_neck = tooth.placement, tooth.distance, tooth.below_neck
    x, y, z = tooth.local.T
    metal = torch.tensor(log_uniform(rng, 2.2, 12))
    if placement.state == "socket":
        return coverage(distance.maximum(2 - below_neck), voxel_mm), torch.tensor(rng.uniform(0, 0.4))
    if placement.state != "tooth":
        body = distance.maximum(below_neck)
        if placement.state == "implant":
            thread = torch.hypot(x, y) - rng.uniform(1.6, 2.4) + 0.15 * torch.sin(z * 7)
            screw = thread.maximum((z - rng.uniform(17, 21)).maximum(-below_neck - 1))
            body = screw.minimum(body) if rng.random() < 0.7 else screw
        return coverage(body, voxel_mm), metal.clamp(min=3)

    def painted(value: Tensor, region: Tensor, density: float | Tensor) -> Tensor:
        return value.lerp(torch.as_tensor(density, dtype=torch.float32), coverage(region, voxel_mm))

    value = rng.normal(1, 0.04) - below_neck.clamp(0, 14) * rng.uniform(0, 0.012)
    enamel_mm = (
        patient.enamel_mm * (0.75 if placement.shape < 4 else 1.1) * (-below_neck / 4.5).clamp(0, 1) ** 0.7
    )
    value = value.lerp(
        torch.tensor(patient.enamel * rng.normal(1, 0.04)).float(),
        coverage(-tooth.intact_distance - enamel_mm, voxel_mm) * (enamel_mm / 0.4).clamp(max=1),
    )
    taper = 1 - 0.65 * (below_neck / 12).clamp(0, 1)
    pulp_mm = patient.pulp_mm * rng.uniform(0.7, 1.3) * taper + (1 - placement.formed) * 2.2
    pulp = (tooth.pulp_distance - pulp_mm).maximum(distance + 0.35 * (placement.formed == 1))
    if patient.ribbon_canals:
        pulp = pulp.minimum(distance + rng.uniform(1.7, 2.6) * (1 - 0.045 * below_neck.clamp(0, 12)))
    # With age the chamber's roof sinks and a molar's floor rises.
    pulp = pulp.maximum(rng.uniform(-3, 0.3) - 0.25 * torch.hypot(x, y) - below_neck)
    if placement.shape >= 6 and placement.formed == 1:
        pulp = pulp.maximum(
            (below_neck - rng.uniform(0.6, 2.5)).minimum(rng.uniform(1.4, 2.2) - torch.hypot(x, y))
        )
    restored = not placement.buried and rng.random() < patient.restored * (
        1.3 if placement.shape > 3 else 0.6
    )
    root_filled = restored and rng.random() < 0.3
    value = painted(value, pulp, rng.uniform(1.6, 4) if root_filled else rng.uniform(0, 0.35))
    if restored and rng.random() < 0.35:
        value = painted(value, (-distance - rng.uniform(0.6, 2)).maximum(below_neck), metal)
    elif restored:
        centre, radii = rng.normal([0, 0, 1.5], [2, 0.7, 0.7]), rng.uniform([1.5, 1.2, 2], [5, 3, 4.5])
        filling = rng.choice([rng.uniform(0, 0.6), rng.uniform(1.2, 2.6), float(metal)], p=[0.2, 0.4, 0.4])
        value = painted(value, ellipsoid([x, y, z], centre, radii), filling)
    share = coverage(distance, voxel_mm)
    if patient.brackets and not placement.buried:
        pad = torch.stack([x.abs() - 1.6, (z - 4.2).abs() - 1.4, distance - 1.6, -distance, -y]).amax(0)
        bracket = coverage(pad, voxel_mm)
        value = (share * value + bracket * 4.5) / (share + bracket).clamp(min=1e-6)
        share = (share + bracket).clamp(max=1)
    return share, value
