"""Fine shape from the torch. It sits beside the lens, so a slope brightens as the phone turns towards it.

How brightness follows the angle is learned from each clip. Where it does not follow it, as under a fixed
lamp, the fit is poor and shading gets no say.
"""

from collections.abc import Sequence

import numpy as np

from toothstudio.palate.flow import sample
from toothstudio.palate.scene import View, unit
from toothstudio.palate.texture import STRIDE, blur, resized, shrink

_MIN_COSINE = 0.25
_OUTLIER = 0.03
"""A relative misfit of brightness that suggests a shadow or a sheen."""
_DAMPING = 0.01
_EXPLAINED = (0.1, 0.4)
"""Shares of the change in brightness that the shape must explain for shading to count at all, and in full."""


def shading_slopes(
    own: View, views: Sequence[View], matches: np.ndarray, exposure: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The change of slope along x and y that would explain each node's brightness, and its trust, 0 to 1."""
    points, normals = own.lift(depth).astype(np.float32), own.normals(depth).astype(np.float32)
    lights = unit(np.array([view.centre for view in views], np.float32)[:, None, None] - points)
    cosines = np.maximum(np.einsum("vijc,ijc->vij", lights, normals), _MIN_COSINE)
    laid = np.array(
        [
            sample(view.keyframe.texture.brightness, match, STRIDE)
            for view, match in zip(views, matches, strict=True)
        ]
    )
    weights = exposure * np.clip(2 * laid[..., 1] - 1, 0, 1) * np.minimum(cosines / _MIN_COSINE - 1, 1)
    misfit, gain, explained = _fit_response(laid[..., 0] / (laid[..., 1] + 1e-6), cosines, weights)
    weights /= 1 + (misfit / _OUTLIER) ** 2

    # A change of slope turns the normal towards the picture's x or y axis, and less so on a steep surface.
    gain *= np.abs((normals * unit(points - own.centre.astype(np.float32))).sum(2))
    x, y = (
        _about_mean(gain * (lights @ axis - cosines * (normals @ axis)), weights)
        for axis in own.axes[:2].astype(np.float32)
    )
    pairs = (x, x), (x, y), (y, y), (x, misfit), (y, misfit)
    xx, xy, yy, bx, by = (np.einsum("vij,vij,vij->ij", weights, *pair) for pair in pairs)
    undamped = xx * yy - xy * xy
    xx, yy = xx + _DAMPING, yy + _DAMPING
    determinant = xx * yy - xy * xy
    change = np.clip(np.array([yy * bx - xy * by, xx * by - xy * bx]) / determinant, -1, 1)
    return change, np.clip(2 * undamped / determinant, 0, 1) * float(np.interp(explained, _EXPLAINED, (0, 1)))


def _fit_response(
    brightness: np.ndarray, cosines: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Brightness as a parabola in the cosine: what is left over, the slope, and the share explained."""
    broad_weights = _broad(weights) + 1e-6

    def varying(values: np.ndarray) -> np.ndarray:
        """Without the tissue's own colour, each view's exposure and the beam's fall-off."""
        values = _about_mean(values, weights)
        return _about_mean(values - _broad(weights * values) / broad_weights, weights)

    observed, bases = varying(brightness), np.array([varying(cosines), varying(cosines**2)])
    flat = bases.reshape(2, -1)
    weighted = flat * weights.ravel()
    gram = (weighted @ flat.T).astype(float) + 1e-3 * np.eye(2)
    linear, square = np.linalg.solve(gram, weighted @ observed.ravel()).tolist()
    misfit = observed - linear * bases[0] - square * bases[1]
    explained = 1 - ((weights * misfit**2).sum() + 1e-9) / ((weights * observed**2).sum() + 1e-9)
    return misfit, linear + 2 * square * cosines, float(explained)


def _about_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - np.einsum("vij,vij->ij", weights, values) / (weights.sum(0) + 1e-6)


def _broad(layers: np.ndarray) -> np.ndarray:
    return np.array([resized(blur(shrink(layer, 4), 4), layer.shape) for layer in layers])
