"""NIfTI, NRRD and MHA."""

import gzip

import nibabel as nib
import nrrd
import numpy as np
import pytest
from scan_files import (
    RAS,
    VOLUME,
    assert_reads_as,
    assert_refused,
    assert_same,
    mha,
    nifti,
    nrrd_file,
    restacked,
    sample,
    with_voxels,
    zipped,
)
from scipy.spatial.transform import Rotation

from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import list_series, read_scan
from toothstudio.io.volumes import read_nifti, write_nifti

AT_ORIGIN = Volume(VOLUME.voxels, np.diag([0.3, 0.4, 0.25, 1]))


def turned(seed, shear=0.0):
    volume = restacked(sample(seed), np.random.default_rng(seed).permutation(3), tuple(range(seed % 4)))
    volume.affine[:3, 2] += shear * volume.affine[:3, 1]
    volume.affine[:3] = Rotation.random(random_state=seed).as_matrix() @ volume.affine[:3]
    return volume


@pytest.mark.parametrize("seed", range(8))
def test_any_orientation_in_each_format(tmp_path, seed):
    volume = turned(seed)
    nib.save(nib.Nifti2Image(volume.voxels[..., None], RAS @ volume.affine), tmp_path / "two.nii.gz")
    for path in (
        tmp_path / "two.nii.gz",
        nifti(tmp_path / "sform.NII", volume, qform_code=0),
        nifti(tmp_path / "qform.nii", volume, sform_code=0),
        nrrd_file(tmp_path / "lps.nrrd", volume, encoding="raw"),
        nrrd_file(tmp_path / "ras.nrrd", volume, "right-anterior-superior"),
        nrrd_file(tmp_path / "ras.nhdr", volume, "RAS", encoding="bzip2"),
        mha(tmp_path / "plain.mha", volume),
        mha(tmp_path / "packed.mha", volume, CompressedData=True, BinaryDataByteOrderMSB=True),
    ):
        assert_reads_as(path, volume)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", "u2", "i4", "i8", "f4"])
def test_written_nifti_keeps_type_and_shear_and_is_ras_on_disk(tmp_path, dtype, order):
    volume = Volume(sample(shape=(5, 4, 70)).voxels.astype(dtype, order=order), turned(1, shear=0.3).affine)
    write_nifti(volume, tmp_path / "scan.nii.gz")
    image, again = nib.load(tmp_path / "scan.nii.gz"), read_nifti(tmp_path / "scan.nii.gz")
    assert_same(Volume(np.asarray(image.dataobj), RAS @ image.affine), volume, 1e-5)
    assert_same(again, volume, 1e-5)
    assert again.voxels.dtype.name == np.dtype(dtype).name and again.voxels.flags.writeable
    assert image.header["qform_code"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_written_qform_and_sform_agree(tmp_path, seed):
    write_nifti(turned(seed), tmp_path / "scan.nii")
    header = nib.load(tmp_path / "scan.nii").header
    assert (header["qform_code"], header["sform_code"], header.get_xyzt_units()[0]) == (1, 1, "mm")
    np.testing.assert_allclose(header.get_qform(), RAS @ turned(seed).affine, atol=1e-4)


def test_written_nifti_holds_no_name_or_time(tmp_path):
    source = nifti(tmp_path / "source.nii", descrip=b"Doe", aux_file=b"Doe", db_name=b"Doe")
    write_nifti(read_scan(source).volume, tmp_path / "Doe.nii.gz")
    packed = (tmp_path / "Doe.nii.gz").read_bytes()
    assert packed[3:8] == bytes(5)
    content = gzip.decompress(packed)
    assert len(content) == 352 + VOLUME.voxels.nbytes and b"Doe" not in content


@pytest.mark.parametrize(("unit", "code", "mm"), [("m", 1, 1000), ("um", 3, 0.001)])
def test_units_are_honoured(tmp_path, unit, code, mm):
    scaled = Volume(VOLUME.voxels, np.diag([1 / mm] * 3 + [1]) @ VOLUME.affine)
    assert_reads_as(nifti(tmp_path / "a.nii", scaled, xyzt_units=code), VOLUME)
    assert_reads_as(nrrd_file(tmp_path / "a.nrrd", scaled, **{"space units": [unit] * 3}), VOLUME)


def test_nifti_scaling_is_applied(tmp_path):
    path = nifti(tmp_path / "a.nii", scl_slope=2, scl_inter=-24)
    assert_reads_as(path, with_voxels(VOLUME, VOLUME.voxels * 2 - 24))
    assert read_nifti(path).voxels.dtype == np.int16


def test_voxels_that_are_not_numbers_become_the_darkest(tmp_path):
    blank, expected = VOLUME.voxels.astype(np.float32), VOLUME.voxels.copy()
    blank[:2], expected[:2] = np.nan, expected[2:].min()
    assert_reads_as(nifti(tmp_path / "a.nii", with_voxels(VOLUME, blank)), with_voxels(VOLUME, expected))


def test_files_without_an_orientation_say_so(tmp_path):
    nrrd.write(str(tmp_path / "spacings.nrrd"), VOLUME.voxels, {"spacings": VOLUME.spacing})
    for path in (
        nifti(tmp_path / "a.nii", qform_code=0, sform_code=0),
        tmp_path / "spacings.nrrd",
        nrrd_file(tmp_path / "scanner.nrrd", AT_ORIGIN, "scanner-xyz"),
        mha(tmp_path / "none.mha", AT_ORIGIN, TransformMatrix=None),
        mha(tmp_path / "unknown.mha", AT_ORIGIN, AnatomicalOrientation="???"),
    ):
        scan = read_scan(path)
        assert_same(scan.volume, AT_ORIGIN)
        assert (scan.orientation_known, scan.patient_id) == (False, "")


def test_a_qform_that_mirrors_the_sform_leaves_the_orientation_open(tmp_path):
    assert not read_scan(nifti(tmp_path / "a.nii", pixdim=[-1, 0.3, 0.4, 0.25, 1, 1, 1, 1])).orientation_known


def test_files_without_a_voxel_size_are_refused(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME.voxels)
    nib.save(nib.Nifti1Image(VOLUME.voxels, None), tmp_path / "default.nii")
    for path in (
        tmp_path / "a.nrrd",
        tmp_path / "default.nii",
        nifti(tmp_path / "zero.nii", sform_code=0, pixdim=0),
        nifti(tmp_path / "flat.nii", srow_z=0),
        mha(tmp_path / "a.mha", ElementSpacing=None),
    ):
        assert_refused(path, "does not state its voxel size")
    unit = {"srow_x": [1, 0, 0, 0], "srow_y": [0, 1, 0, 0], "srow_z": [0, 0, 1, 0]}
    assert_refused(nifti(tmp_path / "both.nii", **unit), "two different voxel sizes")


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ((12, 80), "2D image"),
        ((12, 80, 1), "2D image"),
        ((12, 10, 4, 2), "not one 3D"),
        ((1300,) * 3, "2 billion"),
    ],
)
def test_sizes_that_are_not_a_usable_volume(tmp_path, sizes, words):
    assert_refused(nifti(tmp_path / "a.nii", dim=[len(sizes), *sizes, 1, 1, 1, 1, 1][:8]), words)
    text = " ".join(map(str, sizes))
    assert_refused(mha(tmp_path / "a.mha", DimSize=text), words)
    path = nrrd_file(tmp_path / "a.nrrd")
    path.write_bytes(path.read_bytes().replace(b"12 10 8", text.encode()))
    assert_refused(path, words)


def test_a_volume_file_in_a_folder_or_zip(tmp_path):
    folder = tmp_path / "scan"
    folder.mkdir()
    nrrd_file(folder / "a.nhdr")
    assert [each.shape for each in list_series(folder)] == [VOLUME.voxels.shape]
    assert_reads_as(zipped(folder, tmp_path / "scan.zip"), VOLUME)
    write_nifti(VOLUME, folder / "b.nii.gz")
    assert_refused(folder, "several NIfTI, NRRD or MHA files")


def test_a_header_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "scan").mkdir()
    (tmp_path / "voxels.raw").write_bytes(VOLUME.voxels.tobytes("F"))
    header = mha(tmp_path / "scan" / "a.mhd", ElementDataFile="../voxels.raw")
    assert_refused(header, "Copy that file into the same folder")
    (tmp_path / "voxels.raw").rename(tmp_path / "scan" / "voxels.raw")
    assert_reads_as(header, VOLUME)
