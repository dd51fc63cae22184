"""The fine pattern of the mucosa, apart from the torch's shading and glints, which move with the phone."""

from dataclasses import dataclass

import cv2
import numpy as np

LEVELS = 3
STRIDE = 2 ** (LEVELS - 1)
"""Pixels between the nodes of the grid on which matches and depths are kept."""
_BAND_PIXELS = (0.8, 1.6)
_CONTRAST_PIXELS = 6.0
_NOISE = 0.0015
"""Relative contrast that a phone's noise and compression make up by themselves."""
_DARKEST = 42
_GLINT = 0.09
"""How much brighter than its surroundings a glint is, at the least."""


@dataclass(frozen=True, eq=False)
class Texture:
    """A pyramid, finest first. Each level has two channels: the pattern, and 1 where it can be trusted."""

    levels: list[np.ndarray]
    brightness: np.ndarray
    """At the coarsest level, in two channels: log brightness times its weight, and the weight."""


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_CONSTANT)


def weighted_blur(image: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    return blur(image * weight, sigma) / (blur(weight, sigma) + 1e-6)


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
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


def pattern_of(logarithm: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Light multiplies colour, so a band of the logarithm keeps the pattern and loses the shading."""
    fine, coarse = (weighted_blur(logarithm, weight, sigma) for sigma in _BAND_PIXELS)
    band = fine - coarse
    # Folds are bright or dark by the light's direction. Even contrast keeps them from outvoting the rest.
    contrast = np.sqrt(weighted_blur(band**2, weight, _CONTRAST_PIXELS) + _NOISE**2)
    trusted = (weight > 0.5).astype(np.float32)
    return np.dstack([band / contrast * trusted, trusted])


def texture_of(image: np.ndarray, mask: np.ndarray) -> Texture:
    logarithm, weight = log_brightness(image), matt_pixels(image, mask).astype(np.float32)
    levels = []
    for level in range(LEVELS):
        if level:
            logarithm, weight = shrink(logarithm * weight, 2), shrink(weight, 2)
            logarithm /= weight + 1e-6
        levels.append(pattern_of(logarithm, weight))
    return Texture(levels, np.dstack([logarithm * weight, weight]))
