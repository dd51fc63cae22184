"""NIfTI files, which are RAS on disk and LPS in memory."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from isal import igzip

from toothstudio.errors import InputError
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.archives import Entry, file_entry, reading
from toothstudio.io.grey_values import rescale
from toothstudio.io.stored_volume import (
    EXPORT_ADVICE,
    NO_SPACING,
    RAS_TO_LPS,
    StoredVolume,
    read_slices,
    volume_shape,
)
from toothstudio.progress import Report, ignore

if TYPE_CHECKING:
    from nibabel import Nifti1Header

_MM_PER_UNIT = {"unknown": 1.0, "mm": 1.0, "meter": 1000.0, "micron": 0.001}
_SLAB_SLICES = 32


def read_nifti(path: str | PathLike[str]) -> Volume:
    """Read a `.nii` or `.nii.gz` file, NIfTI-1 or NIfTI-2."""
    entry = file_entry(Path(path))
    with reading(entry.path):
        stored = describe_nifti(entry)
        return Volume(stored.read(ignore).T, stored.affine)


def nifti_grid(path: Path) -> Grid:
    """From the header alone."""
    with reading(path):
        stored = describe_nifti(file_entry(path))
    return Grid(tuple(stored.shape), stored.affine)


def write_nifti(volume: Volume, path: str | PathLike[str]) -> None:
    """Write geometry and grey values, and nothing else. Compresses when the name ends in `.gz`."""
    from nibabel import Nifti1Header

    voxels, affine = volume.voxels, RAS_TO_LPS @ volume.affine
    header = Nifti1Header()
    header.set_data_shape(voxels.shape)
    header.set_data_dtype(voxels.dtype)
    header.set_xyzt_units("mm")
    header.set_slope_inter(1, 0)
    header.set_sform(affine, "scanner")
    header.set_qform(affine, "scanner")
    if not np.allclose(header.get_qform(), affine, atol=1e-4):
        # A qform cannot hold a gantry tilt's shear, and a reader that preferred it would distort the scan.
        header["qform_code"] = 0
    with (
        Path(path).open("wb") as raw,
        # gzip's own header would record the file's name and the time.
        igzip.GzipFile("", "wb", 1, raw, mtime=0) if Path(path).suffix == ".gz" else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for start in range(0, voxels.shape[2], _SLAB_SLICES):
            # Compacting the slab first keeps the transpose of a C-ordered array in the cache.
            slab = voxels[:, :, start : start + _SLAB_SLICES].astype(header.get_data_dtype())
            file.write(slab.tobytes("F"))


def describe_nifti(entry: Entry) -> StoredVolume:
    header = _read_header(entry)
    shape = volume_shape(header.get_data_shape())
    slope, intercept = header.get_slope_inter()

    def read(report: Report) -> np.ndarray:
        with _unzipped(entry) as file:
            file.seek(max(header.get_data_offset(), header.single_vox_offset))
            slices = read_slices(file, shape, header.get_data_dtype(), report)
        return slices if (slope, intercept) in ((None, None), (1, 0)) else rescale(slices, slope, intercept)

    affine, orientation_known = _geometry(header)
    affine[:3] *= _MM_PER_UNIT[header.get_xyzt_units()[0]]
    return StoredVolume(shape, affine, orientation_known, read)


@contextmanager
def _unzipped(entry: Entry) -> Iterator[BinaryIO]:
    with entry.open() as file:
        yield igzip.open(file) if entry.head().startswith(b"\x1f\x8b") else file


def _read_header(entry: Entry) -> "Nifti1Header":
    from nibabel import Nifti1Header, Nifti2Header

    with _unzipped(entry) as file:
        start = file.read(Nifti2Header.sizeof_hdr)
    kind = Nifti2Header if start[4:7] == b"n+2" else Nifti1Header
    # nibabel's check would replace a missing voxel size with 1 mm.
    header = kind(start[: kind.sizeof_hdr], check=False)
    if header["magic"] != kind.single_magic:
        raise ValueError("not a NIfTI file")
    return header


def _geometry(header: "Nifti1Header") -> tuple[np.ndarray, bool]:
    """The LPS affine in the file's own unit, and whether the file settles the orientation."""
    spacing = np.abs(header["pixdim"][1:4]).astype(float)
    has_spacing = bool(np.all(spacing > 0))
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # The standard reads 0 as 1.
    qform = RAS_TO_LPS @ header.get_qform() if header["qform_code"] > 0 and has_spacing else None
    # Writers leave a size of exactly 1 where they were told none.
    if header["sform_code"] > 0:
        sform = RAS_TO_LPS @ header.get_sform()
        if has_spacing and np.array_equal(np.abs(sform[:3, :3]), np.eye(3)) and np.any(spacing != 1):
            raise InputError(f"This file states two different voxel sizes. {EXPORT_ADVICE}")
        return sform, qform is None or bool(np.linalg.det(sform) * np.linalg.det(qform) > 0)
    if qform is not None:
        return qform, True
    if not has_spacing or (np.all(spacing == 1) and header.get_xyzt_units()[0] == "unknown"):
        raise InputError(NO_SPACING)
    return np.diag([*spacing, 1.0]), False
