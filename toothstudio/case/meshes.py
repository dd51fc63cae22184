"""A case's current meshes: the surface stage's output with the edits applied."""

import secrets
from collections.abc import Callable
from pathlib import Path
from types import UnionType

import numpy as np
from msgspec.structs import replace

from toothstudio.case.atomic import remove, replacing
from toothstudio.case.crops import cropped, resized
from toothstudio.case.folder import EDITS_FOLDER, LABELS_FILE, SCAN_FILE, Case
from toothstudio.case.record import AnyEdit, Crop, Fuse, Reshape, Scale, ToothEdit, Unfuse, digest
from toothstudio.case.teeth import current_teeth, edit_file, tooth_files
from toothstudio.geometry.labelling import label_volume
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import read_own_mesh, write_mesh
from toothstudio.io.volumes import nifti_grid, write_nifti


def mm_per_unit(case: Case) -> float:
    """The factor from the stage's coordinates, which edits use, to those of the current meshes."""
    return case.scale.mm_per_unit if case.scale else 1.0


def original_meshes(case: Case) -> dict[str, Mesh]:
    """Each mesh before any crop, in the current coordinates, by name: "11", "unnumbered-1" or "palate"."""
    if not case.finished:
        return {}
    if case.kind == "teeth":
        return {name: read_own_mesh(path) for name, path in tooth_files(case).items()}
    palate = read_own_mesh(case.stage_folder("surface") / "palate.ply")
    return {"palate": palate.transformed(np.diag([*[mm_per_unit(case)] * 3, 1.0]))}


def cbct_meshes(case: Case) -> dict[str, Mesh]:
    """Each tooth with its corrections, but with no scanned crown and no crop."""
    return {name: read_own_mesh(path) for name, path in tooth_files(case, cbct_only=True).items()}


def current_meshes(case: Case, prepare: Callable[[Mesh], Mesh] | None = None) -> dict[str, Mesh]:
    """Each mesh as the user has left it. One that was cropped away whole is left out.

    `prepare` sees each mesh before it is cropped, since curvature is wrong along a cut.
    """
    meshes = {name: prepare(mesh) if prepare else mesh for name, mesh in original_meshes(case).items()}
    return with_crops(case, meshes)


def with_crops(case: Case, meshes: dict[str, Mesh]) -> dict[str, Mesh]:
    for crop in case.edits(Crop):
        meshes = cropped(
            meshes, replace(crop, region=resized(crop.region, mm_per_unit(case))), current_teeth(case)
        )
    return meshes


def mesh_path(case: Case, name: str) -> Path:
    """Where other tools find a current mesh."""
    if case.kind == "teeth":
        return case.folder / "teeth" / f"{name}.ply"
    return case.folder / ("palate.ply" if case.in_millimetres else "palate-unscaled.ply")


def shape_digest(case: Case) -> str:
    """Changes whenever the current meshes do."""
    return _digest(case, Crop | Scale | ToothEdit)


def is_published(case: Case) -> bool:
    return case.record.published == shape_digest(case)


def withdraw(case: Case) -> None:
    """Save the record and take away what was made from it, so that nothing is left that disagrees."""
    case.record.published = ""
    if case.record.labelled != _digest(case, ToothEdit):
        case.record.labelled = ""
    case.save()
    for name in ("teeth", "palate.ply", "palate-unscaled.ply", *[LABELS_FILE] * (not case.record.labelled)):
        remove(case.folder / name)
    if "cameras" not in case.record.stages:
        remove(case.folder / "sparse")


def publish(case: Case) -> None:
    """Save the record, and bring the meshes and the label volume in line with it."""
    if not is_published(case):
        whole = original_meshes(case)
        meshes = with_crops(case, whole)
        withdraw(case)
        _write_meshes(case, meshes)
        if case.kind == "teeth" and case.finished and not case.record.labelled:
            _write_labels(case, whole)
            case.record.labelled = _digest(case, ToothEdit)
        case.record.published = shape_digest(case)
    case.save()
    wanted = {edit_file(case, name) for edit in (*case.record.edits, *case.redoable) for name in _files(edit)}
    for path in set((case.folder / EDITS_FOLDER).glob("*.ply")) - wanted:
        remove(path)


def store_for_edit(case: Case, mesh: Mesh) -> str:
    """The name under which an edit finds the mesh. `publish` removes it if none does."""
    name = secrets.token_hex(8)
    (case.folder / EDITS_FOLDER).mkdir(exist_ok=True)
    with replacing(edit_file(case, name)) as draft:
        write_mesh(mesh, draft)
    return name


def _files(edit: AnyEdit) -> list[str]:
    if not isinstance(edit, Reshape | Fuse | Unfuse):
        return []
    names = [name for form in edit.fused for name in (form.whole, form.file)]
    if isinstance(edit, Reshape):
        return names + [tooth.file for tooth in edit.added]
    return [*names, edit.error_map] if isinstance(edit, Fuse) else names


def _write_meshes(case: Case, meshes: dict[str, Mesh]) -> None:
    if case.kind == "palate":
        for name, mesh in meshes.items():
            with replacing(mesh_path(case, name)) as draft:
                write_mesh(mesh, draft)
    elif case.finished:
        with replacing(case.folder / "teeth") as draft:
            draft.mkdir()
            for name, mesh in meshes.items():
                write_mesh(mesh, draft / mesh_path(case, name).name)


def _write_labels(case: Case, meshes: dict[str, Mesh]) -> None:
    solids = {tooth.label: meshes[name] for name, tooth in current_teeth(case).items()}
    with replacing(case.folder / LABELS_FILE) as draft:
        write_nifti(label_volume(solids, nifti_grid(case.folder / SCAN_FILE)), draft)


def _digest(case: Case, kinds: type | UnionType) -> str:
    keys = [stage.key for stage in case.record.stages.values()]
    return digest([keys, [edit for edit in case.record.edits if isinstance(edit, kinds)]])
