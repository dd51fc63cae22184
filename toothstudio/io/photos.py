"""A folder of photos, read as a clip."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from toothstudio.errors import InputError
from toothstudio.io.frames import ClipInfo, Frame, check_frame_size, stated_day

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
MAX_PHOTOS = 3000

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP")
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


def probe_photos(folder: Path) -> ClipInfo:
    orientations, (width, height) = _survey(folder)
    with _open_photo(next(iter(orientations))) as photo:
        captured = stated_day(photo.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal))
    count = len(orientations)
    return ClipInfo(width, height, count, float(count), is_photos=True, captured=captured)


def read_photos(folder: Path) -> Iterator[Frame]:
    orientations, _ = _survey(folder)
    for index, (path, orientation) in enumerate(orientations.items()):
        with _open_photo(path) as photo:
            photo.getexif()[ExifTags.Base.Orientation] = orientation
            upright = ImageOps.exif_transpose(photo)
            if upright.mode == "I;16":  # Pillow would clip it to white.
                upright = upright.point(lambda level: level / 256)
            image = np.array(upright.convert("RGB"))
        yield Frame(index, float(index), path.name, image)


def _survey(folder: Path) -> tuple[dict[Path, int], tuple[int, int]]:
    """From headers: the EXIF orientation to give each photo, and the upright size that they then share."""
    headers = {path: _read_header(path) for path in _list_photos(folder)}
    first_size, first_orientation = next(iter(headers.values()))
    upright = _upright_size(first_size, first_orientation)
    orientations = {}
    for path, (size, orientation) in headers.items():
        if _upright_size(size, orientation) == upright:
            orientations[path] = orientation
        elif size == first_size:
            # A phone that points down at a lying baby flips between portrait and landscape at random.
            orientations[path] = first_orientation
        else:
            raise InputError(
                f"The photos differ in size ({first_size[0]}×{first_size[1]} and {size[0]}×{size[1]}). "
                "Keep only uncropped photos from one camera in the folder."
            )
    return orientations, upright


def _list_photos(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    if not photos and any(path.suffix.lower() in (".heic", ".heif") for path in files):
        raise InputError("The photos are in HEIC format. Export them as JPEG, or film a video instead.")
    if not photos:
        raise InputError(
            "The folder holds no photos. Choose a video file, or a folder of JPEG or PNG photos."
        )
    if len(photos) > MAX_PHOTOS:
        raise InputError(
            f"The folder holds {len(photos)} photos, which is above the limit of {MAX_PHOTOS}. "
            "Keep only one series of the palate in it."
        )
    return sorted(photos, key=_natural_order)


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())]


def _read_header(path: Path) -> tuple[tuple[int, int], int]:
    with _open_photo(path) as photo:
        return photo.size, photo.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation in _SIDEWAYS else size


@contextmanager
def _open_photo(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as photo:
            check_frame_size(*photo.size)
            yield photo
    except Image.DecompressionBombError as error:
        raise InputError(
            "A photo is above the limit of 8K. Take the photos at a lower resolution."
        ) from error
    except (OSError, SyntaxError) as error:
        raise InputError(
            "A photo in the folder is damaged or cut off. Copy the photos from the camera again."
        ) from error
