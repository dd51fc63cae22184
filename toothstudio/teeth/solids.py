"""Depth volumes: about the mm inside a tooth's surface near it, and negative outside."""

import numpy as np
from scipy import ndimage

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Volume

FAR_OUTSIDE_MM = -1.5
_LEAST_AXIS_MM = 7.0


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


def label_masks(labels: Volume, margin: int = 3) -> dict[int, Volume]:
    """Each label of a uint8 volume, cut out."""
    masks = {}
    for label, box in enumerate(ndimage.find_objects(labels.voxels.T), 1):  # Files are in Fortran's order.
        if box:
            affine = labels.affine.copy()
            affine[:3, 3] = transform_points(affine, np.array([side.start for side in box[::-1]]) - margin)
            masks[label] = Volume(np.pad(labels.voxels[box[::-1]] == label, margin), affine)
    return masks


def long_axis(points: np.ndarray, crownward: np.ndarray) -> np.ndarray:
    """From the middle of the roots to the middle of the crown. A tooth with little root keeps the guess."""
    low, high = np.quantile(heights := points @ crownward, [0.25, 0.7])
    axis = points[heights >= high].mean(0) - points[heights <= low].mean(0)
    return axis / np.linalg.norm(axis) if np.linalg.norm(axis) > _LEAST_AXIS_MM else crownward


def skew(heights: np.ndarray) -> float:
    """Of the points in a tooth, along some axis: positive if its thin end lies that way."""
    return float(np.mean((heights - heights.mean()) ** 3) / (heights.std() ** 3 + 1e-9))
