"""The fourth stage: a depth map for each of several keyframes, fused into one cloud where they agree."""

from dataclasses import dataclass

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.palate.advice import film_again
from toothstudio.palate.flow import sample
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
from toothstudio.palate.stereo import refined_depth, swept_depth
from toothstudio.palate.texture import STRIDE
from toothstudio.progress import portion

CLOUD_FILE = "points.npz"
_REFERENCES = 10
_VIEWS_EACH = 30
_STEPS = (1, 1, 1, 1, 0, 0, 0)
_AGREEMENT = (0.05, 0.3)
"""Between the views' patterns, for a depth to count at all, and in full."""
_MIN_MEASURED = 0.5
_FINE_DEPTH = 0.13
"""The depth resolution that deserves full confidence."""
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
        others = [views[other] for other in thinned(neighbours(scene, number), _VIEWS_EACH, number)]
        return _depth_map(views[number], others, first_depth(scene, views[number], number))

    maps = in_parallel(depth_map, spread_views(scene, _REFERENCES), portion(context.report, 0.05, 0.95))
    fused = in_parallel(lambda own: _fused(own, maps), maps)
    cloud = {name: np.concatenate([part[name] for part in fused]) for name in fused[0]}
    measured = len(cloud["points"]) / sum(int(each.view.keyframe.inner_nodes.sum()) for each in maps)
    if measured < _MIN_MEASURED:
        raise film_again(
            "The views disagree about most of the surface: it moved, or the picture is too blurred."
        )
    cloud["confidence"] *= min(1.0, _FINE_DEPTH / context.case.findings("cameras")["depth_resolution"])
    np.savez(context.output / CLOUD_FILE, **cloud)  # type: ignore[arg-type]
    return {"points": len(cloud["points"]), "measured_share": round(measured, 3)}


def _depth_map(own: View, views: list[View], rough: np.ndarray) -> DepthMap:
    depth, laid = refined_depth(own, views, swept_depth(own, views[::2], rough), _STEPS)
    points, normals = own.lift(depth).astype(np.float32), own.normals(depth).astype(np.float32)
    facing, agreement = (normals * unit(own.centre - points)).sum(2), laid.agreement()
    measured = own.keyframe.inner_nodes & (agreement > _AGREEMENT[0]) & (facing > 0.2)
    quality = measured * facing**2 * np.minimum(agreement / _AGREEMENT[1], 1)
    colours = [sample(view.keyframe.image, match) for view, match in zip(views, laid.matches, strict=True)]
    return DepthMap(own, points, normals, _typical(np.array(colours)), quality.astype(np.float32))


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
        measured = sample((other.quality > 0).astype(np.float32), pixels, STRIDE) > 0.99
        weights.append(quality * measured * (along > -4 * _TOLERANCE))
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
        "colours": own.colours[kept],
        "confidence": (share * (1 - np.exp(-support / 1.5)))[kept],
    }
