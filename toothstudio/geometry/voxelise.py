"""Which voxels a closed mesh holds."""

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.vectors import repeated
from toothstudio.geometry.volume import Grid

# Keeps rays off the edges of a mesh that was made on the same grid.
_NUDGE = np.array([1.37e-5, 2.91e-5, 0.73e-5])


def voxelised(solid: Mesh, grid: Grid) -> np.ndarray:
    """True at each voxel whose centre is inside. A ray along the last axis counts the faces that it meets."""
    x, y, z = (grid.indices_of(solid.vertices) + _NUDGE).T[:, solid.faces.T]
    low = [np.ceil(values.min(0)).astype(int).clip(0) for values in (x, y)]
    wide, tall = (
        (np.floor(values.max(0)).astype(int).clip(max=size - 1) - start + 1).clip(0)
        for values, start, size in zip((x, y), low, grid.shape, strict=False)
    )
    face, step = repeated(wide * tall)
    i, j = np.divmod(step, tall[face])
    i, j = i + low[0][face], j + low[1][face]
    x, y = x[:, face] - i, y[:, face] - j
    weights = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
    met = (weights > 0).all(0) | (weights < 0).all(0)
    depth = (weights[:, met] * z[:, face[met]]).sum(0) / weights[:, met].sum(0)
    crossings = np.zeros((*grid.shape[:2], grid.shape[2] + 1), np.uint8)
    np.add.at(crossings, (i[met], j[met], np.ceil(depth).astype(int).clip(0, grid.shape[2])), 1)
    return (crossings.cumsum(2, dtype=np.uint8)[..., :-1] & 1).astype(bool)
