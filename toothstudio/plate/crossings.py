"""Finding where a mesh passes through itself."""

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.vectors import cube_numbers, dot, repeated, unit_vectors

_TOUCHING = 1e-5


def self_intersections(mesh: Mesh, cell: float) -> np.ndarray:
    """Points at which an edge pierces a face. Fastest with the `cell` of the grid that the mesh came from."""
    one, other = mesh.faces[_sharing_a_cell(mesh.vertices[mesh.faces] / cell)]
    apart = (one[:, :, None] == other[:, None]).sum((1, 2)) < 2
    one, other = mesh.vertices[one[apart]], mesh.vertices[other[apart]]
    return np.concatenate([_piercings(one, other), _piercings(other, one)])


def _sharing_a_cell(corners: np.ndarray) -> np.ndarray:
    """Pairs of faces, 2×n, whose boxes reach into the same cell."""
    first = np.floor(corners.min(1) + 1e-3).astype(np.int64)
    size = np.maximum(np.floor(corners.max(1) - 1e-3).astype(np.int64) - first, 0) + 1
    face, step = repeated(size.prod(1))
    _, rows, layers = size[face].T
    cells = first[face] + np.c_[step // (rows * layers), step // layers % rows, step % layers]
    keys = cube_numbers(cells)
    order = np.argsort(keys)
    face, keys = face[order], keys[order]
    item, step = repeated(np.searchsorted(keys, keys, side="right") - np.arange(len(keys)) - 1)
    return np.stack([face[item], face[item + step + 1]])


def _piercings(edged: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = unit_vectors(np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0]))
    start = dot(edged - faces[:, :1], normals[:, None])
    end = np.roll(start, -1, axis=1)
    pair, corner = np.nonzero((start * end < 0) & (np.minimum(np.abs(start), np.abs(end)) > _TOUCHING))
    share = (start[pair, corner] / (start - end)[pair, corner])[:, None]
    points = (1 - share) * edged[pair, corner] + share * edged[pair, (corner + 1) % 3]
    sides = unit_vectors(np.roll(faces[pair], -1, axis=1) - faces[pair])
    inward = dot(np.cross(sides, points[:, None] - faces[pair]), normals[pair, None])
    return points[(inward > _TOUCHING).all(1)]
