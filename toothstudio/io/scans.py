"""Open a CBCT scan."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom

from toothstudio.errors import InputError
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti
from toothstudio.progress import Report, ignore


@dataclass(frozen=True)
class SeriesInfo:
    number: int
    description: str
    shape: tuple[int, int, int]
    spacing: tuple[float, float, float]
    patient_name: str


@dataclass(frozen=True, eq=False)
class Scan:
    volume: Volume
    orientation_known: bool
    patient_id: str


class SeriesChoiceError(InputError):
    """The export holds several volumes, and none was chosen."""


def list_series(path: Path) -> list[SeriesInfo]:
    volume = read_scan(path).volume
    return [SeriesInfo(1, "", volume.voxels.shape, tuple(volume.spacing), "")]


def read_scan(path: Path, series: int | None = None, report: Report = ignore) -> Scan:
    path = Path(path)
    if path.name.endswith(".nii.gz"):
        return Scan(read_nifti(path), True, "")
    slices = [pydicom.dcmread(file) for file in (path if path.is_dir() else path.parent).iterdir()]
    across, down = np.reshape(slices[0].ImageOrientationPatient, (2, 3))
    slices.sort(key=lambda image: np.cross(across, down) @ image.ImagePositionPatient)
    first, last = (np.array(slices[end].ImagePositionPatient) for end in (0, -1))
    row_step, column_step = slices[0].PixelSpacing
    affine = np.eye(4)
    affine[:3] = np.c_[across * column_step, down * row_step, (last - first) / (len(slices) - 1), first]
    voxels = np.stack([image.pixel_array for image in slices])
    if intercept := int(slices[0].get("RescaleIntercept", 0)):
        voxels = voxels.astype(np.int16) + intercept
    report(1.0)
    return Scan(Volume(voxels.T, affine), True, slices[0].get("PatientID", ""))
