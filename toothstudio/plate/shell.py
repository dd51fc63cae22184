"""The plate's body: all that a ball sweeps as it rolls over the blocked-out palate, inside the outline.

So no wall is thinner than the ball, no edge is sharper, and nothing comes nearer the tissue than the gap.
Everything here is in the insertion frame, where the plate lifts off along +z.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.geometry.vectors import unit_vectors
from toothstudio.geometry.volume import Volume
from toothstudio.plate.heights import DRAFT, Heights

_LARGEST_BALL_MM = 1.0
_BAND_MM = 0.5
"""How far outside the plate its distance field is true."""
_TIGHTEST_CORNER_MM = 1.8
_TONGUE_SMOOTHING_MM = (1.5, 1.5, 1.2, 1.0)
_BURYING_MM = (1.8, 1.0, 0.5)
_MOST_LOWERING_MM, _MOST_LIFT_MM = 2.0, 5.0


@dataclass(frozen=True, eq=False)
class Core:
    """Where the ball's centre goes: over each place `within`, from `low` to `high`."""

    low: Heights
    high: np.ndarray
    within: np.ndarray
    radius: float


def painted(blocked: Heights, tissue: Heights, dabs: np.ndarray) -> Heights:
    """With wax added or taken away, but never down into the tissue. Each dab is x, y, radius and depth."""
    wax = np.zeros_like(blocked.z)
    x, y = blocked.places[:, 0, 0], blocked.places[0, :, 1]
    for centre_x, centre_y, radius, depth in dabs:
        rows, columns = np.abs(x - centre_x) < radius, np.abs(y - centre_y) < radius
        away = np.hypot(x[rows, None] - centre_x, y[columns] - centre_y) / radius
        wax[np.ix_(rows, columns)] += depth * np.cos(np.pi / 2 * np.minimum(away, 1)) ** 2
    return blocked.holding(np.maximum(blocked.z + wax.clip(-_MOST_LOWERING_MM, _MOST_LIFT_MM), tissue.z))


def find_core(blocked: Heights, rim: np.ndarray, gap_mm: float, thickness_mm: float) -> Core:
    radius = min(thickness_mm / 2, _LARGEST_BALL_MM)
    # A cliff may stand anywhere between two cells, so the ball keeps half a cell further off sideways.
    low = blocked.with_skirts(DRAFT).raised_by_ball(radius + gap_mm, blocked.step / 2).blurred(0.15)
    edge = _drawn_in(low, rim, radius)
    # Drawing in ties a tight corner into a loop, which would leave a knob.
    within = low.depth_in(low.depth_in(low.inside(edge)) <= _TIGHTEST_CORNER_MM) <= _TIGHTEST_CORNER_MM
    # On a steep flange one cell is a long way down, so the last cells take their height from the edge itself.
    last = within & (low.depth_in(within) < 2.5 * low.step)
    floor = edge[KDTree(edge[:, :2]).query(low.places[last])[1], 2]
    least = low.raised_by_ball(thickness_mm - 2 * radius)
    high = _smooth_cover(least, within)
    low.z[last] = np.maximum(low.z[last], floor)
    return Core(low, np.maximum(high.z, np.maximum(least.z, low.z)), within, radius)


def _smooth_cover(least: Heights, within: np.ndarray) -> Heights:
    """The tongue side: hollows fill up, and each lump is buried under a wide swelling."""
    cover = least
    for sigma in _TONGUE_SMOOTHING_MM:
        cover = cover.holding(np.maximum(cover.z, least.z)).blurred(sigma)
    for sigma in _BURYING_MM:
        showing = np.maximum(least.z - cover.z, 0) * within
        wide = cv2.dilate(showing, least.disc(0.55 * sigma))
        cover = cover.holding(cover.z + cover.holding(wide).blurred(sigma).z)
    return cover


def swept(core: Core) -> Volume:
    """The signed distance to the plate, on a grid half as fine as the core's."""
    step, reach = core.low.step, core.radius + _BAND_MM
    low, high = np.where(core.within, core.low.z, np.float32(1000)), core.high
    first = np.floor((low.min() - reach) / (2 * step))
    levels = 2 * step * np.arange(first, (high[core.within].max() + reach) / (2 * step) + 1)
    layers = []
    for z in levels.astype(np.float32):
        squared = np.maximum(np.maximum(low - z, z - high), 0) ** 2
        layers.append(_nearest_along_rows(_nearest_along_rows(squared, step, reach).T, step, reach).T)
    distance = np.minimum(np.sqrt(np.stack(layers, axis=2)), np.float32(reach)) - np.float32(core.radius)
    affine = np.diag([2 * step, 2 * step, 2 * step, 1])
    affine[:3, 3] = *core.low.corner, levels[0]
    return Volume(ndimage.gaussian_filter(distance, 0.6, radius=1), affine)


def _nearest_along_rows(squared: np.ndarray, step: float, reach: float) -> np.ndarray:
    """One pass of a squared distance transform, for every second row."""
    cells, rows = int(reach / step), len(squared)
    padded = np.pad(np.ascontiguousarray(squared), [(cells, cells), (0, 0)], constant_values=reach**2)
    nearest = padded[cells : cells + rows : 2].copy()
    for shift in range(1, cells + 1):
        either = np.minimum(*(padded[start : start + rows : 2] for start in (cells - shift, cells + shift)))
        either += np.float32((shift * step) ** 2)
        np.minimum(nearest, either, out=nearest)
    return nearest


def _drawn_in(centres: Heights, rim: np.ndarray, radius: float) -> np.ndarray:
    """The ball's last places: over the rim, and one radius back along the surface so that it ends there."""
    along = np.roll(rim[:, :2], -1, axis=0) - np.roll(rim[:, :2], 1, axis=0)
    outward = unit_vectors(ndimage.gaussian_filter1d(along, 4, axis=0, mode="wrap"))[:, ::-1] * [-1, 1]
    offsets = np.arange(-2.5, 2.5, 0.04)
    places = rim[:, None, :2] + offsets[:, None] * outward[:, None]
    profiles = np.dstack([places, centres.at(places)])
    arc = np.linalg.norm(np.diff(profiles, axis=1, prepend=profiles[:, :1]), axis=2).cumsum(1)
    distance = np.linalg.norm(profiles - rim[:, None], axis=2)
    nearness = np.exp((distance.min(1, keepdims=True) - distance) / 0.03)
    wanted = (nearness * arc).sum(1) / nearness.sum(1) - radius
    edge = profiles[np.arange(len(rim)), np.abs(arc - wanted[:, None]).argmin(1)]
    return ndimage.gaussian_filter1d(edge, 3, axis=0, mode="wrap")
