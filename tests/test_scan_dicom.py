"""DICOM in its many encodings and geometries gives the same voxels in the same places."""

from copy import deepcopy
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from scan_files import (
    VOLUME,
    assert_reads_as,
    assert_refused,
    assert_same,
    change,
    decimals,
    dicom_slices,
    enhanced,
    multiframe,
    new_uid,
    restacked,
    sample,
    save,
    transcode,
    with_voxels,
)
from scipy.spatial.transform import Rotation

from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import read_scan

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")
COMPRESSIONS = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]


def test_a_plain_series_is_read_with_progress(tmp_path):
    save(dicom_slices(VOLUME), tmp_path)
    shares = []
    scan = read_scan(str(tmp_path), report=shares.append)
    assert_same(scan.volume, VOLUME)
    assert (scan.orientation_known, scan.patient_id) == (True, "P-4711")
    assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize("patient_id", [None, ""])
def test_a_missing_patient_id_is_empty(tmp_path, patient_id):
    save(dicom_slices(VOLUME, PatientID=patient_id), tmp_path)
    assert read_scan(tmp_path).patient_id == ""


@pytest.mark.parametrize("seed", range(16))
def test_any_orientation_tilt_and_slice_order(tmp_path, seed):
    random = np.random.default_rng(seed)
    volume = restacked(
        sample(seed, (6, 5, 7)), random.permutation(3), tuple(np.flatnonzero(random.integers(2, size=3)))
    )
    volume.affine[:3, 2] += volume.affine[:3, 1] * random.choice([0, 0.3])
    volume.affine[:3] = Rotation.random(random_state=seed).as_matrix() @ volume.affine[:3]
    order = random.permutation(volume.voxels.shape[2])
    if seed % 2:
        save([enhanced(volume, order)], tmp_path)
    else:
        slices = dicom_slices(volume)
        for image, number in zip(slices, random.permutation(order), strict=True):
            image.InstanceNumber = int(number)
        save([slices[index] for index in order], tmp_path, "IM{}")
    assert_reads_as(tmp_path, volume)


@pytest.mark.parametrize(
    ("axes", "flips"),
    [((0, 1, 2), (0, 1)), ((0, 1, 2), (0,)), ((0, 1, 2), (2,)), ((0, 2, 1), (1,)), ((1, 2, 0), (1,))],
    ids=["negative cosines", "one negative cosine", "head to foot", "coronal", "sagittal"],
)
def test_stacks_in_other_directions_are_right_handed(tmp_path, axes, flips):
    save(dicom_slices(restacked(VOLUME, axes, flips)), tmp_path)
    assert_reads_as(tmp_path, VOLUME)
    assert np.linalg.det(read_scan(tmp_path).volume.affine) > 0


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.uint8])
@pytest.mark.parametrize("syntax", COMPRESSIONS, ids=lambda syntax: syntax.keyword)
def test_compressed_slices_and_multiframe_files(tmp_path, syntax, dtype):
    volume = sample(shape=(40, 36, 3))
    volume = with_voxels(volume, (volume.voxels // 64).astype(dtype))
    for path in (
        *save(dicom_slices(volume), tmp_path / "slices"),
        *save([enhanced(volume)], tmp_path / "one"),
    ):
        transcode(path, syntax)
        assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    assert_reads_as(tmp_path / "slices", volume)
    assert_reads_as(tmp_path / "one", volume)


@pytest.mark.parametrize("syntax", COMPRESSIONS, ids=lambda syntax: syntax.keyword)
def test_compressed_negative_values_in_twelve_bits(tmp_path, syntax):
    volume = sample(shape=(40, 36, 3))
    volume = with_voxels(volume, volume.voxels // 8)
    for path in save(dicom_slices(volume, BitsStored=12, HighBit=11), tmp_path):
        transcode(path, syntax)
    assert_reads_as(tmp_path, volume)


def test_baseline_jpeg(tmp_path):
    volume = with_voxels(VOLUME, VOLUME.voxels.astype(np.uint8))
    slices = dicom_slices(volume)
    for index, image in enumerate(slices):
        Image.fromarray(volume.voxels[:, :, index].T).save(jpeg := BytesIO(), "JPEG")
        volume.voxels[:, :, index] = np.asarray(Image.open(jpeg)).T
        image.PixelData = encapsulate([jpeg.getvalue()], fragments_per_frame=2, has_bot=False)
        image.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    save(slices, tmp_path)
    assert_reads_as(tmp_path, volume)


def test_twelve_bit_lossy_jpeg(tmp_path):
    volume = with_voxels(VOLUME, (VOLUME.voxels + 1000).astype(np.uint16))
    slices = dicom_slices(volume, BitsStored=12)
    for index, image in enumerate(slices):
        picture = np.ascontiguousarray(volume.voxels[:, :, index].T)
        image.PixelData = encapsulate([imagecodecs.jpeg8_encode(picture, level=100, bitspersample=12)])
        image.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    save(slices, tmp_path)
    np.testing.assert_allclose(read_scan(tmp_path).volume.voxels.astype(int), volume.voxels, atol=2)


def test_an_unreadable_compression_is_named(tmp_path):
    slices = dicom_slices(VOLUME, PixelData=encapsulate([b"data"]))
    for image in slices:
        image.file_meta.TransferSyntaxUID = uid.HTJ2K
    save(slices, tmp_path)
    assert_refused(tmp_path, "High-Throughput JPEG 2000.*uncompressed DICOM")


@pytest.mark.parametrize("start", ["preamble", "file meta", "dataset"])
@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
def test_uncompressed_encodings_with_and_without_a_preamble(tmp_path, syntax, start):
    slices = dicom_slices(
        VOLUME if syntax.is_little_endian else with_voxels(VOLUME, VOLUME.voxels.byteswap())
    )
    for image in slices:
        image.file_meta.TransferSyntaxUID = syntax
    for path in save(slices, tmp_path, "{}"):
        meta_bytes = 12 + dcmread(path).file_meta.FileMetaInformationGroupLength
        skipped = {"preamble": 0, "file meta": 132, "dataset": 132 + meta_bytes}[start]
        path.write_bytes(path.read_bytes()[skipped:])
    assert_reads_as(tmp_path, VOLUME)


def test_deflated_files(tmp_path):
    image = enhanced(VOLUME)
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert_reads_as(save([image], tmp_path)[0], VOLUME)


@pytest.mark.parametrize(
    "attributes",
    [
        {"PatientName": "山田^太郎".encode("shift_jis")},
        {"PatientName": "Иванова".encode("cp1251"), "PatientID": b"\xff\xfe"},
        {"InstanceNumber": b"4.1"},
        {"InstanceNumber": b"n/a", "SliceThickness": b"thin"},
        {"SeriesInstanceUID": b"1.02.x-y..{3}" * 6},
        {"PixelSpacing": b"0,4\\0,3"},
    ],
    ids=["Shift JIS", "Cyrillic", "4.1", "words for numbers", "UID", "decimal commas"],
)
def test_malformed_values_under_a_non_ascii_path(tmp_path, attributes):
    folder = tmp_path / "Müller 歯科"
    paths = save(dicom_slices(VOLUME, **attributes), folder, "снимок {}")
    assert all(value in paths[0].read_bytes() for value in attributes.values())
    assert_reads_as(folder, VOLUME)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_private_tags_of_undefined_length(tmp_path, syntax):
    slices = dicom_slices(VOLUME)
    for image in slices:
        image.file_meta.TransferSyntaxUID = syntax
        block = image.private_block(0x0019, "VENDOR", create=True)
        block.add_new(1, "SQ", [change(Dataset(), Rows=1, PixelSpacing=[9, 9])])
        block.add_new(2, "OB", b"vendor's bytes")
        block[1].is_undefined_length = block[2].is_undefined_length = True
    save(slices, tmp_path)
    assert_reads_as(tmp_path, VOLUME)


@pytest.mark.parametrize("spacing", [0.25, -0.25])
def test_multiframe_under_the_plain_ct_class(tmp_path, spacing):
    volume = VOLUME if spacing > 0 else restacked(VOLUME, flips=(2,))
    save(
        [multiframe(volume, SpacingBetweenSlices=spacing, SliceThickness=1, NumberOfFrames=b"8.0")], tmp_path
    )
    assert_reads_as(tmp_path, VOLUME)


def test_multiframe_with_only_a_thickness_does_not_say_which_way_it_runs(tmp_path):
    scan = read_scan(save([multiframe(VOLUME)], tmp_path)[0])
    assert_same(scan.volume, VOLUME)
    assert not scan.orientation_known


def test_a_concatenation_is_one_volume(tmp_path):
    whole, name = enhanced(VOLUME), new_uid()
    halves = [change(deepcopy(whole), NumberOfFrames=4, ConcatenationUID=name) for _ in range(2)]
    for half, part in zip(halves, (slice(4), slice(4, 8)), strict=True):
        half.SOPInstanceUID = new_uid()
        half.PerFrameFunctionalGroupsSequence = whole.PerFrameFunctionalGroupsSequence[part]
        half.PixelData = VOLUME.voxels[:, :, part].tobytes("F")
    assert_reads_as(save(halves, tmp_path)[1], VOLUME)


def test_positions_win_over_the_thickness(tmp_path):
    save(dicom_slices(VOLUME, SliceThickness=1, SpacingBetweenSlices=2), tmp_path)
    assert_reads_as(tmp_path, VOLUME)


def test_rounded_positions_and_noisy_cosines(tmp_path):
    volume = Volume(sample(shape=(4, 5, 41)).voxels, np.diag([0.125, 0.125, 0.125, 1]))
    slices = dicom_slices(volume)
    for index, image in enumerate(slices):
        image.ImagePositionPatient = [f"{value:.2f}" for value in image.ImagePositionPatient]
        image.ImageOrientationPatient = decimals([1, 0, index % 2 * 1e-5, 0, 1, 0])
    save(slices, tmp_path)
    assert_reads_as(tmp_path, volume)


@pytest.mark.parametrize("position", [None, [0, 0, 0]])
@pytest.mark.parametrize("orientation", [None, [1, 0, 0, 0, 1, 0]])
def test_without_positions_the_header_gives_the_spacing(tmp_path, position, orientation):
    slices = dicom_slices(VOLUME, ImagePositionPatient=position, ImageOrientationPatient=orientation)
    save(slices[::-1], tmp_path)
    scan = read_scan(tmp_path)
    assert_same(scan.volume, Volume(VOLUME.voxels, np.diag([0.3, 0.4, 0.25, 1])))
    assert not scan.orientation_known


@pytest.mark.parametrize("orientation", [None, [0] * 6, [1, 0, 0, 1, 0, 0]])
def test_positions_without_directions_leave_the_orientation_open(tmp_path, orientation):
    save(dicom_slices(VOLUME, ImageOrientationPatient=orientation), tmp_path)
    scan = read_scan(tmp_path)
    assert_same(scan.volume, VOLUME)
    assert not scan.orientation_known


RAMP = VOLUME.voxels.astype(int) + 1000


@pytest.mark.parametrize(
    ("stored", "attributes", "expected", "dtype"),
    [
        ((RAMP // 16).astype(np.uint8), {}, RAMP // 16, np.uint8),
        ((RAMP * 16).astype(np.uint16), {}, RAMP * 16, np.uint16),
        (RAMP.astype(np.uint16), {"RescaleIntercept": -1000, "RescaleSlope": 1}, RAMP - 1000, np.int16),
        ((RAMP // 16).astype(np.uint8), {"RescaleSlope": 16}, RAMP // 16 * 16, np.int16),
        ((RAMP * 16).astype(np.uint16), {"RescaleIntercept": -1000}, RAMP * 16 - 1000, np.int32),
        (RAMP.astype(np.uint16), {"RescaleSlope": 0.25}, RAMP / 4, np.float32),
        (RAMP.astype(np.uint16), {"RescaleSlope": 0}, RAMP, np.int16),
        ((RAMP + 0xF000).astype(np.uint16), {"BitsStored": 12}, RAMP, np.int16),
    ],
    ids=["8-bit", "tens of thousands", "offset", "slope", "wide", "fraction", "zero slope", "unused bits"],
)
def test_grey_values_are_rescaled_into_the_smallest_type(tmp_path, stored, attributes, expected, dtype):
    save(dicom_slices(with_voxels(VOLUME, stored), **attributes), tmp_path)
    assert_reads_as(tmp_path, with_voxels(VOLUME, expected))
    assert read_scan(tmp_path).volume.voxels.dtype == dtype


def test_each_frame_has_its_own_rescale(tmp_path):
    offsets = np.arange(8, dtype=np.int16) * 100
    image = enhanced(with_voxels(VOLUME, VOLUME.voxels + offsets))
    for frame, offset in zip(image.PerFrameFunctionalGroupsSequence, offsets, strict=True):
        frame.PixelValueTransformationSequence = [change(Dataset(), RescaleIntercept=-int(offset))]
    assert_reads_as(save([image], tmp_path)[0], VOLUME)


@pytest.mark.parametrize(
    ("stored", "attributes"),
    [((4095 - RAMP).astype(np.uint16), {"BitsStored": 12, "RescaleIntercept": -1000}), (~VOLUME.voxels, {})],
    ids=["unsigned", "signed"],
)
def test_monochrome1_comes_back_with_dense_tissue_bright(tmp_path, stored, attributes):
    save(
        dicom_slices(with_voxels(VOLUME, stored), PhotometricInterpretation="MONOCHROME1", **attributes),
        tmp_path,
    )
    assert_reads_as(tmp_path, VOLUME)


@pytest.mark.parametrize("padding", [-32768, 32767])
def test_declared_padding_is_never_bright(tmp_path, padding):
    stored, expected = VOLUME.voxels.copy(), VOLUME.voxels.copy()
    stored[:2] = padding
    expected[:2] = stored.min()
    save(dicom_slices(with_voxels(VOLUME, stored), PixelPaddingValue=padding), tmp_path)
    assert_reads_as(tmp_path, with_voxels(VOLUME, expected))


@pytest.mark.parametrize(
    ("name", "shape", "spacing"),
    [
        ("cbct-one-molar", (70, 69, 120), (0.2, 0.2, 0.2)),
        ("ct-toothless", (512, 512, 295), (0.541, 0.541, 1)),
    ],
)
def test_real_scans(shared, name, shape, spacing):
    scan = read_scan(shared / "data" / "check" / name)
    assert (scan.volume.voxels.shape, scan.volume.voxels.min()) == (shape, -1024)
    assert scan.volume.spacing == pytest.approx(spacing, abs=1e-3)
    assert scan.orientation_known
