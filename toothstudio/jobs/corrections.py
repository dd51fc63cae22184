"""Correcting the teeth that were found. Each correction is saved at once, and can be undone."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from manifold3d import Manifold
from msgspec.structs import replace

from toothstudio.case.folder import Case, changing
from toothstudio.case.meshes import cbct_meshes, original_meshes, publish, store_for_edit
from toothstudio.case.record import Brush, Fused, Plane, Renumber, Reshape, Tooth
from toothstudio.case.teeth import current_teeth, fused_teeth
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.cropping import crop_to_plane
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.geometry.simplify import as_mesh, as_solid, solid_balls
from toothstudio.jobs.edits import checked_region
from toothstudio.teeth.anatomy import FDI_NUMBERS
from toothstudio.teeth.contacts import clear_of, near, with_origin_of
from toothstudio.worker import Worker, call_in_worker

PAINTED = "painted by hand"
_TITLE = "Shaping the tooth"
_LEAST_MM3 = 10.0
_LEAST_KEPT = 0.6

Folder = str | PathLike[str]
_Made = list[tuple[Mesh, Tooth]]


def renumber_tooth(folder: Folder, name: str, number: int | None) -> Case:
    """Give a tooth an FDI number, primary ones included, or none. A tooth that had that number loses it."""
    if number is not None and number not in FDI_NUMBERS:
        raise InputError(f"{number} is not an FDI tooth number. They run from 11 to 48, and from 51 to 85.")
    with correcting(folder) as case:
        case.record.edits.append(
            Renumber(named_tooth(case, name).centre, number and int(number), basis=case.basis)
        )
    return case


def delete_tooth(folder: Folder, name: str) -> Case:
    with correcting(folder) as case:
        case.record.edits.append(Reshape((named_tooth(case, name).centre,), (), basis=case.basis))
    return case


def merge_teeth(
    folder: Folder,
    name: str,
    other: str,
    *,
    worker: Worker | None = None,
    cancel: threading.Event | None = None,
) -> Case:
    """Make one tooth of two parts, from the CBCT. It has the first one's number, or else the other's."""
    with correcting(folder) as case:
        first, second = named_tooth(case, name), named_tooth(case, other)
        if first == second:
            raise InputError("Choose two different teeth to merge.")
        meshes = cbct_meshes(case)
        pieces = [meshes[str(name)], meshes[str(other)]]
        [(mesh, tooth)] = _shape(case, worker, cancel, "from_solids", solids=[pieces])
        if (
            min((as_solid(mesh) ^ as_solid(piece)).volume() / mesh_volume(piece) for piece in pieces)
            < _LEAST_KEPT
        ):
            raise InputError("These two cannot be one tooth: they hardly touch, or together are too large.")
        named = first if first.label in FDI_NUMBERS or second.label not in FDI_NUMBERS else second
        case.record.edits.append(_replacing(case, [name, other], [(mesh, _numbered_as(tooth, named))]))
    return case


def split_tooth(
    folder: Folder,
    name: str,
    plane: Plane,
    *,
    worker: Worker | None = None,
    cancel: threading.Event | None = None,
) -> Case:
    """Make two teeth of one along a plane, from the CBCT. The larger keeps the number."""
    with correcting(folder) as case:
        whole, mesh = named_tooth(case, name), cbct_meshes(case)[str(name)]
        point, normal = np.array(plane.point, float), np.array(plane.normal, float)
        checked_region(plane)
        halves = [crop_to_plane(mesh, point, side * normal, cap=True) for side in (1, -1)]
        halves.sort(key=mesh_volume, reverse=True)
        if mesh_volume(halves[1]) < _LEAST_MM3:
            raise InputError("That line does not divide the tooth. Draw it right across.")
        (larger, tooth), smaller = _shape(case, worker, cancel, "from_solids", solids=[[h] for h in halves])
        case.record.edits.append(_replacing(case, [name], [(larger, _numbered_as(tooth, whole)), smaller]))
    return case


def add_tooth(
    folder: Folder,
    point: Sequence[float],
    *,
    worker: Worker | None = None,
    cancel: threading.Event | None = None,
) -> Case:
    """Outline a missed tooth from a point inside it, in LPS mm. It has no number until it is given one."""
    if len(point) != 3 or not np.isfinite(point).all():
        raise InputError("The point needs three numbers.")
    with correcting(folder) as case:
        speck = Manifold.sphere(0.05).translate(list(point))
        for name, mesh in near(original_meshes(case), np.array([point, point])).items():
            if not (as_solid(mesh) ^ speck).is_empty():
                raise InputError(
                    f"That point is in tooth {name.replace('-', ' ')}. Click in the missed tooth."
                )
        case.record.edits.append(
            _replacing(case, [], _shape(case, worker, cancel, "from_click", point=np.array(point, float)))
        )
    return case


def paint_tooth(folder: Folder, name: str, brush: Brush, *, erase: bool = False) -> Case:
    """Add a brush's balls to a tooth, or take them from it. The rest of its surface stays as it is."""
    checked_region(brush)
    with correcting(folder) as case:
        tooth, shown = named_tooth(case, name), original_meshes(case)[str(name)]
        paint = solid_balls(np.array(brush.balls, float))
        if (as_solid(shown) ^ paint).is_empty():
            raise InputError(f"The brush did not touch tooth {name}. Start each stroke on the tooth.")

        def painted(mesh: Mesh) -> Mesh:
            return as_mesh(as_solid(mesh) - paint if erase else as_solid(mesh) + paint)

        tooth = replace(tooth, flags=tuple(dict.fromkeys((*tooth.flags, PAINTED))))
        edit = _replacing(case, [name], [(painted(cbct_meshes(case)[str(name)]), tooth)])
        if str(name) in fused_teeth(case):  # Both forms are painted, so the stroke outlasts going back.
            others = [mesh for other, mesh in original_meshes(case).items() if other != str(name)]
            mesh = with_origin_of(clear_of(painted(shown), others), shown)
            file, volume = store_for_edit(case, mesh), round(mesh_volume(mesh), 1)
            edit = replace(edit, fused=(Fused(tooth.centre, edit.added[0].volume_mm3, volume, file, file),))
        case.record.edits.append(edit)
    return case


def prepare_corrections(case: Case, worker: Worker, cancel: threading.Event | None = None) -> None:
    """Have a worker load the networks' library and the scan, ahead of the first correction."""
    _shape(case, worker, cancel, "prepare")


@contextmanager
def correcting(folder: Folder) -> Iterator[Case]:
    with changing(Path(folder)) as case:
        if case.kind != "teeth" or not case.finished:
            raise CaseError("Only teeth can be corrected or fused, and only once they have been found.")
        yield case
        publish(case)


def named_tooth(case: Case, name: str) -> Tooth:
    if str(name) not in (teeth := current_teeth(case)):
        raise InputError(f"There is no tooth {name}. Choose from {', '.join(teeth)}.")
    return teeth[str(name)]


def _numbered_as(tooth: Tooth, other: Tooth) -> Tooth:
    return replace(tooth, label=other.label, number_confidence=other.number_confidence)


def _shape(
    case: Case, worker: Worker | None, cancel: threading.Event | None, how: str, **given: Any
) -> _Made:
    call = worker.call if worker else call_in_worker
    return call(_TITLE, f"toothstudio.teeth.reshaping:{how}", {"case": case, **given}, cancel=cancel)


def _replacing(case: Case, names: list[str], made: _Made) -> Reshape:
    """New teeth yield to both forms of those that stay, so that none passes through another."""
    shown, fused = original_meshes(case), fused_teeth(case)
    forms = [*cbct_meshes(case).items(), *((name, shown[name]) for name in fused)]
    staying = [mesh for name, mesh in forms if name not in map(str, names)]
    for mesh, _ in made:
        before = mesh_volume(mesh)
        staying.append(clear_of(mesh, staying) if before >= _LEAST_MM3 else mesh)
        if mesh_volume(staying[-1]) < max(_LEAST_MM3, before / 2):
            raise InputError("That would leave too little to be a tooth of its own, so nothing was changed.")
    added = (
        replace(tooth, volume_mm3=round(mesh_volume(mesh), 1), file=store_for_edit(case, mesh))
        for mesh, (_, tooth) in zip(staying[-len(made) :], made, strict=True)
    )
    return Reshape(tuple(named_tooth(case, name).centre for name in names), tuple(added), basis=case.basis)
