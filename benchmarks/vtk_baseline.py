"""Our curvature and error map beside VTK's own filters, on the same meshes in memory.

python benchmarks/vtk_baseline.py

Making VTK's data from the arrays is not timed. Its curvature is of one ring of triangles, and ours at a
scale of 0.5 mm. Its distances are at the vertices of both meshes. Ours are at the first mesh's vertices, and
at 20,000 points on each surface for the figures.
"""

import json
import time
from collections.abc import Callable

import numpy as np
import pyvista as pv
import trimesh
from vtkmodules.vtkFiltersGeneral import vtkCurvatures, vtkDistancePolyDataFilter

from toothstudio import Mesh, compare_meshes, curvature

SIZES = {"small": (20_000, 300), "large": (1_000_000, 5000)}
"""Triangles and square millimetres: a tooth, and an intra-oral scan of one jaw."""

Seconds = dict[str, float]


def best_time(work: Callable[[], object], repeats: int) -> Seconds:
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return dict(zip(("seconds", "cpu_seconds"), np.min(times, axis=0).round(4).tolist(), strict=True))


def our_curvature(mesh: Mesh, repeats: int = 3) -> Seconds:
    return best_time(lambda: curvature(mesh), repeats)


def vtk_curvature(mesh: Mesh, repeats: int = 3) -> Seconds:
    shapes = [_poly_data(mesh) for _ in range(repeats)]  # VTK would keep the links that it builds on one.

    def run() -> None:
        mean = vtkCurvatures(input_data=shapes.pop())
        mean.SetCurvatureTypeToMean()
        mean.Update()

    return best_time(run, repeats)


def our_error_map(mesh: Mesh, reference: Mesh, repeats: int = 3) -> Seconds:
    return best_time(lambda: compare_meshes(mesh, reference, align=False), repeats)


def vtk_error_map(mesh: Mesh, reference: Mesh, repeats: int = 2) -> Seconds:
    pairs = [(_poly_data(mesh), _poly_data(reference)) for _ in range(repeats)]

    def run() -> None:
        distances = vtkDistancePolyDataFilter(
            compute_second_distance=True, compute_cell_center_distance=False
        )
        for port, shape in enumerate(pairs.pop()):
            distances.SetInputData(port, shape)
        distances.Update()

    return best_time(run, repeats)


def mesh_pair(triangles: int, area_mm2: float) -> tuple[Mesh, Mesh]:
    """A bumpy closed surface, and a like one, about 0.1 mm off, that is cut into other triangles."""
    meshes = []
    for phase, count in ((0.0, triangles), (0.1, 0.97 * triangles)):
        rows = round((count / 6) ** 0.5)
        tube = (area_mm2 / 12 / np.pi**2) ** 0.5
        ring = trimesh.creation.torus(3 * tube, tube, major_sections=3 * rows, minor_sections=rows)
        bumps = 0.4 * np.sin(ring.vertices[:, [1, 2, 0]] + 3 * phase)
        meshes.append(Mesh(np.array(ring.vertices + bumps), np.array(ring.faces)))
    return meshes[0], meshes[1]


def _poly_data(mesh: Mesh) -> pv.PolyData:
    return pv.PolyData.from_regular_faces(mesh.vertices, mesh.faces, deep=True)


def main() -> None:
    for name, size in SIZES.items():
        mesh, reference = mesh_pair(*size)
        figures = {
            "curvature": {"ours": our_curvature(mesh), "vtk": vtk_curvature(mesh)},
            "error map": {"ours": our_error_map(mesh, reference), "vtk": vtk_error_map(mesh, reference)},
        }
        for what, times in figures.items():
            print(f"{name}, {len(mesh.faces)} triangles, {what}:", json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
