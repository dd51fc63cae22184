"""Everything in a simulated scan but the teeth: jaws, sinuses, spine, soft tissue and air.

Densities are 0 for soft tissue and 1 for dentin. Shapes are found on a coarse grid and enlarged.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from toothstudio.geometry.volume import Grid
from toothstudio.training.dentition import ARC_MM, Arch, Dentition
from toothstudio.training.fields import (
    coverage,
    ellipsoid,
    enlarged,
    log_uniform,
    smooth_noise,
    smooth_overlap,
    smooth_union,
)

_COARSE_MM = 1.0
Axes = list[Tensor]


@dataclass(frozen=True)
class Head:
    density: Tensor
    bone: Tensor
    """The share of each voxel that lies within a bone's outline."""
    cortex: float
    air: float


def paint_head(rng: np.random.Generator, dentition: Dentition, grid: Grid) -> Head:
    voxel = float(grid.spacing[0])
    shape = [int(size * voxel / _COARSE_MM) for size in grid.shape]
    x, y, z = (torch.linspace(low, high, size) for low, high, size in zip(*grid.bounds, shape, strict=True))
    axes = [x[:, None, None], y[None, :, None], z[None, None, :]]
    upper, lower = (_ArchSpace(arch, axes) for arch in dentition.arches)

    mandible, canal = _mandible(rng, lower)
    maxilla, hollows, sinus_air = _maxilla(rng, upper, axes)
    if rng.random() < 0.4:
        mandible = _slim_ridge(rng, lower)
    if rng.random() < 0.3:
        maxilla, hollows, sinus_air = _slim_ridge(rng, upper), hollows + 30, sinus_air + 30
    far_from_teeth = smooth_union(48 - (z - 8).abs().expand(shape) * 1.5, 11 - upper.buccal, 4)
    far_from_teeth = torch.minimum(far_from_teeth, (66 - axes[1]).expand(shape))
    others = smooth_overlap(_other_bones(rng, axes, shape), far_from_teeth, 3)
    bone = torch.minimum(torch.minimum(mandible, others), smooth_overlap(maxilla, -hollows, 1))
    bone += smooth_noise(shape, 7) * rng.uniform(0.1, 0.45)
    air = _air(rng, upper, lower, axes, shape)
    air = torch.minimum(torch.maximum(air, rng.uniform(1, 2.5) - bone), sinus_air)

    lower_half = torch.sigmoid((maxilla - mandible) / 2)
    thickness = torch.lerp(
        torch.tensor(rng.uniform(0.5, 2.3)), torch.tensor(rng.uniform(1.2, 4.5)), lower_half
    )
    thickness = thickness * (0.3 * smooth_noise(shape, 12)).exp()
    thickness *= ((z - lower.bite).abs() / 20).clamp(rng.uniform(0.4, 1), 1.1)
    cortex = rng.uniform(0.68, 1.25)
    spongy = rng.uniform(0.05, 0.45) + lower_half * rng.uniform(-0.05, 0.25)
    spongy = spongy + smooth_noise(shape, rng.uniform(4, 12)) * rng.uniform(0.04, 0.17)
    spongy += coverage(others - 1, 2) * (smooth_noise(shape, 20) - 0.3).clamp(0, 1)
    for _ in range(rng.integers(6)):  # Islands of dense bone pass for roots.
        centre = [*dentition.arches[1].points[rng.integers(50, 180)], rng.uniform(-32, 25)]
        spongy += coverage(ellipsoid(axes, centre, rng.uniform(1.5, 7, 3)), 1.5) * rng.uniform(0.3, 0.7)
    spongy = (spongy.clamp(0, cortex) + coverage(canal - 0.7, 1) * 0.3) * coverage(-canal, 1)

    air_density = -rng.uniform(0.35, 0.85)
    soft = smooth_noise(shape, 9).mul_(1.5).tanh_() * rng.uniform(0.01, 0.06)
    density = enlarged(soft, grid.shape).lerp_(
        torch.tensor(air_density), coverage(enlarged(air, grid.shape), voxel)
    )
    grain = max(rng.uniform(0.5, 1.5) / voxel, 1.2)
    trabeculae = smooth_noise(grid.shape, grain)
    if rng.random() < 0.6:  # Plates between cells, rather than speckle.
        trabeculae = trabeculae.abs_().mul_(-1.6).add_(1.25)
    inner = trabeculae.clamp_(-1.3, 1.5).mul_(rng.uniform(0.08, 0.42)).add_(enlarged(spongy, grid.shape))
    shell = coverage(enlarged(-bone - thickness, grid.shape), rng.uniform(voxel, 1.6))
    plates = cortex * (1 + 0.07 * smooth_noise(shape, 6)) * (1 - (1 - lower_half) * rng.uniform(0, 0.25))
    inner.clamp_(-0.1, cortex * 1.05).lerp_(enlarged(plates, grid.shape), shell)
    inside = coverage(enlarged(bone, grid.shape), voxel)
    return Head(density.lerp_(inner, inside), inside, cortex, air_density)


class _ArchSpace:
    """Each point's place along an arch, outside it, and rootward of its bite."""

    def __init__(self, arch: Arch, axes: Axes) -> None:
        self.arch = arch
        plane = np.stack(np.broadcast_arrays(axes[0].numpy(), axes[1].numpy()), -1)
        self._nearest = KDTree(arch.points).query(plane)[1]
        tangent = np.gradient(arch.points, axis=0)[self._nearest]
        offset = plane - arch.points[self._nearest]
        self.arc = torch.tensor(np.abs(ARC_MM[self._nearest] + (offset * tangent).sum(-1))).float()
        self.buccal = torch.tensor(
            offset[..., 0] * tangent[..., 1] - offset[..., 1] * tangent[..., 0]
        ).float()
        self.bite = self.along(arch.bite_height)
        self.depth = (axes[2] - self.bite) * arch.rootward

    def along(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values[self._nearest]).float()

    def profile(self, arcs: list[float], values: list[float]) -> Tensor:
        return torch.tensor(np.interp(self.arc.numpy(), arcs, values)).float()

    def off_roots(self, reach_mm: float) -> Tensor:
        """Buccal distance from the sheet that the roots lie in."""
        return self.buccal + self.along(self.arch.lean) * reach_mm * torch.tanh(self.depth / reach_mm) * 1.15


def _mandible(rng: np.random.Generator, space: _ArchSpace) -> tuple[Tensor, Tensor]:
    end = space.arch.end_mm + rng.uniform(-4, 3)
    ramus = [end - 8, end + 4, end + 12, end + 24, end + 36]
    top = space.along(space.arch.crest_depth) - space.profile(ramus, [0, 7, 42, 32, 48])
    base = space.profile([0, 30, end, end + 30], [rng.uniform(36, 45), 39, rng.uniform(29, 36), 22])
    half = space.profile([0, 20, 45, end, end + 14], [3.5, 4.2, 5.4, 6.2, 2.8]) * rng.uniform(0.85, 1.3)
    swell = torch.exp(-(((space.depth - rng.uniform(24, 32)) / 11) ** 2)) * rng.uniform(1.3, 4)
    chin = (space.depth - 17).clamp(0, 18) * space.profile([0, 35], [rng.uniform(0.1, 0.6), 0])
    off = (
        space.off_roots(28)
        - space.profile([end - 18, end + 10], [0, rng.uniform(4, 10)])
        - rng.normal(0, 0.5)
    )
    across = (off - chin).abs() - half - swell * space.profile([end, end + 15], [1, 0.4])
    body = smooth_overlap(smooth_overlap(across, top - space.depth, 2.5), space.depth - base, 9)
    canal = torch.hypot(off, space.depth - space.profile([25, end, end + 22], [27, 24, 2])) - 1.4
    return smooth_overlap(body, space.arc - end - rng.uniform(30, 40), 5), canal.maximum(24 - space.arc)


def _slim_ridge(rng: np.random.Generator, space: _ArchSpace) -> Tensor:
    """A jaw little larger than the roots. Rounded, with a dense shell, it is easily taken for a crown."""
    shape = list(space.depth.shape)
    half = space.profile([0, 20, 50], [4, 4.8, 6.3]) * rng.uniform(0.85, 1.3) + smooth_noise(shape, 9) * 0.5
    base = rng.uniform(23, 34) + smooth_noise(shape, rng.uniform(5, 12)) * rng.uniform(0.5, 2)
    body = smooth_overlap(
        space.off_roots(40).abs() - half, space.along(space.arch.crest_depth) - space.depth, 3
    )
    body = smooth_overlap(body, space.depth - base, rng.uniform(4, 10))
    return smooth_overlap(body, space.arc - space.arch.end_mm - rng.uniform(-6, 10), 6)


def _maxilla(rng: np.random.Generator, space: _ArchSpace, axes: Axes) -> tuple[Tensor, Tensor, Tensor]:
    """The bone, the nose and sinuses that hollow it, and the air in those."""
    x, y, z = axes
    end = space.arch.end_mm + rng.uniform(-4, 4)
    half = space.profile([0, 20, 45, end], [3.7, 4.4, 6.2, 5.5]) * rng.uniform(0.85, 1.2)
    half = half + (space.depth - 12).clamp(0, 14) * rng.uniform(0.05, 0.25)
    off = space.off_roots(30) - rng.normal(0, 0.5)
    ridge = smooth_overlap(off.abs() - half, space.along(space.arch.crest_depth) - space.depth, 2.5)
    vault = rng.uniform(17, 24)
    flare = (space.depth - 22).clamp(0, 25) * space.profile([10, 45, end], [0.1, 0.9, 0.2])
    midface = smooth_overlap(off - half - flare, vault - z, 3)
    bone = smooth_overlap(
        smooth_union(ridge, midface, 7), y - float(np.interp(end, ARC_MM, space.arch.points[:, 1])), 6
    )

    nasal_floor = vault + rng.uniform(2, 5) + 7 * torch.exp(-(y.clamp(min=4) - 4) / 16)
    hollows = smooth_overlap((x.abs() - 6.3).abs() - 5.5, nasal_floor - z, 4)
    shape = list(bone.shape)
    air = hollows + 1.2 + (smooth_noise(shape, 6) * 2.5).clamp(min=0)
    for side in (-1, 1):
        radii = rng.uniform([11, 15, 16], [16, 21, 22])
        centre = [side * (13 + radii[0]), rng.uniform(29, 37), rng.uniform(13, 25) + radii[2]]
        sinus = ellipsoid(axes, centre, radii) + smooth_noise(shape, 9) * 0.8
        sinus = smooth_overlap(sinus, bone + rng.uniform(0.7, 1.6), 2)
        hollows = torch.minimum(hollows, sinus)
        lining = rng.choice([0.1, 2, 7], p=[0.55, 0.3, 0.15]) * (1 + 0.5 * smooth_noise(shape, 12)).clamp(
            min=0
        )
        air = torch.minimum(air, sinus + lining)
    incisive_canal = torch.hypot(x, y - 6 - 0.45 * z) - rng.uniform(1, 2.4)
    return bone, torch.minimum(hollows, incisive_canal), air


def _other_bones(rng: np.random.Generator, axes: Axes, shape: list[int]) -> Tensor:
    """A spine, and random plates, rods and lumps in place of the rest of the skull."""
    x, y, z = axes
    column = torch.hypot(x / 1.2, y - rng.uniform(72, 90) - rng.normal(0, 0.15) * z) - rng.uniform(5, 8)
    pitch = rng.uniform(13, 19)
    spine = smooth_overlap(
        column, rng.uniform(1, 2) - ((z + rng.uniform(0, 20)) % pitch - pitch / 2).abs(), 2
    )
    plates = (
        smooth_noise(shape, 18).abs() * 9 - rng.uniform(0.5, 2.2) + (smooth_noise(shape, 20) * 3).clamp(min=0)
    )
    lumps = (rng.uniform(1.2, 1.9) - smooth_noise(shape, rng.uniform(7, 14))) * 5
    rods = torch.hypot(smooth_noise(shape, 22), smooth_noise(shape, 22)) * 11 - rng.uniform(1.5, 3.5)
    bones = smooth_union(torch.minimum(spine, plates), torch.minimum(lumps, rods), 2)
    return bones - rng.uniform(0, 2.5) * torch.sigmoid((z - 45) / 5)  # The skull's base is massive.


def _air(
    rng: np.random.Generator, upper: _ArchSpace, lower: _ArchSpace, axes: Axes, shape: list[int]
) -> Tensor:
    _, y, z = axes
    outside = rng.uniform(9, 16) + upper.profile([10, 60], [0, rng.uniform(8, 22)]) - upper.buccal
    outside = smooth_union(outside + 0 * z, z + rng.uniform(48, 70), 10)
    pharynx = ellipsoid(axes, [0, rng.uniform(58, 68), 0], [rng.uniform(8, 18), rng.uniform(3, 8), 70])
    mouth = smooth_overlap(
        upper.buccal - rng.uniform(-4, 9), torch.maximum(upper.depth - 18, lower.depth - 10), 4
    )
    tongue = ellipsoid(axes, [0, rng.uniform(30, 40), rng.uniform(-18, -2)], [rng.uniform(18, 27), 30, 22])
    mouth = smooth_overlap(smooth_overlap(mouth, -tongue, 3), y - 55, 3) + rng.choice([0, 0, 3, 20])
    air = torch.minimum(torch.minimum(outside, pharynx), mouth)
    air = air + smooth_noise(shape, 12) * rng.uniform(0.5, 2.5)
    pockets = (rng.uniform(0.6, 3.2) - smooth_noise(shape, log_uniform(rng, 8, 30))) * 6
    return torch.minimum(air, pockets)
