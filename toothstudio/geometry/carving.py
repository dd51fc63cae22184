"""Cutting a mesh to a shape drawn by hand: an outline seen from one side, or a trail of balls."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from manifold3d import CrossSection, Manifold
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from toothstudio.geometry.cropping import cut_where, frame_about, with_vertices_between
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import directed_edges, edge_keys
from toothstudio.geometry.simplify import as_mesh, as_solid, solid_balls
from toothstudio.geometry.surface import with_attributes_of

_FINEST_EDGE_MM = 0.3
_CLEAR_MM = 1e-3

Field = Callable[[np.ndarray], np.ndarray]
"""About the distance from the cut, positive on the side that goes."""


def crop_to_outline(mesh: Mesh, corners: np.ndarray, direction: np.ndarray, inside: bool, cap: bool) -> Mesh:
    """What is seen inside an outline, or outside it, at any depth. `cap` is for closed meshes."""
    frame = frame_about(direction)
    polygon = corners @ frame[:2].T
    if cap:
        depths = mesh.vertices @ frame[2]
        prism = Manifold.extrude(
            CrossSection([polygon]) + CrossSection([polygon[::-1].copy()]), np.ptp(depths) + 2
        )
        prism = prism.transform(np.c_[frame.T, (depths.min() - 1) * frame[2]])
        return with_attributes_of(as_mesh(as_solid(mesh) ^ prism if inside else as_solid(mesh) - prism), mesh)
    sides = zip(polygon, np.roll(polygon, -1, axis=0), strict=True)
    line = KDTree(np.concatenate([np.linspace(a, b, int(50 * np.hypot(*(b - a))) + 2) for a, b in sides]))

    def beyond(points: np.ndarray) -> np.ndarray:
        flat = points @ frame[:2].T
        return line.query(flat, eps=0.05)[0] * np.where(points_in_poly(flat, polygon) == inside, -1, 1)

    return _cut_finely(mesh, beyond)


def crop_to_balls(mesh: Mesh, balls: np.ndarray, cap: bool) -> Mesh:
    """What lies outside all the balls: rows of x, y, z and radius. `cap` is for closed meshes."""
    balls = balls[(np.abs(balls[:, :3] - balls[:, :3].clip(*mesh.bounds)) < balls[:, 3:]).all(1)]
    if not len(balls):
        return mesh
    if cap:
        return with_attributes_of(as_mesh(as_solid(mesh) - solid_balls(balls)), mesh)
    return _cut_finely(mesh, lambda points: depth_in_balls(points, balls))


def depth_in_balls(points: np.ndarray, balls: np.ndarray) -> np.ndarray:
    """Negative outside them all."""
    radii = np.unique(balls[:, 3])
    return np.max([r - KDTree(balls[balls[:, 3] == r, :3]).query(points)[0] for r in radii], axis=0)


def _cut_finely(mesh: Mesh, field: Field) -> Mesh:
    """Long edges near the cut are halved first, or it would skip across large triangles."""
    beyond = field(mesh.vertices)
    while True:
        edges = directed_edges(mesh.faces)
        lengths = np.linalg.norm(mesh.vertices[edges[:, 0]] - mesh.vertices[edges[:, 1]], axis=1)
        longest = lengths.reshape(-1, 3).max(1).repeat(3)
        near = np.abs(beyond[mesh.faces]).min(1).repeat(3) < longest
        halved = edges[near & (lengths > _FINEST_EDGE_MM) & (lengths > 0.8 * longest)]
        if not len(halved):
            return cut_where(mesh, np.where(np.abs(beyond) < _CLEAR_MM, 0, beyond))
        mesh = _with_halved(mesh, np.unique(edge_keys(halved)))
        beyond = np.r_[beyond, field(mesh.vertices[len(beyond) :])]


def _with_halved(mesh: Mesh, keys: np.ndarray) -> Mesh:
    """Both faces at each of these edges are split, so that no crack opens."""
    first_new, faces = len(mesh.vertices), mesh.faces
    for _ in range(3):
        own = edge_keys(directed_edges(faces)).reshape(-1, 3)
        marked = np.isin(own, keys)
        rows = np.flatnonzero(marked.any(1))
        side = marked[rows].argmax(1)
        a, b, c = (faces[rows, (side + k) % 3] for k in range(3))
        middle = first_new + np.searchsorted(keys, own[rows, side])
        faces = np.concatenate([np.delete(faces, rows, axis=0), np.c_[a, middle, c], np.c_[middle, b, c]])
    finer = with_vertices_between(mesh, keys >> 32, keys & 0xFFFFFFFF, np.full(len(keys), 0.5))
    return replace(finer, faces=faces)
