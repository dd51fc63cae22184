"""Voxels with their place in the patient."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from toothstudio.geometry.mesh import transform_points


@dataclass(frozen=True, eq=False)
class Volume:
    """`affine` maps an index (i, j, k, 1) of `voxels` to that voxel's centre in LPS millimetres.

    The axes may run in any direction, and may be sheared by a gantry tilt.
    """

    voxels: np.ndarray
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper corner, in LPS, of the box round all voxel centres."""
        corners = np.array(list(product(*((0, size - 1) for size in self.voxels.shape))))
        points = transform_points(self.affine, corners)
        return np.stack([points.min(0), points.max(0)])
