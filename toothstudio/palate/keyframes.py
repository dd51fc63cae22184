"""The sharp, masked frames that the later stages work on, and how they are kept in the case."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import msgspec
import numpy as np
from PIL import Image

from toothstudio.case.folder import Case
from toothstudio.palate.texture import STRIDE, Texture, eroded, shrink, texture_of

MIN_KEYFRAMES = 6
_INDEX_FILE = "keyframes.json"


class Crop(msgspec.Struct, frozen=True):
    """Where a keyframe comes from. `origin` is its top left pixel in the working frame."""

    name: str
    origin: tuple[int, int]
    frame: int = 0
    sharpness: float = 0


class Film(msgspec.Struct, frozen=True):
    """The working frame is the upright, unmirrored frame, reduced if the palate is very large in it."""

    full_size: tuple[int, int]
    size: tuple[int, int]
    is_photos: bool
    crops: list[Crop]
    lost: list[int] = []
    """The frames that would have been keyframes, had the palate been found in them."""


@dataclass(frozen=True, eq=False)
class Keyframe:
    """A working frame cut down to the palate. Pixel centres have whole coordinates."""

    origin: np.ndarray
    image: np.ndarray
    mask: np.ndarray

    @cached_property
    def texture(self) -> Texture:
        return texture_of(self.image, self.mask)

    @cached_property
    def inner_nodes(self) -> np.ndarray:
        """Which nodes of the grid lie wholly inside the mask."""
        return shrink(eroded(self.mask, 2).astype(np.float32), STRIDE) > 0.9


def cut_out(image: np.ndarray, mask: np.ndarray) -> Keyframe:
    """All outside the mask is blanked, which also keeps the face out of the case."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    window = np.s_[y : y + height, x : x + width]
    padding = ((0, -height % 16), (0, -width % 16))  # So that each level of a pyramid halves exactly.
    inside = np.pad(mask[window], padding)
    return Keyframe(np.array([x, y]), np.pad(image[window], (*padding, (0, 0))) * inside[..., None], inside)


def write_keyframe(folder: Path, number: int, keyframe: Keyframe) -> None:
    pixels = np.dstack([keyframe.image, keyframe.mask * np.uint8(255)])
    Image.fromarray(pixels).save(folder / f"{number:03}.png", compress_level=1)


def write_film(folder: Path, film: Film) -> None:
    (folder / _INDEX_FILE).write_bytes(msgspec.json.encode(film))


def read_film(case: Case) -> Film:
    return msgspec.json.decode((case.stage_folder("masks") / _INDEX_FILE).read_bytes(), type=Film)


def read_keyframe(case: Case, film: Film, number: int) -> Keyframe:
    with Image.open(case.stage_folder("masks") / f"{number:03}.png") as file:
        pixels = np.asarray(file)
    return Keyframe(np.array(film.crops[number].origin), pixels[..., :3].copy(), pixels[..., 3] > 0)


def read_keyframes(case: Case) -> tuple[Film, list[Keyframe]]:
    film = read_film(case)
    return film, [read_keyframe(case, film, number) for number in range(len(film.crops))]
