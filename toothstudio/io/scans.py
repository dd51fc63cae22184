"""Opening a CBCT in whatever form a clinic has it: DICOM, NIfTI, NRRD or MHA, loose or in a zip."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.volume import Volume
from toothstudio.io.archives import Entry, file_entry, folder_entries, reading, zip_entries
from toothstudio.io.foreign_scans import general_refusal, vendor_refusal
from toothstudio.io.grey_values import darken_blanks
from toothstudio.io.nrrd_and_mha import Neighbours, describe_mha, describe_nrrd
from toothstudio.io.stored_volume import (
    EXPORT_ADVICE,
    MIN_SLICES,
    NO_SPACING,
    NOT_3D,
    StoredVolume,
    check_size,
)
from toothstudio.io.volumes import describe_nifti
from toothstudio.progress import Report, ignore, portion

_NIFTI, _NRRD, _MHA = (".nii", ".nii.gz"), (".nrrd", ".nhdr"), (".mha", ".mhd")

_PLAUSIBLE_VOXEL_MM = (0.005, 10)
_HEADER_SHARE = 0.2


@dataclass(frozen=True)
class SeriesInfo:
    """One volume in an export. `number` counts from 1; `spacing` is in mm."""

    number: int
    description: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    patient_name: str


@dataclass(frozen=True, eq=False)
class Scan:
    """Unless `orientation_known`, the volume's sizes are right but it may be turned or mirrored."""

    volume: Volume
    orientation_known: bool
    patient_id: str


class SeriesChoiceError(InputError):
    """The export holds several volumes, and none of them was chosen. The text lists them."""


def list_series(path: str | PathLike[str]) -> list[SeriesInfo]:
    """The volumes at `path`, from their headers. Raises `InputError` if none can be read."""
    with _volumes_at(Path(path), ignore) as volumes:
        if len(volumes) == 1:
            _check(volumes[0])
        return [_info(number, volume) for number, volume in enumerate(volumes, 1)]


def read_scan(path: str | PathLike[str], series: int | None = None, report: Report = ignore) -> Scan:
    """Read the volume at `path`, or the one that `list_series` numbers `series`.

    `path` is a folder, a zip, a DICOMDIR, one DICOM file, or a NIfTI, NRRD or MHA file.
    """
    with _volumes_at(Path(path), portion(report, 0, _HEADER_SHARE)) as volumes:
        stored = _choose(volumes, series)
        _check(stored)
        with reading(Path(path)):
            slices = stored.read(portion(report, _HEADER_SHARE, 1))
    darken_blanks(slices)
    report(1.0)
    return Scan(Volume(slices.T, stored.affine), stored.orientation_known, stored.patient_id)


@contextmanager
def _volumes_at(path: Path, report: Report) -> Iterator[list[StoredVolume]]:
    path = path.absolute()
    if path.is_dir():
        yield _among(folder_entries(path), report)
        return
    entry = file_entry(path)
    if not path.is_file():
        raise general_refusal([])
    if path.name.upper() == "DICOMDIR":
        yield _among(folder_entries(path.parent), report)
    elif path.suffix.lower() == ".zip" or entry.head().startswith(b"PK\3\4"):
        with zip_entries(path) as entries:
            yield _among(entries, report)
    elif _is_volume_file(entry):
        yield [_describe_volume_file(entry, lambda: folder_entries(path.parent, deep=False))]
    else:
        yield _around(entry, path, report)


def _among(entries: list[Entry], report: Report) -> list[StoredVolume]:
    from toothstudio.io.dicom_series import DicomExport

    export = DicomExport.survey(entries, report)
    if volumes := export.volumes():
        return volumes
    files = [entry for entry in entries if _is_volume_file(entry)]
    if len(files) > 1:
        raise InputError("There are several NIfTI, NRRD or MHA files here. Choose the scan's own file.")
    if files:
        return [_describe_volume_file(files[0], lambda: entries)]
    raise vendor_refusal(entries) or export.refusal() or general_refusal(entries)


def _around(entry: Entry, path: Path, report: Report) -> list[StoredVolume]:
    """The volume in one DICOM file, or the one that it is a slice of."""
    from toothstudio.io.dicom_series import DicomExport

    alone = DicomExport.survey([entry])
    volumes = []
    if alone.frames and alone.frames[0].file.is_whole:
        volumes = alone.volumes()
    if alone.frames and not volumes:
        # A disc may spread one series over several folders. Its DICOMDIR marks the top.
        disc = next((folder for folder in path.parents[:4] if (folder / "DICOMDIR").is_file()), None)
        neighbours = folder_entries(disc or path.parent, deep=disc is not None)
        volumes = DicomExport.survey(neighbours, report).volumes(containing=alone.frames[0])
    if not volumes:
        raise alone.refusal() or vendor_refusal([entry]) or general_refusal([entry])
    return volumes


def _is_volume_file(entry: Entry) -> bool:
    return entry.path.name.lower().endswith(_NIFTI + _NRRD + _MHA)


def _describe_volume_file(entry: Entry, neighbours: Neighbours) -> StoredVolume:
    name = entry.path.name.lower()
    with reading(entry.path):
        if name.endswith(_NIFTI):
            return describe_nifti(entry)
        return (describe_nrrd if name.endswith(_NRRD) else describe_mha)(entry, neighbours)


def _check(stored: StoredVolume) -> None:
    if stored.fault:
        raise InputError(stored.fault)
    if min(stored.shape) < MIN_SLICES:
        raise InputError(NOT_3D)
    spacing = _spacing(stored)
    if not np.isfinite(stored.affine).all() or abs(np.linalg.det(stored.affine)) <= 0.1 * np.prod(spacing):
        raise InputError(NO_SPACING)
    if min(spacing) < _PLAUSIBLE_VOXEL_MM[0] or max(spacing) > _PLAUSIBLE_VOXEL_MM[1]:
        raise InputError(f"This scan states voxels of {_sizes(spacing)} mm, as no CBCT has. {EXPORT_ADVICE}")
    check_size(stored.shape)


def _choose(volumes: list[StoredVolume], series: int | None) -> StoredVolume:
    if series is None and len(volumes) == 1:
        return volumes[0]
    if series is not None and 1 <= series <= len(volumes):
        return volumes[series - 1]
    patients = list(dict.fromkeys((volume.patient_id, volume.patient_name) for volume in volumes))
    cause = (
        f"This export holds {len(volumes)} volumes." if series is None else f"There is no volume {series}."
    )
    lines = [f"{cause} Choose one by its number (--series):"]
    for number, volume in enumerate(volumes, 1):
        parts = [
            _anonymous_description(volume),
            f"{_sizes(volume.shape)} voxels of {_sizes(_spacing(volume))} mm",
        ]
        if len(patients) > 1:
            parts.append(
                f"patient {patients.index((volume.patient_id, volume.patient_name)) + 1} of {len(patients)}"
            )
        lines.append(f"  {number}: {', '.join(filter(None, parts))}")
    raise SeriesChoiceError("\n".join(lines))


def _anonymous_description(volume: StoredVolume) -> str:
    """Operators type the patient's name into the description too."""
    words = re.findall(r"[^\W_]{2,}|[^\0-\x7f]", f"{volume.patient_name} {volume.patient_id}")
    if any(word.casefold() in volume.description.casefold() for word in words):
        return ""
    return volume.description


def _info(number: int, volume: StoredVolume) -> SeriesInfo:
    name = " ".join(volume.patient_name.replace("^", " ").split())
    return SeriesInfo(number, volume.description, volume.shape, _spacing(volume), name)


def _spacing(volume: StoredVolume) -> tuple[float, ...]:
    return tuple(np.linalg.norm(volume.affine[:3, :3], axis=0).tolist())


def _sizes(sizes: tuple[float, ...]) -> str:
    return " × ".join(f"{size:.5g}" for size in sizes)
