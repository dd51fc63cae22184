"""The fourth stage: a depth map for each of several keyframes, fused into one cloud where they agree."""

from dataclasses import dataclass

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.palate.flow import STRIDE, sample
from toothstudio.palate.keyframes import read_keyframes
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.scene import (
    View,
    first_depth,
    neighbours,
    read_scene,
    spread_views,
    thinned,
    unit,
    views_of,
)
from toothstudio.palate.stereo import refined_depth
from toothstudio.palate.texture import eroded, shrink
from toothstudio.progress import portion

CLOUD_FILE = "points.npz"
_REFERENCES = 10
_VIEWS_EACH = 30
_STEPS = (1, 1, 1, 1, 1, 0, 0, 0)
_MIN_AGREEMENT = 0.05
_TOLERANCE = 0.35
"""How far apart two depth maps may lie and still agree, in the scene's units, which are near millimetres."""


@dataclass(frozen=True, eq=False)
class DepthMap:
    """Arrays on a view's grid. `quality` is 0 where nothing was measured."""

    view: View
    points: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    quality: np.ndarray


def measure_depths(context: StageContext) -> Findings:
    _, keyframes = read_keyframes(context.case)
    scene = read_scene(context.case.stage_folder("cameras"))
    views = views_of(scene, keyframes)
    in_parallel(lambda view: view.keyframe.texture, list(views.values()))

    def depth_map(number: int) -> DepthMap:
        own = views[number]
        others = [views[other] for other in thinned(neighbours(scene, number), _VIEWS_EACH, number)]
        depth, _, laid = refined_depth(own, others, first_depth(scene, own, number), _STEPS)
        points, normals = own.lift(depth), own.normals(depth)
        facing = np.maximum((normals * unit(own.centre - points)).sum(2), 0)
        agreement = laid.agreement()
        inside = (
            shrink(eroded(own.keyframe.mask & (own.keyframe.image.max(2) > 40), 2).astype(np.float32), STRIDE)
            > 0.9
        )
        quality = (
            facing**2
            * np.minimum(agreement / 0.3, 1)
            * (inside & (agreement > _MIN_AGREEMENT) & (facing > 0.2))
        )
        colours = np.array(
            [sample(view.keyframe.image, m) for view, m in zip(others, laid.matches, strict=True)]
        )
        return DepthMap(
            own, *(each.astype(np.float32) for each in (points, normals, _typical(colours), quality))
        )

    maps = in_parallel(depth_map, spread_views(scene, _REFERENCES), portion(context.report, 0.05, 0.95))
    fused = in_parallel(lambda own: _fused(own, maps), maps)
    cloud = {name: np.concatenate([part[name] for part in fused]) for name in fused[0]}
    np.savez(context.output / CLOUD_FILE, **cloud)
    shown = sum(each.view.keyframe.mask.sum() for each in maps) / STRIDE**2
    return {"points": len(cloud["points"]), "measured_share": round(float(len(cloud["points"]) / shown), 3)}


def _typical(colours: np.ndarray) -> np.ndarray:
    """Of each node's colours in the views, the one of middle brightness, which is no glint."""
    order = colours[..., 1].argsort(0)
    hidden = (colours[..., 1] == 0).sum(0)
    middle = np.take_along_axis(order, np.minimum((len(colours) + hidden) // 2, len(colours) - 1)[None], 0)
    return np.take_along_axis(colours, middle[..., None], 0)[0]


def _fused(own: DepthMap, maps: list[DepthMap]) -> dict[str, np.ndarray]:
    """A map's points that most of the maps which see them confirm, each moved to their consensus."""
    offsets, weights, normals = np.zeros((len(maps), *own.quality.shape), np.float32), [], []
    for other, offset in zip(maps, offsets, strict=True):
        pixels, _ = other.view.project(own.points)
        theirs = sample(other.points, pixels, STRIDE) - own.points
        normal, quality = sample(other.normals, pixels, STRIDE), sample(other.quality, pixels, STRIDE)
        offset[:] = (theirs * unit(normal + own.normals)).sum(2)
        # Far along the other's ray lies other tissue. In front, it hides this point; behind, it disproves it.
        along = (theirs * unit(own.points - other.view.centre)).sum(2)
        offset[along > 4 * _TOLERANCE] = 10 * _TOLERANCE
        weights.append(
            quality
            * (along > -4 * _TOLERANCE)
            * (sample(np.float32(other.quality > 0), pixels, STRIDE) > 0.99)
        )
        normals.append(normal)
    votes = np.array(weights)
    shift = np.zeros_like(own.quality)
    for _ in range(3):
        close = votes * np.exp(-(((offsets - shift) / _TOLERANCE) ** 2))
        shift = (close * offsets).sum(0) / (close.sum(0) + 1e-6)
    agreeing = (votes > 0) & (np.abs(offsets - shift) < _TOLERANCE)
    share = (votes * agreeing).sum(0) / (votes.sum(0) + 1e-6)
    kept = (own.quality > 0) & (agreeing.sum(0) >= 2) & (share > 0.5)
    support = (votes * agreeing).sum(0)
    return {
        "points": (own.points + shift[..., None] * own.normals)[kept],
        "normals": unit(np.einsum("vij,vijc->ijc", close, np.array(normals)))[kept],
        "colours": own.colours[kept].astype(np.uint8),
        "confidence": (share * (1 - np.exp(-support / 1.5)))[kept],
    }
