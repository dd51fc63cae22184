"""Fine shape from the torch. It sits beside the lens, so a slope brightens as the phone turns towards it.

How brightness follows the angle is learned from each clip. Where it does not follow it, as under a fixed lamp,
the fit is poor and shading gets no say.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from toothstudio.palate.flow import STRIDE, sample
from toothstudio.palate.scene import View, unit
from toothstudio.palate.texture import blur

_POWERS = (1, 2)
_MIN_COSINE = 0.25
_SLOPE_DAMPING = 0.01
_EXPLAINED = (0.1, 0.4)
"""Shares of the change in brightness that the shape must explain for shading to count at all, and in full."""


def shading_slopes(
    own: View, views: Sequence[View], matches: np.ndarray, exposure: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The change of slope along x and y that would explain each node's brightness, and its trust, 0 to 1."""
    points = own.lift(depth)
    normals = own.normals(depth).astype(np.float32)
    rays = unit(points - own.centre).astype(np.float32)
    axes = unit(own.axes[:2]).astype(np.float32)
    points = points.astype(np.float32)
    laid = np.array(
        [sample(view.keyframe.texture.brightness, m, STRIDE) for view, m in zip(views, matches, strict=True)]
    )
    weights = np.clip(laid[..., 1] * 2 - 1, 0, 1) * exposure
    brightness = laid[..., 0] / (laid[..., 1] + 1e-6)
    lights = unit(np.float32([view.centre for view in views])[:, None, None] - points)
    cosines = np.einsum("vijc,ijc->vij", lights, normals)
    weights *= np.clip(cosines / _MIN_COSINE - 1, 0, 1)
    cosines = np.maximum(cosines, _MIN_COSINE)

    def varying(values: np.ndarray) -> np.ndarray:
        """Without the tissue's own colour, and without each view's exposure and the beam's fall-off."""
        values = values - (weights * values).sum(0) / (weights.sum(0) + 1e-6)
        trend = np.array([_broad(w * v) for w, v in zip(weights, values, strict=True)]) / broad_weights
        values = values - trend
        return values - (weights * values).sum(0) / (weights.sum(0) + 1e-6)

    broad_weights = np.array([_broad(weight) for weight in weights]) + 1e-6
    observed = varying(brightness)
    bases = np.array([varying(cosines**power) for power in _POWERS])
    flat = bases.reshape(len(bases), -1)
    weighted = flat * weights.ravel()
    gram = weighted @ flat.T
    response = np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), weighted @ observed.ravel()).astype(
        np.float32
    )
    misfit = observed - np.tensordot(response, bases, 1)
    explained = 1 - (weights * misfit**2).sum() / ((weights * observed**2).sum() + 1e-9)
    weights = weights / (1 + (misfit / 0.03) ** 2)
    gain = sum(r * p * cosines ** (p - 1) for r, p in zip(response, _POWERS, strict=True))
    # Tilting the surface by a slope turns its normal towards the image's x or y axis.
    upright = np.abs((normals * rays).sum(2))
    x, y = (gain * upright * (lights @ axis - cosines * (normals @ axis)) for axis in axes)
    x, y = (each - (weights * each).sum(0) / (weights.sum(0) + 1e-6) for each in (x, y))
    xx, xy, yy, bx, by = (
        np.einsum("vij,vij,vij->ij", weights, *pair)
        for pair in ((x, x), (x, y), (y, y), (x, misfit), (y, misfit))
    )
    plain = xx * yy - xy * xy
    xx, yy = xx + _SLOPE_DAMPING, yy + _SLOPE_DAMPING
    determinant = xx * yy - xy * xy
    change = np.clip(np.array([yy * bx - xy * by, xx * by - xy * bx]) / determinant, -1, 1)
    trust = np.clip(plain / determinant * 2, 0, 1) * np.interp(explained, _EXPLAINED, (0, 1))
    return change, trust.astype(np.float32)


def _broad(values: np.ndarray) -> np.ndarray:
    small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(blur(small, 4), values.shape[::-1])
