"""Textbook facts about the permanent dentition. Positions run from 1, the central incisor, to 8."""

import numpy as np

from toothstudio.case import numbers

CROWN_WIDTH_MM = {
    "upper": (8.6, 6.7, 7.8, 7.0, 6.7, 10.3, 9.7, 8.8),
    "lower": (5.3, 5.9, 6.8, 7.0, 7.1, 11.1, 10.6, 10.3),
}
"""Mesiodistal, by position."""

CROWN_HEIGHT_MM = {
    "upper": (10.5, 9.0, 10.0, 8.5, 8.5, 7.5, 7.0, 6.5, 6.0),
    "lower": (9.0, 9.5, 11.0, 8.5, 8.0, 7.5, 7.0, 7.0, 5.5),
}
"""By position, then of a primary tooth."""

FDI_OF_UNIVERSAL = dict(enumerate(numbers.PERMANENT, 1))
FDI_NUMBERS = {*numbers.PERMANENT, *numbers.PRIMARY}
"""With the primary teeth, which only the user can name."""

PRIMARY = 9
"""Stands in the place of a position for any primary tooth."""


def fdi_number(upper: bool, left: bool, position: int) -> int:
    quadrant = (2 if left else 1) if upper else (3 if left else 4)
    return 10 * quadrant + position


def place_of(number: int) -> tuple[bool, bool, int]:
    """Whether a tooth of either dentition is upper, whether it is left, and its count from the midline."""
    quadrant = (number // 10 - 1) % 4
    return quadrant < 2, quadrant in (1, 2), number % 10


def arch_curve(arc_mm: np.ndarray, bend_mm: float, final_heading: float = 1.35) -> np.ndarray:
    """LPS (x, y) on a dental arch, at signed distances along it from the midline. Left is positive."""
    steps = np.arange(0, 130, 0.5)
    heading = final_heading * (1 - np.exp(-((steps / bend_mm) ** 1.25)))
    x, y = (np.cumsum(part) * 0.5 - part[0] * 0.5 for part in (np.cos(heading), np.sin(heading)))
    along = np.abs(arc_mm)
    return np.stack([np.sign(arc_mm) * np.interp(along, steps, x), np.interp(along, steps, y)], -1)
