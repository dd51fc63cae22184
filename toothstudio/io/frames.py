"""What a video and a folder of photos have in common."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from toothstudio.errors import InputError

MAX_FRAME_SIDE = 8192


@dataclass(frozen=True)
class ClipInfo:
    """The size is that of the upright frames. Photos count as one second each."""

    width: int
    height: int
    frame_count: int
    seconds: float
    is_photos: bool
    captured: date | None = None
    """The day that the file states."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright RGB uint8 picture, `seconds` after the clip's first."""

    index: int
    seconds: float
    name: str
    image: np.ndarray


def stated_day(timestamp: object) -> date | None:
    """From a video's "2023-05-09T12:41" or a photo's "2023:05:09 12:41". An unset clock gives none."""
    try:
        day = date.fromisoformat(str(timestamp)[:10].replace(":", "-"))
    except ValueError:
        return None
    return day if day.year > 2000 else None


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise InputError(
            f"The pictures are {width}×{height} pixels, which is above the limit of 8K. "
            "Set the camera to 4K or less and film again."
        )
