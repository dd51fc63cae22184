"""What the matching network is shown: a small picture of the mucosa's pattern and folds."""

import cv2
import numpy as np

_BAND_PIXELS = (0.6, 2.5)
_CONTRAST_PIXELS = 6.0
_NOISE = 0.002
_GLINT = 1.08


def pattern_of(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A band of log brightness at even contrast. It is 0 at glints and outside the mask."""
    filled = np.where(mask, grey, np.float32(cv2.mean(grey, mask.view(np.uint8))[0]))
    small = cv2.resize(filled, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    surroundings = cv2.resize(cv2.medianBlur(small, 5), grey.shape[::-1])
    matt = mask & (filled < _GLINT * surroundings + 1)
    weight = cv2.erode(matt.view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)

    def mean(values: np.ndarray, sigma: float) -> np.ndarray:
        total, mass = (
            cv2.GaussianBlur(each, (4 * round(sigma) + 1,) * 2, sigma) for each in (values, weight)
        )
        return total / (mass + np.float32(1e-6))

    fine, coarse = (mean(np.log(filled + 4) * weight, sigma) for sigma in _BAND_PIXELS)
    band = (fine - coarse) * weight
    return band / (mean(np.abs(band), _CONTRAST_PIXELS) + np.float32(_NOISE))
