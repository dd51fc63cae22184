"""What the technician decides about a plate. Points and directions are in the palate's own coordinates."""

from datetime import date, timedelta
from typing import Literal, get_args

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from toothstudio.case.record import Point
from toothstudio.errors import InputError

CleftType = Literal["left", "right", "bilateral", "palate"]

LIMITS_MM = {
    "gap_mm": (0.05, 1.0),
    "thickness_mm": (1.2, 4.0),
    "flange_mm": (0.0, 8.0),
    "cleft_relief_mm": (0.5, 5.0),
    "frenum_relief_mm": (0.0, 5.0),
    "shorten_back_mm": (0.0, 10.0),
    "vent_mm": (0.0, 8.0),
}
"""The range of each length in a `Design`."""

_SMALLEST_VENT_MM = 1.0
SHAPING_THE_OUTLINE = ("flange_mm", "frenum_relief_mm", "shorten_back_mm")
"""A drawn outline leaves these without effect, so changing one drops it."""


class Dab(Struct, frozen=True):
    """One touch of the relief brush. It lifts the plate by `mm`; if negative, it lowers the cleft's span."""

    centre: Point
    radius_mm: float = 3.0
    mm: float = 0.5


class Design(Struct, frozen=True, kw_only=True):
    gap_mm: float = 0.1
    """From the ridges."""
    thickness_mm: float = 2.0
    flange_mm: float = 3.0
    """Along the gum, from the ridge's outer shoulder."""
    cleft_relief_mm: float = 1.5
    """The least room over the vomer and the cleft's floor."""
    frenum_relief_mm: float = 2.0
    """The depth of the notches in the flange."""
    shorten_back_mm: float = 0.0
    """How far in front of the tuberosities the plate ends."""
    vent_mm: float = 0.0
    """The diameter of a hole near the back edge, or 0 for none."""
    label: str = ""
    """Embossed on the tongue side."""
    outline: tuple[Point, ...] = ()
    """Points round the rim. They replace the outline that the flange, frena and back edge would give."""
    relief: tuple[Dab, ...] = ()
    axis: Point | None = None
    """The way the plate comes out, towards the tongue. By default it is square to the crests."""
    cleft: CleftType | None = None
    """What the patient has. By default it is what was stated for the video."""
    sides_confirmed: bool = False
    """The user has compared the palate's left and right with the patient's."""
    captured: date | None = None
    """The day of the scan, for the sheet. By default it is the one that a case's video states."""

    def on_resized_palate(self, factor: float) -> "Design":
        def moved(point: Point) -> Point:
            return factor * point[0], factor * point[1], factor * point[2]

        relief = tuple(replace(dab, centre=moved(dab.centre)) for dab in self.relief)
        return replace(self, outline=tuple(map(moved, self.outline)), relief=relief)

    def validate(self) -> None:
        for name, (least, most) in LIMITS_MM.items():
            if not least <= getattr(self, name) <= most:
                words = name.removesuffix("_mm").replace("_", " ")
                raise InputError(f"The plate's setting “{words}” must be from {least:g} to {most:g} mm.")
        if 0 < self.vent_mm < _SMALLEST_VENT_MM:
            raise InputError(
                f"A vent under {_SMALLEST_VENT_MM:g} mm would clog. Make it wider, or 0 for none."
            )
        if self.cleft not in (None, *get_args(CleftType)):
            raise InputError(f"The cleft must be one of: {', '.join(get_args(CleftType))}.")
        points = [*self.outline, *(dab.centre for dab in self.relief), *([self.axis] if self.axis else [])]
        if any(len(point) != 3 for point in points) or not np.isfinite(points).all():
            raise InputError("Each point or direction of a plate's design needs three numbers.")
        if self.outline and len(set(map(tuple, self.outline))) < 6:
            raise InputError("A plate's outline needs at least six points.")
        if not all(0.5 <= dab.radius_mm <= 20 and abs(dab.mm) <= 5 for dab in self.relief):
            raise InputError("The relief brush is 0.5 to 20 mm in radius, and at most 5 mm deep.")
        if self.captured and self.captured > date.today() + timedelta(1):
            raise InputError(
                "The day of the capture lies in the future. Check it, and this computer's clock."
            )
