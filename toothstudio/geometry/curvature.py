"""Curvature at a stated scale.

Round each point, the normals are regressed on the positions; the slope is the shape operator. The
fit is exact on a sphere of any size, and does not care how the surface is cut into triangles.
"""

from typing import Literal

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, border_edges, directed_edges, linked_groups
from toothstudio.geometry.surface import dot, unit_vectors

CurvatureKind = Literal["mean", "gaussian", "maximum", "minimum"]

_CELLS_PER_REACH = 3


def curvature(mesh: Mesh, kind: CurvatureKind = "mean", scale_mm: float = 0.5) -> np.ndarray:
    """Curvature at each vertex, in 1/mm (Gaussian: 1/mm²), positive where the surface is convex.

    Surface `scale_mm` away counts about half, and none counts beyond twice that. Within `scale_mm`
    of an open border the result is NaN.
    """
    if not 0 < scale_mm < np.inf:
        raise InputError("The curvature's scale must be a length above 0 mm.")
    if not len(mesh.faces):
        return np.full(len(mesh.vertices), np.nan)
    reach = 2 * scale_mm
    points = mesh.vertices - mesh.vertices.mean(0)
    edges = directed_edges(mesh.faces)
    border = np.unique(border_edges(mesh.faces))
    areas, normals = _vertex_areas_and_normals(mesh, fine_mm=0.4 * scale_mm)
    areas[border] *= 1e-6  # Their normals lean inwards.

    # Vertices are pooled in cells, so that the work grows with the area and not with the fineness.
    grid = np.floor(points * (_CELLS_PER_REACH / reach)).astype(np.int64) @ np.array([1 << 42, 1 << 21, 1])
    cell_of = linked_groups(len(points), edges[grid[edges[:, 0]] == grid[edges[:, 1]]])
    moments = _moments(points, normals, csr_array((areas, (cell_of, np.arange(len(points))))))
    mean, spread = _principal(_patch_weights(moments, cell_of[edges], reach) @ moments)
    values = {
        "mean": mean,
        "gaussian": mean**2 - spread**2,
        "maximum": mean + spread,
        "minimum": mean - spread,
    }[kind][cell_of]

    spans = points[edges[:, 0]] - points[edges[:, 1]]
    rounds = min(len(points) // len(moments) + 1, 50)
    values = _without_steps(values, edges[dot(spans, spans) < scale_mm**2], rounds)
    values[np.bincount(mesh.faces.ravel(), minlength=len(points)) == 0] = np.nan
    if len(border):
        distance, _ = KDTree(points[border]).query(points, distance_upper_bound=scale_mm)
        values[np.isfinite(distance)] = np.nan
    return values


def _vertex_areas_and_normals(mesh: Mesh, fine_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Coarse faces get Max's weights, which are exact on a sphere. Fine ones and slivers count by area."""
    vectors = area_vectors(mesh)
    corners = mesh.vertices[mesh.faces]
    sides = np.roll(corners, -1, axis=1) - corners
    squared = dot(sides, sides) + fine_mm**2
    weights = 1 / (squared * np.roll(squared, 1, axis=1))
    places = (mesh.faces.ravel(), np.repeat(np.arange(len(vectors)), 3))
    normals = coo_array((weights.ravel(), places), shape=(len(mesh.vertices), len(vectors))) @ vectors
    areas = np.bincount(places[0], np.repeat(np.linalg.norm(vectors, axis=1) / 3, 3), len(mesh.vertices))
    return areas + 1e-30, unit_vectors(normals)


def _moments(points: np.ndarray, normals: np.ndarray, pooling: csr_array) -> np.ndarray:
    """For each cell, the area-weighted sums of (1, position) ⊗ (1, position, normal), in 28 columns."""
    terms = np.c_[np.ones(len(points)), points, normals]
    return np.hstack([pooling.multiply(factor).tocsr() @ terms for factor in terms.T[:4]])


def _patch_weights(moments: np.ndarray, links: np.ndarray, reach: float) -> coo_array:
    """How much each cell counts in the fit round each other cell."""
    centres, normals = moments[:, 1:4] / moments[:, :1], moments[:, 4:7] / moments[:, :1]
    a, b = KDTree(centres, balanced_tree=False).query_pairs(reach, output_type="ndarray").T
    offsets = centres[a] - centres[b]
    weights = (1 - dot(offsets, offsets) / reach**2) ** 2
    # The far side of a thin wall, or a neighbouring tooth, is close by but is another surface.
    weights *= np.clip(1 + 3 * dot(normals[a], normals[b]), 0, 1)
    # Where triangles are larger than the scale, a vertex's own neighbours are all there is to fit.
    start, end = links[links[:, 0] != links[:, 1]].T
    own = np.arange(len(centres))
    entries = np.concatenate([weights, weights, np.full(len(start), 0.02), np.ones(len(own))])
    return coo_array((entries, (np.concatenate([a, b, start, own]), np.concatenate([b, a, end, own]))))


def _principal(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the two principal curvatures, and half their difference."""
    means = (moments / moments[:, :1]).reshape(-1, 4, 7)
    covariance = means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:]
    normal = means[:, 0, 4:]
    with np.errstate(invalid="ignore", divide="ignore"):
        u = np.cross(normal, np.eye(3)[np.abs(normal).argmin(1)])
        tangents = np.stack([u, np.cross(normal, u)], axis=1)
        tangents /= np.linalg.norm(tangents, axis=2, keepdims=True)
        projected = tangents @ covariance
        (a, b), (_, c) = (projected[..., :3] @ tangents.mT).transpose(1, 2, 0)
        (p, q), (r, s) = (projected[..., 3:] @ tangents.mT).transpose(1, 2, 0)
        twice_determinant = 2 * np.where(a * c - b * b > 1e-9 * (a + c) ** 2, a * c - b * b, np.nan)
        xx, xy, yx, yy = np.array([c * p - b * r, c * q - b * s, a * r - b * p, a * s - b * q])
        return (xx + yy) / twice_determinant, np.hypot(xx - yy, xy + yx) / twice_determinant


def _without_steps(values: np.ndarray, edges: np.ndarray, rounds: int) -> np.ndarray:
    """Values that are constant in each cell, blended across the cells' outlines."""
    neighbours = csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(values), len(values)))
    counts = 1 + neighbours.sum(1)
    for _ in range(rounds):
        values = (values + neighbours @ values) / counts
    return values
