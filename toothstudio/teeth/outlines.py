"""Each detected tooth's outline, from close-ups along its axis."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from toothstudio.devices import fast_precision
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.progress import Report
from toothstudio.teeth.detection import Detection
from toothstudio.teeth.greys import AIR, GreyScale
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.resample import resample

FAR_OUTSIDE_MM = -1.5

_VIEWS = 3
_LEAST_TOOTH_MM3 = 60.0
_SAME_TOOTH_SHARE = 0.5
_NEIGHBOUR_MM = 28.0
_CLEARANCE_MM = 0.02
_METAL = 2.6
_LEAST_METAL_MM3 = 8.0
_LEAST_AGREEMENT = 0.88


@dataclass(frozen=True)
class Outline:
    detection: Detection
    depth: Volume
    """About the mm inside the surface, near it; negative outside."""
    flags: tuple[str, ...]
    """Reasons for a clinician to look closely."""

    @cached_property
    def points(self) -> np.ndarray:
        """The centres of the voxels inside."""
        return _points_inside(self.depth)

    @property
    def crown(self) -> np.ndarray:
        """The middle of the 5 mm nearest the bite."""
        points = self.points
        height = points @ self.detection.crownward
        return points[height > height.max() - 5].mean(0)


def outline_teeth(
    scan: Volume, greys: GreyScale, detections: list[Detection], delineator: Delineator, report: Report
) -> list[Outline]:
    """Finds that prove to be no tooth, or one already outlined, are dropped. No two outlines overlap."""
    outlines: list[Outline] = []
    for done, detection in enumerate(detections):
        report(done / len(detections))
        outline = _outline(scan, greys, detection, delineator)
        if outline and not _is_repeat(outline, outlines):
            outlines.append(outline)
    return [_kept_clear(outline, outlines) for outline in outlines]


def _outline(scan: Volume, greys: GreyScale, detection: Detection, delineator: Delineator) -> Outline | None:
    first_look, _ = _look(scan, greys, Delineator.close_up(detection.centre, detection.crownward), delineator)
    points = _points_inside(_one_solid(first_look))
    if len(points) * Delineator.VOXEL_MM**3 < _LEAST_TOOTH_MM3:
        return None
    # Turned views, centred better, err differently: their mean is smoother and their spread shows doubt.
    centre = (points.mean(0) + detection.centre) / 2
    grids = [
        Delineator.close_up(centre, detection.crownward, 2 * np.pi * (n + 0.4) / _VIEWS)
        for n in range(_VIEWS)
    ]
    looks = [_look(scan, greys, grid, delineator) for grid in grids]
    grid, image = grids[0], looks[0][1]
    depths = np.stack([resample(depth, grid, FAR_OUTSIDE_MM).numpy() for depth, _ in looks])
    mean = ndimage.gaussian_filter(depths.mean(0), 0.45)
    unseen = np.isnan(image)
    depth = _one_solid(Volume(np.where(unseen, np.minimum(mean, -Delineator.VOXEL_MM), mean), grid.affine))
    inside = depth.voxels > 0
    if inside.sum() * Delineator.VOXEL_MM**3 < _LEAST_TOOTH_MM3:
        return None
    unseen = np.pad(unseen[1:-1, 1:-1, 1:-1], 1, constant_values=True)
    doubts = {
        "cut by the edge of the scan": (ndimage.binary_dilation(inside) & unseen).any(),
        "metal blurs its outline": (image[inside] > _METAL).sum() * Delineator.VOXEL_MM**3 > _LEAST_METAL_MM3,
        "uncertain outline": (depths > 0).all(0).sum() < _LEAST_AGREEMENT * inside.sum(),
    }
    return Outline(detection, depth, tuple(flag for flag, raised in doubts.items() if raised))


@torch.inference_mode()
def _look(scan: Volume, greys: GreyScale, grid: Grid, delineator: Delineator) -> tuple[Volume, np.ndarray]:
    """The depth that the network sees in one close-up, and the close-up, which is NaN beyond the scan."""
    image = greys.apply(resample(scan, grid, np.nan))
    device = next(delineator.parameters()).device
    with fast_precision(device):
        logits = delineator(image.nan_to_num(AIR)[None].to(device))[0]
    depth = (logits * Delineator.MM_PER_LOGIT).clamp(FAR_OUTSIDE_MM, -FAR_OUTSIDE_MM)
    return Volume(depth.cpu().numpy(), grid.affine), image.numpy()


def _points_inside(depth: Volume) -> np.ndarray:
    return transform_points(depth.affine, np.argwhere(depth.voxels > 0))


def _one_solid(depth: Volume) -> Volume:
    """The largest piece, without cavities."""

    def largest(mask: np.ndarray) -> np.ndarray:
        pieces, count = ndimage.label(mask)
        return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax() if count else mask

    solid = ~largest(~largest(depth.voxels > 0))
    return replace(depth, voxels=np.where(solid, 1, -1).astype(np.float32) * np.abs(depth.voxels))


def _deepest_rival(outline: Outline, outlines: list[Outline]) -> np.ndarray:
    grid = outline.depth.grid
    rival = np.full(grid.shape, FAR_OUTSIDE_MM, np.float32)
    for other in outlines:
        if (
            other is not outline
            and np.linalg.norm(other.detection.centre - outline.detection.centre) < _NEIGHBOUR_MM
        ):
            box, part = grid.part_covering(other.points, margin=3)
            if min(part.shape):
                rival[box] = np.maximum(rival[box], resample(other.depth, part, FAR_OUTSIDE_MM).numpy())
    return rival


def _is_repeat(outline: Outline, earlier: list[Outline]) -> bool:
    return bool((_deepest_rival(outline, earlier)[outline.depth.voxels > 0] > 0).mean() > _SAME_TOOTH_SHARE)


def _kept_clear(outline: Outline, outlines: list[Outline]) -> Outline:
    """Where two teeth claim the same place, each keeps the side on which it is deeper."""
    own = outline.depth.voxels
    shared = np.minimum(own, (own - _deepest_rival(outline, outlines)) / 2 - _CLEARANCE_MM)
    return replace(outline, depth=_one_solid(replace(outline.depth, voxels=shared)))
