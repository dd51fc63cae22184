"""Saving a case's meshes for printers and other programs."""

import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import inf
from os import PathLike
from pathlib import Path

import msgspec

from toothstudio.case.atomic import replacing
from toothstudio.case.folder import EDITS_FOLDER, LABELS_FILE, STAGES_FOLDER, Case, is_case, read_case
from toothstudio.case.meshes import current_meshes
from toothstudio.case.record import Box, Point, Tooth
from toothstudio.case.teeth import current_teeth, jaw
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.colouring import CURVATURE_LIMITS, value_colours
from toothstudio.geometry.curvature import CurvatureKind, curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges, merge_meshes
from toothstudio.geometry.simplify import as_mesh, as_solid, joined
from toothstudio.io.meshes import COLOUR_FORMATS, MESH_FORMATS, write_mesh
from toothstudio.jobs.edits import crop_edit, open_case

_LABEL_BYTES = 120
_MOST_DECIMATION_MM = 0.5
_MANAGED = ("teeth", STAGES_FOLDER, EDITS_FOLDER, "palate.ply", "palate-unscaled.ply")


class ExportExistsError(InputError):
    """A file would be overwritten. Nothing has been written."""


class Exported(list[Path]):
    """The files that were written."""

    error_mm = 0.0
    """The furthest that decimation moved a surface."""


def export_case(
    folder: str | PathLike[str],
    destination: str | PathLike[str],
    *,
    format: str = "stl",
    names: Iterable[str] | None = None,
    by_jaw: bool = False,
    decimate_mm: float | None = None,
    labels: bool = False,
    unscaled: bool = False,
    overwrite: bool = False,
    crop: Sequence[Point] | None = None,
    curvature: CurvatureKind | None = None,
) -> Exported:
    """Write each mesh, or those in `names`, into a folder as "<label>-11.stl" or "<label>-palate.stl".

    `by_jaw` gives "<label>-upper.stl" and "<label>-lower.stl" instead. `decimate_mm` drops the triangles that
    move a surface by less than that. `labels` adds the label volume of all teeth, as NIfTI.
    `crop` is two opposite corners of a box, for this export only. `curvature` colours the meshes.
    `unscaled` allows a palate whose size is not set; its file's name then says so.
    """
    case, format = read_case(Path(folder)), format.lower()
    check_exportable(case, unscaled)
    _check_options(case, format, curvature)
    if (by_jaw or labels) and case.kind != "teeth":
        raise InputError("Only teeth can be exported by jaw, or as labels.")
    if decimate_mm is not None and not case.in_millimetres:
        raise CaseError("Decimation is measured in millimetres. Set the palate's size first.")
    if crop is not None:
        edits = [*case.record.edits, crop_edit(case, Box(*crop))]
        case = replace(case, record=msgspec.structs.replace(case.record, edits=edits))
    meshes = current_meshes(case, partial(_coloured, kind=curvature) if curvature else None)
    if not meshes:
        raise InputError(
            "Nothing lies inside the box." if crop is not None else "This case has no meshes to export."
        )
    chosen = list(meshes) if names is None else [names] if isinstance(names, str) else [*map(str, names)]
    if not chosen or (missing := [name for name in chosen if name not in meshes]):
        problem = f"There is no mesh {', '.join(missing)} to export" if chosen else "No mesh was chosen"
        raise InputError(f"{problem}. Choose from {', '.join(meshes)}.")
    meshes = {name: meshes[name] for name in chosen}
    start = f"{file_label(case.label)}-"
    ending = f"{'' if case.in_millimetres else '-unscaled'}.{format}"
    meshes = _by_jaw(meshes, current_teeth(case)) if by_jaw else meshes
    files = {Path(destination, start + name + ending): mesh for name, mesh in meshes.items()}
    others = {Path(destination, start + LABELS_FILE): partial(_copy_labels, case.folder)} if labels else {}
    return write_meshes(files, overwrite, decimate_mm, others)


def write_meshes(
    files: Mapping[Path, Mesh],
    overwrite: bool,
    decimate_mm: float | None = None,
    others: Mapping[Path, Callable[[Path], object]] | None = None,
) -> Exported:
    exported = Exported([*files, *(others or ())])
    if decimate_mm is not None and not 0 < decimate_mm <= _MOST_DECIMATION_MM:
        raise InputError(f"Decimation may move a surface by above 0 and at most {_MOST_DECIMATION_MM} mm.")

    def write(mesh: Mesh, path: Path) -> None:
        if decimate_mm:
            from toothstudio.geometry.decimation import decimated  # SciPy is slow to load.

            mesh, error = decimated(mesh, decimate_mm)
            exported.error_mm = max(exported.error_mm, error)
        write_mesh(mesh, path)

    write_files({**{path: partial(write, mesh) for path, mesh in files.items()}, **(others or {})}, overwrite)
    return exported


def write_signed_map(mesh: Mesh, path: str | PathLike[str], limit_mm: float, overwrite: bool) -> Path:
    """A PLY of a mesh, coloured by its "signed_mm" attribute."""
    check_map_target(path := Path(path), overwrite)
    if not 0 < limit_mm < inf:
        raise InputError("The range of the error map's colours must be a length above 0 mm.")
    colours = value_colours(mesh.attributes["signed_mm"], limit_mm)
    return write_meshes({path: mesh.with_attributes(colour=colours)}, overwrite)[0]


def check_map_target(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".ply":
        raise InputError("An error map is saved as PLY. Give it a name that ends in .ply.")
    _check_target(path, overwrite)


def write_files(files: Mapping[Path, Callable[[Path], object]], overwrite: bool) -> None:
    """Write files for the user to keep, each by its function. None takes its name until all are complete."""
    try:
        for path in files:
            _check_target(path, overwrite)
        with ExitStack() as drafts:
            for path, write in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                write(drafts.enter_context(replacing(path)))
    except OSError as error:
        raise InputError(
            f"Nothing can be saved in {path.parent}: {error.strerror or error}. Choose another folder."
        ) from error


def check_exportable(case: Case, unscaled: bool) -> None:
    if not case.finished:
        raise CaseError("This case has no meshes yet, as its job did not finish. Run it again to resume.")
    if case.orientation_in_doubt:
        raise CaseError(
            "The scan's file did not say which side is left, so the teeth may be mirrored. "
            "Check left and right, and confirm the orientation before you export."
        )
    if not case.in_millimetres and not unscaled:
        raise CaseError(
            "A video has no scale, so this palate has no size yet. Set it from measured lengths or a scan, "
            "or ask for an unscaled file (--unscaled)."
        )


def _check_options(case: Case, format: str, kind: CurvatureKind | None) -> None:
    if format not in MESH_FORMATS:
        raise InputError(f"Meshes cannot be saved as “{format}”. Choose {', '.join(MESH_FORMATS)}.")
    if kind is None:
        return
    if kind not in CURVATURE_LIMITS:
        raise InputError(f"“{kind}” is not a kind of curvature. Choose {', '.join(CURVATURE_LIMITS)}.")
    if format not in COLOUR_FORMATS:
        raise InputError(
            f"Curvature colours cannot be saved as {format}. Choose {', '.join(COLOUR_FORMATS)}."
        )
    if not case.in_millimetres:
        raise CaseError("Curvature is measured in millimetres. Set the palate's size first.")


def _check_target(path: Path, overwrite: bool) -> None:
    path = path.parent.resolve() / path.name
    for place in (path, *path.parents):
        managed = place.name.casefold() in _MANAGED
        if managed and is_case(place.parent):
            raise InputError(f"{place} belongs to a case, which rewrites it. Choose another place.")
    if path.exists() and not overwrite:
        raise ExportExistsError(
            f"{path} already exists. Save elsewhere, or ask to overwrite it (--overwrite)."
        )
    if path.is_dir():
        raise InputError(f"{path} is a folder. Rename it, or save elsewhere.")


def _by_jaw(meshes: dict[str, Mesh], teeth: dict[str, Tooth]) -> dict[str, Mesh]:
    """Teeth on a base become one solid with it, unless they are coloured or open."""
    jaws = {}
    for side in ("upper", "lower"):
        own = [mesh for name, mesh in meshes.items() if name in teeth and jaw(teeth[name]) == side]
        base = [meshes[name] for name in meshes if name == f"{side}-base"]
        whole = merge_meshes(own + base)
        if base and "colour" not in whole.attributes and not len(border_edges(whole.faces)):
            whole = as_mesh(joined(map(as_solid, own + base)))
        if len(whole.faces):
            jaws[side] = whole
    return jaws


def _copy_labels(folder: Path, target: Path) -> None:
    shutil.copyfile(open_case(folder).folder / LABELS_FILE, target)


def _coloured(mesh: Mesh, kind: CurvatureKind) -> Mesh:
    values = curvature(mesh, kind)
    return mesh.with_attributes(colour=value_colours(values, CURVATURE_LIMITS[kind]), curvature=values)


def file_label(label: str) -> str:
    """The label without what Windows, macOS or Linux would refuse, or would read as a folder or a device."""
    text = re.sub(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]', "_", unicodedata.normalize("NFC", label))
    text = text.encode()[:_LABEL_BYTES].decode(errors="ignore").strip(". ")
    return re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d) *\.", r"\1_", text) or "case"
