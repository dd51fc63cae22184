"""What the readers of all scan formats have in common."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from toothstudio.errors import InputError
from toothstudio.progress import Report

MAX_VOXELS = 2 * 10**9
MIN_SLICES = 3

EXPORT_ADVICE = "Export the CBCT as DICOM from the scanner's software."
NO_SPACING = f"This scan does not state its voxel size, so nothing in it can be measured. {EXPORT_ADVICE}"
NOT_3D = f"This is a 2D image, such as a radiograph or a single slice, not a 3D scan. {EXPORT_ADVICE}"
NOT_GREY = f"This file is not one 3D volume of grey values. {EXPORT_ADVICE}"

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class StoredVolume:
    """A volume as its headers describe it. `read` gives its grey values, indexed [k, j, i].

    `fault` says why it must not be read, if so.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    orientation_known: bool
    read: Callable[[Report], np.ndarray]
    fault: str = ""
    description: str = ""
    patient_name: str = ""
    patient_id: str = ""


def make_affine(steps: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Each row of `steps` leads to the next voxel along one axis."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = steps.T, origin
    return affine


def volume_shape(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """The three sizes of a volume that a file stores with any number of axes."""
    if len(sizes) < 3:
        raise InputError(NOT_3D)
    if math.prod(sizes[3:]) != 1:
        raise InputError(NOT_GREY)
    return sizes[:3]


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"This scan has {' × '.join(map(str, shape))} voxels, over the limit of "
            f"{MAX_VOXELS // 10**9} billion. Export only the jaws, or export at a larger voxel size."
        )


def read_slices(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype, report: Report) -> np.ndarray:
    """The voxels that come next in `file`, without a second copy."""
    if dtype.kind not in "iuf":
        raise InputError(NOT_GREY)
    check_size(shape)
    slices = np.empty(shape[::-1], dtype.newbyteorder("="))
    for done, image in enumerate(slices, 1):
        image[:] = np.frombuffer(file.read(image.nbytes), dtype).reshape(image.shape)
        report(done / len(slices))
    # Reading to the end also makes gzip and zip verify their checksums.
    if len(file.read(slices[0].nbytes)) == slices[0].nbytes:
        raise ValueError("more voxels than the header states")
    return slices
