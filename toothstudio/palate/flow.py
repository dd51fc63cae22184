"""Dense matching of two keyframes. A match is an array that holds, for a grid over the first keyframe,
the x and y of the same tissue in the second."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from toothstudio.palate.keyframes import Keyframe
from toothstudio.palate.texture import STRIDE, blur, resized, shrink, without_gaps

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


def warped(keyframe: Keyframe, match: np.ndarray, shape: tuple[int, ...], level: int) -> np.ndarray:
    """A level of the keyframe's texture, laid over the keyframe that the match starts from."""
    x, y = (resized(each, shape) for each in cv2.split((match + 0.5) / 2**level - 0.5))
    return cv2.remap(keyframe.texture.level(level), x, y, cv2.INTER_LINEAR, borderValue=np.nan)


def rough_match(first: Keyframe, second: Keyframe) -> np.ndarray:
    """With no earlier knowledge, for keyframes a few degrees apart."""
    shape = first.mask.shape
    shift = _shift(first, second)
    pictures = []
    for keyframe, offset in ((first, 0 * shift), (second, shift)):
        fine, coarse = (
            sample(without_gaps(keyframe.texture.level(level)), grid(shape, 2) + offset, 2**level)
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


def inverted(match: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """B to A, from a smooth match of A to B. `shape` is B's."""
    inverse = nodes = grid(shape)
    for _ in range(5):
        inverse = inverse + nodes - chained(inverse, match)
    return inverse


def refined(
    target: Callable[[int], np.ndarray],
    second: Keyframe,
    guess: np.ndarray,
    levels: Sequence[int],
    clean: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """A match from a texture's levels, improved by a Lucas-Kanade step at each, and each node's correlation.

    The second keyframe is warped by the match before each step, so slant and turn do not bias the windows.
    Steps follow the slopes of a `clean` target alone, since a keyframe's noise would make them too short.
    """
    match, targets = guess, {level: _Target(target(level), level, clean) for level in set(levels)}
    for level in levels:
        match = guess + _correction(targets[level], second, match, match - guess)
    return match, _correlation(targets[level], second, match)


class _Target:
    """What stays the same from one step to the next."""

    def __init__(self, pattern: np.ndarray, level: int, clean: bool) -> None:
        self.level, self.pattern, self._trusted = level, without_gaps(pattern), ~np.isnan(pattern)
        self.slopes = gradients(self.pattern) if clean else None

    def overlaid(self, second: Keyframe, match: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The other keyframe's pattern, and 1 where both can be trusted."""
        other = warped(second, match, self.pattern.shape, self.level)
        weight = (self._trusted & ~np.isnan(other)).astype(np.float32)
        return cv2.patchNaNs(other), weight

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        return shrink(values, STRIDE >> self.level)

    def in_windows(self, values: np.ndarray) -> np.ndarray:
        return blur(values, _WINDOW_NODES * 1.3**self.level)


def _correlation(target: _Target, second: Keyframe, match: np.ndarray) -> np.ndarray:
    other, weight = target.overlaid(second, match)
    own, other = target.pattern * weight, other * weight
    products = own * other, own * own, other * other, weight
    both, one, two, seen = (target.in_windows(target.at_nodes(each)) for each in products)
    return np.where(seen > 0.4, both / np.sqrt(one * two + 1e-6), 0)


def _correction(target: _Target, second: Keyframe, match: np.ndarray, applied: np.ndarray) -> np.ndarray:
    """The shift of `second` in each window that fits it to the target, counting what has been `applied`.

    Solving for the whole shift each time keeps repeated steps from sharpening the noise.
    """
    pattern, level, (other, weight) = target.pattern, target.level, target.overlaid(second, match)
    dx, dy = target.slopes or gradients((pattern + other) / 2)
    difference, wx, wy = pattern - other, dx * weight, dy * weight
    pairs = (wx, dx), (wx, dy), (wy, dy), (wx, difference), (wy, difference)
    xx, xy, yy, bx, by = (target.at_nodes(one * other) for one, other in pairs)
    x, y = cv2.split(applied / 2**level)
    xx, yy = xx + _DAMPING, yy + _DAMPING
    sums = xx, xy, yy, bx + xx * x + xy * y, by + xy * x + yy * y
    xx, xy, yy, bx, by = map(target.in_windows, sums)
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


def _shift(first: Keyframe, second: Keyframe) -> np.ndarray:
    """The shift that best overlays the coarse patterns. The masks' own edges say little: lips cut them."""
    one, other = (blur(without_gaps(keyframe.texture.level(2)), 1.5) for keyframe in (first, second))
    margin = max(*one.shape, *other.shape) // 2
    padding = [(margin, margin + max(own - its, 0)) for own, its in zip(one.shape, other.shape, strict=True)]
    peak = cv2.minMaxLoc(cv2.matchTemplate(np.pad(other, padding), one, cv2.TM_CCORR))[3]
    return (np.array(peak, np.float32) - margin) * STRIDE
