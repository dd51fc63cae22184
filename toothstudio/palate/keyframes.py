"""The sharp, masked frames that the later stages work on, and how they are kept in the case."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from toothstudio.case.folder import Case
from toothstudio.errors import CaseError
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.texture import STRIDE, Texture, eroded, shrink

MIN_KEYFRAMES = 6
_INDEX_FILE = "keyframes.json"
_QUICK_PNG = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)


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


@dataclass(eq=False)
class Keyframe:
    """A working frame cut down to the palate. Pixel centres have whole coordinates."""

    origin: np.ndarray
    image: np.ndarray
    mask: np.ndarray
    _texture: Texture | None = None

    @property
    def texture(self) -> Texture:
        """Not a `cached_property`, which in Python 3.11 lets only one thread work at a time."""
        self._texture = self._texture or Texture(self.image, self.mask)
        return self._texture

    @property
    def inner_nodes(self) -> np.ndarray:
        """Which nodes of the grid lie wholly inside the mask."""
        return shrink(eroded(self.mask, 2).astype(np.float32), STRIDE) > 0.9


def cut_out(image: np.ndarray, mask: np.ndarray) -> Keyframe:
    """All outside the mask is blanked, which also keeps the face out of the case."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    window = np.s_[y : y + height, x : x + width]
    padding = ((0, -height % 16), (0, -width % 16))  # So that each level of a pyramid halves exactly.
    inside = np.pad(mask[window], padding)
    shown = cv2.copyTo(np.pad(image[window], (*padding, (0, 0))), inside.view(np.uint8))
    return Keyframe(np.array([x, y]), shown, inside)


def write_keyframe(folder: Path, number: int, keyframe: Keyframe) -> None:
    pixels = cv2.cvtColor(keyframe.image, cv2.COLOR_RGB2BGRA)
    pixels[..., 3] = keyframe.mask * np.uint8(255)
    (folder / f"{number:03}.png").write_bytes(cv2.imencode(".png", pixels, _QUICK_PNG)[1].data)


def write_film(folder: Path, film: Film) -> None:
    (folder / _INDEX_FILE).write_bytes(msgspec.json.encode(film))


def read_film(case: Case) -> Film:
    return msgspec.json.decode((case.stage_folder("masks") / _INDEX_FILE).read_bytes(), type=Film)


def read_keyframe(case: Case, film: Film, number: int) -> Keyframe:
    stored = np.fromfile(case.stage_folder("masks") / f"{number:03}.png", np.uint8)
    pixels = cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise CaseError(f"A keyframe of {case.folder} is damaged. Make the case again in a new folder.")
    image = cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGB)
    return Keyframe(np.array(film.crops[number].origin), image, pixels[..., 3] > 0)


def read_keyframes(case: Case) -> tuple[Film, list[Keyframe]]:
    film = read_film(case)
    return film, in_parallel(lambda number: read_keyframe(case, film, number), range(len(film.crops)))
