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
from toothstudio.training.augment import field_of_view, regreyed, rough_label, stretched
from toothstudio.training.marking import overlap_loss, stacked
from toothstudio.training.scan_store import ScanStore, StoredScan
from toothstudio.training.tooth_shapes import REACH_MM
from toothstudio.training.tooth_truth import CURVATURE_POINTS, QUERY_POINTS, TrueTooth

_CLOSE_UPS = 4
_DECOY_SHARE = 0.1
_LABELLED_SHARE = 0.5
_FAR_QUERIES = 2000
_FAR_SPREAD_MM = 1.5
_NEIGHBOURS = 5
_SHARPNESS = 3.0
_BAND_LOGITS = 4


def delineator_loss(
    network: Delineator, store: ScanStore, rng: np.random.Generator, step: int, curvature_from: int = 0
) -> dict[str, Tensor]:
    examples = [_close_up(rng, store.draw(rng, step)) for _ in range(_CLOSE_UPS)]
    image, label, distance, seen, queries, vertices = stacked(examples, network)
    with fast_precision(image.device):
        logits, grids = network(image, label)
    depth = -distance / Delineator.MM_PER_LOGIT
    features = network.surface.point_features(grids, queries[..., :3])
    occupancy, true_occupancy = (
        network.surface.occupancy(features),
        -queries[..., 3] / Delineator.MM_PER_LOGIT,
    )
    counts = queries[..., 4] > 0
    crossing = functional.binary_cross_entropy_with_logits(
        _SHARPNESS * occupancy, (_SHARPNESS * true_occupancy).sigmoid(), reduction="none"
    )
    losses = {
        "tooth": overlap_loss(logits.masked_fill(~seen, -20), depth.sigmoid() * seen),
        "depth": 0.15 * _depth_error(logits, depth, seen),
        "occupancy": 0.1 * _mean(crossing, counts) + 0.2 * _depth_error(occupancy, true_occupancy, counts),
    }
    if step >= curvature_from:
        distances, nearest = _nearest_queries(queries[..., :3], vertices[..., :3])
        curvature = network.surface.curvature(
            features[torch.arange(_CLOSE_UPS)[:, None, None], nearest], distances
        )
        errors = functional.smooth_l1_loss(curvature, vertices[..., 3], reduction="none", beta=0.3)
        losses["curvature"] = 0.3 * _mean(errors, vertices[..., 4] > 0)
    return losses


def _mean(values: Tensor, counts: Tensor) -> Tensor:
    return (values * counts).sum() / counts.sum().clamp(min=1)


def _depth_error(logits: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
    """Near the surface. Logits that are proportional to depth interpolate to the right place."""
    band = ((truth.abs() < _BAND_LOGITS) | (logits.abs() < _BAND_LOGITS)) & counts
    truth = truth.clamp(-_BAND_LOGITS - 1, _BAND_LOGITS + 1)
    return functional.smooth_l1_loss(logits[band], truth[band], reduction="sum", beta=0.15) / (band.sum() + 1)


def _nearest_queries(queries: Tensor, vertices: Tensor) -> tuple[Tensor, Tensor]:
    pairs = zip(queries.cpu().numpy(), vertices.cpu().numpy(), strict=True)
    distances, nearest = zip(
        *(KDTree(among).query(points, _NEIGHBOURS) for among, points in pairs), strict=True
    )
    return torch.tensor(np.array(distances)).to(queries), torch.tensor(
        np.array(nearest), device=queries.device
    )


def _close_up(rng: np.random.Generator, stored: StoredScan) -> tuple[Tensor, ...]:
    """A tooth as the detector might have placed it, or a false find, with the truth about it."""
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
        seen &= field_of_view(rng, grid, int(rng.integers(1, 4)), 10)
    image = regreyed(rng, values.nan_to_num(stored.greys.air), stored.greys, Delineator.VOXEL_MM, seen)
    no_label = torch.zeros(grid.shape)
    if tooth is None:
        nothing = (
            torch.rand(count, 5) * torch.tensor([1, 1, 1, 0, 0])
            for count in (QUERY_POINTS + _FAR_QUERIES, CURVATURE_POINTS)
        )
        return image, no_label, torch.full(grid.shape, REACH_MM), seen, *nothing
    distance = resample(tooth.distance, grid, REACH_MM)
    label = (
        rough_label(rng, distance, Delineator.VOXEL_MM) * seen if rng.random() < _LABELLED_SHARE else no_label
    )
    return (
        image,
        label,
        distance,
        seen,
        _on_grid(np.concatenate([tooth.queries, _far_queries(rng, tooth)]), grid, seen),
        _on_grid(tooth.curvatures, grid, seen),
    )


def _far_queries(rng: np.random.Generator, tooth: TrueTooth) -> np.ndarray:
    """Without these, the decoder would learn that every point it is asked about lies near a surface."""
    points = rng.choice(tooth.queries[:, :3], _FAR_QUERIES) + rng.normal(0, _FAR_SPREAD_MM, (_FAR_QUERIES, 3))
    return np.c_[points, values_at(tooth.distance, points)]


def _on_grid(rows: np.ndarray, grid: Grid, seen: Tensor) -> Tensor:
    """Each point as voxel indices, its value, and whether the close-up shows it."""
    indices = grid.indices_of(rows[:, :3])
    nearest = np.clip(indices.round().astype(int) + 1, 0, np.add(grid.shape, 1))
    return torch.tensor(np.c_[indices, rows[:, 3], np.pad(seen.numpy(), 1)[tuple(nearest.T)]]).float()


def _false_find(rng: np.random.Generator, stored: StoredScan) -> tuple[np.ndarray, np.ndarray]:
    simulated = stored.simulated
    if simulated.teeth and rng.random() < 0.5:  # The bone beyond an apex.
        tooth = simulated.teeth[rng.integers(len(simulated.teeth))]
        centre = tooth.centre - tooth.crownward * rng.uniform(11, 18) + rng.normal(0, 1.5, 3)
        if min(np.linalg.norm(other.centre - centre) for other in simulated.teeth) > 10:
            return centre, tooth.crownward * rng.choice([-1, 1]) + rng.normal(0, 0.2, 3)
    if len(simulated.decoys) and rng.random() < 0.5:
        centre, crownward = simulated.decoys[rng.integers(len(simulated.decoys))]
        return centre, crownward
    points = np.argwhere(stored.overview.voxels[::4, ::4, ::4] > 0.5) * 4 * Detector.VOXEL_MM
    points = points[rng.permutation(len(points))[:200]] + stored.overview.affine[:3, 3]
    for tooth in simulated.teeth:
        points = points[np.linalg.norm(points - tooth.centre, axis=1) > 10]
    return points[0], np.array([*rng.normal(0, 0.3, 2), rng.choice([-1, 1])])
