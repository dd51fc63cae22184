"""Cutting a mesh along a plane, or wherever a value on its vertices changes sign."""

from collections import defaultdict

import manifold3d
import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges, linked_groups, with_faces
from toothstudio.geometry.vectors import frames_about

# Nearer vertices are moved onto the plane. A cut beside them would leave points that STL cannot tell apart.
_SNAP_MM = 1e-3


def crop_to_box(mesh: Mesh, box: np.ndarray, cap: bool) -> Mesh:
    """What lies between a lower and an upper corner, which may be nothing."""
    for corner, outward in zip(np.asarray(box, float), (-1, 1), strict=True):
        for axis in np.eye(3):
            mesh = crop_to_plane(mesh, corner, outward * axis, cap)
    return mesh


def crop_to_plane(mesh: Mesh, point: np.ndarray, normal: np.ndarray, cap: bool) -> Mesh:
    """What lies behind a plane. With `cap`, flat faces close the cut, so a closed mesh stays closed."""
    frame = frame_about(normal)
    level = point @ frame[2]
    beyond = mesh.vertices @ frame[2] - level
    if not (beyond > _SNAP_MM).any():
        return mesh
    mesh = cut_where(mesh, np.where(np.abs(beyond) <= _SNAP_MM, 0, beyond))
    heights = mesh.vertices @ frame[2]
    on_plane = heights - level >= -_SNAP_MM
    mesh.vertices[on_plane] -= heights[on_plane, None] * frame[2]
    mesh.vertices[on_plane] += level * frame[2]
    return capped(mesh, on_plane, frame) if cap else mesh


def cross_section(mesh: Mesh, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The line segments, n×2×3, in which a plane cuts a mesh."""
    height = mesh.vertices @ normal - point @ normal
    above = (height > 0)[mesh.faces]
    face, corner = np.nonzero(above != np.roll(above, -1, axis=1))
    start, end = mesh.faces[face, corner], mesh.faces[face, (corner + 1) % 3]
    share = (height[start] / (height[start] - height[end]))[:, None]
    return ((1 - share) * mesh.vertices[start] + share * mesh.vertices[end]).reshape(-1, 2, 3)


def frame_about(normal: np.ndarray) -> np.ndarray:
    """Three right-handed unit rows, the last along `normal`."""
    return frames_about(normal / np.linalg.norm(normal))


def cut_where(mesh: Mesh, beyond: np.ndarray) -> Mesh:
    """The part where `beyond`, a value for each vertex, is negative."""
    count = _corners_among(beyond < 0, mesh.faces)
    # Each crossed face is turned so that the corner that is alone on its side comes first.
    tips, stubs = mesh.faces[count == 1], mesh.faces[count == 2]
    a, b, c = _starting_at(tips, (beyond[tips] < 0).argmax(1))
    d, e, f = _starting_at(stubs, (beyond[stubs] < 0).argmin(1))
    crossed = np.stack([np.concatenate([a, a, e, f]), np.concatenate([b, c, d, d])], axis=1)
    edges, edge_of = np.unique(crossed, axis=0, return_inverse=True)
    kept, lost = edges.T
    share = beyond[kept] / (beyond[kept] - beyond[lost])
    crossing = np.where(beyond[lost] == 0, lost, len(mesh.vertices) + np.arange(len(edges)))
    ab, ac, de, df = np.split(crossing[edge_of.ravel()], np.cumsum([len(a), len(a), len(d)]))
    stumps = np.concatenate([np.c_[a, ab, ac], np.c_[de, e, f], np.c_[de, f, df][de != df]])
    whole = with_vertices_between(mesh, kept, lost, share)
    return with_faces(whole, np.concatenate([mesh.faces.compress(count == 3, 0), stumps]))


def with_vertices_between(mesh: Mesh, starts: np.ndarray, ends: np.ndarray, share: np.ndarray) -> Mesh:
    """With one more vertex for each pair, that share of the way along. No face uses them yet."""

    def extended(values: np.ndarray) -> np.ndarray:
        weight = share.reshape(-1, *[1] * (values.ndim - 1))
        if values.ndim == 1 and values.dtype.kind != "f":  # Whole numbers are categories, with no in-between.
            weight = weight.round()
        between = values[starts] * (1 - weight) + values[ends] * weight
        between = between if values.dtype.kind == "f" else between.round()
        return np.concatenate([values, between.astype(values.dtype)])

    attributes = {name: extended(values) for name, values in mesh.attributes.items()}
    return Mesh(extended(mesh.vertices.astype(float)), mesh.faces, attributes)


def _corners_among(chosen: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = chosen.view(np.uint8).take(faces).T
    return a + b + c


def _starting_at(faces: np.ndarray, first: np.ndarray) -> np.ndarray:
    return np.take_along_axis(faces, (first[:, None] + np.arange(3)) % 3, axis=1).T


def capped(mesh: Mesh, on_plane: np.ndarray, frame: np.ndarray) -> Mesh:
    """With the openings that lie in a plane closed. `frame` is about the plane's outward normal."""
    border = border_edges(mesh.faces[_corners_among(on_plane, mesh.faces) >= 2])
    rim = border[on_plane[border].all(1), ::-1]
    # A cut through a sliver, as earlier caps have, leaves two points in one place. They become one.
    short = np.linalg.norm(mesh.vertices[rim[:, 0]] - mesh.vertices[rim[:, 1]], axis=1) < _SNAP_MM / 10
    groups = linked_groups(len(mesh.vertices), rim[short])
    joined = np.unique(groups, return_index=True)[1][groups]
    faces, loops = joined.take(mesh.faces), closed_loops(joined[rim[~short]])
    if not loops:
        return mesh
    # Seen from outside, outlines run anticlockwise and holes clockwise, as the triangulator expects.
    flat = mesh.vertices @ frame[:2].T
    caps = np.concatenate(loops)[manifold3d.triangulate([flat[loop] for loop in loops], allow_convex=False)]
    a, b, c = faces.T
    return with_faces(mesh, np.concatenate([faces.compress((a != b) & (b != c) & (c != a), 0), caps]))


def closed_loops(edges: np.ndarray) -> list[list[int]]:
    """Directed edges joined into closed loops. Chains that end at a mesh's own border are left out."""
    following = defaultdict(list)
    for start, end in edges.tolist():
        following[start].append(end)
    loops = []
    for first in list(following):
        while following[first]:
            chain = [first, following[first].pop()]
            while chain[-1] != first and following[chain[-1]]:
                chain.append(following[chain[-1]].pop())
            if chain[-1] == first:
                loops.append(chain[:-1])
    return loops
