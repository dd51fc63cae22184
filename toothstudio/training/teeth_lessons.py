"""What the detector and the delineator are shown, and how their answers are marked."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from toothstudio.devices import fast_precision
from toothstudio.geometry.volume import Grid
from toothstudio.teeth.networks import Delineator, Detector, Votes
from toothstudio.teeth.resample import grid_points, resample
from toothstudio.training.augment import field_of_view, regreyed, stretched
from toothstudio.training.scan_store import ScanStore, StoredScan
from toothstudio.training.tooth_shapes import REACH_MM

# Mixed sizes keep the detector from leaning on the distance to a patch's edge.
_DETECTOR_BATCHES = [(4, (64, 64, 48)), (3, (64, 64, 64)), (2, (96, 80, 64))]
_CLOSE_UPS = 4
_DECOY_SHARE = 0.06


def detector_loss(
    network: nn.Module, store: ScanStore, rng: np.random.Generator, step: int
) -> dict[str, Tensor]:
    count, shape = _DETECTOR_BATCHES[step % len(_DETECTOR_BATCHES)]
    examples = [_overview_patch(rng, store.draw(rng, step), shape) for _ in range(count)]
    image, is_tooth, truth = _stacked(examples, network)
    with fast_precision(image.device):
        votes: Votes = network(image)
    _, to_centre, crownward, upper, left, position = (part[is_tooth] for part in votes)
    weight, true_to_centre, true_crownward, true_sides, true_position = truth[is_tooth].split(
        [1, 3, 3, 2, 1], -1
    )
    weight = weight[:, 0] / weight.sum().clamp(min=1)
    sides = functional.binary_cross_entropy_with_logits(
        torch.cat([upper, left], -1), true_sides, reduction="none"
    )
    kind = functional.cross_entropy(
        position, true_position[:, 0].long(), reduction="none", label_smoothing=0.03
    )
    return {
        "tooth": _overlap_loss(votes.tooth[..., 0], is_tooth.float()) * 2,
        "centre": 0.5 * weight @ (to_centre - true_to_centre).norm(dim=-1),
        "axis": weight @ (crownward - true_crownward).norm(dim=-1),
        "sides": 0.4 * weight @ sides.sum(-1),
        "position": 0.5 * weight @ kind,
    }


def delineator_loss(
    network: nn.Module, store: ScanStore, rng: np.random.Generator, step: int
) -> dict[str, Tensor]:
    examples = [_close_up(rng, store.draw(rng, step)) for _ in range(_CLOSE_UPS)]
    image, distance, seen = _stacked(examples, network)
    with fast_precision(image.device):
        logits = network(image)
    depth = -distance / Delineator.MM_PER_LOGIT
    band = (depth.abs() < 4) & seen
    return {
        "tooth": _overlap_loss(logits.masked_fill(~seen, -20), depth.sigmoid() * seen),
        "surface": 0.15
        * functional.smooth_l1_loss(logits[band], depth[band], reduction="sum", beta=0.3)
        / (band.sum() + 1),
    }


def _stacked(examples: list[tuple[Tensor, ...]], network: nn.Module) -> list[Tensor]:
    device = next(network.parameters()).device
    return [torch.stack(parts).to(device) for parts in zip(*examples, strict=True)]


def _overlap_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and Dice."""
    chance = logits.sigmoid()
    dice = (2 * (chance * truth).sum() + 1) / (chance.square().sum() + truth.square().sum() + 1)
    return 5 * functional.binary_cross_entropy_with_logits(logits, truth) + 1 - dice


def _overview_patch(
    rng: np.random.Generator, stored: StoredScan, shape: tuple[int, ...]
) -> tuple[Tensor, ...]:
    """The patch, which cells lie in a tooth, and for those: a weight and the true votes."""
    simulated = stored.simulated
    anywhere = not simulated.teeth or rng.random() < 0.15
    if anywhere:
        centre = rng.uniform(*stored.overview.bounds) * 0.8 + stored.overview.bounds.mean(0) * 0.2
    else:
        centre = simulated.teeth[rng.integers(len(simulated.teeth))].centre * [0.8, 1, 0.5] + rng.normal(
            0, 5, 3
        )
    pose = Rotation.from_euler("xyz", rng.normal(0, [11, 6, 8]), degrees=True).as_matrix()
    mirror = bool(rng.random() < 0.5)
    grid = stretched(rng, Grid.around(centre, shape, pose * Detector.VOXEL_MM), 0.04, mirror)
    values = resample(stored.overview, grid, np.nan)
    seen = ~values.isnan() & field_of_view(rng, grid, rng.choice([0, 1, 2, 6], p=[0.6, 0.25, 0.1, 0.05]), 24)
    image = regreyed(rng, values.nan_to_num(stored.greys.air), stored.greys, Detector.VOXEL_MM, seen)

    cells = Grid.around(centre, tuple(size // 2 for size in shape), 2 * grid.affine[:3, :3])
    indices = grid_points(np.linalg.inv(simulated.scan.affine) @ cells.affine, cells.shape).round().long()
    limit = torch.tensor(simulated.labels.shape) - 1
    labels = torch.from_numpy(simulated.labels)[tuple(indices.clamp(min=0).minimum(limit).unbind(-1))].long()
    labels *= seen[::2, ::2, ::2] & ((indices >= 0) & (indices <= limit)).all(-1)

    to_patch = np.linalg.inv(cells.affine[:3, :3]) * 2 * Detector.VOXEL_MM
    table = np.zeros((len(simulated.teeth) + 1, 10), np.float32)
    for row, tooth in zip(table[1:], simulated.teeth, strict=True):
        axis = to_patch @ tooth.crownward
        row[1:7] = *to_patch @ (tooth.centre - cells.affine[:3, 3]), *axis / np.linalg.norm(axis)
        row[7:] = tooth.upper, tooth.left != mirror, tooth.position - 1
    # Without this an incisor would count for a quarter of a molar.
    table[:, 0] = np.bincount(labels.flatten(), minlength=len(table)).clip(40) ** -0.5
    truth = torch.from_numpy(table)[labels]
    truth[..., 1:4] -= grid_points(np.eye(4) * 2 * Detector.VOXEL_MM, cells.shape)
    return image, labels > 0, truth


def _close_up(rng: np.random.Generator, stored: StoredScan) -> tuple[Tensor, ...]:
    """A tooth as the detector might have placed it, or a false find; its distance field; what was seen."""
    simulated = stored.simulated
    tooth = None
    if simulated.teeth and rng.random() > _DECOY_SHARE:
        tooth = simulated.teeth[rng.integers(len(simulated.teeth))]
        centre, crownward = tooth.centre, tooth.crownward
    else:
        centre, crownward = _false_find(rng, stored)
    error = rng.choice([0.6, 1.0, 1.7], p=[0.45, 0.45, 0.1])
    centre = centre + error * (rng.normal(0, 0.45, 3) + crownward * rng.normal(0, 1.1))
    view = Delineator.close_up(centre, crownward + error * rng.normal(0, 0.1, 3), rng.uniform(0, 2 * np.pi))
    grid = stretched(rng, view, 0.06, bool(rng.random() < 0.5))
    values = resample(simulated.scan, grid, np.nan)
    seen = ~values.isnan()
    if rng.random() < 0.08:
        seen &= field_of_view(rng, grid, rng.integers(1, 4), 10)
    image = regreyed(rng, values.nan_to_num(stored.greys.air), stored.greys, Delineator.VOXEL_MM, seen)
    distance = resample(tooth.distance, grid, REACH_MM) if tooth else torch.full(grid.shape, REACH_MM)
    return image, distance, seen


def _false_find(rng: np.random.Generator, stored: StoredScan) -> tuple[np.ndarray, np.ndarray]:
    simulated = stored.simulated
    if len(simulated.decoys) and rng.random() < 0.5:
        centre, crownward = simulated.decoys[rng.integers(len(simulated.decoys))]
        return centre, crownward
    points = np.argwhere(stored.overview.voxels[::4, ::4, ::4] > 0.5) * 4 * Detector.VOXEL_MM
    points = points[rng.permutation(len(points))[:200]] + stored.overview.affine[:3, 3]
    for tooth in simulated.teeth:
        points = points[np.linalg.norm(points - tooth.centre, axis=1) > 10]
    return points[0], np.array([*rng.normal(0, 0.3, 2), rng.choice([-1, 1])])
