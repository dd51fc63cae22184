"""The palate's mask from one keyframe to the next: carried by flow, and renewed by SAM now and then."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import ndimage

from toothstudio.palate.flow import grid, sample
from toothstudio.palate.texture import blur, disc, eroded

Segmenter = Callable[[np.ndarray, np.ndarray], tuple[list[np.ndarray], np.ndarray]]
"""From an image and points in it to candidate masks and their scores."""

_RENEW_EVERY = 4
_CROSS = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
_MIN_LIKENESS = 0.5
_COLOUR_BINS = 48


def first_region(segmenter: Segmenter, image: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """What the clicks lie on, or with none, what fills the middle."""
    size = np.array(image.shape[1::-1])
    if len(clicks) < 3:  # One point in the cleft would select only the cleft.
        centre = clicks.mean(0) if len(clicks) else size / 2
        clicks = np.vstack([clicks, np.clip(centre + 0.12 * size.min() * _CROSS, 0, size - 1)])
    regions, scores = segmenter(image, clicks)
    region = _tidied(regions[scores.argmax()], fill_holes=True)
    if not region.any():
        return region
    # Asked again from all over its first answer, SAM adds the parts that it was unsure of.
    regions, _ = segmenter(image, np.vstack([clicks, _spread_points(region)]))
    return max(regions, key=lambda other: _overlap(other, region))


class Follower:
    """Holds the last frame in which the palate was found, so that it is picked up again after a gap."""

    def __init__(
        self, image: np.ndarray, region: np.ndarray, segmenter: Segmenter | None, fill_holes: bool
    ) -> None:
        self._segmenter, self._fill_holes = segmenter, fill_holes
        self._image, self._region = image, _tidied(region, fill_holes)
        self.mask = self._region
        self._area = float(self._region.sum())
        self._carried = 0
        counts = np.bincount(_colour_bins(image)[self._region], minlength=_COLOUR_BINS**2)
        density = blur(counts.reshape(_COLOUR_BINS, -1).astype(np.float32), 1.0).ravel()
        self._familiar = density > 0.002 * density.max()

    def follow(self, image: np.ndarray) -> bool:
        """Move the mask on to this frame. False if the palate is not to be found in it."""
        familiar = self._familiar[_colour_bins(image)]
        region, likeness = self._carry(image)
        lost = likeness < _MIN_LIKENESS
        self._carried += 1
        if self._segmenter and (lost or self._carried >= _RENEW_EVERY):
            expected = (self._region if lost else region) & familiar
            if expected.sum() > 0.2 * self._area:
                regions, _ = self._segmenter(image, _spread_points(expected))
                renewed = max(regions, key=lambda other: _overlap(other, expected))
                if _overlap(renewed, expected) > (0.4 if lost else 0.7):
                    region, lost, self._carried = _tidied(renewed, self._fill_holes), False, 0
        # A glove or an instrument has colours that the palate never had.
        mask = _tidied(region & familiar, self._fill_holes)
        if lost or mask.sum() < 0.4 * self._area:
            return False
        self._image, self._region, self.mask = image, region, mask
        self._area += 0.3 * (mask.sum() - self._area)
        return True

    def _carry(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        """The region in a new frame, and how well the old frame then correlates with the new."""
        old, new = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (self._image, image))
        finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        pixels = grid(old.shape, 1)
        source = pixels + finder.calc(new, old, None)
        region = sample(self._region.astype(np.float32), source) > 0.5
        core = eroded(region, 4)
        if core.sum() < 1000:
            return region, 0.0
        bands = [blur(each, 1.5) - blur(each, 6) for each in (sample(old, source) * 1.0, new * 1.0)]
        one, other = (np.tanh(band[core] / 4) for band in bands)
        likeness = float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-9))
        if self._segmenter is None:
            # With nothing to renew it, an outline that followed each pixel would fray, and stick to the lips.
            affine, _ = cv2.estimateAffine2D(pixels[core][::20], source[core][::20], ransacReprojThreshold=4)
            if affine is None:
                return region, 0.0
            region = sample(self._region.astype(np.float32), cv2.transform(pixels, affine)) > 0.5
        return region, likeness


def _colour_bins(image: np.ndarray) -> np.ndarray:
    """Each pixel's hue and saturation as one number, which brightness does not change."""
    red, green, blue = cv2.split(np.log(cv2.blur(image, (3, 3)).astype(np.float32) + 8))
    row, column = (np.clip((each - green + 1) * 16, 0, _COLOUR_BINS - 1).astype(int) for each in (red, blue))
    return row * _COLOUR_BINS + column


def _tidied(region: np.ndarray, fill_holes: bool) -> np.ndarray:
    """The largest piece, without specks and threads."""
    smooth = cv2.morphologyEx(region.astype(np.uint8), cv2.MORPH_CLOSE, disc(2))
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(smooth, cv2.MORPH_OPEN, disc(3))
    )
    if count == 1:
        return pieces > 0
    largest = pieces == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
    return ndimage.binary_fill_holes(largest) if fill_holes else largest


def _spread_points(region: np.ndarray, count: int = 9) -> np.ndarray:
    """Points far from each other and well inside the region."""
    depth = cv2.distanceTransform(np.pad(region, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = np.argwhere(depth >= 0.25 * depth.max())[::7, ::-1]
    points = [inner[len(inner) // 2]]
    distance = np.full(len(inner), np.inf)
    while len(points) < count:
        distance = np.minimum(distance, np.linalg.norm(inner - points[-1], axis=1))
        points.append(inner[distance.argmax()])
    return np.array(points, float)


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))
