"""A document's meshes, made ready to draw. Built in the background, then used on the GUI thread alone."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyvista as pv
from scipy.spatial import KDTree
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals, vtkQuadricClustering

from toothstudio.case.record import Crop, Point, Tooth
from toothstudio.case.teeth import current_teeth, fused_teeth
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, border_edges, face_areas
from toothstudio.teeth.sizes import Arch

from .documents import Document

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
    is_closed: bool

    @property
    def centre(self) -> np.ndarray:
        return self.bounds.mean(0)

    def spans(self, point: Point, normal: np.ndarray) -> bool:
        """Whether a plane passes through its box."""
        return bool(abs((self.centre - point) @ normal) < np.ptp(self.bounds, axis=0) @ np.abs(normal) / 2)

    def crossing(self, start: np.ndarray, end: np.ndarray) -> float:
        """The share of the way from `start` to `end` at which this is first met, or infinity."""
        share: Any = reference(0.0)
        spare: Any = ([0.0] * 3, [0.0] * 3, reference(0))
        met = self.locator.IntersectWithLine(start.tolist(), end.tolist(), 1e-9, share, *spare)
        return float(share) if met else np.inf

    def value_at(self, values: np.ndarray, point: np.ndarray) -> float:
        """Between the values at the corners of the triangle that holds a point."""
        face: Any = reference(0)
        spare: Any = (reference(0), reference(0.0))
        self.locator.FindClosestPoint(point.tolist(), [0.0] * 3, face, *spare)
        corners = self.mesh.faces[int(face)]
        arms = self.mesh.vertices[corners] - point
        weights = np.linalg.norm(np.cross(arms[[1, 2, 0]], arms[[2, 0, 1]]), axis=1) + 1e-12
        return float(np.average(values[corners], weights=weights))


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

    @cached_property
    def teeth(self) -> dict[str, Tooth]:
        """Cropped away or not. During a job the case's own, if any, are those being replaced."""
        return current_teeth(self.document.case) if self.document.case and not self.is_preview else {}

    @cached_property
    def fused(self) -> list[str]:
        """The teeth that have a scanned crown."""
        return list(fused_teeth(self.document.case)) if self.document.case and self.teeth else []

    @cached_property
    def is_closed(self) -> bool:
        return all(surface.is_closed for surface in self.surfaces.values())

    @property
    def is_cropped(self) -> bool:
        return any(isinstance(edit, Crop) for edit in self.document.edits)

    @property
    def tooth_names(self) -> list[str]:
        return list(self.surfaces if self.is_preview else self.teeth)

    @cached_property
    def has_arch(self) -> bool:
        return Arch.through(self.teeth) is not None

    def centre_of(self, name: str) -> np.ndarray:
        """A point on a tooth's axis, within what a crop has left of it."""
        middle, tooth = self.surfaces[name].centre, self.teeth.get(name)
        return (
            tooth.centre + np.multiply(tooth.axis, (middle - tooth.centre) @ tooth.axis) if tooth else middle
        )

    def has(self, attribute: str) -> bool:
        return bool(self.surfaces) and all(attribute in s.mesh.attributes for s in self.surfaces.values())


def joint_bounds(surfaces: Iterable[Surface]) -> np.ndarray:
    corners = np.concatenate([surface.bounds for surface in surfaces])
    return np.stack([corners.min(0), corners.max(0)])


def build_scene(document: Document, check: Callable[[], None], earlier: Scene | None = None) -> Scene:
    """`check` raises if the work is no longer wanted. Surfaces that `earlier` has already are kept."""
    kept = earlier.surfaces if earlier and not earlier.is_preview else {}
    if earlier and kept and earlier.document.shape == document.shape:
        return Scene(document, kept)
    meshes = document.meshes()
    cell, surfaces = light_cell(meshes.values()), {}
    for name, mesh in meshes.items():
        check()
        same = next((surface for surface in kept.values() if _alike(surface.mesh, mesh)), None)
        if same:
            surfaces[name] = same if same.name == name else replace(same, name=name)
        else:
            surfaces[name] = build_surface(name, mesh, cell)
    return Scene(document, surfaces)


def light_cell(meshes: Collection[Mesh]) -> float:
    if sum(len(mesh.faces) for mesh in meshes) <= 1.5 * DRAG_TRIANGLES:
        return 0.0
    area = sum(face_areas(mesh).sum() for mesh in meshes)
    return np.sqrt(2.7 * area / DRAG_TRIANGLES)  # Clustering leaves about 2.7 triangles a square cell.


def _alike(one: Mesh, other: Mesh) -> bool:
    ours, theirs = ({"vertices": m.vertices, "faces": m.faces, **m.attributes} for m in (one, other))
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)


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
    return Surface(name, mesh, mesh.bounds, full, light, nearest, locator, not len(border_edges(mesh.faces)))


def _polydata(vertices: Any, faces: np.ndarray) -> pv.PolyData:
    return pv.PolyData.from_regular_faces(vertices.astype(np.float32), faces, deep=True)


def _filtered(algorithm: Any, shape: pv.PolyData) -> pv.PolyData:
    algorithm.SetInputData(shape)
    algorithm.Update()
    return pv.PolyData(algorithm.GetOutput())
