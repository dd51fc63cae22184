"""A printable presurgical plate, from a palate case or from a scan or cast."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from toothstudio.case.folder import STAGES_FOLDER, Case, changing, is_case, read_case
from toothstudio.case.meshes import current_meshes, mm_per_unit, publish, shape_digest
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import MESH_FORMATS, Unit, write_mesh
from toothstudio.jobs.compare import read_measurable
from toothstudio.jobs.export import write_files
from toothstudio.jobs.scale import marker_conflict
from toothstudio.plate.analysis import analyse
from toothstudio.plate.build import FINE_MM, PREVIEW_MM, build_body
from toothstudio.plate.checks import Check, check_body, check_palate
from toothstudio.plate.cropped import cropped_palate
from toothstudio.plate.design import Design
from toothstudio.plate.gates import check_source
from toothstudio.plate.results import Plate, PlateSite
from toothstudio.plate.saved import design_edit, read_design

_STANDARD_ERRORS = 2
_LEAST_STEP = 0.01


class PlateCheckError(InputError):
    """A plate failed its checks. Nothing has been written."""

    def __init__(self, what: str, checks: Iterable[Check]) -> None:
        self.checks = tuple(check for check in checks if not check.passed)
        lines = (f"{check.name}: {check.text}" for check in self.checks)
        super().__init__("\n".join([f"{what} did not pass its checks, so nothing was saved.", *lines]))


def analyse_palate(source: str | PathLike[str] | Mesh, *, unit: Unit | None = None) -> PlateSite:
    """Find the occlusal direction, the ridges and the cleft in a case, or in a mesh that lies in any pose."""
    case = None if isinstance(source, Mesh) else _case_of(Path(source))
    if case is None:
        (mesh,) = read_measurable([source], unit)
        return PlateSite(mesh, analyse(mesh), None, Design(), "")
    if case.kind != "palate":
        raise CaseError("This case holds teeth. A plate needs a palate from a video, a scan or a cast.")
    if not case.finished:
        raise CaseError("This case has no palate yet, as its job did not finish. Run it again to resume.")
    if not case.in_millimetres:
        raise CaseError(
            "A video has no scale, so this palate has no size yet. Set it from a scan of the same day or "
            "from two measured lengths, or film again with the marker."
        )
    if unit:
        raise InputError("A case is in millimetres already. A unit is only for a mesh file.")
    mesh = current_meshes(case)["palate"]
    return PlateSite(mesh, analyse(mesh), case, *read_design(case))


def preview_plate(site: PlateSite, design: Design | None = None) -> Plate:
    """A coarse plate to look at. Only the palate is checked, so it cannot be exported."""
    return _built(site, design or site.design, preview=True)


def make_plate(site: PlateSite, design: Design | None = None) -> Plate:
    """The plate with all its checks, passed or not. By default it has the case's saved design."""
    return _built(site, design or site.design, preview=False)


def export_plate(
    plate: Plate,
    path: str | PathLike[str],
    *,
    palate: bool = False,
    copies: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Write a plate that has passed as "name.stl" or "name.3mf", and its sheet as "name.pdf".

    `palate` adds the cropped palate. `copies` adds a smaller and a larger plate, two standard errors of the
    scale away and at least 1 %, embossed "−" and "+".
    """
    from toothstudio.plate.sheet import write_sheet  # matplotlib is slow to load.

    path = Path(path)
    if path.suffix[1:].lower() not in MESH_FORMATS:
        raise InputError(f"A plate's name must end in .{', .'.join(MESH_FORMATS)}.")
    if plate.is_preview:
        raise InputError("A preview has not been checked. Make the full plate, and export that.")
    if not plate.passed:
        raise PlateCheckError("The plate", plate.checks)
    if plate.site.case:
        _require_unchanged(plate.site.case, read_case(plate.site.case.folder))
    meshes = {"": (plate.mesh, "the plate")}
    step = max(_STANDARD_ERRORS * plate.site.uncertainty, _LEAST_STEP)
    for name, factor, sign in (("smaller", 1 - step, "−"), ("larger", 1 + step, "+")) if copies else ():
        meshes[f"-{name}"] = _copy(plate, name, factor, sign), f"{step:.1%} {name}, embossed “{sign}”"
    if palate:
        meshes["-palate"] = cropped_palate(plate), "the palate, not for wearing"
    files: dict[Path, Callable[[Path], None]] = {
        path.with_stem(path.stem + ending): partial(write_mesh, mesh) for ending, (mesh, _) in meshes.items()
    }
    listing = [f"{file.name}: {what}" for file, (_, what) in zip(files, meshes.values(), strict=True)]
    files[path.with_suffix(".pdf")] = partial(write_sheet, plate, listing)
    write_files(files, overwrite)
    return list(files)


def save_design(site: PlateSite, design: Design) -> Case:
    """Keep a design in the site's case, where `analyse_palate` finds it again."""
    if site.case is None:
        raise CaseError("A design is kept in a case, and this palate is a mesh file.")
    design.validate()
    with changing(site.case.folder) as case:
        _require_unchanged(site.case, case)
        case.record.edits.append(design_edit(design, case.basis, mm_per_unit(case)))
        publish(case)
        return case


def draw_sides(site: PlateSite, path: str | PathLike[str]) -> Path:
    """A PNG of the palate with its left and right marked, to compare with the patient."""
    from toothstudio.plate.pictures import write_side_view

    write_files({Path(path): partial(write_side_view, site)}, overwrite=True)
    return Path(path)


def _case_of(path: Path) -> Case | None:
    """A case's own mesh stands for the case, so that naming it skips no check."""
    if path.is_dir():
        return read_case(path)
    folder = path.resolve().parent
    if folder.parent.name == STAGES_FOLDER:
        folder = folder.parent.parent
    own = path.name.casefold() in ("palate.ply", "palate-unscaled.ply")
    return read_case(folder) if own and is_case(folder) else None


def _built(site: PlateSite, design: Design, preview: bool) -> Plate:
    design.validate()
    palate = site.analysis
    conflict = marker_conflict(site.case) if site.case else ""
    checks = [*check_source(site.case, palate, design, conflict), *check_palate(palate)]
    try:
        body = build_body(palate, design, PREVIEW_MM if preview else FINE_MM)
    except InputError as error:
        if all(check.passed for check in checks):
            raise
        raise PlateCheckError("The palate", [*checks, Check("Plate", False, str(error))]) from error
    if not preview:
        checks += check_body(palate, body, design)
    to_mesh = np.linalg.inv(palate.frame) @ body.to_arch
    mesh, outline = body.mesh.transformed(to_mesh), palate.to_mesh(body.outline)
    return Plate(site, design, mesh, outline, to_mesh[:3, 2], tuple(checks), preview)


def _copy(plate: Plate, name: str, factor: float, sign: str) -> Mesh:
    """The same plate on the palate at another size, so its gap and thickness stay as designed."""
    mesh = plate.site.mesh.transformed(np.diag([factor, factor, factor, 1]))
    design = msgspec.structs.replace(
        plate.design,
        outline=plate.outline.tolist(),
        axis=plate.axis.tolist(),
        label=plate.design.label + sign,
    ).on_resized_palate(factor)
    palate = analyse(mesh)
    body = build_body(palate, design, FINE_MM)
    checks = check_body(palate, body, design)
    if not all(check.passed for check in checks):
        raise PlateCheckError(f"The {name} copy", checks)
    copy = body.mesh.transformed(np.linalg.inv(palate.frame) @ body.to_arch)
    return replace(copy, vertices=copy.vertices + (1 - factor) * plate.site.centre)


def _require_unchanged(analysed: Case, now: Case) -> None:
    if shape_digest(analysed) != shape_digest(now):
        raise CaseError("The palate or its size has changed since this plate was made. Make the plate again.")
