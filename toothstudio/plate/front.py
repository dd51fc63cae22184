"""Signs that tell an arch's front from its back."""

import cv2
import numpy as np

from toothstudio.plate.heights import Heights

_SHARPEST_FOLD = 0.3
"""In 1/mm. A cast's edge is sharper than a ridge, and must not count for more."""


def taper(ground: Heights, width: float) -> float:
    """From -1 to 1, how plainly the high ridges draw together towards +y, as an arch does in front."""
    x, y = np.moveaxis(ground.places, -1, 0)
    ridge = np.clip(cv2.morphologyEx(ground.z, cv2.MORPH_TOPHAT, ground.disc(0.2 * width)) - 1, 0, 2)
    weights = ridge * np.exp(np.minimum(ground.z, 0) / 2) * (np.abs(x) < 0.7 * width) + 1e-9
    (along, together), (_, aside) = np.cov(y.ravel(), np.abs(x).ravel(), aweights=weights.ravel())
    return float(-together / np.sqrt(along * aside))


def convergence(heights: Heights, ground: Heights, width: float) -> float:
    """From -1 to 1, how plainly the folds of the high ground slant towards the midline at +y.

    It goes by curvature away from the border, so neither a tilt nor the shape of a crop can mimic it.
    """
    x, scale = ground.places[..., 0], 0.03 * width
    along_x, along_y = np.gradient(ground.blurred(scale).z, ground.step)
    (xx, xy), yy = np.gradient(along_x, ground.step), np.gradient(along_y, ground.step, axis=1)
    fold = np.hypot(xx - yy, 2 * xy)
    real = heights.known & ((heights.z > ground.z - 0.3) | (np.abs(x) < 0.3 * width))
    counted = (heights.depth_in(real) > 1.5 * scale) & (np.abs(x) < 0.6 * width) & (xx + yy < 0)
    weights = counted * np.exp(np.minimum(ground.z, 0) / (0.2 * width)) / np.maximum(fold, _SHARPEST_FOLD)
    slant = -2 * xy * np.clip(x / (0.1 * width), -1, 1)
    return float((weights * slant).sum() / ((weights * fold).sum() + 1e-9))
