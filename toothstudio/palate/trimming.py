"""Cutting a surface down to what was measured."""

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import (
    at_vertices,
    border_edges,
    directed_edges,
    face_areas,
    linked_groups,
    piece_numbers,
    with_faces,
)

_LARGEST_HOLE = 0.15
_SMALLEST_PIECE = 0.03


def with_holes(mesh: Mesh, measured: np.ndarray, largest: float = _LARGEST_HOLE) -> np.ndarray:
    """Which vertices are measured, or enclosed by measured ones in a hole under this share of their area."""
    edges = directed_edges(mesh.faces)
    holes = linked_groups(len(measured), edges[~measured[edges].any(1)])
    areas = at_vertices(mesh, face_areas(mesh)[:, None] / 3)[:, 0]
    small = np.bincount(holes, areas) < largest * areas[measured].sum()
    small[holes[border_edges(mesh.faces)]] = False
    return measured | small[holes]


def large_pieces(mesh: Mesh) -> Mesh:
    """Without loose specks. A premaxilla that stands apart is large enough."""
    pieces = piece_numbers(mesh)
    sizes = np.bincount(pieces)
    return with_faces(mesh, mesh.faces[sizes[pieces] > _SMALLEST_PIECE * sizes.max()])
