"""What is added to the plate's body: a vent hole and an embossed label."""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from toothstudio.errors import InputError
from toothstudio.geometry.volume import Volume
from toothstudio.plate.shell import Core

_VENT_RIM_MM = 5.0
_LETTERS_MM = (3.0, 5.0)
"""The font's size, from the least that prints legibly."""
_EMBOSS_MM = 0.3
_FONT_PIXELS = 64


def with_vent(core: Core, middle_x: float, diameter_mm: float) -> Core:
    """With a hole in the midline, as far back as leaves a strong edge behind it."""
    x, y = np.moveaxis(core.low.places, -1, 0)
    room = core.low.depth_in(core.within) + core.radius >= diameter_mm / 2 + _VENT_RIM_MM
    midline = y[room & (np.abs(x - middle_x) <= core.low.step)]
    if not len(midline):
        raise InputError("There is no room for the vent. Make it smaller, or the outline larger.")
    hole = np.hypot(x - middle_x, y - midline.min()) < diameter_mm / 2 + core.radius
    return replace(core, within=core.within & ~hole)


def embossed(field: Volume, core: Core, text: str, centre: np.ndarray, widest_mm: float) -> Volume:
    """With low, soft letters on the tongue side."""
    ink = _ink(text)
    pixel_mm = min(_LETTERS_MM[1] / _FONT_PIXELS, widest_mm / len(ink))
    if pixel_mm * _FONT_PIXELS < _LETTERS_MM[0]:
        raise InputError("The label is too long to be legible on this plate. Keep it to about eight letters.")
    step = field.spacing[0]
    ink = cv2.GaussianBlur(ink, (0, 0), 0.22 / pixel_mm)
    places = (core.low.places[::2, ::2] - centre[:2]) / pixel_mm + np.array(ink.shape) / 2
    relief = cv2.remap(ink, places[..., ::-1].astype(np.float32), None, cv2.INTER_LINEAR)
    if (relief > 0.1)[~core.within[::2, ::2]].any():
        raise InputError(
            "The label runs into the vent or over the rim. Shorten it, or make the vent smaller."
        )
    above = field.affine[2, 3] + step * np.arange(field.voxels.shape[2]) > core.high[::2, ::2, None]
    return Volume(field.voxels - np.float32(_EMBOSS_MM) * relief[..., None] * above, field.affine)


def _ink(text: str) -> np.ndarray:
    """The text from 0 to 1, indexed by x and y."""
    font = _font()
    missing = bytes(font.getmask("\uffff"))
    if not text.isprintable() or any(bytes(font.getmask(letter)) == missing for letter in text):
        raise InputError("The label holds a character that cannot be embossed. Use letters and digits.")
    left, top, right, bottom = map(int, font.getbbox(text))
    margin = _FONT_PIXELS // 4
    picture = Image.new("L", (right - left + 2 * margin, bottom - top + 2 * margin))
    ImageDraw.Draw(picture).text((margin - left, margin - top), text, fill=255, font=font)
    return np.ascontiguousarray(np.asarray(picture, np.float32)[::-1].T) / 255


@cache
def _font() -> ImageFont.FreeTypeFont:
    path = files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"  # This loads matplotlib, slowly.
    return ImageFont.truetype(str(path), _FONT_PIXELS)
