"""Fewer triangles where a surface is flat."""

import numpy as np
from manifold3d import Manifold, Mesh64
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.surface import unit_vectors

_APART_MM = 0.001


def simplified(solid: Mesh, tolerance_mm: float) -> Mesh:
    """A closed mesh, still closed, that has moved by less than the tolerance. Attributes are dropped."""
    whole = Manifold(Mesh64(np.array(solid.vertices, float), solid.faces.astype(np.uint64)))
    lighter = whole.simplify(tolerance_mm).to_mesh64()
    return _unpinched(Mesh(np.array(lighter.vert_properties), np.array(lighter.tri_verts, np.int64)))


def _unpinched(mesh: Mesh) -> Mesh:
    """Cutting a thin neck leaves two vertices in one place, which STL would weld into a broken edge."""
    vertices = mesh.vertices.copy()
    for index in np.unique(KDTree(vertices).query_pairs(_APART_MM / 4, output_type="ndarray")):
        way = mesh.vertices[mesh.faces[(mesh.faces == index).any(1)]].mean((0, 1)) - vertices[index]
        vertices[index] += _APART_MM * unit_vectors(way)
    return Mesh(vertices, mesh.faces)
