"""Files that were cut off or corrupted end in a message, never in a traceback or a crash."""

import numpy as np
import pytest
from pydicom import uid
from scan_files import (
    assert_refused,
    assert_same,
    dicom_slices,
    enhanced,
    mha,
    nifti,
    nrrd_file,
    sample,
    save,
    transcode,
    with_voxels,
    zipped,
)

from toothstudio.errors import InputError
from toothstudio.io.scans import read_scan
from toothstudio.io.volumes import write_nifti

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom", "ignore::RuntimeWarning")
SMALL = sample(shape=(34, 32, 4))
SMALL = with_voxels(SMALL, SMALL.voxels // 256)


def last_slice(folder, syntax=None):
    """The last one, because its loss leaves no gap. It has no extension to go by."""
    path = save(dicom_slices(SMALL), folder, "IM{}")[-1]
    if syntax:
        transcode(path, syntax)
    return path


def nifti_gz(folder):
    write_nifti(SMALL, folder / "scan.nii.gz")
    return folder / "scan.nii.gz"


def zip_file(folder):
    return zipped(last_slice(folder / "scan").parent, folder / "scan.zip")


FORMS = {
    "slice": last_slice,
    "JPEG Lossless": lambda folder: last_slice(folder, uid.JPEGLosslessSV1),
    "JPEG-LS": lambda folder: last_slice(folder, uid.JPEGLSLossless),
    "JPEG 2000": lambda folder: last_slice(folder, uid.JPEG2000Lossless),
    "RLE": lambda folder: last_slice(folder, uid.RLELossless),
    "enhanced": lambda folder: save([enhanced(SMALL)], folder)[0],
    "zip": zip_file,
    "nii": lambda folder: nifti(folder / "scan.nii", SMALL),
    "nii.gz": nifti_gz,
    "nrrd": lambda folder: nrrd_file(folder / "scan.nrrd", SMALL),
    "mha": lambda folder: mha(folder / "scan.mha", SMALL, CompressedData=True),
}


def read_flipped(path, chosen, offsets, random):
    """The volumes that are still read when one byte at a time is changed."""
    intact, volumes, messages = path.read_bytes(), [], []
    for offset in offsets:
        content = bytearray(intact)
        content[offset] ^= int(random.integers(1, 256))
        path.write_bytes(content)
        try:
            volumes.append(read_scan(chosen).volume)
        except InputError as error:
            messages.append(str(error))
    assert messages and all(message.endswith(".") for message in messages)
    return volumes


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_off_file_is_named(tmp_path, form):
    path = FORMS[form](tmp_path)
    chosen = tmp_path if path.name.startswith("IM") else path
    content, random = path.read_bytes(), np.random.default_rng(0)
    for size in (0, 100, 130, *random.integers(132, 700, 8), *random.integers(len(content), size=4), -9):
        path.write_bytes(content[:size])
        assert_refused(chosen, f"“{path.name}” is damaged or cut off")


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_byte_gives_a_message_or_a_volume(tmp_path, form):
    path, random = FORMS[form](tmp_path), np.random.default_rng(1)
    size = path.stat().st_size
    nifti_magic = 344
    offsets = [nifti_magic, *random.integers(min(size, 800), size=25), *random.integers(size, size=10)]
    for volume in read_flipped(path, tmp_path if path.name.startswith("IM") else path, offsets, random):
        assert np.isfinite(volume.affine).all()
        if form in ("zip", "nii.gz"):  # These carry a checksum.
            assert_same(volume, SMALL)


@pytest.mark.parametrize("form", ["JPEG Lossless", "JPEG-LS"])
def test_a_changed_jpeg_header_does_not_abort_the_process(tmp_path, form):
    path = FORMS[form](tmp_path)
    start = path.read_bytes().index(b"\xff\xd8\xff")
    for volume in read_flipped(path, tmp_path, range(start, start + 20), np.random.default_rng(2)):
        assert volume.voxels.shape == SMALL.voxels.shape
