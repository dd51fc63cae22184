"""Where the plate's rim runs: down the outside of the ridges, round the frena and across the back."""

import numpy as np
from scipy import ndimage

from toothstudio.errors import InputError
from toothstudio.geometry.vectors import lengths_along
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.design import Design
from toothstudio.plate.heights import DRAFT
from toothstudio.plate.ridges import STATION_MM, Ridges, evenly

_OFFSETS = np.arange(0, 16, 0.1)
_SHOULDER_DROP_MM, _SHOULDER_REACH_MM = 1.0, 4.0
_BORDER_MM = 0.7
_FRENUM_HALF_WIDTH_MM = 1.8
_BUCCAL_FRENUM = 0.45
"""Behind the canine's place: this share of the way from the midline to the tuberosity."""
_BACK_BOW_MM = 1.5
_HANDLE_MM = 2.0


def automatic_outline(palate: Analysis, design: Design) -> np.ndarray:
    """Points round the rim, in the arch's frame."""
    flange = _flange(palate, design)
    rim = np.vstack([flange, _back_edge(palate, flange[-1], flange[0])])
    rim = ndimage.gaussian_filter1d(evenly(np.vstack([rim, rim[:1]]), 0.25)[:-1], 5, axis=0, mode="wrap")
    return evenly(np.vstack([rim, rim[:1]]), _HANDLE_MM)[:-1]


def closed_curve(points: np.ndarray, step: float) -> np.ndarray:
    """A smooth loop through the points, clockwise as seen from the tongue."""
    from scipy.interpolate import CubicSpline  # It is slow to load, and every command loads the API.

    points = points[np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1) > 1e-6]
    loop = np.vstack([points, points[:1]])
    if loop[:-1, 0] @ loop[1:, 1] > loop[1:, 0] @ loop[:-1, 1]:
        loop = loop[::-1]
    along = lengths_along(loop)
    return CubicSpline(along, loop, bc_type="periodic")(np.arange(0, along[-1] - step / 2, step))


def _flange(palate: Analysis, design: Design) -> np.ndarray:
    ridges = palate.ridges
    places = ridges.across(_OFFSETS)
    z = palate.heights.with_skirts(DRAFT).at(places)
    arc = np.hypot(np.diff(z, prepend=z[:, :1]), _OFFSETS[1]).cumsum(1)

    def first(found: np.ndarray) -> np.ndarray:
        return np.where(found, arc, arc[:, -1:]).min(1)

    drop = np.maximum.accumulate(z, axis=1) - z
    shoulder = first((drop > _SHOULDER_DROP_MM) | (_OFFSETS > _SHOULDER_REACH_MM))
    deepest = np.maximum.accumulate(drop, axis=1)
    past_the_sulcus = (deepest > _SHOULDER_DROP_MM) & (deepest - drop > 0.5)
    unseen = ~palate.heights.marks(palate.seen | palate.cleft, places)
    wanted = np.minimum(shoulder + design.flange_mm, first(past_the_sulcus) - 1)
    # A groove that crosses the ridge is no sulcus, and must not notch the rim.
    wanted = ndimage.grey_closing(wanted, round(7 / STATION_MM) + 1, mode="nearest")
    on_gum = ~ridges.in_gap
    on_gum[[0, -1]] = True

    def smoothed(lengths: np.ndarray) -> np.ndarray:
        lengths = np.interp(np.arange(len(lengths)), np.flatnonzero(on_gum), lengths[on_gum])
        return ndimage.gaussian_filter1d(ndimage.minimum_filter1d(lengths, 7), 3, mode="nearest")

    reach = smoothed(np.minimum(wanted, first(unseen) - _BORDER_MM))
    shortest = np.minimum(smoothed(shoulder), reach)
    for station in _frena(ridges, z[:, np.searchsorted(_OFFSETS, _SHOULDER_REACH_MM)]):
        away = (np.arange(len(reach)) - station) * STATION_MM / _FRENUM_HALF_WIDTH_MM
        reach -= np.minimum(design.frenum_relief_mm, reach - shortest) * np.exp(-(away**2) / 2)
    profiles = np.dstack([places, z])
    rim = np.array(
        [
            [np.interp(end, way, values) for values in profile.T]
            for end, way, profile in zip(reach, arc, profiles, strict=True)
        ]
    )
    from_back = np.minimum(np.arange(len(rim)), np.arange(len(rim))[::-1]) * STATION_MM
    on_gum &= from_back >= design.shorten_back_mm
    if on_gum.sum() < 20:
        raise InputError(
            "Too little of the gum ridges is in this mesh to carry a plate. Scan or film them again."
        )
    return rim[on_gum]


def _frena(ridges: Ridges, flank: np.ndarray) -> list[int]:
    """The stations of the lip's frenum and the cheeks': a fold on the ridge's flank, else the usual place."""
    stations = np.arange(len(flank))
    clear = ~ndimage.binary_dilation(ridges.in_gap, iterations=round(3 / STATION_MM))
    midline = int(np.abs(ridges.crest[:, 0] - ridges.middle[0]).argmin())
    folds = flank - ndimage.grey_opening(flank, round(4 / STATION_MM) + 1, mode="nearest")
    found = []
    for usual in (midline, midline * (1 - _BUCCAL_FRENUM), midline + _BUCCAL_FRENUM * (len(flank) - midline)):
        away = np.abs(stations - usual) * STATION_MM
        merit = np.where(clear & (away < 8), folds * (folds > 0.4) * (away < 4) - 0.05 * away, -np.inf)
        if np.isfinite(merit.max()):
            found.append(int(merit.argmax()))
    return found


def _back_edge(palate: Analysis, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """From tuberosity to tuberosity, bowed away from the soft palate, and further where that was not seen."""
    heights = palate.heights
    share = np.linspace(0, 1, round(np.linalg.norm(left - right) / STATION_MM))
    line = left + share[:, None] * (right - left)
    between_crests = np.interp(line[:, 0], np.sort(palate.ridges.crest[[0, -1], 0]), (0, 1))
    line[:, 1] += _BACK_BOW_MM * np.sin(np.pi * between_crests) ** 2
    forward = np.arange(-_BORDER_MM, 8, heights.step)
    places = line[:, None, :2] + forward[:, None] * [0, 1]
    seen = heights.marks(palate.seen, places)
    # A scanner often misses the whole cleft. The edge then keeps its course across it.
    found = np.flatnonzero(seen.any(1) & (seen.any(1).all() | ~heights.marks(palate.cleft, line)))
    if len(found):
        shift = np.interp(np.arange(len(line)), found, forward[seen[found].argmax(1)] + _BORDER_MM)
        line[:, 1] += ndimage.gaussian_filter1d(ndimage.maximum_filter1d(shift, 9), 2, mode="nearest")
    lying = np.flatnonzero(heights.marks(palate.seen & ~palate.cleft, line) | (share % 1 == 0))
    line[:, 2] = np.interp(share, share[lying], palate.ground.at(line[lying]))
    return line[1:-1]
