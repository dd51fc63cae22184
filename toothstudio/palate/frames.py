"""Choosing frames as they stream past: the first that shows the mouth, then the sharpest of each moment."""

from collections.abc import Callable, Container, Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from toothstudio.io.video import ClipInfo, Frame, read_frames
from toothstudio.palate.advice import film_again

MAX_KEYFRAMES = 100
_SEARCH_SECONDS = 10
_SEARCH_PHOTOS = 10
_WANTED_KEYFRAMES = 60
_INTERVAL_SECONDS = (0.1, 0.6)


def first_usable_frame(video: Path, clip: ClipInfo) -> Frame:
    """The first frame with lit, reddish tissue in its middle, which skips a view of the room.

    Where none comes soon, as with a plaster cast, it is the first whose middle is lit at all.
    """
    first_lit = None
    for frame in read_frames(video):
        if first_lit and (
            frame.index > _SEARCH_PHOTOS if clip.is_photos else frame.seconds > _SEARCH_SECONDS
        ):
            break
        height, width = frame.image.shape[:2]
        middle = frame.image[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3]
        red, green, blue = cv2.split(cv2.resize(middle, (32, 32), interpolation=cv2.INTER_AREA) / 255)
        lit = (np.maximum(red, green) > 0.15) & (green < 0.98)
        if (lit & (red > 1.3 * green) & (blue > 0.7 * green)).mean() > 0.5:
            return frame
        if first_lit is None and lit.mean() > 0.3:
            first_lit = frame
    if first_lit is None:
        raise film_again("Every frame is too dark or too bright to show the palate.")
    return first_lit


def sharpest_frames(
    video: Path, clip: ClipInfo, first: Frame, current_mask: Callable[[], np.ndarray], wanted: Container[int]
) -> Iterator[Frame]:
    """The sharpest frame of each interval after `first`, judged inside the mask as it then stands.

    Where an interval has `wanted` frames, they all come in its place.
    """
    interval = float(np.clip(clip.seconds / _WANTED_KEYFRAMES, *_INTERVAL_SECONDS))
    photos_each = -(-clip.frame_count // MAX_KEYFRAMES)

    def moment(frame: Frame) -> int:
        return frame.index // photos_each if clip.is_photos else int(frame.seconds / interval + 1e-6)

    later = (frame for frame in read_frames(video) if frame.index > first.index)
    for _, frames in groupby(later, moment):
        best: list[Frame] = []
        mask, highest = current_mask(), -1.0
        for frame in frames:
            if frame.index in wanted:
                best, highest = [], np.inf
                yield frame
            elif (own := sharpness(frame.image, mask)) > highest:
                best, highest = [frame], own
        yield from best


def sharpness(image: np.ndarray, mask: np.ndarray) -> float:
    """A quantile of the Laplacian's size, which a few glints cannot raise. The mask may be smaller."""
    if not mask.any():
        return 0
    factor = image.shape[1] / mask.shape[1]
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top, right, bottom = np.rint(factor * np.array([x, y, x + width, y + height])).astype(int)
    grey = cv2.cvtColor(image[top:bottom, left:right], cv2.COLOR_RGB2GRAY)
    while min(grey.shape) > 900:
        grey = cv2.pyrDown(grey)
    detail = np.abs(cv2.Laplacian(grey, cv2.CV_16S, ksize=7, scale=0.25)[::3, ::3])
    inside = cv2.resize(mask[y : y + height, x : x + width].astype(np.uint8), detail.shape[::-1]) > 0
    return float(np.quantile(detail[inside] if inside.any() else 0, 0.7) / (grey.mean() + 1))
