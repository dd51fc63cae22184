"""Lengths, angles, the sizes of teeth and their movement, and the table that holds them."""

import csv
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from toothstudio.case.folder import SCAN_FILE, Case, changing, read_case
from toothstudio.case.meshes import cbct_meshes, mm_per_unit, original_meshes, publish, with_crops
from toothstudio.case.record import AnyEdit, Erase, Measure
from toothstudio.case.teeth import current_teeth
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.voxelise import voxelised
from toothstudio.io.volumes import nifti_grid
from toothstudio.jobs.export import write_files
from toothstudio.teeth.sizes import ToothSize, size_of
from toothstudio.worker import call_in_worker

if TYPE_CHECKING:
    from toothstudio.teeth.movement import Movements

Folder = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Measurement:
    """The distance between two points in mm, or the angle at the second of three in degrees."""

    points: np.ndarray

    @property
    def is_angle(self) -> bool:
        return len(self.points) == 3

    @property
    def value(self) -> float:
        arms = np.delete(self.points, 1, axis=0) - self.points[1]
        if not self.is_angle:
            return float(np.linalg.norm(arms))
        return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(*arms)), arms[0] @ arms[1])))

    def __str__(self) -> str:
        return f"{self.value:.1f}°" if self.is_angle else f"{self.value:.2f} mm"


def measure_edit(points: Sequence[Sequence[float]], basis: str, mm_per_unit: float = 1.0) -> Measure:
    if len(points) not in (2, 3) or any(len(point) != 3 for point in points) or not np.isfinite(points).all():
        raise InputError("A distance needs two points and an angle three, each of three numbers.")
    if not np.diff(points, axis=0).any(1).all():
        raise InputError("Two of the points are in the same place.")
    return Measure(tuple(map(tuple, np.divide(points, mm_per_unit).tolist())), basis=basis)


def measurements_among(edits: Iterable[AnyEdit], mm_per_unit: float = 1.0) -> list[Measurement]:
    found: list[Measurement] = []
    for edit in edits:
        if isinstance(edit, Erase):
            found.clear()
        elif isinstance(edit, Measure):
            found.append(Measurement(np.multiply(edit.points, mm_per_unit)))
    return found


def measurements(case: Case) -> list[Measurement]:
    """Those that were saved with the case. A palate has none while it has no size."""
    edits = (edit for edit in case.record.edits if edit.basis == case.basis and case.in_millimetres)
    return measurements_among(edits, mm_per_unit(case))


def add_measurement(folder: Folder, points: Sequence[Sequence[float]]) -> Case:
    """Save the distance between two points of the current meshes, or the angle at the second of three."""
    with changing(Path(folder)) as case:
        if not case.in_millimetres:
            raise CaseError("A video has no scale. Set the palate's size before you measure it.")
        case.record.edits.append(measure_edit(points, case.basis, mm_per_unit(case)))
        publish(case)
        return case


def clear_measurements(folder: Folder) -> Case:
    with changing(Path(folder)) as case:
        case.record.edits.append(Erase(basis=case.basis))
        publish(case)
        return case


def tooth_sizes(case: Case) -> dict[str, ToothSize]:
    """Of each whole tooth, however it was cropped."""
    teeth = current_teeth(case)
    return {name: size_of(teeth, name, mesh) for name, mesh in original_meshes(case).items()} if teeth else {}


def voxel_surfaces(case: Case, prepare: Callable[[Mesh], Mesh] | None = None) -> dict[str, Mesh]:
    """The CBCT's teeth in its own voxels, cropped like `current_meshes`."""
    from toothstudio.geometry.isosurface import isosurface  # scikit-image is slow to load.

    grid, meshes = nifti_grid(case.folder / SCAN_FILE), {}
    for name, mesh in cbct_meshes(case).items():
        _, part = grid.part_covering(mesh.vertices)
        if len((blocks := isosurface(0.5 - voxelised(mesh, part), part.affine)).faces):
            meshes[name] = prepare(blocks) if prepare else blocks
    return with_crops(case, meshes)


def tooth_movement(earlier: Folder, later: Folder, *, cancel: threading.Event | None = None) -> "Movements":
    """How far each tooth moved and turned between two cases of one patient, relative to its jaw's bone."""
    cases = {"earlier": read_case(Path(earlier)), "later": read_case(Path(later))}
    for case in cases.values():
        if case.kind != "teeth" or not case.finished:
            raise CaseError(f"{case.folder} holds no teeth yet. Choose a case whose teeth have been found.")
        if case.orientation_in_doubt:
            raise CaseError(f"Confirm left and right in {case.folder} first.")
    return call_in_worker(
        "Matching the bone", "toothstudio.teeth.movement:measure_movement", cases, cancel=cancel
    )


def write_measurements(
    path: str | PathLike[str],
    sizes: dict[str, ToothSize],
    measured: Sequence[Measurement] = (),
    movement: "Movements | None" = None,
    *,
    overwrite: bool = False,
) -> Path:
    """A CSV file with one figure in each row: item, quantity, value, unit and note."""

    def write(rows: Iterable[tuple], draft: Path) -> None:
        with draft.open("w", encoding="ascii", newline="") as file:
            csv.writer(file).writerows([("item", "quantity", "value", "unit", "note"), *rows])

    write_files({Path(path): partial(write, _rows(sizes, measured, movement))}, overwrite)
    return Path(path)


def _rows(
    sizes: dict[str, ToothSize], measured: Sequence[Measurement], movement: "Movements | None"
) -> Iterator[tuple]:
    for name, size in sizes.items():
        yield f"tooth {name}", "length", size.length_mm, "mm", ""
        yield f"tooth {name}", "crown width", size.crown_width_mm, "mm", ""
        yield f"tooth {name}", "volume", size.volume_mm3, "mm3", ""
    for number, one in enumerate(measured, 1):
        quantity, unit = ("angle", "degrees") if one.is_angle else ("distance", "mm")
        yield f"measurement {number}", quantity, round(one.value, 2), unit, ""
    for name, moved in movement.teeth.items() if movement else ():
        yield f"tooth {name}", "movement", moved.mm, "mm", ""
        yield f"tooth {name}", "rotation", moved.degrees, "degrees", ""
        for way, mm in zip(("left", "posterior", "superior"), moved.shift, strict=True):
            yield f"tooth {name}", f"movement {way}", mm, "mm", ""
    for name, why in movement.left_out.items() if movement else ():
        yield f"tooth {name}", "movement", None, "mm", why
