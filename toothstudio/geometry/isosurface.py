"""The surface on which a field is zero."""

import numpy as np
from skimage.measure import marching_cubes

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import empty_mesh

# Vertices keep this share of a voxel away from the grid's points, where several would coincide.
_CLEARANCE = 0.01


def isosurface(field: np.ndarray, affine: np.ndarray) -> Mesh:
    """The closed surface round the voxels where `field` is negative, empty if there are none.

    `affine` maps indices to millimetres. Where the inside reaches the grid's edge, the surface
    closes half a voxel beyond it.
    """
    inside = np.pad(field < 0, 1)
    if not inside.any():
        return empty_mesh()
    size = np.pad(np.abs(field, dtype=np.float32), 1, mode="edge").ravel()
    steps = (inside.shape[1] * inside.shape[2], inside.shape[2], 1)
    flat = inside.ravel()
    crossings = [np.flatnonzero(flat[:-step] != flat[step:]) + np.array([[0], [step]]) for step in steps]
    ends = np.concatenate(crossings, axis=1)
    size[ends] /= size[ends].max()  # Only these values place the surface, whatever the field's unit.
    for _ in range(2):
        np.maximum.at(size, ends.ravel(), _CLEARANCE * size[ends[::-1].ravel()])
    signed = np.where(flat, -1, 1).astype(np.float32) * np.maximum(size, 1e-12)
    vertices, faces, *_ = marching_cubes(signed.reshape(inside.shape), 0.0)
    return Mesh(vertices.astype(float) - 1, faces.astype(np.int64)).transformed(affine)
