"""Two pictures of one simulated palate, with the true match of every cell.

Only depth is prepared. Pattern, folds, light and camera faults are new for each pair, in a few milliseconds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from toothstudio.palate.matcher_input import pattern_of
from toothstudio.resources import asset_path
from toothstudio.training.matcher_views import MAP_MM, MAP_PIXELS, Views
from toothstudio.training.mouth_texture import TEXEL_MM, mucosa_pattern

TEXTURE_MM = 0.14
_PALATE_MM, PALATE_PIXELS = 39, 208
_FOLD_MAPS, _FOLD_PIXELS = 24, 512
_HIDDEN_MM = 0.8
_PHOTO_PATTERNS = 4


@dataclass(frozen=True, eq=False)
class Pair:
    """`matches` holds the second picture's pixel for each pixel of the first, and NaN where there is none."""

    pictures: np.ndarray
    matches: np.ndarray


DrawPair = Callable[[np.random.Generator, int, int], Pair]
"""Takes the pictures' side, and the pixels between matches."""


@dataclass(frozen=True, eq=False)
class _Tissue:
    """Each layer is a map, the 2×4 projection of a point onto it, and its strength."""

    patterns: list[tuple[np.ndarray, np.ndarray, float]]
    folds: tuple[np.ndarray, np.ndarray, float]
    hollows: float
    ambient: float


def prepare_patterns(photos: Path, destination: Path) -> None:
    """Writes tiles of mucosa at unit contrast, quilted from photos of palates, and one of noise."""
    rng, factor = np.random.default_rng(0), TEXEL_MM / TEXTURE_MM
    tiles = [
        np.log(mucosa_pattern(folder, 0.01, rng)) / 0.01 for folder in [photos] * _PHOTO_PATTERNS + [None]
    ]
    small = [cv2.resize(tile, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA) for tile in tiles]
    np.savez_compressed(destination, textures=(np.round(8 * np.array(small)) / 8).astype(np.float16))


def true_matches(there: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The pixels of rows of x, y and depth in the second picture, or NaN where its `depth` map hides them."""
    match = np.nan_to_num(there[..., :2], nan=-1)
    shown = cv2.remap(depth, match, None, cv2.INTER_NEAREST)
    inside = ((match >= 0) & (match <= len(depth) - 1)).all(2)
    match[~(inside & (np.abs(shown - there[..., 2]) < _HIDDEN_MM))] = np.nan
    return match


class PairMaker:
    def __init__(self) -> None:
        with np.load(asset_path("training/mucosa.npz")) as arrays:
            self._textures = arrays["textures"].astype(np.float32)
        rng = np.random.default_rng(0)
        self._folds = [_fold_map(rng) for _ in range(_FOLD_MAPS)]
        self._noise = rng.standard_normal((1024, 1024), np.float32)

    def pair(self, palate: Views, rng: np.random.Generator, size: int, stride: int) -> Pair:
        """Square pictures, with matches every `stride` pixels. Small ones show a part of the palate."""
        sights = palate.rotations[:, 2]
        views = np.argsort(-sights @ rng.choice(sights)).take([0, int(rng.integers(1, len(sights) * 3 // 4))])
        depths, rotations = palate.depths[views], palate.rotations[views]
        reach = max(_PALATE_MM * (0.55 - 0.5 * size / PALATE_PIXELS), 1) / MAP_MM
        x, y = np.rint(rng.uniform(-reach, reach, 2)).astype(int) + MAP_PIXELS // 2
        middle = (
            np.append((np.array([x, y]) - MAP_PIXELS / 2) * MAP_MM, min(depths[0, y, x], 5)) @ rotations[0]
        )
        shape = (
            plane_turn(rng.uniform(0, 2 * np.pi)) * np.exp(rng.normal(0, 0.1, 2)) * [rng.choice([-1, 1]), 1]
        )
        tissue, pictures, masks, places, to_pixels = self._tissue(rng), [], [], [], []
        for depth, rotation in zip(depths, rotations, strict=True):
            linear = (
                shape
                @ plane_turn(rng.normal(0, 0.17))
                * np.exp(rng.normal(0, 0.07))
                * _PALATE_MM
                / PALATE_PIXELS
            )
            corner = rotation[:2] @ middle - linear @ (size * rng.normal(0.5, 0.05, 2))
            to_map = np.c_[linear, corner] / MAP_MM + [0, 0, (MAP_PIXELS - 1) / 2]
            seen = cv2.warpAffine(
                depth, to_map, (size, size), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=30
            )
            to_view = np.r_[np.c_[linear, [0, 0], corner], [[0, 0, 1, 0]]]
            pixels = np.dstack([*np.mgrid[:size, :size][::-1].astype(np.float32), seen])
            place = cv2.transform(pixels, rotation.T @ to_view)
            masks.append(_mask(rng, pixels, to_view) & (seen < 25))
            grey = self._filmed(rng, tissue, place, seen, np.sqrt(abs(np.linalg.det(linear))))
            pictures.append(pattern_of(grey, masks[-1]))
            places.append(place)
            to_pixels.append(np.linalg.inv(np.r_[rotation.T @ to_view, [[0, 0, 0, 1]]])[:3])
        there = cv2.transform(places[0][::stride, ::stride], to_pixels[1])
        there[~masks[0][::stride, ::stride]] = np.nan
        return Pair(np.array(pictures), true_matches(there, np.where(masks[1], seen, np.float32(np.inf))))

    def _tissue(self, rng: np.random.Generator) -> _Tissue:
        def projection(slant: float) -> np.ndarray:
            plane = plane_turn(rng.uniform(0, 2 * np.pi)) * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.1, 2))
            return np.c_[plane, rng.normal(0, slant, 2), rng.uniform(0, 100, 2)] / TEXTURE_MM

        contrast = np.exp(rng.uniform(np.log(0.003), np.log(0.022)))
        patterns = [(rng.choice(self._textures), projection(0.6), contrast) for _ in range(2)]
        folds = self._folds[rng.integers(_FOLD_MAPS)], projection(0.2), max(rng.uniform(-0.5, 1.8), 0)
        return _Tissue(patterns, folds, rng.uniform(0, 0.12), rng.uniform(0.3, 0.85))

    def _filmed(
        self, rng: np.random.Generator, tissue: _Tissue, place: np.ndarray, depth: np.ndarray, pixel_mm: float
    ) -> np.ndarray:
        def noise(sigma: float) -> np.ndarray:
            """Of about unit spread, and smooth over `sigma` pixels."""
            side = int(len(depth) / sigma)
            y, x = rng.integers(len(self._noise) - side, size=2)
            return cv2.resize(
                self._noise[y : y + side, x : x + side], depth.shape, interpolation=cv2.INTER_CUBIC
            )

        folds = _layer(*tissue.folds, place)
        relief = cv2.GaussianBlur(depth, (0, 0), 1.2) + folds
        dx, dy = (cv2.Sobel(relief, -1, *way, ksize=1, scale=0.5 / pixel_mm) for way in ((1, 0), (0, 1)))
        torch_x, torch_y = rng.normal(0, 0.1, 2).tolist()
        facing = np.clip((1 + torch_x * dx + torch_y * dy) / np.sqrt(1 + dx * dx + dy * dy), 0, 1)
        # Compression wipes the pattern from some parts of a frame and spares it in others.
        spared = np.clip(rng.uniform(0.5, 1.1) + 0.3 * noise(16), 0, 1)
        pattern = spared * sum(_layer(*layer, place) for layer in tissue.patterns)
        hollow = folds + 0.4 * np.clip(np.tanh(cv2.blur(depth, (3, 3)) - cv2.blur(depth, (11, 11))), 0, 1)
        light = (facing + tissue.ambient * (1 - facing)) ** 0.45 * np.exp(pattern - tissue.hollows * hollow)
        ripple = rng.uniform(0.02, 0.08)
        off_mirror = (dx - torch_x + ripple * noise(3)) ** 2 + (dy - torch_y + ripple * noise(3)) ** 2
        light += rng.uniform(0, 0.9) * np.exp(-np.minimum(off_mirror * rng.uniform(100, 500), 20))
        light = cv2.GaussianBlur(light, (0, 0), 0.35 + rng.exponential(0.25))
        smear = np.zeros((7, 7), np.float32)
        end = np.clip(rng.normal(0, 0.8, 2), -3, 3).round().astype(int)
        cv2.line(smear, (3 - end).tolist(), (3 + end).tolist(), (1,))
        light = cv2.filter2D(light, -1, smear / smear.sum())
        grain = rng.uniform(0.001, 0.005) * noise(rng.uniform(1, 2)) + rng.uniform(0, 0.003) * noise(3.5)
        return np.clip(rng.uniform(110, 190) * (light + grain), 0, 255).astype(np.float32)


def _layer(values: np.ndarray, projection: np.ndarray, strength: float, place: np.ndarray) -> np.ndarray:
    where = cv2.transform(place, projection)
    return float(strength) * cv2.remap(values, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)


def _fold_map(rng: np.random.Generator) -> np.ndarray:
    """Depth in mm of the grooves and wrinkles that real gums have and the cleft generator lacks."""

    def waves(sigma: float, stretch: float = 1) -> np.ndarray:
        spectrum = np.fft.rfft2(rng.standard_normal((_FOLD_PIXELS, _FOLD_PIXELS)))
        y, x = np.fft.fftfreq(_FOLD_PIXELS)[:, None], np.fft.rfftfreq(_FOLD_PIXELS)
        field = np.fft.irfft2(spectrum * np.exp(-20 * sigma**2 * ((stretch * x) ** 2 + y**2)))
        return field / field.std()

    grooves = np.exp(-np.abs(waves(rng.uniform(14, 30), 1.6)) / rng.uniform(0.06, 0.15))
    wrinkles = waves(rng.uniform(2, 5), rng.uniform(1, 3)) * np.clip(waves(40), 0, 1)
    return (0.5 * grooves * np.clip(waves(30) + 0.5, 0, 1) + 0.06 * wrinkles + 0.2 * waves(14)).astype(
        np.float32
    )


def _mask(rng: np.random.Generator, pixels: np.ndarray, to_view: np.ndarray) -> np.ndarray:
    """An oval round the palate that differs in each view, at times with a finger across it."""
    oval = np.diag(1 / rng.uniform(18, 25, 2)) @ plane_turn(rng.uniform(0, np.pi))
    x, y = cv2.split(
        cv2.transform(pixels, oval @ (to_view[:2] + np.c_[np.zeros((2, 3)), rng.normal(0, 2, 2)]))
    )
    finger = (x - rng.normal(0, 1.3)) ** 2 + (y - rng.normal(0, 1.3)) ** 2 < rng.uniform(0, 0.3)
    return (x * x + y * y < 1) & ~finger


def plane_turn(radians: float) -> np.ndarray:
    return np.array([[np.cos(radians), -np.sin(radians)], [np.sin(radians), np.cos(radians)]])
