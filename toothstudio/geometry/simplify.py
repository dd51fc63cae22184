"""Closed meshes as solids, and with fewer triangles where they are flat."""

from collections.abc import Iterable

import numpy as np
from manifold3d import Manifold, Mesh64, OpType

from toothstudio.geometry.mesh import Mesh

_APART_MM = 0.001


def simplified(solid: Mesh, tolerance_mm: float) -> Mesh:
    """A closed mesh, still closed, that has moved by less than the tolerance. Attributes are dropped."""
    return as_mesh(as_solid(solid), tolerance_mm)


def as_solid(mesh: Mesh) -> Manifold:
    """A closed mesh, to be joined to others or cut by them."""
    return Manifold(Mesh64(np.array(mesh.vertices, float), np.array(mesh.faces, np.uint64, order="C")))


def as_mesh(solid: Manifold, tolerance_mm: float = _APART_MM) -> Mesh:
    """Without the slivers that a cut leaves, which STL's single precision would break."""
    lighter = solid.as_original().simplify(tolerance_mm).to_mesh64()
    return _unpinched(Mesh(np.array(lighter.vert_properties), np.array(lighter.tri_verts, np.int64)))


def joined(solids: Iterable[Manifold]) -> Manifold:
    return Manifold.batch_boolean(list(solids), OpType.Add)


def solid_balls(balls: np.ndarray) -> Manifold:
    """Rows of x, y, z and radius."""
    return joined(Manifold.sphere(radius, 36).translate(centre) for *centre, radius in balls.tolist())


def _unpinched(mesh: Mesh) -> Mesh:
    """Cutting a thin neck leaves two vertices in one place, which STL would weld into a broken edge."""
    from scipy.spatial import KDTree  # SciPy takes longer to load than most commands take to run.

    vertices = mesh.vertices.copy()
    for index in np.unique(KDTree(vertices).query_pairs(_APART_MM / 4, output_type="ndarray")):
        way = mesh.vertices[mesh.faces[(mesh.faces == index).any(1)]].mean((0, 1)) - vertices[index]
        vertices[index] += _APART_MM * way / (np.linalg.norm(way) + 1e-30)
    return Mesh(vertices, mesh.faces)
