"""What a search for closest points needs to know of a mesh.

Corners are kept as corner × axis × face in single precision, on which NumPy is several times faster.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges, edge_keys

_FINE_MM = 0.15
"""Most faces under this radius stay whole: on a fine mesh, halving costs more than it saves."""
_BORDER_BEND = 1e6


class SurfaceIndex:
    def __init__(self, mesh: Mesh, face_normals: np.ndarray, area: float) -> None:
        middle = mesh.vertices[mesh.faces[0, 0]]
        columns = np.ascontiguousarray((mesh.vertices - middle).T, np.float32)
        faces, normals = np.ascontiguousarray(mesh.faces.T), np.ascontiguousarray(face_normals.T, np.float32)
        corners = np.stack([columns.take(corner, 1) for corner in faces])
        with ThreadPoolExecutor(1) as pool:
            shape = pool.submit(self._find_shape, mesh, faces, corners, normals)
            sites, self.site_faces, self.radius = _sites(corners, area)
            self.tree = KDTree(sites.T + middle, 24, balanced_tree=False, compact_nodes=False)
        shape.result()

    def _find_shape(self, mesh: Mesh, faces: np.ndarray, corners: np.ndarray, normals: np.ndarray) -> None:
        border = border_edges(mesh.faces)
        self.border_keys = edge_keys(np.concatenate([border, border[:, [0, 0]]]))
        blended = _vertex_normals(faces, corners, normals, len(mesh.vertices))
        self.vertex_normals = blended.T.astype(float)
        blended[:, border] = _BORDER_BEND
        self.bends = np.sqrt(np.max([_squares(blended.take(corner, 1) - normals) for corner in faces], 0))
        """For each face, about the radians by which the surface round it leaves its plane."""


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...ij->...j", vectors, vectors)


def _vertex_normals(faces: np.ndarray, corners: np.ndarray, normals: np.ndarray, count: int) -> np.ndarray:
    """Weighted by angle, which tells inside from outside even at a sharp corner."""
    sides = corners[[1, 2, 0]] - corners
    sides /= np.sqrt(_squares(sides))[:, None] + 1e-30
    angles = np.arccos(np.clip(-np.einsum("kij,kij->kj", sides, sides[[2, 0, 1]]), -1, 1))
    sums = np.array(
        [np.bincount(faces.ravel(), (angles * axis).ravel(), count) for axis in normals], np.float32
    )
    return sums / (np.sqrt(_squares(sums)) + 1e-30)


def _sites(corners: np.ndarray, area: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Points that stand for the faces, the face of each, and the radius within which they cover them.

    Large faces, as on a cast's base, are halved until they are no larger than the rest.
    """

    def centres_and_radii(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = corners.sum(0) / 3
        return centres, np.sqrt(_squares(corners - centres).max(0))

    centres, radii = centres_and_radii(corners)
    usual, large = np.quantile(radii[:: 1 + len(radii) // 50_000], [0.5, 0.95]).tolist()
    radius = max(1.1 * usual, 0.7 * (area / len(radii)) ** 0.5, min(large, _FINE_MM))
    faces = np.arange(len(radii))
    sites, site_faces = [], []
    while len(faces):
        small = radii <= radius
        sites.append(centres.compress(small, 1))
        site_faces.append(faces[small])
        corners, faces = corners.compress(~small, 2), np.tile(faces[~small], 2)
        longest = _squares(corners[[1, 2, 0]] - corners).argmax(0)
        a, b, c = np.take_along_axis(corners, (longest + np.arange(3)[:, None, None]) % 3, 0)
        corners = np.concatenate([np.stack([end, (a + b) / 2, c]) for end in (a, b)], 2)
        centres, radii = centres_and_radii(corners)
    return np.concatenate(sites, 1), np.concatenate(site_faces), radius
