"""What the delineator is shown, and its joint loss: segmentation + occupancy + curvature."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from toothstudio.devices import fast_precision
from toothstudio.geometry.volume import Grid
from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.teeth.resample import resample, values_at
from toothstudio.teeth.solids import points_inside
from toothstudio.training.augment import field_of_view, regreyed, rough_label, stretched
from toothstudio.training.loop import Moment
from toothstudio.training.marking import overlap_loss, stacked
from toothstudio.training.scan_store import ScanStore, StoredScan
from toothstudio.training.tooth_shapes import REACH_MM
from toothstudio.training.tooth_truth import TrueTooth

_SURFACES = 3
_DECOY_SHARE = 0.15
_NEAR_QUERIES, _FAR_QUERIES, _APEX_QUERIES = 3500, 700, 500
_FAR_SPREAD_MM = 1.5
_APEX_MM = 2.0
_NEIGHBOURS = 5
_SHARPNESS = 3.0
_BAND_LOGITS = 4


def delineator_loss(
    network: Delineator, store: ScanStore, rng: np.random.Generator, moment: Moment, curvature_from: float = 0
) -> dict[str, Tensor]:
    """One tooth to find in a whole close-up, and some whose rough label is to become a surface."""
    surfaces = [
        _surface_losses(network, rng, *_with_tooth(rng, store, moment.step), moment.share >= curvature_from)
        for _ in range(_SURFACES)
    ]
    means = {name: torch.stack([losses[name] for losses in surfaces]).mean() for name in surfaces[0]}
    return _outline_losses(network, rng, store.draw(rng, moment.step)) | means


def _outline_losses(network: Delineator, rng: np.random.Generator, stored: StoredScan) -> dict[str, Tensor]:
    teeth = stored.known.teeth
    tooth = teeth[rng.integers(len(teeth))] if teeth and rng.random() > _DECOY_SHARE else None
    grid = _misplaced(rng, *((tooth.centre, tooth.crownward) if tooth else _false_find(rng, stored)))
    distance = resample(tooth.distance, grid, REACH_MM) if tooth else torch.full(grid.shape, REACH_MM)
    apex = _apex_voxels(tooth, grid) if tooth else torch.zeros(grid.shape, dtype=torch.bool)
    image, seen, distance, apex = stacked([(*_shown(rng, stored, grid), distance, apex)], network)
    with fast_precision(image.device):
        logits, _ = network(image)
    depth = -distance / Delineator.MM_PER_LOGIT
    return {
        "tooth": 0.5 * overlap_loss(logits.masked_fill(~seen, -20), depth.sigmoid() * seen),
        "depth": 0.08 * _depth_error(logits, depth, seen),
        "apex": 0.015 * _depth_error(logits, depth, seen & apex),
    }


def _surface_losses(
    network: Delineator, rng: np.random.Generator, stored: StoredScan, tooth: TrueTooth, curvature: bool
) -> dict[str, Tensor]:
    grid = Delineator.snug(_misplaced(rng, tooth.centre, tooth.crownward), points_inside(tooth.depth))
    image, seen = _shown(rng, stored, grid)
    distance = resample(tooth.distance, grid, REACH_MM)
    label = rough_label(rng, distance, Delineator.VOXEL_MM) * seen
    points = (_on_grid(rows, grid, seen) for rows in (_queries(rng, tooth), tooth.curvatures))
    image, seen, distance, label, queries, vertices = stacked(
        [(image, seen, distance, label, *points)], network
    )
    with fast_precision(image.device):
        logits, grids = network(image, label)
    features = network.surface.point_features(grids, queries[..., :3])
    occupancy, truth = network.surface.occupancy(features), -queries[..., 3] / Delineator.MM_PER_LOGIT
    crossing = functional.binary_cross_entropy_with_logits(
        _SHARPNESS * occupancy, (_SHARPNESS * truth).sigmoid(), reduction="none"
    )
    counts, depth = queries[..., 4] > 0, -distance / Delineator.MM_PER_LOGIT
    losses = {
        "labelled": 0.3 * overlap_loss(logits.masked_fill(~seen, -20), depth.sigmoid() * seen)
        + 0.1 * _depth_error(logits, depth, seen),
        "occupancy": 0.4 * _mean(crossing, counts) + 0.2 * _depth_error(occupancy, truth, counts),
    }
    if curvature:
        distances, nearest = KDTree(queries[0, :, :3].cpu()).query(vertices[0, :, :3].cpu(), _NEIGHBOURS)
        guess = network.surface.curvature(features[0, nearest], torch.tensor(distances).to(features))
        errors = functional.smooth_l1_loss(guess, vertices[0, :, 3], reduction="none", beta=0.3)
        losses["curvature"] = 0.3 * _mean(errors, vertices[0, :, 4] > 0)
    return losses


def _mean(values: Tensor, counts: Tensor) -> Tensor:
    return (values * counts).sum() / counts.sum().clamp(min=1)


def _depth_error(logits: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
    """Near the surface. Logits that are proportional to depth interpolate to the right place."""
    band = ((truth.abs() < _BAND_LOGITS) | (logits.abs() < _BAND_LOGITS)) & counts
    truth = truth.clamp(-_BAND_LOGITS - 1, _BAND_LOGITS + 1)
    return functional.smooth_l1_loss(logits[band], truth[band], reduction="sum", beta=0.15) / (band.sum() + 1)


def _with_tooth(rng: np.random.Generator, store: ScanStore, step: int) -> tuple[StoredScan, TrueTooth]:
    while not (teeth := (stored := store.draw(rng, step)).known.teeth):
        pass
    return stored, teeth[rng.integers(len(teeth))]


def _misplaced(rng: np.random.Generator, centre: np.ndarray, crownward: np.ndarray) -> Grid:
    """A close-up as the detector might have placed it, of a patient a little unlike the stored one."""
    error = rng.choice([0.6, 1.0, 1.7], p=[0.45, 0.45, 0.1])
    centre = centre + error * (rng.normal(0, 0.45, 3) + crownward * rng.normal(0, 1.1))
    view = Delineator.close_up(centre, crownward + error * rng.normal(0, 0.1, 3), rng.uniform(0, 2 * np.pi))
    return stretched(rng, view, 0.06, bool(rng.random() < 0.5))


def _shown(rng: np.random.Generator, stored: StoredScan, grid: Grid) -> tuple[Tensor, Tensor]:
    """The greys, and which of them lie in the field of view."""
    values = resample(stored.known.scan, grid, np.nan)
    seen = ~values.isnan()
    if rng.random() < 0.08:
        seen &= field_of_view(rng, grid, int(rng.integers(1, 4)), 10)
    return regreyed(rng, values, Delineator.VOXEL_MM, seen), seen


def _apex_points(tooth: TrueTooth) -> np.ndarray:
    points = points_inside(tooth.depth)
    height = points @ tooth.crownward
    return points[height < height.min() + _APEX_MM]


def _apex_voxels(tooth: TrueTooth, grid: Grid) -> Tensor:
    """The root's end is a small share of the surface and the hardest to see, so it is marked apart."""
    apex = torch.zeros(grid.shape, dtype=torch.bool)
    apex[grid.part_covering(_apex_points(tooth), margin=4)[0]] = True
    return apex


def _queries(rng: np.random.Generator, tooth: TrueTooth) -> np.ndarray:
    """Without the far ones, the decoder would learn that every point lies near a surface."""
    far = rng.choice(tooth.queries[:, :3], _FAR_QUERIES) + rng.normal(0, _FAR_SPREAD_MM, (_FAR_QUERIES, 3))
    apex = rng.choice(_apex_points(tooth), _APEX_QUERIES) + rng.normal(0, 0.5, (_APEX_QUERIES, 3))
    extra = np.concatenate([far, apex])
    near = rng.choice(tooth.queries, _NEAR_QUERIES, replace=False)
    return np.concatenate([near, np.c_[extra, values_at(tooth.distance, extra)]])


def _on_grid(rows: np.ndarray, grid: Grid, seen: Tensor) -> Tensor:
    """Each point as voxel indices, its value, and whether the close-up shows it."""
    indices = grid.indices_of(rows[:, :3])
    nearest = np.clip(indices.round().astype(int) + 1, 0, np.add(grid.shape, 1))
    return torch.tensor(np.c_[indices, rows[:, 3], np.pad(seen.numpy(), 1)[tuple(nearest.T)]]).float()


def _false_find(rng: np.random.Generator, stored: StoredScan) -> tuple[np.ndarray, np.ndarray]:
    known = stored.known
    if known.teeth and rng.random() < 0.5:  # The bone beyond an apex.
        tooth = known.teeth[rng.integers(len(known.teeth))]
        centre = tooth.centre - tooth.crownward * rng.uniform(11, 18) + rng.normal(0, 1.5, 3)
        if min(np.linalg.norm(other.centre - centre) for other in known.teeth) > 10:
            return centre, tooth.crownward * rng.choice([-1, 1]) + rng.normal(0, 0.2, 3)
    if len(known.decoys) and rng.random() < 0.5:
        centre, crownward = known.decoys[rng.integers(len(known.decoys))]
        return centre, crownward
    points = np.argwhere(stored.overview.voxels[::4, ::4, ::4] > 0.5) * 4 * Detector.VOXEL_MM
    points = points[rng.permutation(len(points))[:200]] + stored.overview.affine[:3, 3]
    for tooth in known.teeth:
        points = points[np.linalg.norm(points - tooth.centre, axis=1) > 10]
    beyond = stored.overview.bounds[0] - 10  # In a small field, all the bone may lie beside a tooth.
    return next(iter(points), beyond), np.array([*rng.normal(0, 0.3, 2), rng.choice([-1, 1])])
