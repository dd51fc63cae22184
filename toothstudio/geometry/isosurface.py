"""The surface on which a field is zero."""

import numpy as np
from skimage.measure import marching_cubes

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import empty_mesh

# Vertices keep this share of a voxel away from the grid's points, where several would coincide.
_CLEARANCE = 0.01
# Equal values across a cube's face, as in a mask, would leave edges with four triangles.
_TIE_BREAK = 0.9997


def isosurface(field: np.ndarray, affine: np.ndarray) -> Mesh:
    """The closed surface round the voxels where `field` is negative, empty if there are none.

    `affine` maps indices to millimetres. Where the inside reaches the grid's edge, the surface
    closes half a voxel beyond it.
    """
    inside = np.pad(field < 0, 1)
    if not inside.any():
        return empty_mesh()
    flat = inside.ravel()
    steps = (inside.shape[1] * inside.shape[2], inside.shape[2], 1)
    crossings = [np.flatnonzero(flat[:-step] != flat[step:]) + np.array([[0], [step]]) for step in steps]
    ends = np.concatenate(crossings, axis=1)
    # Only the values at the ends of crossed edges place the surface. Padding repeats the nearest voxel.
    voxels = zip(np.unravel_index(ends, inside.shape), field.shape, strict=True)
    sizes = np.abs(field[tuple(np.clip(index - 1, 0, count - 1) for index, count in voxels)], dtype=float)
    values = np.ones(inside.size, np.float32)
    values[ends] = sizes / sizes.max()
    for _ in range(2):
        np.maximum.at(values, ends.ravel(), _CLEARANCE * values[ends[::-1].ravel()])
    values[flat] *= -_TIE_BREAK
    vertices, faces, *_ = marching_cubes(values.reshape(inside.shape), 0.0)
    return Mesh(vertices.astype(float) - 1, faces.astype(np.int64)).transformed(affine)
