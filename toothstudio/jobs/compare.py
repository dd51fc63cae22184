"""Measuring a mesh against a reference."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.alignment import Aligner, polished, rms_radius
from toothstudio.geometry.colouring import ERROR_LIMIT_MM
from toothstudio.geometry.deviation import Deviation, deviation, signed_distances
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import inside_out
from toothstudio.geometry.repair import SHEET_OPENING
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot
from toothstudio.io.meshes import MeshUnitError, Unit, read_mesh
from toothstudio.jobs.export import write_signed_map

MeshSource = str | PathLike[str] | Mesh

_LEAST_OVERLAP = 0.3
_LEAST_REGION_MM2 = 20


@dataclass(frozen=True, eq=False)
class Comparison(Deviation):
    """The figures are distances from the mesh to the reference. `reverse` holds those the other way."""

    reverse: Deviation
    signed_mm: np.ndarray
    """For each vertex of `mesh`: positive outside the reference, NaN where there is none to measure to."""
    transform: np.ndarray
    """The rigid 4×4 map that laid `mesh` on the reference."""
    mesh: Mesh
    """The mesh that was measured, in its own coordinates."""

    def summary(self) -> dict[str, Any]:
        """The figures as JSON values, with None for any that could not be measured."""

        def figures(side: Deviation) -> dict[str, float | None]:
            values = {
                field.name: getattr(side, field.name) for field in fields(Deviation) if field.type is float
            }
            return {name: None if np.isnan(value) else round(value, 5) for name, value in values.items()}

        return {**figures(self), "reverse": figures(self.reverse), "transform": self.transform.tolist()}


def compare_meshes(
    mesh: MeshSource,
    reference: MeshSource,
    *,
    align: bool = True,
    align_on: Mesh | None = None,
    unit: Unit | None = None,
) -> Comparison:
    """Lay a mesh on a reference from any pose, unless `align` is off, and measure between the surfaces.

    `align_on` is the surface that decides the pose, such as a part of `mesh` that has not changed.
    `unit` is that of whichever file cannot be in millimetres, or of both if both could be.
    """
    given, reference = read_measurable([mesh, reference], unit)
    with ThreadPoolExecutor() as pool:
        own, other = pool.map(Surface, (given, reference))
    transform = np.eye(4)
    if align:
        transform = _rigid_fit(own, other) if align_on is None else _fit_on(align_on, own, other)
    if align and own.area <= other.area:  # The fit has indexed the larger surface, so that one stays put.
        own = Surface(given.transformed(transform))
    elif align:
        other = Surface(reference.transformed(np.linalg.inv(transform)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda surface: surface.index, (own, other)))
        own, other = _facing_alike(own, other, align)
        at_vertices = pool.submit(signed_distances, own.mesh.vertices, own, other)
        forward, reverse = pool.map(deviation, (own, other), (other, own))
    if not forward.overlap or max(forward.overlap, reverse.overlap) < _LEAST_OVERLAP:
        raise InputError(
            f"Only {forward.overlap:.0%} of the mesh lies over the reference, too little to compare. "
            + ("Check that both show the same anatomy." if align else "Let them be aligned first.")
        )
    signed = at_vertices.result()
    forward = replace(forward, max_mm=float(np.fmax.reduce(np.abs(signed), initial=forward.max_mm)))
    return Comparison(**asdict(forward), reverse=reverse, signed_mm=signed, transform=transform, mesh=given)


def write_error_map(
    comparison: Comparison,
    path: str | PathLike[str],
    *,
    limit_mm: float = ERROR_LIMIT_MM,
    overwrite: bool = False,
) -> Path:
    """Save the mesh as PLY, laid on the reference: red outside it, blue inside, grey where not measured."""
    mesh = replace(comparison.mesh, attributes={"signed_mm": comparison.signed_mm})
    return write_signed_map(mesh.transformed(comparison.transform), path, limit_mm, overwrite)


def is_unscaled(path: Path) -> bool:
    """A palate that was written before its size was set says so in its name."""
    return "unscaled" in path.stem.casefold()


def read_measurable(sources: list[MeshSource], unit: Unit | None) -> list[Mesh]:
    """Meshes in millimetres. `unit` is for the files that need one, or for all if none does."""
    paths = {index: Path(source) for index, source in enumerate(sources) if not isinstance(source, Mesh)}
    for path in paths.values():
        if is_unscaled(path):
            raise InputError(f"{path.name} has no size in millimetres. Set the palate's size first.")
    read = {}
    for index, path in paths.items() if unit else ():
        with suppress(MeshUnitError):
            read[index] = read_mesh(path)
    unread = sorted(paths.keys() - read.keys() or paths)
    with ThreadPoolExecutor() as pool:
        read |= zip(unread, pool.map(lambda index: read_mesh(paths[index], unit), unread), strict=True)
    meshes = [source if isinstance(source, Mesh) else read[index] for index, source in enumerate(sources)]
    if not all(len(mesh.faces) for mesh in meshes):
        raise InputError("An empty mesh cannot be measured.")
    return meshes


def _rigid_fit(own: Surface, other: Surface) -> np.ndarray:
    part, whole = (own, other) if own.area <= other.area else (other, own)
    points, normals = part.sample(3000)
    aligner = Aligner(whole, part.area, rms_radius(points))
    sides = (1, -1) if max(own.opening, other.opening) >= SHEET_OPENING else (1,)
    best = max((aligner.fit(points, normals * side) for side in sides), key=lambda fit: fit.score)
    return best.transform if part is own else np.linalg.inv(best.transform)


def _fit_on(region: Mesh, own: Surface, other: Surface) -> np.ndarray:
    """A small region could fit in many places, so it starts from where the whole surface fits."""
    if not len(region.faces) or (part := Surface(region)).area < _LEAST_REGION_MM2:
        raise InputError(f"The region to align on is too small. Paint at least {_LEAST_REGION_MM2} mm².")
    start = _rigid_fit(max(own, part, key=lambda surface: surface.area), other)
    points, normals = part.sample(3000)
    found = other.closest(transform_points(start, points))
    normals *= np.sign(np.median(dot(normals @ start[:3, :3].T, found.normals)))
    return polished(other, start, points, normals)


def _facing_alike(own: Surface, other: Surface, aligned: bool) -> tuple[Surface, Surface]:
    """A sheet may have been saved with either side out, so it is turned to agree with the other surface."""
    part, whole = sorted((own, other), key=lambda surface: surface.area)
    points, normals = part.sample(500)
    opposed = np.median(dot(normals, whole.closest(points).normals)) < -0.5
    if opposed and own.opening >= SHEET_OPENING:
        return Surface(inside_out(own.mesh)), other
    # In place, a solid may rightly face the reference, as a plate faces its palate.
    if opposed and aligned and other.opening >= SHEET_OPENING:
        return own, Surface(inside_out(other.mesh))
    return own, other
