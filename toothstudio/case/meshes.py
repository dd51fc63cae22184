"""A case's current meshes: the surface stage's output with the edits applied."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from toothstudio.case.atomic import remove, replacing
from toothstudio.case.folder import Case
from toothstudio.case.record import Crop
from toothstudio.geometry.cropping import crop_to_box
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import read_own_mesh, write_mesh


def mm_per_unit(case: Case) -> float:
    """The factor from the stage's coordinates, which edits use, to those of the current meshes."""
    return case.scale.mm_per_unit if case.scale else 1.0


def original_meshes(case: Case) -> dict[str, Mesh]:
    """Each mesh before any crop, in the current coordinates, by name: "11", "unnumbered-1" or "palate"."""
    if not case.finished:
        return {}
    scaling = np.diag([*[mm_per_unit(case)] * 3, 1.0])
    paths = sorted(case.stage_folder("surface").glob("[!.]*.ply"))
    return {path.stem: read_own_mesh(path).transformed(scaling) for path in paths}


def current_meshes(case: Case, prepare: Callable[[Mesh], Mesh] | None = None) -> dict[str, Mesh]:
    """Each mesh as the user has left it. One that was cropped away whole is left out.

    `prepare` sees each mesh before it is cropped, since curvature is wrong along a cut.
    """
    meshes = {name: prepare(mesh) if prepare else mesh for name, mesh in original_meshes(case).items()}
    for crop in case.edits(Crop):
        box = np.array([crop.lower, crop.upper]) * mm_per_unit(case)
        cropped = {name: crop_to_box(mesh, box, cap=case.kind == "teeth") for name, mesh in meshes.items()}
        meshes = {name: mesh for name, mesh in cropped.items() if len(mesh.faces)}
    return meshes


def mesh_path(case: Case, name: str) -> Path:
    """Where other tools find a current mesh."""
    if case.kind == "teeth":
        return case.folder / "teeth" / f"{name}.ply"
    return case.folder / ("palate.ply" if case.in_millimetres else "palate-unscaled.ply")


def is_published(case: Case) -> bool:
    return case.record.published == _state(case)


def withdraw(case: Case) -> None:
    """Save the record and take away the current meshes, so that none is left that disagrees with it."""
    case.record.published = ""
    case.save()
    for name in ("teeth", "palate.ply", "palate-unscaled.ply"):
        remove(case.folder / name)


def publish(case: Case) -> None:
    """Save the record, and bring the mesh files in line with it."""
    if is_published(case):
        case.save()
        return
    meshes = current_meshes(case)
    withdraw(case)
    if case.kind == "palate":
        for name, mesh in meshes.items():
            with replacing(mesh_path(case, name)) as draft:
                write_mesh(mesh, draft)
    elif case.finished:
        with replacing(case.folder / "teeth") as draft:
            draft.mkdir()
            for name, mesh in meshes.items():
                write_mesh(mesh, draft / mesh_path(case, name).name)
    case.record.published = _state(case)
    case.save()


def _state(case: Case) -> str:
    keys = [stage.key for stage in case.record.stages.values()]
    return hashlib.sha256(msgspec.json.encode([keys, case.record.edits])).hexdigest()[:16]
