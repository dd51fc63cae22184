"""Flat bases, so that a cut surface stands on a printer's bed."""

from dataclasses import replace

import numpy as np
from manifold3d import Manifold, triangulate

from toothstudio.geometry.cropping import closed_loops, frame_about, with_vertices_between
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, border_edges, largest_piece, merge_meshes
from toothstudio.geometry.simplify import as_mesh

BASE_MM = 3.0
_SUNK_MM = 0.5


def on_base(sheet: Mesh) -> Mesh:
    """An open surface as a solid: walls drop from its outer border to a flat floor, and holes are closed."""
    sheet = largest_piece(sheet)
    loops = closed_loops(border_edges(sheet.faces)[:, ::-1])
    if not loops:
        return sheet
    frame = frame_about(-area_vectors(sheet).sum(0))
    flat, depths = sheet.vertices @ frame[:2].T, sheet.vertices @ frame[2]
    *holes, rim = (
        np.array(loop) for loop in sorted(loops, key=lambda loop: np.ptp(flat[loop], axis=0).prod())
    )
    whole = with_vertices_between(sheet, rim, rim, np.zeros(len(rim)))
    foot = len(sheet.vertices) + np.arange(len(rim))
    whole.vertices[foot] += (depths.max() + BASE_MM - depths[rim, None]) * frame[2]
    following = np.roll(np.arange(len(rim)), -1)
    faces = [
        sheet.faces,
        np.c_[rim, rim[following], foot[following]],
        np.c_[rim, foot[following], foot],
        foot[triangulate([flat[rim]], allow_convex=False)],
        *(hole[_patch(sheet.vertices[hole])] for hole in holes),
    ]
    return replace(whole, faces=np.concatenate(faces))


def base_under(stumps: list[Mesh]) -> Mesh | None:
    """One block that holds the open ends of several cut solids, if any was cut."""
    whole = merge_meshes(stumps)
    rims = whole.vertices[border_edges(whole.faces)[:, 0]]
    if not len(rims):
        return None
    down = frame_about(-area_vectors(whole).sum(0))[2]
    floor = rims + ((rims @ down).max() + BASE_MM - rims @ down)[:, None] * down
    block = Manifold.hull_points(np.concatenate([rims - _SUNK_MM * down, floor]))
    return as_mesh(block)


def _patch(loop: np.ndarray) -> np.ndarray:
    normal = np.cross(loop, np.roll(loop, -1, axis=0)).sum(0)
    return triangulate([loop @ frame_about(normal + 1e-12)[:2].T], allow_convex=False)
