"""Following the tissue on from the prior, into deep clefts and down walls that it does not know."""

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.pieces import linked_groups
from toothstudio.geometry.vectors import dot
from toothstudio.palate.prior_planes import NEIGHBOURS, local_planes

_WIDEST, _THICKEST = 1.5, 1.6
"""Of a patch that belongs to a sheet, over the median patch's."""
_STEP = 3.0
"""How far off each other's planes two points of one sheet may lie, in the median patch's thickness."""
_LEAST_SHARE = 0.025
"""Of the points on the prior, that a sheet must hold. A premaxilla that stands apart holds more."""
_OFF_SHEET = 0.5
_EVEN_CLOUD = 0.9
"""Where the sheets hold less of what is on the prior, the cloud is too patchy for them to overrule it."""


def on_sheets(points: np.ndarray, on_prior: np.ndarray) -> np.ndarray:
    """Which points lie on the unbroken sheets that carry the prior. Lengths are in its frame.

    A clump that the prior has bent onto is a small sheet of its own, and is left out.
    """
    near, reach, centres, normals, spreads = local_planes(points)
    thickness = np.sqrt(np.abs(spreads[:, 0]) / NEIGHBOURS)
    width, noise = np.median(reach), max(np.median(thickness), 0.03)
    flat = (reach < _WIDEST * width) & (thickness < _THICKEST * noise)

    def heights(own: np.ndarray, patch: np.ndarray) -> np.ndarray:
        return np.abs(dot(points[own] - centres[patch], normals[patch]))

    one, other = np.arange(len(points)).repeat(NEIGHBOURS), near.ravel()
    joined = flat[one] & flat[other] & (np.maximum(heights(one, other), heights(other, one)) < _STEP * noise)
    sheets = linked_groups(len(points), np.c_[one, other][joined])
    carried = np.flatnonzero((np.bincount(sheets, on_prior) > _LEAST_SHARE * on_prior.sum())[sheets])
    if len(carried) < NEIGHBOURS:
        return on_prior
    gaps, nearest = KDTree(points[carried]).query(points, 3)
    off = np.median(heights(np.arange(len(points))[:, None], carried[nearest]), axis=1)
    held = (gaps[:, 0] < _WIDEST * width) & (off < max(_OFF_SHEET, 5 * noise))
    return held if held[on_prior].mean() > _EVEN_CLOUD else held | on_prior
