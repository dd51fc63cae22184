"""Voxels with their place in the patient."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from toothstudio.geometry.mesh import transform_points


@dataclass(frozen=True, eq=False)
class Grid:
    """`affine` maps an index (i, j, k, 1) to that voxel's centre in LPS millimetres.

    The axes may run in any direction, and may be sheared by a gantry tilt.
    """

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def around(cls, centre: np.ndarray, shape: tuple[int, ...], steps: np.ndarray) -> "Grid":
        """`steps` holds, as columns, the move from one voxel to the next along each axis."""
        affine = np.eye(4)
        affine[:3, :3] = steps
        affine[:3, 3] = centre - steps @ (np.array(shape) - 1) / 2
        return cls(shape, affine)

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def corners(self) -> np.ndarray:
        """The indices of the eight corner voxels."""
        return np.array(list(product(*((0, size - 1) for size in self.shape))))

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper corner, in LPS, of the box round all voxel centres."""
        points = transform_points(self.affine, self.corners)
        return np.stack([points.min(0), points.max(0)])

    def indices_of(self, points: np.ndarray) -> np.ndarray:
        """Fractional, and not limited to the grid."""
        return transform_points(np.linalg.inv(self.affine), points)

    def part_covering(self, points: np.ndarray, margin: int = 0) -> tuple[tuple[slice, ...], "Grid"]:
        """The block that holds the points and `margin` voxels more, as slices and as a grid. May be empty."""
        indices = self.indices_of(points)
        start = np.clip(np.floor(indices.min(0)) - margin, 0, self.shape).astype(int)
        stop = np.clip(np.ceil(indices.max(0)) + 1 + margin, 0, self.shape).astype(int)
        affine = self.affine.copy()
        affine[:3, 3] = transform_points(self.affine, start)
        return tuple(map(slice, start, stop)), Grid(tuple((stop - start).tolist()), affine)


@dataclass(frozen=True, eq=False)
class Volume:
    """Values on the `Grid` that `affine` describes."""

    voxels: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.voxels.shape, self.affine)

    @property
    def spacing(self) -> np.ndarray:
        return self.grid.spacing

    @property
    def bounds(self) -> np.ndarray:
        return self.grid.bounds
