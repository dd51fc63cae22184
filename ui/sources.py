"""Telling what a path holds, and reading enough of it to ask the user the next question."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toothstudio.case.folder import RECORD_FILE, Case, is_case
from toothstudio.case.teeth import lost_corrections
from toothstudio.errors import InputError
from toothstudio.io.meshes import MESH_FORMATS, Unit, read_mesh
from toothstudio.io.photos import PHOTO_SUFFIXES
from toothstudio.io.scans import SeriesInfo, list_series
from toothstudio.io.video import VIDEO_SUFFIXES, Frame
from toothstudio.jobs.edits import open_case
from toothstudio.jobs.palate import first_usable_frame

from .documents import CaseDocument, Document, MeshDocument
from .state import Content

MESH_SUFFIXES = tuple(f".{name}" for name in MESH_FORMATS)
SUFFIXES = {"mesh": MESH_SUFFIXES, "video": VIDEO_SUFFIXES}
"""DICOM files may have any name, so the dialog for scans shows all files."""
_FILMING: dict[bool | None, str] = {
    True: "Filmed through a mirror, and shown the right way round.",
    False: "Filmed directly, without a mirror.",
}


@dataclass(frozen=True, eq=False)
class ScanSource:
    path: Path
    series: list[SeriesInfo]


@dataclass(frozen=True, eq=False)
class VideoSource:
    path: Path
    frame: Frame


def answers(case: Case) -> dict[str, Any]:
    """What the user chose for a case, as far as the finished stages recorded it."""
    return {name: value for stage in case.record.stages.values() for name, value in stage.settings.items()}


def verdict_of(case: Case | None) -> dict[str, Any]:
    """On a palate's surface. Empty for anything else."""
    return case.findings("surface").get("verdict", {}) if case else {}


def filming(case: Case) -> str:
    return _FILMING.get(answers(case).get("mirror"), "")


def lost_edits(case: Case | None) -> str:
    """Why edits that the user remembers making are not to be seen."""
    if not case:
        return ""
    lost = [*(edit for edit in case.stale_edits if not case.edits(type(edit))), *lost_corrections(case)]
    names = " and ".join(dict.fromkeys(edit.title for edit in lost))
    return names and f"The surface was built again, so your earlier {names} cannot apply to it."


def guess_content(path: Path) -> Content:
    if is_case(path) or path.name == RECORD_FILE:
        return "case"
    if path.is_dir():
        visible = [file for file in path.iterdir() if file.name[0] != "." and file.name != "Thumbs.db"]
        photos = visible and all(file.suffix.lower() in PHOTO_SUFFIXES for file in visible)
        return "video" if photos else "scan"
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return "video"
    return "mesh" if path.suffix.lower() in MESH_SUFFIXES else "scan"


def read_source(
    path: Path, content: Content | None, unit: Unit | None
) -> Document | ScanSource | VideoSource:
    if not path.exists():
        raise InputError(
            f"{path} does not exist. It may have been moved, or be on a drive that is unplugged."
        )
    match "case" if is_case(path) else content or guess_content(path):
        case "case":
            return CaseDocument(open_case(path if path.is_dir() else path.parent))
        case "video":
            return VideoSource(path, first_usable_frame(path))
        case "mesh":
            return MeshDocument(path, read_mesh(path, unit))
        case _:
            return ScanSource(path, list_series(path))
