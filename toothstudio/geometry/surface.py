"""Closest points on a mesh, and points spread evenly over it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, border_edges, edge_keys

_TESTS_AT_ONCE = 100_000
_MOST_CANDIDATES = 96
_QUICK_ERROR_MM = 0.005


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(dot(vectors, vectors))[..., None] + 1e-30)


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
        self._running_area = np.cumsum(np.linalg.norm(vectors, axis=1))
        self.area = float(self._running_area[-1])
        self.opening = float(np.linalg.norm(vectors.sum(0))) / self.area
        """0 for a closed surface, 1 for a flat sheet."""
        self._parts: _Index | None = None

    @property
    def is_closed(self) -> bool:
        return not len(self.index.border_keys)

    @property
    def index(self) -> "_Index":
        """Built when first needed, since sampling does without."""
        self._parts = self._parts or _Index(self.mesh, self._face_normals, self.area)
        return self._parts

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points that each stand for the same area, shuffled but the same every time, and their normals."""
        random = np.random.default_rng(0)
        places = (random.permutation(count) + random.random(count)) / count
        faces = np.searchsorted(self._running_area, places * self.area)
        weights = random.dirichlet(np.ones(3), count)
        points = np.einsum("ij,ijk->ik", weights, self.mesh.vertices[self.mesh.faces[faces]])
        return points, self._face_normals[faces]

    def nearly_closest(self, points: np.ndarray) -> Closest:
        """Within about 0.01 mm, and far quicker: where a mesh is flat, the nearest face's plane serves."""
        index = self.index
        reach, sites = index.tree.query(points, workers=-1)
        faces = index.site_faces[sites]
        normals = self._face_normals[faces]
        signed = dot(points - index.tree.data[sites], normals)
        found = Closest(points - signed[:, None] * normals, normals, signed, np.zeros(len(points), bool))
        rest = np.flatnonzero((reach**2 - signed**2 > (1.5 * index.radius) ** 2) | ~index.is_flat[faces])
        with ThreadPoolExecutor(2) as pool:
            halves = np.array_split(rest, 2)
            for some, exact in zip(
                halves, pool.map(lambda some: self.closest(points[some]), halves), strict=True
            ):
                for name, values in vars(exact).items():
                    getattr(found, name)[some] = values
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

    def _search(self, points: np.ndarray, candidates: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best of the nearest faces, the barycentric place on it, and whether none further can win."""
        reach, sites = self.index.tree.query(points, candidates)
        faces = self.index.site_faces[np.minimum(sites, len(self.index.site_faces) - 1)]
        weights, squared = _closest_to_origin(
            self.mesh.vertices[self.mesh.faces[faces]] - points[:, None, None]
        )
        best = np.arange(len(points)), squared.argmin(1)
        return faces[best], weights[best], reach[:, -1] ** 2 >= squared[best] + self.index.radius**2


class _Index:
    def __init__(self, mesh: Mesh, face_normals: np.ndarray, area: float) -> None:
        self._faces, self._face_normals = mesh.faces, face_normals
        with ThreadPoolExecutor(1) as pool:
            border = pool.submit(border_edges, mesh.faces)
            corners = mesh.vertices[mesh.faces]
            normals = pool.submit(_vertex_normals, mesh, corners, face_normals)
            sites, self.site_faces, self.radius = _sites(corners, area)
            self.tree = KDTree(sites, balanced_tree=False, compact_nodes=False)
        self.vertex_normals, self._border = normals.result(), border.result()
        self.border_keys = edge_keys(np.concatenate([self._border, self._border[:, [0, 0]]]))

    @cached_property
    def is_flat(self) -> np.ndarray:
        """For each face, whether its plane stands for the surface all round it."""
        normals = self.vertex_normals.astype(np.float32)
        normals[self._border] = 0
        agreement = np.min([dot(normals[corner], self._face_normals) for corner in self._faces.T], axis=0)
        return agreement > np.cos(min(_QUICK_ERROR_MM / self.radius, 0.2))


def _vertex_normals(mesh: Mesh, corners: np.ndarray, face_normals: np.ndarray) -> np.ndarray:
    """Weighted by angle, which tells inside from outside even at a sharp corner."""
    sides = unit_vectors(np.roll(corners, -1, axis=1) - corners)
    angles = np.arccos(np.clip(-dot(sides, np.roll(sides, 1, axis=1)), -1, 1))
    sums = [
        np.bincount(mesh.faces.ravel(), (angles * column[:, None]).ravel(), len(mesh.vertices))
        for column in face_normals.T
    ]
    return unit_vectors(np.stack(sums, axis=1))


def _sites(corners: np.ndarray, area: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Points that stand for the faces, the face of each, and the radius within which they cover them.

    Large faces, as on a cast's base, are halved until they are no larger than the rest.
    """

    def centres_and_radii(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
        spokes = (corners[:, k] - centres for k in range(3))
        return centres, np.sqrt(np.max([dot(spoke, spoke) for spoke in spokes], axis=0))

    centres, radii = centres_and_radii(corners)
    radius = max(1.1 * float(np.median(radii)), 0.7 * (area / len(corners)) ** 0.5)
    faces = np.arange(len(corners))
    sites, site_faces = [], []
    while len(faces):
        small = radii <= radius
        sites.append(centres[small])
        site_faces.append(faces[small])
        corners, faces = corners[~small], np.tile(faces[~small], 2)
        sides = np.roll(corners, -1, axis=1) - corners
        a, b, c = (corners[np.arange(len(corners)), (dot(sides, sides).argmax(1) + k) % 3] for k in range(3))
        corners = np.concatenate([np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b)])
        centres, radii = centres_and_radii(corners)
    return np.concatenate(sites), np.concatenate(site_faces), radius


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
