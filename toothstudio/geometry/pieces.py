"""Taking meshes apart and putting them together."""

from collections.abc import Iterable

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.vectors import dot, unit_vectors

_FACES_AT_ONCE = 10_000
"""Few enough to stay in the processor's cache."""


def empty_mesh() -> Mesh:
    return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int64))


def with_faces(mesh: Mesh, faces: np.ndarray) -> Mesh:
    """The given faces over the mesh's vertices, without the vertices that they leave unused."""
    used = np.zeros(len(mesh.vertices), bool)
    used[faces] = True
    attributes = {name: values[used] for name, values in mesh.attributes.items()}
    return Mesh(mesh.vertices.compress(used, 0), (np.cumsum(used) - 1).take(faces), attributes)


def merge_meshes(meshes: Iterable[Mesh]) -> Mesh:
    """Several meshes as one, with the attributes that they all have."""
    parts = list(meshes) or [empty_mesh()]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    shared = [name for name in parts[0].attributes if all(name in part.attributes for part in parts)]
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)]),
        {name: np.concatenate([part.attributes[name] for part in parts]) for name in shared},
    )


def area_vectors(mesh: Mesh) -> np.ndarray:
    """Each face's normal times its area."""
    columns, vectors = np.ascontiguousarray(mesh.vertices.T), [np.empty((0, 3), mesh.vertices.dtype)]
    for start in range(0, len(mesh.faces), _FACES_AT_ONCE):
        corners = columns.take(mesh.faces[start : start + _FACES_AT_ONCE].T, 1)
        (a, d), (b, e), (c, f) = corners[:, 1:] - corners[:, :1]
        vectors.append(np.column_stack([b * f - c * e, c * d - a * f, a * e - b * d]) / 2)
    return np.concatenate(vectors)


def face_areas(mesh: Mesh) -> np.ndarray:
    vectors = area_vectors(mesh)
    return np.sqrt(dot(vectors, vectors))


def at_vertices(mesh: Mesh, of_faces: np.ndarray) -> np.ndarray:
    """For each vertex, the sum of its faces' rows."""
    corners, count = mesh.faces.ravel(), len(mesh.vertices)
    return np.column_stack([np.bincount(corners, column.repeat(3), count) for column in of_faces.T])


def vertex_normals(mesh: Mesh) -> np.ndarray:
    """Weighted by area."""
    return unit_vectors(at_vertices(mesh, area_vectors(mesh)))


def mesh_volume(mesh: Mesh) -> float:
    """The volume inside a closed mesh. It is negative if the normals point in."""
    return float(np.vdot(area_vectors(mesh), mesh.vertices[mesh.faces[:, 0]]) / 3)


def principal_extents(points: np.ndarray) -> np.ndarray:
    """Length, width and height along the points' own axes, longest first, whatever their pose."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    return np.sort(np.ptp(axes.T @ points.T, axis=1))[::-1]


def inside_out(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces[:, ::-1], mesh.attributes)


def directed_edges(faces: np.ndarray) -> np.ndarray:
    """Start and end of each face's three edges. Edge k of face f is row 3f + k."""
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2)


def edge_keys(edges: np.ndarray) -> np.ndarray:
    """One number for each edge, the same in both directions."""
    start, end = edges.astype(np.int64, copy=False).T
    return np.minimum(start, end) << 32 | np.maximum(start, end)


def border_edges(faces: np.ndarray) -> np.ndarray:
    """The directed edges that belong to one face only."""
    # Round an inner vertex, each neighbour comes once as the next corner and once as the one before.
    marks = np.random.default_rng(0).integers(1 << 31, size=faces.max(initial=0) + 1).astype(float)
    own = marks.take(faces.T)
    sums = sum(np.bincount(faces[:, k], own[k - 2] - own[k - 1], len(marks)) for k in range(3))
    unbalanced = np.not_equal(sums, 0)
    edges = directed_edges(faces[unbalanced.take(faces.T).any(0)])
    edges = edges[unbalanced[edges].all(1)]
    _, edge, uses = np.unique(edge_keys(edges), return_inverse=True, return_counts=True)
    return edges[uses[edge] == 1]


def linked_groups(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` items, the number of its group, given the pairs that belong together."""
    # SciPy takes longer to load than most commands take to run.
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def piece_numbers(mesh: Mesh) -> np.ndarray:
    """For each face, the number of the connected piece that it belongs to."""
    return linked_groups(len(mesh.vertices), mesh.faces[:, [0, 1, 0, 2]].reshape(-1, 2))[mesh.faces[:, 0]]


def largest_piece(mesh: Mesh) -> Mesh:
    """The connected piece with the most area."""
    if not len(mesh.faces):
        return mesh
    pieces = piece_numbers(mesh)
    return with_faces(mesh, mesh.faces[pieces == np.bincount(pieces, face_areas(mesh)).argmax()])
