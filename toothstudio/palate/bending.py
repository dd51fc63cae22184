"""The change to a depth map that follows stereo, and keeps the surface smooth."""

import cv2
import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from toothstudio.palate.flow import gradients
from toothstudio.palate.texture import STRIDE, blur

_STIFFNESS = 0.5
_CREASE = 0.5
"""Bending, in pixels of depth at a node, above which the surface is taken to have a crease."""
_CURVES = np.array(
    [
        [[0, 0, 0], [1, -2, 1], [0, 0, 0]],
        [[0.25, 0, -0.25], [0, 0, 0], [-0.25, 0, 0.25]],
        [[0, 1, 0], [0, -2, 0], [0, 1, 0]],
    ],
    np.float32,
)
"""Second differences: xx, xy and yy."""


def bent_step(height: np.ndarray, firmness: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Heights are in pixels. Stereo alone asks for `pull / firmness`."""
    bends = _curves(height)
    stiffness = _stiffness(height, bends)
    damped = firmness + np.float32(2e-4)
    diagonal = damped + sum(cv2.filter2D(stiffness[i, i], -1, _CURVES[i] ** 2) for i in range(3))

    def resistance(curves: np.ndarray) -> np.ndarray:
        moments = np.einsum("abij,bij->aij", stiffness, curves)
        return sum(map(_filtered, moments, _CURVES), np.zeros_like(height))

    def system(flat: np.ndarray) -> np.ndarray:
        step = flat.reshape(height.shape)
        return (damped * step + resistance(_curves(step))).ravel()

    size = (height.size, height.size)
    step, _ = cg(
        LinearOperator(size, system, dtype=np.float32),
        (pull - resistance(bends)).ravel(),
        M=LinearOperator(size, lambda flat: flat / diagonal.ravel(), dtype=np.float32),
        rtol=1e-3,
        maxiter=70,
    )
    return step.reshape(height.shape).astype(np.float32)


def _stiffness(height: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """A 3×3 matrix for each node. A steep wall may bend freely down its slope, but not along its edge."""
    x, y = gradients(height / STRIDE)
    xx, xy, yy = (blur(each, 1.5) for each in (x * x, x * y, y * y))
    angle = np.arctan2(2 * xy, xx - yy) / 2
    c, s = np.cos(angle), np.sin(angle)
    down, twist, along = [c * c, 2 * c * s, s * s], [-c * s, c * c - s * s, c * s], [s * s, -2 * c * s, c * c]
    stiffness = np.zeros((3, 3, *height.shape), np.float32)
    for mode, share, power in zip(np.array([down, twist, along]), (1, 2, 1), (1.5, 1, 0.5), strict=True):
        crease = np.hypot(1, blur((mode * bends).sum(0), 1) / _CREASE)
        stiffness += mode[:, None] * (mode * (share * _STIFFNESS / (crease * (1 + xx + yy) ** power)))
    stiffness[..., [0, -1], :] = stiffness[..., [0, -1]] = 0
    return stiffness


def _curves(height: np.ndarray) -> np.ndarray:
    return np.array([_filtered(height, kernel) for kernel in _CURVES])


def _filtered(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(values, -1, kernel, borderType=cv2.BORDER_CONSTANT)
