"""The plane through each point's nearest neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS = 14


class Planes(NamedTuple):
    near: np.ndarray
    reach: np.ndarray
    """The distance to the furthest of the `near` points."""
    centres: np.ndarray
    normals: np.ndarray
    """Of either sign."""
    spreads: np.ndarray
    """Sums of squares along the normal, and then along the plane's two axes."""


def local_planes(points: np.ndarray) -> Planes:
    distances, near = KDTree(points, balanced_tree=False).query(points, NEIGHBOURS, workers=-1)
    centres = points[near].mean(1)
    spokes = points[near] - centres[:, None]
    spreads, axes = np.linalg.eigh(spokes.mT @ spokes)
    return Planes(near, distances[:, -1], centres, axes[..., 0], spreads)
