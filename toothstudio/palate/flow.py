"""Dense matching of two keyframes. A match is an array that holds, for a grid over the first keyframe,
the x and y of the same tissue in the second."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import cv2
import numpy as np

from toothstudio.palate.keyframes import Keyframe
from toothstudio.palate.texture import STRIDE, blur, resized, shrink

MIN_CORRELATION = 0.5
"""Of two keyframes' patterns round a node, for it to count as found."""
_WINDOW_NODES = 2.5
_DAMPING = 0.002
_MIN_SHARE = 0.15


@lru_cache(maxsize=16)
def grid(shape: tuple[int, ...], stride: int = STRIDE) -> np.ndarray:
    """The centre of each block of `stride` pixels in an image, as x and y."""
    y, x = np.mgrid[: shape[0] // stride, : shape[1] // stride].astype(np.float32)
    return np.dstack([x, y]) * stride + np.float32((stride - 1) / 2)


def sample(image: np.ndarray, pixels: np.ndarray, stride: int = 1) -> np.ndarray:
    """Values at a 2D array of pixel positions, from an image with one value for every `stride` pixels."""
    where = pixels if stride == 1 else (pixels - np.float32((stride - 1) / 2)) / np.float32(stride)
    return cv2.remap(image, where.astype(np.float32, copy=False), None, cv2.INTER_LINEAR)


def gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5), cv2.Sobel(image, -1, 0, 1, ksize=1, scale=0.5)


def at_level(match: np.ndarray, shape: tuple[int, ...], level: int) -> np.ndarray:
    """A match for every pixel of a pyramid level, in that level's pixels."""
    return resized((match + 0.5) / 2**level - 0.5, shape)


def rough_match(first: Keyframe, second: Keyframe) -> np.ndarray:
    """With no earlier knowledge, for keyframes a few degrees apart."""
    shape = first.mask.shape
    shift = _shift(first, second)
    pictures = []
    for keyframe, offset in ((first, 0 * shift), (second, shift)):
        fine, coarse = (
            sample(keyframe.texture.levels[level], grid(shape, 2) + offset, 2**level)[..., 0]
            for level in (1, 2)
        )
        pictures.append(np.clip(128 + 25 * (fine + coarse), 0, 255).astype(np.uint8))
    return grid(shape) + shift + 2 * shrink(optical_flow(pictures[0], pictures[1], fine=True), STRIDE // 2)


def optical_flow(first: np.ndarray, second: np.ndarray, fine: bool = False) -> np.ndarray:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    if fine:
        finder.setFinestScale(1)
        finder.setPatchSize(12)
    return finder.calc(first, second, None)  # type: ignore[call-overload]


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A to C, from A to B and B to C."""
    motion = second - grid((second.shape[0] * STRIDE, second.shape[1] * STRIDE))
    where = (first - (STRIDE - 1) / 2) / STRIDE
    return first + cv2.remap(motion, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def refined(
    target: Sequence[np.ndarray] | Mapping[int, np.ndarray],
    second: Keyframe,
    guess: np.ndarray,
    levels: Sequence[int],
    clean: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """A match from a texture's levels, improved by a Lucas-Kanade step at each, and each node's correlation.

    The second keyframe is warped by the match before each step, so slant and turn do not bias the windows.
    Steps follow the slopes of a `clean` target alone, since a keyframe's noise would make them too short.
    """
    match = guess
    for level in levels:
        overlaid = _overlaid(target[level], second, match, level)
        match = guess + _correction(*overlaid, level, match - guess, clean)
    return match, _correlation(*_overlaid(target[level], second, match, level), level)


def _correlation(pattern: np.ndarray, other: np.ndarray, weight: np.ndarray, level: int) -> np.ndarray:
    products = pattern * other, pattern**2, other**2, 1
    both, one, two, seen = (_window(shrink(each * weight, STRIDE >> level), level) for each in products)
    return np.where(seen > 0.4, both / np.sqrt(one * two + 1e-6), 0)


def _correction(
    pattern: np.ndarray, other: np.ndarray, weight: np.ndarray, level: int, applied: np.ndarray, clean: bool
) -> np.ndarray:
    """The shift of `other` in each window that fits it to `pattern`, counting what has been `applied`.

    Solving for the whole shift each time keeps repeated steps from sharpening the noise.
    """
    dx, dy = gradients(pattern if clean else (pattern + other) / 2)
    difference, wx, wy = pattern - other, dx * weight, dy * weight
    xx, xy, yy, bx, by = (
        shrink(product, STRIDE >> level)
        for product in (wx * dx, wx * dy, wy * dy, wx * difference, wy * difference)
    )
    x, y = cv2.split(applied / 2**level)
    xx, yy = xx + _DAMPING, yy + _DAMPING
    sums = xx, xy, yy, bx + xx * x + xy * y, by + xy * x + yy * y
    xx, xy, yy, bx, by = (_window(each, level) for each in sums)
    return np.dstack([yy * bx - xy * by, xx * by - xy * bx]) * (2**level / (xx * yy - xy * xy))[..., None]


def mended(match: np.ndarray, correlation: np.ndarray, sigma: float = 1.5) -> np.ndarray:
    """The match made smooth, with the nodes that did not correlate filled in from those that did."""
    nodes = grid((match.shape[0] * STRIDE, match.shape[1] * STRIDE))
    weight = np.clip(correlation - 0.3, 0, 1).astype(np.float32) ** 2
    design = np.dstack([nodes, np.ones_like(weight)])
    rows = (design * weight[..., None]).reshape(-1, 3).T.astype(float)
    affine = np.linalg.lstsq(rows @ design.reshape(-1, 3), rows @ match.reshape(-1, 2), rcond=None)[0]
    plane = cv2.transform(nodes, affine.T)
    return plane + spread(match - plane, weight, sigma)


def spread(values: np.ndarray, weight: np.ndarray, sigma: float = 1.5) -> np.ndarray:
    """A weighted local mean that reaches as far as it must to find weight."""
    wide = weight[..., None] if values.ndim == 3 else weight
    total, mass = blur(values * wide, sigma), blur(weight, sigma).reshape(wide.shape)
    if min(weight.shape) < 4:
        return total / (mass + 1e-12)
    coarse_mass = shrink(weight, 2)
    coarse = shrink(values * wide, 2) / (coarse_mass.reshape(*coarse_mass.shape, *wide.shape[2:]) + 1e-12)
    backing = np.float32(0.03 * weight.mean() + 1e-12)
    return (total + backing * resized(spread(coarse, coarse_mass), weight.shape)) / (mass + backing)


def holds(first: Keyframe, found: np.ndarray) -> bool:
    """Whether enough of the first keyframe was found again for the match to be believed."""
    return bool(found.sum() * STRIDE**2 > _MIN_SHARE * first.mask.sum())


def _overlaid(
    target: np.ndarray, second: Keyframe, match: np.ndarray, level: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pattern, trusted = cv2.split(target)
    other, seen = cv2.split(sample(second.texture.levels[level], at_level(match, pattern.shape, level)))
    return pattern, other, trusted * (seen > 0.99)


def _window(values: np.ndarray, level: int) -> np.ndarray:
    return blur(values, _WINDOW_NODES * 1.3**level)


def _shift(first: Keyframe, second: Keyframe) -> np.ndarray:
    """The shift that best overlays the coarse patterns. The masks' own edges say little: lips cut them."""
    one, other = (blur(keyframe.texture.levels[-1][..., 0], 1.5) for keyframe in (first, second))
    margin = max(*one.shape, *other.shape) // 2
    padding = [(margin, margin + max(own - its, 0)) for own, its in zip(one.shape, other.shape, strict=True)]
    peak = cv2.minMaxLoc(cv2.matchTemplate(np.pad(other, padding), one, cv2.TM_CCORR))[3]
    return (np.array(peak, np.float32) - margin) * STRIDE
