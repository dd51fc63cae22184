"""Closest points on a mesh, and points spread evenly over it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, edge_keys
from toothstudio.geometry.surface_index import SurfaceIndex
from toothstudio.geometry.vectors import dot, unit_vectors

_TESTS_AT_ONCE = 12_000
_ALONE = 5000
"""Fewer points are not worth starting threads for."""
_MOST_CANDIDATES = 96
_QUICK_ERROR_MM = 0.008
_QUICK_RADIUS_MM = 0.2


def with_attributes_of(mesh: Mesh, source: Mesh) -> Mesh:
    """Each vertex takes those of the nearest vertex of a like surface."""
    if not source.attributes:
        return mesh
    nearest = KDTree(source.vertices).query(mesh.vertices)[1]
    return mesh.with_attributes(**{name: values[nearest] for name, values in source.attributes.items()})


@dataclass(frozen=True, eq=False)
class Closest:
    """For each point asked about, the nearest place on a surface."""

    points: np.ndarray
    normals: np.ndarray
    signed: np.ndarray
    """The distance, positive on the side that the normals point to."""
    beyond_border: np.ndarray
    """Whether the point lies past an open border, with no surface beneath it."""


class Surface:
    """A mesh made ready for many queries."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        vectors = area_vectors(mesh)
        self._face_normals = unit_vectors(vectors)
        self._running_area = np.sqrt(dot(vectors, vectors)).cumsum()
        self.area = float(self._running_area[-1])
        self.opening = float(np.linalg.norm(vectors.sum(0))) / self.area
        """0 for a closed surface, 1 for a flat sheet."""
        self._parts: SurfaceIndex | None = None

    @property
    def is_closed(self) -> bool:
        return not len(self.index.border_keys)

    @property
    def index(self) -> SurfaceIndex:
        """Built when first needed, since sampling does without."""
        self._parts = self._parts or SurfaceIndex(self.mesh, self._face_normals, self.area)
        return self._parts

    def sample(self, count: int, shuffled: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Points that each stand for the same area, the same every time, and their normals.

        Unless `shuffled`, they come in the order of the faces, in which they are searched for sooner.
        """
        random = np.random.default_rng(0)
        places = (
            (random.permutation(count) if shuffled else np.arange(count)) + random.random(count)
        ) / count
        faces = np.searchsorted(self._running_area, places * self.area)
        weights = random.dirichlet(np.ones(3), count)
        points = np.einsum("ij,ijk->ik", weights, self._corners(faces))
        return points, self._face_normals.take(faces, 0)

    def nearly_closest(self, points: np.ndarray) -> Closest:
        """Far quicker on a fine mesh, where the nearest face's plane serves unless the surface bends."""
        index = self.index
        if index.radius > _QUICK_RADIUS_MM:  # Another part of the surface could hide between its sites.
            return self.closest(points)
        reach, sites = index.tree.query(points, workers=-1 if len(points) > _ALONE else 1)
        faces = index.site_faces[sites]
        normals, bends = self._face_normals.take(faces, 0), index.bends[faces]
        signed = dot(points - index.tree.data.take(sites, 0), normals)
        found = Closest(points - signed[:, None] * normals, normals, signed, np.zeros(len(points), bool))
        aside = np.sqrt(np.abs(reach**2 - signed**2))
        rest = np.flatnonzero(
            (aside > 1.5 * index.radius) | (bends * (aside + bends * reach) > _QUICK_ERROR_MM)
        )
        for name, values in vars(self.closest(points[rest])).items():
            getattr(found, name)[rest] = values
        return found

    def closest(self, points: np.ndarray) -> Closest:
        faces, weights = np.empty(len(points), np.int64), np.empty((len(points), 3))
        unsure, candidates = np.arange(len(points)), 6
        while len(unsure) and candidates <= _MOST_CANDIDATES:
            sure = np.zeros(len(points), bool)
            for some in np.array_split(unsure, len(unsure) * candidates // _TESTS_AT_ONCE + 1):
                faces[some], weights[some], sure[some] = self._search(points[some], candidates)
            unsure, candidates = unsure[~sure[unsure]], candidates * 4

        corners, touched = self.mesh.faces[faces], weights > 1e-9
        found = np.einsum("ij,ijk->ik", weights, self.mesh.vertices[corners])
        within = touched.sum(1) == 3
        blended = unit_vectors(np.einsum("ij,ijk->ik", weights, self.index.vertex_normals[corners]))
        normals = np.where(within[:, None], self._face_normals[faces], blended)
        offsets = points - found
        distances = np.linalg.norm(offsets, axis=1)
        edges = np.c_[
            np.where(touched, corners, len(self.mesh.vertices)).min(1), np.where(touched, corners, 0).max(1)
        ]
        beyond = ~within & (distances > 1e-4) & np.isin(edge_keys(edges), self.index.border_keys)
        return Closest(found, normals, np.copysign(distances, dot(offsets, normals)), beyond)

    def _corners(self, faces: np.ndarray) -> np.ndarray:
        return self.mesh.vertices.take(self.mesh.faces.take(faces, 0), 0)

    def _search(self, points: np.ndarray, candidates: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best of the nearest faces, the barycentric place on it, and whether none further can win."""
        reach, sites = self.index.tree.query(points, candidates, workers=-1 if len(points) > _ALONE else 1)
        faces = self.index.site_faces[np.minimum(sites, len(self.index.site_faces) - 1)]
        weights, squared = _closest_to_origin(self._corners(faces) - points[:, None, None])
        best = np.arange(len(points)), squared.argmin(1)
        return faces[best], weights[best], reach[:, -1] ** 2 >= squared[best] + self.index.radius**2


def _closest_to_origin(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The barycentric place on each triangle that is nearest to the origin, and its squared distance."""
    a = triangles[..., 0, :]
    ab, ac = triangles[..., 1, :] - a, triangles[..., 2, :] - a
    bb, bc, cc, b0, c0 = dot(ab, ab), dot(ab, ac), dot(ac, ac), -dot(a, ab), -dot(a, ac)
    with np.errstate(invalid="ignore", divide="ignore"):
        u, v = np.array([cc * b0 - bc * c0, bb * c0 - bc * b0]) / (bb * cc - bc * bc)
        on_ab, on_ac, on_bc = np.fmin(
            np.fmax([b0 / bb, c0 / cc, (c0 - b0 + bb - bc) / (bb - 2 * bc + cc)], 0), 1
        )
        within = (u >= 0) & (v >= 0) & (u + v <= 1)
    # The nearest place is the foot of the perpendicular, or else on one of the three edges.
    u = np.array([np.where(within, u, 0), on_ab, np.zeros_like(u), 1 - on_bc])
    v = np.array([np.where(within, v, 0), np.zeros_like(v), on_ac, on_bc])
    squared = dot(a, a) + u * (u * bb + 2 * (v * bc - b0)) + v * (v * cc - 2 * c0)
    u, v, squared = (np.take_along_axis(each, squared.argmin(0)[None], 0)[0] for each in (u, v, squared))
    return np.stack([1 - u - v, u, v], axis=-1), squared
