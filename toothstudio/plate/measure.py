"""A plate's gap and thickness at each vertex."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.geometry.volume import Volume
from toothstudio.plate.analysis import Analysis

_EXACT_WITHIN_MM = 0.6
_RAY_STEP_MM = 0.3


def wall_thickness(field: Volume, points: np.ndarray, normals: np.ndarray, most_mm: float) -> np.ndarray:
    """How far a ray goes straight into the wall before it comes out.

    From the rim it runs along inside the wall, so the rim takes the thickness of the nearest wall.
    """
    grid = field.grid
    start, way = grid.indices_of(points), -normals / grid.spacing
    thickness = np.full(len(points), most_mm)
    going, before = np.arange(len(points)), np.full(len(points), -1e-6)
    for length in np.arange(_RAY_STEP_MM, most_mm, _RAY_STEP_MM):
        places = (start[going] + length * way[going]).T
        now = ndimage.map_coordinates(field.voxels, places, order=1, mode="nearest")
        out = now > 0
        thickness[going[out]] = length - _RAY_STEP_MM * now[out] / (now - before)[out]
        going, before = going[~out], now[~out]
    through = np.flatnonzero(thickness < most_mm)
    if len(through):
        walls = KDTree(points[through], balanced_tree=False, compact_nodes=False)
        # Beside the rim a ray goes through aslant, so the thinnest of many neighbours is the true wall.
        near = walls.query(points[going] - 0.7 * normals[going], min(12, len(through)), eps=0.5)[1]
        thickness[going] = thickness[through[near]].reshape(len(going), -1).min(1, initial=most_mm)
    return thickness


def tissue_gap(palate: Analysis, points: np.ndarray) -> np.ndarray:
    """The distance of points in the arch's frame from the tissue, negative inside it."""
    gap = palate.cloud.query(points, eps=0.2)[0]
    near = np.flatnonzero(gap < _EXACT_WITHIN_MM)
    found = palate.tissue.closest(points[near])
    gap[near] = np.where(found.beyond_border, np.abs(found.signed), found.signed)
    return gap
