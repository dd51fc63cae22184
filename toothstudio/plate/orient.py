"""Finding the arch in a mesh that lies in any pose, with either side out, on a base or not.

The mesh is looked at from all round, and each view is matched against a horseshoe of many sizes.
Nothing here is in millimetres, so a palate of the wrong size is found too, and can be refused for it.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import transform_points
from toothstudio.plate.heights import NOTHING, skirted

NO_JAW = (
    "No infant's upper jaw was found in this mesh. A plate needs both gum ridges and the palate between "
    "them. Check the file, and cut away anything else that it shows, such as the face."
)

_CELLS_ACROSS = 26
_WINDOW = 35
_SHIFTS = 11
_STEEPEST = 1.2
_STRAIGHT_BACK = 0.3
"""How far the ridges run back from their widest place, as a share of the width."""
_LEAST_LIKENESS = 0.55
_LEAST_RELIEF = 0.02
_FAVOUR_LARGE = 0.4
"""Any hollow looks like a small horseshoe, so one that explains more of the mesh counts for more."""
_FAVOUR_WHOLE = 0.7
_ON_A_BASE = 0.45
"""A lower share of the mesh says nothing, since a wide base may be most of it."""


@dataclass(frozen=True, eq=False)
class Horseshoe:
    """Half an ellipse in front of the frame's origin, and straight ridges behind it."""

    frame: np.ndarray
    """4×4, from the mesh to the arch: +x the patient's left, +y anterior, +z occlusal."""
    width: float
    front: float
    likeness: float
    """The correlation of the mesh with the horseshoe."""
    share: float
    """Of the mesh, how much lies under the horseshoe."""

    @property
    def merit(self) -> float:
        return self.likeness * self.width**_FAVOUR_LARGE

    @property
    def claim(self) -> float:
        """Against fits in other places. From behind, one hollow ridge makes a fine horseshoe too."""
        return self.merit * max(self.share, _ON_A_BASE) ** _FAVOUR_WHOLE


def find_horseshoes(points: np.ndarray) -> list[Horseshoe]:
    """The best fit, and the best one back to front, which fits two long segments nearly as well.

    `points` are spread evenly over the mesh.
    """
    own = _own_frame(points)
    extent = float(np.ptp(transform_points(own, points), axis=0).max())
    cell, widths = extent / _CELLS_ACROSS, extent * np.geomspace(0.38, 0.82, 6)
    views = [_rigid(turn) @ own for turn in _all_round(48)]
    found = _best_fits(points, views, cell, widths, np.arange(0, 360, 20))
    best = max((_refined(points, guess) for guess in found[:4]), key=lambda fit: fit.claim)
    best = _refined(points, best)
    if best.likeness < _LEAST_LIKENESS:
        raise InputError(NO_JAW)
    view = _rigid(best.frame[:3, :3], points.mean(0))
    turned = _refined(points, _best_fits(points, [view], cell, widths, np.arange(160, 201, 20))[0])
    return [best, turned]


def levelled(frame: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The frame, tipped so that a plane with these slopes along x and y lies flat."""
    return _rigid(facing(np.append(-slopes, 1))) @ frame


def facing(axis: np.ndarray) -> np.ndarray:
    """The least rotation that brings a direction to +z."""
    return Rotation.align_vectors([0, 0, 1], axis)[0].as_matrix()


def _refined(points: np.ndarray, guess: Horseshoe) -> Horseshoe:
    widths = guess.width * np.geomspace(0.86, 1.16, 4)
    return _best_fits(points, [guess.frame], guess.width / 19, widths, np.arange(-15, 16, 5), (0, 0.8))[0]


def _best_fits(
    points: np.ndarray,
    views: list[np.ndarray],
    cell: float,
    widths: np.ndarray,
    degrees: np.ndarray,
    vomers: tuple[float, ...] = (0,),
) -> list[Horseshoe]:
    """The best horseshoe in each view, levelled; the best of all first."""
    shapes = list(product(widths, (0.5, 0.7), degrees, vomers))
    filters = np.stack([_filters(width / cell, *rest) for width, *rest in shapes], axis=-1)
    mask = (filters[0] != 0).astype(np.float32)
    maps = skirted(np.stack([_splatted(transform_points(view, points) / cell) for view in views]), _STEEPEST)
    sizes = np.array(shapes)[:, 0] / cell
    # A shallow dish of the right shape, as a base's underside may be, is no palate.
    least = (_LEAST_RELIEF * sizes) ** 2 * mask.sum(0)
    fits = []
    for view, z in zip(views, maps, strict=True):
        windows = sliding_window_view(z - z.max(), (_WINDOW, _WINDOW)).reshape(_SHIFTS**2, -1)
        level, along_x, along_y, shape = windows @ filters[:4]
        variation = windows**2 @ mask - level**2 - along_x**2 - along_y**2
        likeness = shape / np.sqrt(np.maximum(variation, 0) + least)
        shift, best = np.unravel_index((likeness * sizes**_FAVOUR_LARGE).argmax(), likeness.shape)
        width, length, turn, _ = shapes[best]
        centre = cell * (np.array(np.unravel_index(shift, (_SHIFTS, _SHIFTS))) - _SHIFTS // 2)
        height, *slopes = windows[shift] @ filters[4:, :, best].T
        moved = _rigid(_about_z(turn), np.append(centre, cell * (height + z.max()))) @ view
        frame = levelled(moved, np.array(slopes))
        x, y, _ = transform_points(frame, points[::10]).T / width
        share = np.mean((_outwards(x, y, length) < 1.5) & (y > -0.6))
        fits.append(Horseshoe(frame, width, length * width, float(likeness[shift, best]), float(share)))
    return sorted(fits, key=lambda fit: -fit.claim)


def _outwards(x: np.ndarray, y: np.ndarray, length: float) -> np.ndarray:
    """0 in the middle and 1 on the crests of a horseshoe of unit width."""
    return np.hypot(2 * x, np.maximum(y, 0) / length)


def _filters(width: float, length: float, degrees: float, vomer: float) -> np.ndarray:
    """Over a window: an orthonormal plane and horseshoe, then what gives the crests' plane.

    `vomer` is how much of the vault's depth is filled along the midline.
    """
    x, y = _about_z(degrees)[:2, :2] @ (np.indices((_WINDOW, _WINDOW)).reshape(2, -1) - _WINDOW // 2)
    out = _outwards(x / width, y / width, length)
    # The vault runs on behind the ridges, which tells the open back from a cleft in the front.
    within = (out < 1.35) & (y > -width * np.where(out < 0.5, 0.6, _STRAIGHT_BACK))
    shape = np.interp(out, [0.25, 0.45, 0.85, 1, 1.1, 1.35], [-1, -0.8, -0.1, 0, -0.05, -0.55])
    shape *= 1 - vomer * np.exp(-((x / (0.12 * width)) ** 2)) * (out < 1)
    basis, weights = np.linalg.qr(np.c_[np.ones_like(x), x, y, shape][within])
    filters = np.zeros((7, _WINDOW**2), np.float32)
    filters[:4, within] = (basis * np.sign(weights.diagonal())).T
    filters[4:, within] = np.linalg.solve(weights, basis.T)[:3]
    return filters


def _splatted(points: np.ndarray) -> np.ndarray:
    size = _WINDOW + _SHIFTS - 1
    cells = np.rint(points[:, :2]).astype(int) + size // 2
    on = ((cells >= 0) & (cells < size)).all(1)
    z = np.full(size * size, NOTHING)
    np.maximum.at(z, cells[on] @ [size, 1], points[on, 2].astype(np.float32))
    return z.reshape(size, size)


def _own_frame(points: np.ndarray) -> np.ndarray:
    """A frame that turns with the mesh, so that every pose gives the same result."""
    arms = points - points.mean(0)
    axes = np.linalg.eigh(arms.T @ arms)[1].T[::-1][:2]
    axes = axes * np.where(((arms @ axes.T) ** 3).sum(0) < 0, -1, 1)[:, None]
    return _rigid(np.vstack([axes, np.cross(*axes)]), points.mean(0))


def _all_round(count: int) -> list[np.ndarray]:
    z = 1 - (2 * np.arange(count) + 1) / count
    round_about = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(count))
    return [facing(axis) for axis in np.c_[round_about.real, round_about.imag, z]]


def _about_z(degrees: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _rigid(turn: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn, 0 if origin is None else -turn @ origin
    return matrix
