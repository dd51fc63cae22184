"""Finding the volume in a clinic's export, and refusing what is not one."""

import pickle
import subprocess
import sys
import zipfile
from copy import deepcopy

import pytest
from pydicom import uid
from pydicom.fileset import FileSet
from scan_files import (
    VOLUME,
    assert_reads_as,
    assert_refused,
    change,
    dicom_slices,
    enhanced,
    multiframe,
    new_uid,
    sample,
    save,
    zipped,
)

from toothstudio.errors import InputError
from toothstudio.io import archives
from toothstudio.io.scans import SeriesChoiceError, list_series, read_scan

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")
OTHER = sample(1)
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X" + bytes(200)
NO_PLACE = {"ImagePositionPatient": None, "ImageOrientationPatient": None}


def picture(**attributes):
    return dicom_slices(sample(2, (30, 14, 1)), SliceThickness=None, **NO_PLACE, **attributes)[0]


def test_a_series_spread_over_subfolders_among_other_files(tmp_path):
    slices = dicom_slices(VOLUME)
    save(slices[:5], tmp_path / "DICOM" / "a" / "1")
    for path in save(slices[5:], tmp_path / "DICOM" / "b"):
        path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE)
    report = change(picture(SOPClassUID=uid.BasicTextSRStorage), PixelData=None)
    save([report], tmp_path / "DICOM" / "b", "report.dcm")
    for name, content in {"LOCKFILE": b"", "index.bin": b"\x08\x00" + b"\xfe" * 300}.items():
        (tmp_path / "DICOM" / "b" / name).write_bytes(content)
    assert_reads_as(tmp_path, VOLUME)


def test_a_disc_opens_from_its_folder_its_dicomdir_or_one_slice(tmp_path):
    study = {"StudyInstanceUID": new_uid(), "StudyDate": "20000101", "StudyTime": "1200", "StudyID": "1"}
    disc = FileSet()
    for image in dicom_slices(VOLUME, SeriesNumber=1, **study):
        disc.add(image)
    disc.write(tmp_path)
    first, *others = sorted(tmp_path.rglob("IM*"))
    others[-1].rename(tmp_path / "elsewhere")
    for path in (tmp_path, tmp_path / "DICOMDIR", first):
        assert_reads_as(path, VOLUME)


def test_one_file_means_its_own_volume(tmp_path):
    whole = sample(3)
    first = save(dicom_slices(VOLUME), tmp_path, "a{}")
    second = save(dicom_slices(OTHER), tmp_path, "b{}")
    files = save([enhanced(whole), enhanced(sample(4))], tmp_path, "c{}")
    assert len(list_series(tmp_path)) == 4
    for path, volume in ((first[3], VOLUME), (second[0], OTHER), (files[0], whole)):
        assert_reads_as(path, volume)


def test_a_zip_with_a_viewer_is_read_without_writing_anything(tmp_path, monkeypatch):
    save(dicom_slices(VOLUME), tmp_path / "in" / "scan")
    extra = {"Viewer/viewer.exe": b"MZ" + bytes(5000), "__MACOSX/scan/._000.dcm": APPLE_DOUBLE}
    extra |= {"../escaped.txt": "x", f"{tmp_path.as_posix()}/absolute.txt": "x", "..\\escaped.dll": "x"}
    archive = zipped(tmp_path / "in" / "scan", tmp_path / "in" / "export", extra)
    monkeypatch.chdir(tmp_path / "in")
    before = set(tmp_path.rglob("*"))
    assert_reads_as(archive, VOLUME)
    assert set(tmp_path.rglob("*")) == before


def test_scouts_panoramics_and_screenshots_in_the_series_are_left_out(tmp_path):
    slices = dicom_slices(VOLUME)
    same = {"SeriesInstanceUID": slices[0].SeriesInstanceUID}
    screenshot = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None, **same}
    strays = [
        dicom_slices(OTHER, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **same)[0],
        dicom_slices(OTHER, ImageOrientationPatient=[0, 1, 0, 0, 0, -1], **same)[0],
        picture(Modality="PX", **same),
        picture(SamplesPerPixel=3, PhotometricInterpretation="RGB", **screenshot),
        *dicom_slices(OTHER, **NO_PLACE, **screenshot),
    ]
    paths = save(strays + slices, tmp_path)
    assert_reads_as(tmp_path, VOLUME)
    assert_reads_as(paths[0], VOLUME)


def test_duplicate_slices_and_a_copied_folder(tmp_path):
    slices = dicom_slices(VOLUME)
    resent = change(deepcopy(slices[4]), SOPInstanceUID=new_uid(), InstanceNumber=99)
    save([*slices, slices[0], resent], tmp_path / "scan")
    save(slices, tmp_path / "scan - Copy")
    assert_reads_as(tmp_path, VOLUME)


def test_a_new_series_uid_on_every_slice(tmp_path):
    slices = [change(image, SeriesInstanceUID=new_uid()) for image in dicom_slices(VOLUME)]
    paths = save([*slices, slices[2], picture()], tmp_path)
    for path in (tmp_path, paths[1], paths[8]):
        assert_reads_as(path, VOLUME)


def test_several_volumes_are_listed_without_the_patients_name(tmp_path):
    small = sample(1, (6, 5, 4))
    save(dicom_slices(VOLUME, SeriesNumber=2, SeriesDescription="DOE upper jaw"), tmp_path / "a")
    save(dicom_slices(small, SeriesNumber=1, SeriesDescription="Endo", PatientID="7"), tmp_path / "b")
    listed = list_series(tmp_path)
    assert [(each.number, each.shape, each.patient_name) for each in listed] == [
        (1, (6, 5, 4), "Doe Jane"),
        (2, (12, 10, 8), "Doe Jane"),
    ]
    assert listed[0].spacing == pytest.approx((0.3, 0.4, 0.25))
    assert_reads_as(tmp_path, small, series=1)
    assert_reads_as(tmp_path, VOLUME, series=2)
    for series in (None, 0, 3):
        with pytest.raises(SeriesChoiceError) as caught:
            read_scan(tmp_path, series)
        text = str(pickle.loads(pickle.dumps(caught.value)))
        assert "1: Endo, 6 × 5 × 4 voxels of 0.3 × 0.4 × 0.25 mm, patient 1 of 2\n  2: 12 × 10 × 8" in text
        assert "doe" not in text.lower() and "jane" not in text.lower()


@pytest.mark.parametrize(("folder", "attributes"), [("b", {}), ("a", {"AcquisitionNumber": 2})])
def test_two_volumes_under_one_series_uid_are_not_mixed(tmp_path, folder, attributes):
    save(dicom_slices(VOLUME, SeriesInstanceUID="1.2"), tmp_path / "a", "x{}")
    save(dicom_slices(OTHER, SeriesInstanceUID="1.2", **attributes), tmp_path / folder, "y{}")
    assert_reads_as(tmp_path, VOLUME, series=1)
    assert_reads_as(tmp_path, OTHER, series=2)


def test_different_slices_at_one_position_are_refused(tmp_path):
    save(
        dicom_slices(VOLUME, SeriesInstanceUID="1.2") + dicom_slices(OTHER, SeriesInstanceUID="1.2"), tmp_path
    )
    assert_refused(tmp_path, "different slices at the same position")


def test_a_faulty_volume_is_not_passed_over_for_another(tmp_path):
    save(dicom_slices(VOLUME), tmp_path / "a")[3].unlink()
    save(dicom_slices(OTHER), tmp_path / "b")
    assert_refused(tmp_path, "holds 2 volumes")


@pytest.mark.parametrize("attributes", [{}, NO_PLACE], ids=["positions", "numbers"])
@pytest.mark.parametrize(
    ("lost", "words"), [([1], "1 slice is"), ([4], "1 slice is"), ([2, 5, 6], "3 slices are")]
)
def test_missing_slices(tmp_path, attributes, lost, words):
    paths = save(dicom_slices(VOLUME, **attributes), tmp_path)
    for index in lost:
        paths[index].unlink()
    assert_refused(tmp_path, f"{words} missing")


def test_uneven_slices(tmp_path):
    slices = dicom_slices(VOLUME)
    slices[3].ImagePositionPatient[0] += 0.5
    save(slices, tmp_path)
    assert_refused(tmp_path, "unevenly spaced")


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"PixelSpacing": None}, "does not state its voxel size"),
        ({"PixelSpacing": [0, 0]}, "does not state its voxel size"),
        ({"SliceThickness": None, **NO_PLACE}, "does not state its voxel size"),
        ({"SliceThickness": 0, **NO_PLACE}, "does not state its voxel size"),
        ({"PixelSpacing": [300, 300]}, "voxels of 300 × 300"),
        ({"InstanceNumber": None, **NO_PLACE}, "neither their position nor their order"),
        ({"Modality": "MR"}, "an MRI, not a CBCT. Export the CBCT as DICOM"),
        ({"Modality": "IO", "SliceThickness": None, **NO_PLACE}, "2D image"),
    ],
)
def test_series_that_cannot_be_measured(tmp_path, attributes, words):
    assert_refused(save(dicom_slices(VOLUME, **attributes), tmp_path)[0], words)
    assert_refused(tmp_path, words)


def test_a_radiograph_is_refused_even_beside_a_scan(tmp_path):
    save(dicom_slices(VOLUME), tmp_path)
    assert_refused(save([picture(Modality="PX")], tmp_path, "pano")[0], "2D image.*Export the CBCT as DICOM")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("CT_0.vol", "Morita"),
        ("1_vol_0_017", "Sirona Galileos"),
        ("case.gwg", "Sirona Galileos"),
        ("NNTViewer.exe", "NewTom"),
        ("case.INV", "Invivo"),
        ("pano.jpg", "2D image"),
        ("notes.txt", "No DICOM, NIfTI, NRRD or MHA scan"),
    ],
)
def test_other_formats_are_named(tmp_path, name, words):
    path = tmp_path / "export" / name
    path.parent.mkdir()
    path.write_bytes(b"proprietary" * 50)
    for chosen in (path, path.parent, zipped(path.parent, tmp_path / "export.zip")):
        assert_refused(chosen, f"{words}.*Export the CBCT as DICOM")


def test_an_empty_folder_a_missing_path_and_other_archives(tmp_path):
    assert_refused(tmp_path, "No DICOM")
    assert_refused(tmp_path / "scan.nii.gz", "was not found")
    (tmp_path / "scan.7z").write_bytes(b"7z")
    assert_refused(tmp_path, "Unpack it")


@pytest.mark.parametrize("frames", [8, 600, 100_000])
def test_too_many_voxels_are_refused_from_the_header(tmp_path, frames):
    save([multiframe(VOLUME, Rows=20_000, Columns=20_000, NumberOfFrames=frames)], tmp_path)
    assert_refused(tmp_path, "over the limit of 2 billion")
    with pytest.raises(InputError, match="over the limit of 2 billion"):
        list_series(tmp_path)


def test_a_zip_of_too_many_entries(tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        archive.writestr("0", "")
        archive.filelist *= 50_001
    assert_refused(tmp_path / "many.zip", "over 50,000 entries")


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("file_size", 2_000_000_001, "over 16 GB"),
        ("flag_bits", 1, "password"),
        ("compress_type", 9, "compression"),
    ],
)
def test_zips_refused_from_their_directory(tmp_path, field, value, words):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        for index in range(8):
            archive.writestr(str(index), "x")
            setattr(archive.filelist[-1], field, value)
    assert_refused(tmp_path / "scan.zip", words)


def test_a_folder_of_too_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 7)
    save(dicom_slices(VOLUME), tmp_path)
    assert_refused(tmp_path, "Choose the folder of one scan")


def test_importing_loads_no_format_library():
    code = "import sys, toothstudio.io.scans; print(*{'pydicom', 'nibabel', 'nrrd'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
