"""An open triangle mesh as something to compute on: blurring values at its vertices, and solving for them."""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, eye_array
from scipy.sparse.linalg import LinearOperator, cg, splu

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import (
    border_edges,
    directed_edges,
    edge_keys,
    linked_groups,
    vertex_normals,
)
from toothstudio.geometry.vectors import cube_numbers, dot

_BAND = 1.0


def in_bands(mesh: Mesh) -> Mesh:
    """With its vertices in reading order, in which the pictures are sampled with far fewer cache misses."""
    order = np.lexsort((mesh.vertices[:, 0], mesh.vertices[:, 1] // _BAND))
    return Mesh(mesh.vertices[order], np.argsort(order)[mesh.faces])


class Sheet:
    """The triangles stay while the vertices move. Edges run both ways, from `starts` to `ends`."""

    def __init__(self, mesh: Mesh) -> None:
        self.faces, count = mesh.faces, len(mesh.vertices)
        edges = directed_edges(mesh.faces)
        both = np.concatenate([edges, edges[:, ::-1]]).astype(np.int32)
        self.links = csr_array((np.ones(len(both), np.float32), tuple(both.T)), shape=(count, count))
        self.links.data[:] = 1
        self.starts = np.repeat(np.arange(count), np.diff(self.links.indptr))
        self.ends = self.links.indices
        self.mean = csr_array(diags_array(1 / self.links.sum(1)) @ self.links)
        self.mean.sort_indices()
        self.inner = np.ones(count, np.float32)
        self.inner[border_edges(mesh.faces)] = 0
        self.place(mesh.vertices.astype(np.float32))

    def place(self, points: np.ndarray) -> None:
        self.points = points
        self.normals = vertex_normals(Mesh(points, self.faces)).astype(np.float32)
        self.spans = points.take(self.ends, 0) - points.take(self.starts, 0)
        self.squares = dot(self.spans, self.spans)
        self.spacing = float(np.sqrt(self.squares.mean()))

    def on_edges(self, values: np.ndarray) -> csr_array:
        return csr_array((values, self.links.indices, self.links.indptr), shape=self.links.shape)

    def edge_means(self, values: np.ndarray) -> np.ndarray:
        return self.on_edges(values * self.mean.data).sum(1)

    @cached_property
    def laplacian(self) -> csr_array:
        return csr_array(self.mean - eye_array(len(self.points), dtype=np.float32))

    @cached_property
    def _from_patches(self) -> csr_array:
        """Spreads one value for each patch, a connected piece about five edges across, over the vertices."""
        cubes = cube_numbers(self.points / (5 * self.spacing))
        count, edges = len(cubes), np.c_[self.starts, self.ends]
        patches = linked_groups(count, edges[cubes[self.starts] == cubes[self.ends]])
        return self.mean @ (self.mean @ csr_array((np.ones(count, np.float32), (np.arange(count), patches))))

    def solve(self, matrix: csr_array, right: np.ndarray) -> np.ndarray:
        """A positive definite system over the vertices. Its broad part is solved exactly, on the patches."""
        up, diagonal = self._from_patches, matrix.diagonal()
        down = csr_array(up.T)
        coarse = csc_array(down @ matrix @ up, dtype=float)
        coarse.setdiag(1.0001 * coarse.diagonal())  # Small patches side by side may spread alike.
        broad = splu(coarse, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

        def guess(rest: np.ndarray) -> np.ndarray:
            return rest / diagonal + up @ broad.solve(down @ rest).astype(np.float32)

        return cg(matrix, right, M=LinearOperator(matrix.shape, guess, dtype=np.float32), maxiter=25)[0]

    def umbrella(self) -> np.ndarray:
        """From each vertex to the middle of its neighbours."""
        return self.mean @ self.points - self.points

    def blurred(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """Along the surface, so never across a cleft."""
        steps = 2 * sigma**2 / self.spacing**2
        count = int(steps / 0.8) + 1
        share = np.float32(steps / count)
        for _ in range(count):
            values = (1 - share) * values + share * (self.mean @ values)
        return values

    def relax(self, flattening: np.ndarray | float = 0) -> None:
        """Even out the triangles. The shape stays, except as far as `flattening` is 1."""
        pull = self.umbrella()
        bends = dot(pull, self.normals) * (1 - flattening)
        self.place(self.points + 0.7 * (pull - bends[:, None] * self.normals) * self.inner[:, None])

    def subdivided(self) -> "Sheet":
        edges = directed_edges(self.faces)
        _, first, number = np.unique(edge_keys(edges), return_index=True, return_inverse=True)
        ends, normals = self.points[edges[first]], self.normals[edges[first]]
        bulge = dot(ends[:, 0] - ends[:, 1], normals[:, 0] - normals[:, 1]) / 8
        middles = ends.mean(1) + bulge[:, None] * normals.mean(1)
        corners = np.c_[self.faces, len(self.points) + number.reshape(-1, 3)]
        faces = corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
        return Sheet(in_bands(Mesh(np.concatenate([self.points, middles]), faces)))
