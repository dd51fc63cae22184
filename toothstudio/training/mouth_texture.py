"""The fine pattern of mucosa, apart from its colour and shading."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from toothstudio.errors import InputError

TEXEL_MM = 0.07
_SIZE, _PATCH = 1024, 128


def mucosa_pattern(folder: Path | None, contrast: float, rng: np.random.Generator) -> np.ndarray:
    """A square of factors near 1 that tiles, from photos of palates or, without a folder, from noise.

    `contrast` is their spread between 0.08 and 0.33 mm. In real palates it is 0.006 to 0.033.
    """
    pattern = _noise(rng) if folder is None else _quilt(_photo_details(folder), rng)
    pattern *= contrast / _band(pattern, 0.08 / TEXEL_MM, 0.33 / TEXEL_MM).std()
    return np.exp(pattern)


def ripples(rng: np.random.Generator) -> np.ndarray:
    """Three channels of unit noise, which break up the glints on a wet surface."""
    noise = cv2.GaussianBlur(rng.standard_normal((_SIZE, _SIZE, 3), np.float32), (0, 0), 0.25 / TEXEL_MM)
    return noise / noise.std()


def _band(image: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), fine) - cv2.GaussianBlur(image, (0, 0), coarse)


def _noise(rng: np.random.Generator) -> np.ndarray:
    white = rng.standard_normal((_SIZE, _SIZE), np.float32)
    return np.sum([sigma * _band(white, sigma, 2 * sigma) for sigma in (1, 2, 4, 8)], axis=0)


def _photo_details(folder: Path) -> list[np.ndarray]:
    details = []
    for path in sorted(folder.glob("*.png")):
        green = np.array(Image.open(path).getchannel("G"))
        # The middle of an occlusal photo has no teeth and the fewest glints.
        middle = green[len(green) * 3 // 10 : len(green) * 7 // 10]
        detail = _band(np.log1p(middle, dtype=np.float32), 0.7, 12)
        spread = np.median(abs(detail))
        details.append(np.tanh(detail / (4 * spread)))
    if not details:
        raise InputError("The mucosa folder holds no PNG photos of palates.")
    return details


def _quilt(details: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Random patches, overlapping by half under a window that keeps the contrast even."""
    fade = np.sin(np.pi * (np.arange(_PATCH) + 0.5) / _PATCH)
    quilt = np.zeros((_SIZE, _SIZE), np.float32)
    for corner in np.ndindex(2 * _SIZE // _PATCH, 2 * _SIZE // _PATCH):
        detail = details[rng.integers(len(details))]
        top, left = rng.integers(np.array(detail.shape) - _PATCH)
        patch = np.rot90(detail[top : top + _PATCH, left : left + _PATCH], int(rng.integers(4)))
        rows, columns = ((start * _PATCH // 2 + np.arange(_PATCH)) % _SIZE for start in corner)
        quilt[np.ix_(rows, columns)] += patch * np.outer(fade, fade)
    return quilt
