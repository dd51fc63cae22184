"""Bending the prior's surface onto the points, since no code holds every real fold and cleft."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, at_vertices, directed_edges
from toothstudio.geometry.vectors import dot, unit_vectors
from toothstudio.palate.prior_planes import NEIGHBOURS, local_planes

EDGE = 0.7
"""The spacing of the surface's vertices."""
_SCHEDULE = ((30, 4), (10, 3), (4, 2), (2, 1.5), (1, 1.2), (0.5, 1), (0.3, 0.8), (0.2, 0.6), (0.1, 0.5))
"""Stiffness, and the distance at which a point's pull fades. Stiff first, so that a clump cannot win."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Points, with what their nearest neighbours say about each."""

    points: np.ndarray
    normals: np.ndarray
    """Of either sign."""
    trust: np.ndarray
    """Low for a point that lies alone or in a ball. A dense clump gets no more than as much surface."""
    density: float
    """The usual number of points on a unit of area."""

    @classmethod
    def of(cls, points: np.ndarray) -> "Patches":
        _, reach, _, normals, spreads = local_planes(points)
        density = NEIGHBOURS / (np.pi * reach**2 + 1e-9)
        usual, thickness = float(np.median(density)), spreads[:, 0] / (spreads.sum(1) + 1e-12) + 0.01
        flatness = 1 / (1 + (thickness / (3 * np.median(thickness))) ** 4)
        return cls(points, normals, flatness * np.minimum(density / usual, usual / density), usual)


def bent(surface: Mesh, patches: Patches) -> Mesh:
    """One elastic sheet: points that lie over or under other points compete with them, and the fewer lose."""
    count, points = len(surface.vertices), patches.points
    starts, ends = directed_edges(surface.faces).T
    links = sparse.csr_array((np.ones(len(starts)), (starts, ends)), (count, count))
    membrane = sparse.csgraph.laplacian((links + links.T) / 2)
    worth, mesh = patches.trust / max(patches.density * EDGE**2, 1), surface
    for stiffness, reach in _SCHEDULE:
        nearest, gaps = gaps_to(mesh, points)
        pulls = worth / (1 + dot(gaps, gaps) / reach**2) ** 2
        gather = sparse.csr_array((pulls, (nearest, np.arange(len(points)))), (count, len(points)))
        held = gather.sum(1)
        system = stiffness * membrane + sparse.diags_array(held + 1e-4)
        forces = gather @ gaps + held[:, None] * (mesh.vertices - surface.vertices)
        solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        mesh = replace(surface, vertices=surface.vertices + solver.solve(forces))
    return mesh


def gaps_to(mesh: Mesh, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest vertex, and the step to the point from a small disc of surface round it."""
    sums = at_vertices(mesh, area_vectors(mesh))
    tree = KDTree(mesh.vertices, balanced_tree=False, compact_nodes=False)
    nearest = tree.query(points, workers=-1)[1]
    radii = np.maximum(np.sqrt(np.linalg.norm(sums, axis=1) / 3), EDGE)[nearest]
    offsets, normals = points - mesh.vertices[nearest], unit_vectors(sums)[nearest]
    along = offsets - dot(offsets, normals)[:, None] * normals
    return nearest, offsets - along * np.minimum(radii / (np.sqrt(dot(along, along)) + 1e-9), 1)[:, None]


def distances_to(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(gaps_to(mesh, points)[1], axis=1)
