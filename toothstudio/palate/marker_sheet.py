"""The page of size markers, to be printed."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from toothstudio.palate.marker_pattern import LENGTH_MM, WIDTH_MM, white_cells

PAGE_MM = (210, 297)
"""A4. All that is drawn also fits on US Letter."""
RULER_MM = 150
_BORDER_MM = 1
_STEPS = [
    'Print with a laser printer on matt white paper, at "Actual size" or 100 %. Never use "Fit to page".',
    f"Check both rulers with a steel rule. Each must be {RULER_MM} mm to within half a millimetre. If not, "
    "print again: the palate would be wrong by the same share.",
    "Cut out one marker along the grey line. Stick it flat on a rigid spatula with a long handle, at the "
    "tip, with nothing standing out over the edge.",
    "Seal marker and spatula in a clear, tight, single-use barrier sleeve, as your infection control "
    "requires. Paper, ink and glue must not touch the baby.",
    "NEVER put the marker in the mouth on its own, and never let go of the spatula. A loose marker can "
    "choke a baby. Check before and after that it is firmly in place.",
    "Film the whole palate first. Then, in the same video, rest the spatula's tip lightly on the gum ridge, "
    "print towards the phone or mirror, for 3 to 4 seconds. Leave most of the palate in view.",
    "Keep the spatula still against the ridge, and keep circling with the phone. Tilt it away from glare.",
]


def marker_sheet() -> Figure:
    """Its axes are in millimetres from the page's top left corner."""
    figure = Figure(figsize=(PAGE_MM[0] / 25.4, PAGE_MM[1] / 25.4))
    page = figure.add_axes((0, 0, 1, 1), xlim=(0, PAGE_MM[0]), ylim=(PAGE_MM[1], 0))
    page.set_axis_off()
    page.text(20, 28, "ToothStudio size markers", size=18, weight="bold")
    top = 38.0
    for number, step in enumerate(_STEPS, 1):
        lines = textwrap.wrap(step, 78)
        weight = "bold" if step.startswith("NEVER") else "normal"
        page.text(20, top, f"{number}.", size=9.5, va="top", weight=weight)
        page.text(26, top, "\n".join(lines), size=9.5, va="top", weight=weight, linespacing=1.3)
        top += 4.3 * len(lines) + 2.2
    for row, column in np.ndindex(3, 5):
        _draw_marker(page, 34 + 26 * column, 136 + 30 * row)
    _draw_ruler(page, np.array([20, 250]), np.array([1, 0]))
    _draw_ruler(page, np.array([192, 100]), np.array([0, 1]))
    return figure


def _draw_marker(page: Axes, left: float, top: float) -> None:
    # One path, so that no viewer leaves hairlines between the cells.
    corners = np.argwhere(~white_cells())[:, None, ::-1] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    cells = Path.make_compound_path_from_polys(corners + np.array([left, top]))
    page.add_patch(PathPatch(cells, facecolor="black", linewidth=0, snap=False))
    size = (WIDTH_MM + 2 * _BORDER_MM, LENGTH_MM + 2 * _BORDER_MM)
    page.add_patch(Rectangle((left - _BORDER_MM, top - _BORDER_MM), *size, fill=False, color="0.7", lw=0.3))


def _draw_ruler(page: Axes, start: np.ndarray, way: np.ndarray) -> None:
    inwards = -way[::-1]
    for mm in range(RULER_MM + 1):
        place, length = start + mm * way, 2 + (mm % 5 == 0) + 2 * (mm % 10 == 0)
        page.plot(*np.transpose([place, place + length * inwards]), color="black", lw=0.35, snap=False)
        if mm % 10 == 0:
            x, y = place + 8 * inwards
            page.text(x, y, str(mm), size=7, ha="center", va="center")
