"""The depth map under which all views show the same pattern. It guides the matching of far views.

Compression leaves a single frame of mucosa too noisy to match well. So every view is laid over the reference
by the current depth, their mean serves as a clean pattern, and Gauss-Newton steps move the depth until the
views agree with it. A bending penalty carries the surface across places that have no pattern.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from toothstudio.palate.bending import bent_step
from toothstudio.palate.flow import gradients, warped
from toothstudio.palate.scene import View
from toothstudio.palate.texture import STRIDE, blur, resized, shrink

_SCATTER_FLOOR = 0.05
_OVERSHOOT = 2
"""Noise in the mean's gradient makes a plain Gauss-Newton step too short."""
_CELLS = 512
_HIDDEN_BEHIND = 1.012
"""A point this much farther away than another in the same direction is hidden by it."""


@dataclass(frozen=True, eq=False)
class Overlay:
    """Views laid over a reference at one level of the pyramid. Arrays that have views have them first."""

    level: int
    matches: np.ndarray
    exposure: np.ndarray
    patterns: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    total: np.ndarray
    """Of the weights."""

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        return shrink(values, STRIDE >> self.level)

    def without(self, view: int) -> np.ndarray:
        """The other views' mean as a level of a texture, against which this view can be measured."""
        total, weight = self.total, self.weights[view]
        rest = np.maximum(total - weight, 0)
        mean = (self.mean * total - self.patterns[view] * weight) / (rest + 0.1)
        return np.where(rest > 2 * weight + 1, mean, np.nan)


def overlay(own: View, views: Sequence[View], depth: np.ndarray, level: int) -> Overlay:
    shape = own.keyframe.texture.level(level).shape
    matches = np.array([own.match_with(view, depth) for view in views])
    patterns, weights = np.empty((2, len(views), *shape), np.float32)
    points, inside = own.lift(depth).astype(np.float32), own.keyframe.inner_nodes
    depths = [cv2.transform(points, view.projection[2:]) for view in views]
    exposure = np.array([_exposure(match, inside, each) for match, each in zip(matches, depths, strict=True)])
    for view, match, pattern, weight in zip(views, matches, patterns, weights, strict=True):
        laid = warped(view.keyframe, match, shape, level)
        weight[:] = ~np.isnan(laid)
        pattern[:] = cv2.patchNaNs(laid)
    mean = _weighted_mean(patterns, weights)
    # A view that is blurred, or in which something else hides the spot, strays from the mean there.
    for facing, pattern, weight in zip(exposure, patterns, weights, strict=True):
        scatter, mass = (
            blur(shrink(each, STRIDE >> level), 2) for each in (weight * (pattern - mean) ** 2, weight)
        )
        weight *= resized(facing / (scatter / (mass + 1e-3) + _SCATTER_FLOOR), shape)
    return Overlay(
        level, matches, exposure, patterns, weights, _weighted_mean(patterns, weights), weights.sum(0)
    )


def refined_depth(own: View, views: Sequence[View], depth: np.ndarray, levels: Sequence[int]) -> np.ndarray:
    """The depth after one step at each level."""
    # Depth is solved for in the width of a pixel, so that the constants hold at any scale.
    pixel, inside = _pixel_width(own, depth), own.keyframe.inner_nodes
    for level in levels:
        laid = overlay(own, views, depth, level)
        deeper = [own.match_with(view, depth + pixel) for view in views]
        slides = np.array(list(map(_slide, laid.matches, deeper)))
        firmness, pull = _normal_equations(laid, slides / 2**level)
        height = (depth - depth.mean()) / pixel
        depth = depth + pixel * bent_step(height, firmness * inside, pull * inside)
    return depth


def _pixel_width(own: View, depth: np.ndarray) -> np.float32:
    return np.float32(np.median(depth) / np.sqrt(np.linalg.det(own.projection[:, :3])))


def _weighted_mean(patterns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("vij,vij->ij", patterns, weights) / (weights.sum(0) + 1e-3)


def _jacobian(match: np.ndarray) -> tuple[np.ndarray, ...]:
    along, down = gradients(match / STRIDE)
    return along[..., 0], down[..., 0], along[..., 1], down[..., 1]


def _exposure(match: np.ndarray, inside: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """How openly a view sees each node: 0 where it is turned away or lies behind a ridge."""
    a, b, c, d = _jacobian(match)
    area = a * d - b * c
    facing = np.clip(2 * area / max(np.median(area[inside][::8]), 1e-3) - 0.5, 0, 1)
    columns, rows = cv2.split(np.clip(match / STRIDE, 0, _CELLS - 1).astype(np.int32))
    cells = rows * _CELLS + columns
    nearest = np.full(cells.max() + 1, np.inf, np.float32)
    np.minimum.at(nearest, cells[inside], depths[inside])
    return facing * (depths < nearest[cells] * _HIDDEN_BEHIND)


def _slide(match: np.ndarray, deeper: np.ndarray) -> np.ndarray:
    """How far a view's pattern slides over the reference when the surface lies one pixel deeper."""
    (a, b, c, d), (x, y) = _jacobian(match), cv2.split(deeper - match)
    area = a * d - b * c
    return np.array([d * x - b * y, a * y - c * x]) / np.maximum(area, 0.2)


def _normal_equations(laid: Overlay, slides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each node, how firmly the views fix its depth, and how they pull on it."""
    dx, dy = gradients(laid.mean)
    masses = np.array([laid.at_nodes(weight) for weight in laid.weights])
    slides = slides - np.einsum("vij,vcij->cij", masses, slides) / (masses.sum(0) + 1e-6)
    xx, xy, yy = (laid.at_nodes(product) for product in (dx * dx, dx * dy, dy * dy))
    firmness, pull = np.zeros((2, *xx.shape), np.float32)
    for pattern, weight, mass, (x, y) in zip(laid.patterns, laid.weights, masses, slides, strict=True):
        misfit = weight * (laid.mean - pattern)
        pull += x * laid.at_nodes(misfit * dx) + y * laid.at_nodes(misfit * dy)
        firmness += mass * (x * x * xx + 2 * x * y * xy + y * y * yy)
    return firmness / _OVERSHOOT / 4**laid.level, pull / 4**laid.level
