"""The fine pattern of the mucosa, apart from the torch's shading and glints, which move with the phone."""

import cv2
import numpy as np

STRIDE = 4
"""Pixels between the nodes of the grid on which matches and depths are kept, and in the coarsest level."""
_BAND_PIXELS = (0.8, 1.6)
_CONTRAST_PIXELS = 6.0
_NOISE = 0.0015
"""Relative contrast that a phone's noise and compression make up by themselves."""
_DARKEST = 42
_GLINT = 0.09
"""How much brighter than its surroundings a glint is, at the least."""


class Texture:
    """A pyramid of patterns, with NaN where they cannot be trusted. Level 0 is the finest of three.

    OpenCV warps one channel nearly three times as fast as a pattern with its trust in a second.
    """

    def __init__(self, image: np.ndarray, mask: np.ndarray) -> None:
        self._image, self._matt = image, matt_pixels(image, mask)
        half = [shrink(each, 2) for each in self._weighted()]
        self._levels = {1: _with_gaps(*half), 2: _with_gaps(*(shrink(each, 2) for each in half))}

    def level(self, number: int) -> np.ndarray:
        if number not in self._levels:  # The finest costs the most, and few stages need it.
            self._levels[number] = _with_gaps(*self._weighted())
        return self._levels[number]

    def _weighted(self) -> tuple[np.ndarray, np.ndarray]:
        weight = self._matt.astype(np.float32)
        return log_brightness(self._image) * weight, weight


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_CONSTANT)


def local_mean(weighted: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """Of values that are given times their weights."""
    return blur(weighted, sigma) / (blur(weight, sigma) + 1e-6)


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
    if factor == 4 and image.dtype == np.float32:  # OpenCV has a quick way for halving only.
        return shrink(shrink(image, 2), 2)
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def eroded(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), disc(radius), borderValue=0).view(bool)


def dilated(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def lit_pixels(image: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(image)
    return np.maximum(np.maximum(red, green), blue) > _DARKEST


def matt_pixels(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """What is neither a glint, its halo, too dark, nor at the mask's edge."""
    grey, lit = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask & lit_pixels(image)
    if not lit.any():
        return lit
    filled = np.where(lit, grey, np.uint8(grey[lit].mean()))
    surroundings = resized(cv2.medianBlur(shrink(filled, 4), 7).astype(np.float32), grey.shape)
    excess = filled / np.maximum(surroundings, 1) - 1
    glints = (excess > max(_GLINT, 5 * np.median(np.abs(excess[lit][::7])))) | (grey > 250)
    return eroded(lit & ~glints, 3)


def log_brightness(image: np.ndarray) -> np.ndarray:
    return np.log(cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY) + 4)


def pattern_of(weighted: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From log brightness times its weight: the pattern, and where it can be trusted. Elsewhere it is 0.

    Light multiplies colour, so a band of the logarithm keeps the pattern and loses the shading.
    """
    fine, coarse = (local_mean(weighted, weight, sigma) for sigma in _BAND_PIXELS)
    band, trusted = fine - coarse, weight > 0.5
    # Folds are bright or dark by the light's direction. Even contrast keeps them from outvoting the rest.
    contrast = np.sqrt(local_mean(band**2 * weight, weight, _CONTRAST_PIXELS) + _NOISE**2)
    return band / contrast * trusted, trusted


def _with_gaps(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    pattern, trusted = pattern_of(weighted, weight)
    return np.where(trusted, pattern, np.nan)


def without_gaps(level: np.ndarray) -> np.ndarray:
    return cv2.patchNaNs(level.copy())
