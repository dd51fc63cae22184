"""Where the plate must span the tissue instead of lying on it."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.plate.heights import Heights
from toothstudio.plate.ridges import STATION_MM, Ridges, sag

_PALATAL_DEPTH_MM = 1.5
_SHELVES = (0.11, 0.18)
"""How far below the crests a cleft is spanned, at least and at most, as shares of the arch's width."""
_WIDEST_VOMER = 0.3
"""As a share of the arch's width."""
_PREMAXILLA_MM = 5.0


def find_clefts(heights: Heights, ground: Heights, ridges: Ridges) -> np.ndarray:
    """A mask on the grid of `heights`. `ground` is the same without holes and cliffs."""
    cleft = _palatal_cleft(heights, ground, ridges) | _alveolar_clefts(ground, ridges)
    return cleft | _vomer(heights, cleft, ridges)


def _palatal_cleft(heights: Heights, ground: Heights, ridges: Ridges) -> np.ndarray:
    """What is too narrow and deep for a vault, with the vomer in it, and what was not seen there."""
    arch = heights.inside(np.vstack([ridges.crest, ridges.crest[[-1, 0]] - [0, 8, 0]]))
    shallowest, deepest = -ridges.width * np.array(_SHELVES)
    z = np.minimum(np.where(heights.known, heights.z, ground.z - 2 * _PALATAL_DEPTH_MM), shallowest)
    below = sag(np.where(arch, z, shallowest), heights.step, ridges.width / 3)
    y, back = heights.places[..., 1], ridges.crest[[0, -1], 1].max()
    cliffs = np.hypot(*np.gradient(np.minimum(ground.z, shallowest), heights.step)) > 1.5
    narrow = below > np.where(heights.depth_in(~(cliffs & arch)) < 2, 1, 2) * _PALATAL_DEPTH_MM
    seeds, hollow = arch & narrow & (y > back + 3), arch & (below > 0.2)
    cleft = ndimage.binary_dilation(seeds, mask=hollow, iterations=round(3 / heights.step))
    # A cleft of the palate itself is open to the back. Shelves that sink into it are spanned with it.
    rear = y < back + 0.4 * ridges.depth
    cleft |= ndimage.binary_propagation(seeds & rear, mask=hollow | arch & (z < deepest))
    widened = heights.depth_in(~cleft) < 3
    return ndimage.binary_fill_holes(cleft | (heights.depth_in(widened) > 3)) & arch


def _vomer(heights: Heights, cleft: np.ndarray, ridges: Ridges) -> np.ndarray:
    """What has cleft on either side, however high it stands. Its thin lining would not bear a plate."""
    across = np.ones((round(_WIDEST_VOMER * ridges.width / heights.step), 1), bool)
    between = ndimage.binary_closing(cleft, across) & ~cleft & heights.inside(ridges.crest)
    between[between] = (
        KDTree(ridges.crest[~ridges.in_gap, :2]).query(heights.places[between])[0] > _PREMAXILLA_MM
    )
    return between


def _alveolar_clefts(ground: Heights, ridges: Ridges) -> np.ndarray:
    """Each gap in the crest, followed inwards and outwards between the segments' ends."""
    places = ridges.across(np.arange(-7, 10, STATION_MM))
    near = ndimage.binary_dilation(ridges.in_gap, iterations=round(4 / STATION_MM))
    hollow = (sag(ground.at(places), STATION_MM, 8) > 0.3) & near[:, None]
    for gap in ridges.gaps:
        quarter = (gap.stop - gap.start) // 4
        hollow[gap.start + quarter : gap.stop - quarter] = True
    hollow = ndimage.binary_propagation(hollow & ridges.in_gap[:, None], mask=hollow)
    _, nearest = KDTree(places.reshape(-1, 2)).query(ground.places, distance_upper_bound=1)
    return np.append(hollow.ravel(), False)[nearest]
