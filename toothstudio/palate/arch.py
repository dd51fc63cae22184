"""The line of the gum ridge's crests, in the palate's own frame: +x left, +y anterior, +z occlusal."""

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from toothstudio.geometry.vectors import interpolated, lengths_along


def inside_arch(line: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How far each x, y lies inside the line of the crests, which is open at the back."""
    corners = np.concatenate([line[:1] - [0, 40], line, line[-1:] - [0, 40]])
    along = lengths_along(corners)
    outline = interpolated(corners, along, np.arange(0, along[-1], 0.5))
    inside = points_in_poly(places.reshape(-1, 2), corners).reshape(places.shape[:-1])
    return np.where(inside, 1, -1) * KDTree(outline).query(places)[0]
