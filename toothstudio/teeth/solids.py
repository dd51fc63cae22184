"""Depth volumes: about the mm inside a tooth's surface near it, and negative outside."""

import numpy as np
from scipy import ndimage

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Volume

FAR_OUTSIDE_MM = -1.5


def points_inside(depth: Volume) -> np.ndarray:
    return transform_points(depth.affine, np.argwhere(depth.voxels > 0))


def volume_inside(depth: Volume) -> float:
    return float((depth.voxels > 0).sum() * abs(np.linalg.det(depth.affine)))


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts, count = ndimage.label(mask)
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax() if count > 1 else mask


def one_solid(depth: Volume) -> Volume:
    """The largest piece, without cavities."""
    solid = ~largest_part(~largest_part(depth.voxels > 0))
    size = np.abs(depth.voxels)
    return Volume(np.where(solid, size, -size), depth.affine)
