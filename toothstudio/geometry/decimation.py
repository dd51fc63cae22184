"""Fewer triangles for an export, and how far that moved the surface."""

from collections.abc import Iterator

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.simplify import simplified
from toothstudio.geometry.surface import Surface, with_attributes_of

_SHARES_KEPT = (0.03, 0.06, 0.12, 0.25, 0.5, 0.75)


def decimated(mesh: Mesh, tolerance_mm: float) -> tuple[Mesh, float]:
    """A lighter mesh within the tolerance, and its largest measured distance from the given one."""
    original = Surface(mesh)
    # Both libraries only estimate their error, so each result is measured.
    solids = (simplified(mesh, factor * tolerance_mm) for factor in (2, 1, 0.5))
    for lighter in solids if original.is_closed else _lighter_sheets(mesh):
        if len(lighter.faces):
            ours = np.concatenate([lighter.vertices, lighter.vertices[lighter.faces].mean(1)])
            distances = (Surface(lighter).closest(mesh.vertices), original.closest(ours))
            if (error := max(float(np.abs(found.signed).max()) for found in distances)) <= tolerance_mm:
                return with_attributes_of(lighter, mesh), error
    return mesh, 0.0


def _lighter_sheets(mesh: Mesh) -> Iterator[Mesh]:
    import pyvista as pv  # Slow to load, and closed meshes do without.

    shape = pv.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
    for share in _SHARES_KEPT:
        lighter = shape.decimate(1 - share, volume_preservation=True)
        yield Mesh(np.array(lighter.points, float), np.array(lighter.regular_faces, np.int64))
