"""NIfTI files, which are RAS on disk and LPS in memory."""

from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from toothstudio.geometry.volume import Volume

_FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read_nifti(path: Path) -> Volume:
    with igzip.open(path, "rb") as file:
        image = nib.Nifti1Image.from_stream(file)
        return Volume(np.asarray(image.dataobj), _FLIP_RAS_LPS @ image.affine)


def write_nifti(volume: Volume, path: Path) -> None:
    image = nib.Nifti1Image(volume.voxels, _FLIP_RAS_LPS @ volume.affine, dtype=volume.voxels.dtype)
    image.header.set_xyzt_units("mm")
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(image.to_bytes())
