"""A document's meshes, made ready to draw. Built in the background, then used on the GUI thread alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyvista as pv
from scipy.spatial import KDTree
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals, vtkQuadricClustering

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, face_areas

from .documents import Document
from .state import Jaw

# Software OpenGL draws about this many triangles at a rate that follows the mouse.
DRAG_TRIANGLES = 40_000


@dataclass(frozen=True, eq=False)
class Surface:
    name: str
    mesh: Mesh
    bounds: np.ndarray
    full: pv.PolyData
    light: pv.PolyData
    """Stands in for `full` while the view is dragged."""
    light_vertices: np.ndarray
    """For each vertex of `light`, the nearest of `full`."""
    locator: vtkStaticCellLocator

    @property
    def centre(self) -> np.ndarray:
        return self.bounds.mean(0)

    def crossing(self, start: np.ndarray, end: np.ndarray) -> float:
        """The share of the way from `start` to `end` at which this is first met, or infinity."""
        share: Any = reference(0.0)
        spare: Any = ([0.0] * 3, [0.0] * 3, reference(0))
        met = self.locator.IntersectWithLine(start.tolist(), end.tolist(), 1e-9, share, *spare)
        return float(share) if met else np.inf


@dataclass(frozen=True, eq=False)
class Scene:
    document: Document
    surfaces: dict[str, Surface]
    expected_bounds: np.ndarray | None = None
    """While a job is still adding teeth: where they will lie, so that the views can hold still."""

    @property
    def is_preview(self) -> bool:
        return self.expected_bounds is not None

    @property
    def bounds(self) -> np.ndarray:
        return joint_bounds(self.surfaces.values()) if self.expected_bounds is None else self.expected_bounds

    @property
    def teeth(self) -> dict[str, dict[str, Any]]:
        """What was found about each tooth, cropped away or not."""
        if self.is_preview:  # The case's own findings, if any, are about the teeth being replaced.
            return {name: {} for name in self.surfaces}
        return self.document.case.findings("surface").get("teeth", {}) if self.document.case else {}

    def has(self, attribute: str) -> bool:
        return bool(self.surfaces) and all(attribute in s.mesh.attributes for s in self.surfaces.values())


def joint_bounds(surfaces: Iterable[Surface]) -> np.ndarray:
    corners = np.concatenate([surface.bounds for surface in surfaces])
    return np.stack([corners.min(0), corners.max(0)])


def jaw_of(name: str) -> Jaw | None:
    if not name.isdigit():
        return None
    return "upper" if name[0] in "1256" else "lower"


def side_of(number: str) -> str:
    return "right" if number[0] in "1458" else "left"


def short_name(name: str) -> str:
    return name.replace("unnumbered-", "?")


def build_scene(document: Document, check: Callable[[], None]) -> Scene:
    """`check` raises if the work is no longer wanted."""
    meshes = document.meshes()
    cell = 0.0
    if sum(len(mesh.faces) for mesh in meshes.values()) > 1.5 * DRAG_TRIANGLES:
        area = sum(face_areas(mesh).sum() for mesh in meshes.values())
        cell = np.sqrt(2.7 * area / DRAG_TRIANGLES)  # Clustering leaves about 2.7 triangles a square cell.
    surfaces = {}
    for name, mesh in meshes.items():
        check()
        surfaces[name] = build_surface(name, mesh, cell)
    return Scene(document, surfaces)


def build_surface(name: str, mesh: Mesh, cell: float) -> Surface:
    """The light copy keeps one vertex in each `cell`, or all of them if that is 0."""
    shape = _polydata(mesh.vertices, mesh.faces)
    full = _filtered(vtkPolyDataNormals(splitting=False, consistency=False), shape)
    light, nearest = full, np.arange(len(mesh.vertices))
    if cell:
        clustering = vtkQuadricClustering(use_input_points=True, auto_adjust_number_of_divisions=False)
        clustering.SetDivisionSpacing(cell, cell, cell)
        if (coarse := _filtered(clustering, shape)).n_points:
            nearest = KDTree(mesh.vertices, balanced_tree=False).query(coarse.points)[1]
            normals, faces = full.point_data["Normals"][nearest], coarse.regular_faces
            # Clustering turns a few triangles over, and those would be drawn dark.
            over = np.vecdot(area_vectors(Mesh(coarse.points, faces)), normals[faces[:, 0]]) < 0
            light = _polydata(coarse.points, np.where(over[:, None], faces[:, ::-1], faces))
            light.point_data.active_normals = normals
    locator = vtkStaticCellLocator(data_set=shape)
    locator.BuildLocator()
    return Surface(name, mesh, mesh.bounds, full, light, nearest, locator)


def _polydata(vertices: Any, faces: np.ndarray) -> pv.PolyData:
    return pv.PolyData.from_regular_faces(vertices.astype(np.float32), faces, deep=True)


def _filtered(algorithm: Any, shape: pv.PolyData) -> pv.PolyData:
    algorithm.SetInputData(shape)
    algorithm.Update()
    return pv.PolyData(algorithm.GetOutput())
