"""What the detector is shown, and how its answers are marked."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from toothstudio.devices import fast_precision
from toothstudio.geometry.volume import Grid
from toothstudio.teeth.networks import Detector, Votes
from toothstudio.teeth.resample import grid_points, resample
from toothstudio.training.augment import field_of_view, regreyed, stretched
from toothstudio.training.loop import Moment
from toothstudio.training.marking import overlap_loss, stacked
from toothstudio.training.scan_store import ScanStore, StoredScan

# Mixed sizes keep the detector from leaning on the distance to a patch's edge.
_DETECTOR_BATCHES = [(4, (64, 64, 48)), (3, (64, 64, 64)), (2, (96, 80, 64))]


def detector_loss(
    network: nn.Module, store: ScanStore, rng: np.random.Generator, moment: Moment
) -> dict[str, Tensor]:
    step = moment.step
    count, shape = _DETECTOR_BATCHES[step % len(_DETECTOR_BATCHES)]
    examples = [_overview_patch(rng, store.draw(rng, step), shape) for _ in range(count)]
    image, is_tooth, truth = stacked(examples, network)
    with fast_precision(image.device):
        votes: Votes = network(image)
    _, to_centre, crownward, upper, left, position = (part[is_tooth] for part in votes)
    weight, true_to_centre, true_crownward, true_sides, true_position = truth[is_tooth].split(
        [1, 3, 3, 2, 1], -1
    )
    weight = weight[:, 0] / weight.sum().clamp(min=1)
    numbered = weight * (true_position[:, 0] >= 0)
    sides = functional.binary_cross_entropy_with_logits(
        torch.cat([upper, left], -1), true_sides, reduction="none"
    )
    kind = functional.cross_entropy(
        position, true_position[:, 0].long().clamp(min=0), reduction="none", label_smoothing=0.03
    )
    return {
        "tooth": overlap_loss(votes.tooth[..., 0], is_tooth.float()) * 2,
        "centre": 0.5 * weight @ (to_centre - true_to_centre).norm(dim=-1),
        "axis": weight @ (crownward - true_crownward).norm(dim=-1),
        "sides": 0.4 * numbered @ sides.sum(-1),
        "position": 0.5 * numbered @ kind,
    }


def _overview_patch(
    rng: np.random.Generator, stored: StoredScan, shape: tuple[int, ...]
) -> tuple[Tensor, ...]:
    """The patch, which cells lie in a tooth, and for those: a weight and the true votes."""
    known = stored.known
    anywhere = not known.teeth or rng.random() < 0.22
    if anywhere:
        centre = rng.uniform(*stored.overview.bounds) * 0.8 + stored.overview.bounds.mean(0) * 0.2
    else:
        centre = known.teeth[rng.integers(len(known.teeth))].centre * [0.8, 1, 0.5] + rng.normal(0, 5, 3)
    pose = Rotation.from_euler("xyz", rng.normal(0, [11, 6, 8]), degrees=True).as_matrix()
    if anywhere and rng.random() < 0.3:  # Bone is no tooth at any angle.
        pose = Rotation.from_rotvec(rng.normal(0, 0.5, 3)).as_matrix()
    mirror = bool(rng.random() < 0.5)
    grid = stretched(rng, Grid.around(centre, shape, pose * Detector.VOXEL_MM), 0.04, mirror)
    values = resample(stored.overview, grid, np.nan)
    seen = ~values.isnan() & field_of_view(rng, grid, rng.choice([0, 1, 2, 6], p=[0.6, 0.25, 0.1, 0.05]), 24)
    image = regreyed(rng, values, Detector.VOXEL_MM, seen)

    cells = Grid.around(centre, tuple(size // 2 for size in shape), 2 * grid.affine[:3, :3])
    indices = grid_points(np.linalg.inv(known.scan.affine) @ cells.affine, cells.shape).round().long()
    limit = torch.tensor(known.labels.shape) - 1
    labels = torch.from_numpy(known.labels)[tuple(indices.clamp(min=0).minimum(limit).unbind(-1))].long()
    labels *= seen[::2, ::2, ::2] & ((indices >= 0) & (indices <= limit)).all(-1)

    to_patch = np.linalg.inv(cells.affine[:3, :3]) * 2 * Detector.VOXEL_MM
    table = np.zeros((len(known.teeth) + 1, 10), np.float32)
    for row, tooth in zip(table[1:], known.teeth, strict=True):
        axis = to_patch @ tooth.crownward
        row[1:7] = *to_patch @ (tooth.centre - cells.affine[:3, 3]), *axis / np.linalg.norm(axis)
        row[7:] = tooth.upper, tooth.left != mirror, tooth.position - 1
    # Without this an incisor would count for a quarter of a molar.
    table[:, 0] = np.bincount(labels.flatten(), minlength=len(table)).clip(40) ** -0.5
    truth = torch.from_numpy(table)[labels]
    truth[..., 1:4] -= grid_points(np.eye(4) * 2 * Detector.VOXEL_MM, cells.shape)
    return image, labels > 0, truth
