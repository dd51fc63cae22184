"""The keyframes with their masks, as the user sees them when correcting them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from toothstudio.case.folder import Case
from toothstudio.io.video import read_frames
from toothstudio.palate.keyframes import Film, read_film, read_keyframe

_LONGEST_SIDE = 960


@dataclass(frozen=True, eq=False)
class MarkedFrame:
    """The whole frame, upright and as filmed. A pixel of it, times `factor`, is a pixel of the video."""

    frame: int
    name: str
    sharpness: float
    image: np.ndarray
    mask: np.ndarray
    factor: float


def marked_frames(case: Case, video: Path | None = None) -> Iterator[MarkedFrame]:
    """In order. The case keeps nothing outside the masks, so without the `video` that is black.

    With it, the frames in which the palate was lost come too, with an empty mask.
    """
    film = read_film(case)
    factor = max(1, max(film.full_size) / _LONGEST_SIDE)
    size = round(film.full_size[0] / factor), round(film.full_size[1] / factor)

    def kept(number: int) -> MarkedFrame:
        crop, pixels = film.crops[number], _reduced(_as_filmed(case, film, number), size)
        return MarkedFrame(
            crop.frame, crop.name, crop.sharpness, pixels[..., :3].copy(), pixels[..., 3] > 127, factor
        )

    if video is None:
        yield from map(kept, range(len(film.crops)))
        return
    numbers = {crop.frame: number for number, crop in enumerate(film.crops)}
    last = max([*numbers, *film.lost])
    for frame in read_frames(video):
        if frame.index in numbers:
            yield replace(kept(numbers[frame.index]), image=_reduced(frame.image, size))
        elif frame.index in film.lost:
            yield MarkedFrame(
                frame.index, frame.name, 0, _reduced(frame.image, size), np.zeros(size[::-1], bool), factor
            )
        if frame.index == last:
            break


def _as_filmed(case: Case, film: Film, number: int) -> np.ndarray:
    """A keyframe back in its working frame, with the mask as a fourth channel."""
    keyframe = read_keyframe(case, film, number)
    shift = np.c_[np.eye(2), keyframe.origin]
    pixels = cv2.warpAffine(np.dstack([keyframe.image, keyframe.mask * np.uint8(255)]), shift, film.size)
    return cv2.flip(pixels, 1) if case.record.stages["masks"].settings["mirror"] else pixels


def _reduced(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
