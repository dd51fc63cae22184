"""Turning the triangles of a scanner's file into one tidy surface."""

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import (
    area_vectors,
    directed_edges,
    edge_keys,
    face_areas,
    linked_groups,
    piece_numbers,
    with_faces,
)

# A piece is a speck if it is small both outright and beside the largest piece. No crown is under 30 mm².
_SPECK_MM2 = 10.0
_SPECK_SHARE = 0.05
_MIXER = np.uint64(0x9E3779B97F4A7C15)

SHEET_OPENING = 0.4
"""A surface whose opening is more than this share of its area has no inside to tell its outside by."""


def repaired(mesh: Mesh) -> Mesh:
    """The mesh with its vertices merged, its normals pointing out and its loose specks dropped."""
    mesh = _welded(mesh)
    if not len(mesh.faces):
        return mesh
    pieces = piece_numbers(mesh)
    areas = np.bincount(pieces, face_areas(mesh))
    kept = areas >= min(_SPECK_MM2, _SPECK_SHARE * areas.max())
    return _facing_out(with_faces(mesh, mesh.faces[kept[pieces]]))


def _first_equal_row(rows: np.ndarray) -> np.ndarray:
    """Sorting one hash of each row brings equal rows together far sooner than sorting by each column."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes ^= np.add(column, 0.0, dtype=float).view(np.uint64)
        for _ in range(2):
            hashes = (hashes ^ hashes >> 32) * _MIXER
    order = np.argsort(hashes)
    ranked = rows.take(order, 0)
    is_new = np.concatenate([[True], np.any(list((ranked[1:] != ranked[:-1]).T), 0)])
    first = np.empty_like(order)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return first


def _welded(mesh: Mesh) -> Mesh:
    """Vertices in the same place become one. Collapsed and repeated faces go."""
    faces = _first_equal_row(mesh.vertices)[mesh.faces]
    ranked = np.sort(faces, axis=1)
    whole = (ranked[:, 0] != ranked[:, 1]) & (ranked[:, 1] != ranked[:, 2])
    return with_faces(mesh, faces[whole & (_first_equal_row(ranked) == np.arange(len(faces)))])


def _wound_alike(
    count: int, a: np.ndarray, b: np.ndarray, clash: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each face's piece, and -1 if it must be turned. Faces `a` and `b` are neighbours, which may `clash`."""
    if not clash.any():
        return linked_groups(count, np.array([a, b]).T), np.ones(count)
    # Item f is a face as it is, and item count + f the face turned over. Each piece gives two groups.
    links = np.r_[np.c_[a, b + count * clash], np.c_[a + count, b + count * ~clash]]
    as_is, turned = linked_groups(2 * count, links).reshape(2, count)
    return np.minimum(as_is, turned), np.where(as_is <= turned, 1, -1)


def _facing_out(mesh: Mesh) -> Mesh:
    count = len(mesh.faces)
    edges = directed_edges(mesh.faces)
    keys = edge_keys(edges)
    order = np.argsort(keys)
    changes = np.diff(keys[order], prepend=-1, append=-1) != 0
    pair = np.flatnonzero(changes[:-2] & ~changes[1:-1] & changes[2:])  # Edges with exactly two faces.
    a, b = order[pair], order[pair + 1]
    clash = edges[a, 0] == edges[b, 0]
    piece, sign = _wound_alike(count, a // 3, b // 3, clash)

    vectors = area_vectors(mesh) * sign[:, None]
    areas = np.sqrt(np.vecdot(vectors, vectors))
    centres = mesh.vertices.take(mesh.faces.T, 0).mean(0)
    area = np.bincount(piece, areas) + 1e-30
    middle = np.stack([np.bincount(piece, areas * column) for column in centres.T], axis=1) / area[:, None]
    volume = np.bincount(piece, np.einsum("ij,ij->i", vectors, centres - middle[piece]))
    opening = np.linalg.norm([np.bincount(piece, column) for column in vectors.T], axis=0) / area
    # On a sheet such as a palate, most of the file's faces decide.
    outward = np.where(opening < SHEET_OPENING, volume, np.bincount(piece, areas * sign))
    flip = outward[piece] * sign < 0
    return Mesh(mesh.vertices, np.where(flip[:, None], mesh.faces[:, ::-1], mesh.faces), mesh.attributes)
