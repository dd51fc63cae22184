"""Taking meshes apart and putting them together."""

from collections.abc import Iterable

import numpy as np

from toothstudio.geometry.mesh import Mesh


def empty_mesh() -> Mesh:
    return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int64))


def with_faces(mesh: Mesh, faces: np.ndarray) -> Mesh:
    """The given faces over the mesh's vertices, without the vertices that they leave unused."""
    used = np.zeros(len(mesh.vertices), bool)
    used[faces] = True
    attributes = {name: values[used] for name, values in mesh.attributes.items()}
    return Mesh(mesh.vertices[used], (np.cumsum(used) - 1)[faces], attributes)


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
    a, b, c = (mesh.vertices.take(corner, 0) for corner in mesh.faces.T)
    return np.cross(b - a, c - a) / 2


def face_areas(mesh: Mesh) -> np.ndarray:
    return np.linalg.norm(area_vectors(mesh), axis=1)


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
    edges = directed_edges(faces)
    keys = edge_keys(edges)
    ranked = np.sort(keys)
    changes = np.diff(ranked, prepend=-1, append=-1) != 0
    single = ranked[changes[:-1] & changes[1:]]
    at_border = np.zeros(faces.max(initial=0) + 1, bool)
    at_border[single >> 32] = at_border[single & 0xFFFFFFFF] = True
    near = np.flatnonzero(at_border[edges[:, 0]])
    return edges[near[np.isin(keys[near], single)]]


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
