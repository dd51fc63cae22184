"""The palate's mask from one keyframe to the next: carried by flow, and renewed by SAM now and then."""

from collections.abc import Callable

import cv2
import numpy as np

from toothstudio.palate.flow import grid, optical_flow, sample
from toothstudio.palate.texture import blur, disc, eroded, lit_pixels, matt_pixels

Segmenter = Callable[[np.ndarray, np.ndarray], tuple[list[np.ndarray], np.ndarray]]
"""From an image and points in it to candidate masks and their scores."""

_RENEW_EVERY = 4
_CROSS = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
_MIN_LIKENESS = 0.5
_COLOUR_BINS = 48


def first_region(segmenter: Segmenter, image: np.ndarray, clicks: np.ndarray, convex: bool) -> np.ndarray:
    """What the clicks lie on, or with none, what fills the middle."""
    size = np.array(image.shape[1::-1])
    if len(clicks) < 3:  # One point in the cleft would select only the cleft.
        centre = clicks.mean(0) if len(clicks) else size / 2
        clicks = np.vstack([clicks, np.clip(centre + 0.12 * size.min() * _CROSS, 0, size - 1)])
    regions, scores = segmenter(image, clicks)
    # SAM readily takes one segment of a cleft for the whole, so the widest good answer is preferred,
    # unless it runs out of the picture, as a face does.
    tidy = [_tidied(region, convex) for region in regions]
    good = [
        region
        for region, score in zip(tidy, scores, strict=True)
        if score > scores.max() - 0.15
        and np.r_[region[0], region[-1], region[:, 0], region[:, -1]].mean() < 0.2
    ]
    region = max(good, key=np.count_nonzero, default=tidy[scores.argmax()])
    return region | _renewed(segmenter, image, region, convex) if region.any() else region


class Follower:
    """Holds the last frame in which the palate was found, so that it is picked up again after a gap.

    `convex` joins the region's pieces and all between them, as the segments of a cleft need.
    """

    def __init__(
        self, image: np.ndarray, region: np.ndarray, segmenter: Segmenter | None, convex: bool
    ) -> None:
        self._segmenter, self._convex = segmenter, convex
        counts = np.bincount(
            _colour_bins(image)[eroded(matt_pixels(image, region), 2)], minlength=_COLOUR_BINS**2
        )
        density = blur(counts.reshape(_COLOUR_BINS, -1).astype(np.float32), 1.2).ravel()
        self._familiar = density > 0.005 * density.max()
        self._image, self._region, self.mask = image, region, region & self._tissue(image)
        self._area = self._first_area = float(self.mask.sum())
        self._carried = 0

    def follow(self, image: np.ndarray) -> bool:
        """Move the mask on to this frame. False if the palate is not to be found in it."""
        tissue = self._tissue(image)
        region, likeness = self._carry(image, tissue)
        lost = likeness < _MIN_LIKENESS
        self._carried += 1
        if self._segmenter and (lost or self._carried >= _RENEW_EVERY):
            expected = (self._region if lost else region) & tissue
            if expected.sum() > 0.3 * self._area:
                renewed = _renewed(self._segmenter, image, expected, self._convex)
                if _overlap(renewed & tissue, expected) > (0.4 if lost else 0.75):
                    region, lost, self._carried = renewed, False, 0
        mask = region & tissue
        if lost or mask.sum() <= 0.5 * self._area:
            return False
        self._image, self._region, self.mask = image, region, mask
        self._area = max(0.9 * self._area + 0.1 * mask.sum(), 0.3 * self._first_area)
        return True

    def _tissue(self, image: np.ndarray) -> np.ndarray:
        """All but the dark, and patches of colours that the palate never had, such as a glove's."""
        foreign = ~(self._familiar[_colour_bins(image)] & lit_pixels(image))
        patches = cv2.morphologyEx(foreign.astype(np.uint8), cv2.MORPH_OPEN, disc(3))
        return cv2.morphologyEx(patches, cv2.MORPH_CLOSE, disc(4)) == 0

    def _carry(self, image: np.ndarray, tissue: np.ndarray) -> tuple[np.ndarray, float]:
        """The region in a new frame, and how well the old frame then correlates with the new."""
        old, new = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (self._image, image))
        pixels = grid(old.shape, 1)
        source = pixels + optical_flow(new, old)
        region = sample(self.mask.astype(np.float32), source) > 0.5
        core = eroded(region & tissue, 4)
        if core.sum() < 1000:
            return region, 0.0
        bands = [blur(each, 1.5) - blur(each, 6) for each in (sample(old, source) * 1.0, new * 1.0)]
        one, other = (np.tanh(band[core] / 4) for band in bands)
        likeness = float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-9))
        # A region that followed each pixel would fray, and be dragged off by a lip or a glove.
        here, there = (each[core][::20].copy() for each in (pixels, source))
        affine, _ = cv2.estimateAffine2D(here, there, ransacReprojThreshold=4)
        if affine is None:
            return region, 0.0
        return sample(self._region.astype(np.float32), cv2.transform(pixels, affine)) > 0.5, likeness


def _colour_bins(image: np.ndarray) -> np.ndarray:
    """Each pixel's hue and saturation as one number, which brightness does not change."""
    red, green, blue = cv2.split(np.log(cv2.blur(image, (3, 3)).astype(np.float32) + 8))
    row, column = (np.clip((each - green + 1) * 16, 0, _COLOUR_BINS - 1).astype(int) for each in (red, blue))
    return row * _COLOUR_BINS + column


def _renewed(segmenter: Segmenter, image: np.ndarray, expected: np.ndarray, convex: bool) -> np.ndarray:
    """Of SAM's answers to points all over the expected region, the one most like it."""
    regions, scores = segmenter(image, _spread_points(expected))
    lit, tidy = lit_pixels(image), [_tidied(region, convex) for region in regions]
    # Missing a part weighs more than adding one, or the mask would only ever shrink.
    likeness = [_overlap(region & lit, expected) + _overlap(region & expected, expected) for region in tidy]
    return tidy[np.argmax(likeness + scores)]


def _tidied(region: np.ndarray, convex: bool) -> np.ndarray:
    """Without specks, threads and holes."""
    smooth = cv2.morphologyEx(region.astype(np.uint8), cv2.MORPH_OPEN, disc(3))
    outlines, _ = cv2.findContours(smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [outline for outline in outlines if cv2.contourArea(outline) > 0.08 * smooth.sum()]
    if convex and large:
        large = [cv2.convexHull(np.concatenate(large))]
    return cv2.drawContours(np.zeros_like(smooth), large, -1, (1,), cv2.FILLED) > 0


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
