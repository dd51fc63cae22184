"""The sixteen source teeth as distance fields, each in its own frame.

In that frame x points distally, y buccally and z from the crown's tip to the apex.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from toothstudio.resources import asset_path

VOXEL_MM = 0.2
LOWER_CORNER = np.array([-10.0, -10.0, -3.0])
SHAPE = (101, 101, 151)
UPPER_CORNER = LOWER_CORNER + VOXEL_MM * (np.array(SHAPE) - 1)
CROWN_HEIGHT_MM = {
    "upper": (10.0, 8.8, 9.0, 7.8, 7.0, 6.8, 6.2, 5.8),
    "lower": (8.3, 8.6, 9.8, 7.8, 7.2, 6.8, 6.5, 6.2),
}
STEP_MM = 0.025  # Distances are stored as int8.


@dataclass(frozen=True)
class SourceTooth:
    fields: np.ndarray
    """The distance to the surface, to the pulp's middle line, and to the surface without its grooves."""
    width: float
    length: float
    crown_height: float


Library = dict[tuple[str, int], SourceTooth]


def load_library() -> Library:
    library = {}
    with np.load(asset_path("training/teeth.npz")) as arrays:
        for name, stored in arrays.items():
            jaw, position = name[:-1], int(name[-1])
            inside = np.argwhere(stored[0] < 0) * VOXEL_MM + LOWER_CORNER
            crown_height = CROWN_HEIGHT_MM[jaw][position - 1]
            width = np.ptp(inside[inside[:, 2] < crown_height, 0]) + VOXEL_MM
            surface, pulp = stored * np.float32(STEP_MM)
            fields = np.stack([ndimage.gaussian_filter(surface, 0.5), pulp, _rounded(surface)])
            library[jaw, position] = SourceTooth(fields, width, inside[:, 2].max(), crown_height)
    return library


def _rounded(surface: np.ndarray) -> np.ndarray:
    """A blur thins the cusps and apices, so part of what it took is given back."""
    once = ndimage.gaussian_filter(surface, 0.75 / VOXEL_MM)
    return 1.7 * once - 0.7 * ndimage.gaussian_filter(once, 0.75 / VOXEL_MM)
