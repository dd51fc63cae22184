"""Asking SAM for the palate's region: at first, again as the view changes, and where the user clicks."""

from collections.abc import Callable

import cv2
import numpy as np

from toothstudio.palate.texture import blur, dilated, disc

Ask = Callable[[np.ndarray, np.ndarray | None], tuple[list[np.ndarray], np.ndarray]]
"""From points in one picture, and perhaps the corners of a box, to the logits of three regions and scores."""

_CROSS = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
_STAR = np.r_[_CROSS, 0.8 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])]
_SURE = 1.0
"""A logit. Where SAM spills from the gum onto a lip as pink, it stays below this."""
_MIN_OVERLAP = 0.8
_PATCH = 0.22
"""The reach of a click that SAM does not help with, over the region's width."""


def first_region(ask: Ask, shape: tuple[int, ...], clicks: np.ndarray, palate: bool) -> np.ndarray:
    """What the clicks lie on, or with none, what fills the middle.

    SAM readily takes one segment of a cleft for the whole, or adds a lip, so its answers to several
    questions vote. For a `palate`, each is first widened to span the cleft.
    """
    size = np.array(shape[1::-1])
    if len(clicks) < 3:  # One point in the cleft would select only the cleft.
        centre = clicks.mean(0) if len(clicks) else size / 2
        spreads = 0.12 * _CROSS, 0.15 * _STAR, 0.18 * _STAR, 0.2 * _CROSS
        prompts = [np.r_[clicks, np.clip(centre + size.min() * each, 0, size - 1)] for each in spreads]
    else:
        prompts = [clicks, np.r_[clicks, (clicks + clicks.mean(0)) / 2]]
    votes, total = np.zeros(shape[:2]), 1e-30
    for points in prompts:
        for logits, score in zip(*ask(points, None), strict=True):
            weight = (score * overlap(logits > _SURE, logits > -_SURE)) ** 6
            votes, total = votes + weight * _tidied(logits > 0, palate), total + weight
    region = votes > (0.5 if palate else 0.3) * total
    for x, y in clicks:
        region |= _circle(shape, x, y, 8)
    region = _tidied(region, palate)
    return region | renewed(ask, region, palate) if region.any() else region


def renewed(ask: Ask, expected: np.ndarray, palate: bool) -> np.ndarray:
    """SAM's outline of what was expected, or that itself if SAM has something else in mind."""
    x, y, width, height = cv2.boundingRect(expected.view(np.uint8))
    box = np.array([[x, y], [x + width, y + height]]) if palate else None
    answers, scores = ask(_spread_points(expected), box)
    regions = [_tidied(logits > 0, palate) for logits in answers]
    merits = [overlap(region, expected) + overlap(region & expected, expected) for region in regions]
    best = regions[np.argmax(merits + scores)]
    if not palate:  # Any other object's outline changes freely as it turns.
        return best if overlap(best, expected) > 0.5 else expected
    return best if overlap(best, expected) > _MIN_OVERLAP else expected


def clicked_part(ask: Ask | None, image: np.ndarray, region: np.ndarray, x: float, y: float) -> np.ndarray:
    """The thing under a click, which is never most of the region: a segment, a finger, a stretch of lip."""
    radius = max(round(_PATCH * np.sqrt(region.sum())), 12)
    core = _circle(image.shape, x, y, radius // 3)
    if ask:
        answers, scores = ask(np.array([[x, y]]), None)
        for place in np.argsort(-scores):
            part = _tidied(answers[place] > _SURE, convex=False)
            if scores[place] > 0.6 and (part & core).any() and part.sum() < 0.6 * region.sum():
                return part | core
    # Otherwise, out to the strongest edges within reach.
    seeds = (core + 2 * ~_circle(image.shape, x, y, radius)).astype(np.int32)
    return dilated(cv2.watershed(blur(image, 1.5), seeds) == 1, 2) | core


def overlap(one: np.ndarray, other: np.ndarray) -> float:
    return int(np.count_nonzero(one & other)) / max(int(np.count_nonzero(one | other)), 1)


def hull(region: np.ndarray) -> np.ndarray:
    canvas = np.zeros(region.shape, np.uint8)
    if region.any():
        cv2.fillConvexPoly(canvas, cv2.convexHull(cv2.findNonZero(region.view(np.uint8))), (1,))
    return canvas > 0


def _circle(shape: tuple[int, ...], x: float, y: float, radius: int) -> np.ndarray:
    return cv2.circle(np.zeros(shape[:2], np.uint8), (round(x), round(y)), radius, (1,), cv2.FILLED) > 0


def _tidied(region: np.ndarray, convex: bool) -> np.ndarray:
    """Without specks, threads and holes."""
    smooth = cv2.morphologyEx(region.astype(np.uint8), cv2.MORPH_OPEN, disc(4))
    outlines, _ = cv2.findContours(smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [outline for outline in outlines if cv2.contourArea(outline) > 0.05 * smooth.sum()]
    filled = cv2.drawContours(np.zeros_like(smooth), large, -1, (1,), cv2.FILLED) > 0
    return hull(filled) if convex else filled


def _spread_points(region: np.ndarray, count: int = 9) -> np.ndarray:
    """Points far from each other and well inside the region."""
    depth = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = np.argwhere(depth >= 0.25 * depth.max())[::7, ::-1]
    points = [inner[len(inner) // 2]]
    distance = np.full(len(inner), np.inf)
    while len(points) < count:
        distance = np.minimum(distance, np.linalg.norm(inner - points[-1], axis=1))
        points.append(inner[distance.argmax()])
    return np.array(points, float)
