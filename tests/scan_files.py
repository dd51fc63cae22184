"""Small scan files for tests, and a comparison that holds for any order or direction of the axes."""

import zipfile
import zlib
from itertools import count

import gdcm
import nibabel as nib
import nrrd
import numpy as np
import pytest
from pydicom import Dataset, dcmwrite, uid
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.tag import Tag

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import read_scan

RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_serial = count(1)


def new_uid():
    return f"2.25.{next(_serial) + 10**6}"


def sample(seed=0, shape=(12, 10, 8)):
    """Noise on a grid whose sizes and spacings all differ, so that no mirror image or stretch matches."""
    affine = np.diag([0.3, 0.4, 0.25, 1.0])
    affine[:3, 3] = (-11.5, 7.25, 30.0)
    return Volume(np.random.default_rng(seed).integers(-1000, 3000, shape, np.int16), affine)


VOLUME = sample()


def with_voxels(volume, voxels):
    return Volume(voxels, volume.affine)


def restacked(volume, axes=(0, 1, 2), flips=()):
    """The same voxels in the same places, with the array's axes in another order and direction."""
    voxels, affine = volume.voxels.transpose(axes), volume.affine[:, [*axes, 3]]
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return Volume(np.flip(voxels, flips), affine)


def assert_same(actual, expected, tolerance_mm=1e-3):
    """Each voxel of `expected` is in `actual`, at the same LPS position, with the same grey value."""
    assert actual.voxels.size == expected.voxels.size
    points = transform_points(expected.affine, np.indices(expected.voxels.shape).reshape(3, -1).T)
    indices = transform_points(np.linalg.inv(actual.affine), points).round().astype(int)
    np.testing.assert_allclose(transform_points(actual.affine, indices), points, atol=tolerance_mm, rtol=0)
    assert indices.min() == 0
    np.testing.assert_array_equal(actual.voxels[tuple(indices.T)], expected.voxels.ravel())


def assert_reads_as(path, expected, series=None):
    scan = read_scan(path, series)
    assert_same(scan.volume, expected)
    assert scan.orientation_known


def assert_refused(path, words):
    with pytest.raises(InputError, match=words):
        read_scan(path)


def decimals(values):
    return [f"{value:.7f}" for value in values]


def change(dataset, **attributes):
    """Set attributes. None deletes one; bytes are written as they are, however malformed."""
    for keyword, value in attributes.items():
        tag = Tag(tag_for_keyword(keyword))
        if value is None:
            dataset.pop(tag, None)
        elif isinstance(value, bytes) and keyword != "PixelData":
            value += b" " * (len(value) % 2)
            dataset[tag] = RawDataElement(tag, dataset[tag].VR, len(value), value, 0, False, True)
            dataset.set_original_encoding(False, True, dataset._character_set)
        else:
            setattr(dataset, keyword, value)
    return dataset


def dicom_slices(volume, **attributes):
    """One CT image for each index of the third axis."""
    series, spacing, dtype = new_uid(), volume.spacing, volume.voxels.dtype
    shared = {
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "PatientName": "Doe^Jane",
        "PatientID": "P-4711",
        "SeriesInstanceUID": series,
        "ImageOrientationPatient": decimals((volume.affine[:3, :2] / spacing[:2]).T.ravel()),
        "PixelSpacing": decimals([spacing[1], spacing[0]]),
        "SliceThickness": f"{spacing[2]:.7f}",
        "Columns": volume.voxels.shape[0],
        "Rows": volume.voxels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": dtype.itemsize * 8,
        "BitsStored": dtype.itemsize * 8,
        "HighBit": dtype.itemsize * 8 - 1,
        "PixelRepresentation": int(dtype.kind == "i"),
    }
    slices = []
    for index in range(volume.voxels.shape[2]):
        image = change(Dataset(), **shared, SOPInstanceUID=new_uid(), InstanceNumber=index + 1)
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.ImagePositionPatient = decimals((volume.affine @ (0, 0, index, 1))[:3])
        image.add_new(
            "PixelData", "OW" if dtype.itemsize > 1 else "OB", volume.voxels[:, :, index].tobytes("F")
        )
        slices.append(change(image, **attributes))
    return slices


def multiframe(volume, **attributes):
    """All slices in one file under the plain CT class, with the first one's position."""
    pixels = {"NumberOfFrames": volume.voxels.shape[2], "PixelData": volume.voxels.tobytes("F")}
    return change(change(dicom_slices(volume)[0], **pixels), **attributes)


def enhanced(volume, order=None):
    """An Enhanced CT file, with its frames in the given order."""
    slices = dicom_slices(volume)
    slices = slices if order is None else [slices[index] for index in order]
    image = multiframe(volume, SOPClassUID=uid.EnhancedCTImageStorage)
    image.PixelData = b"".join(each.PixelData for each in slices)

    def group(source, keyword):
        change(image, **{keyword: None})
        return [change(Dataset(), **{keyword: source.get(keyword)})]

    shared = Dataset()
    shared.PlaneOrientationSequence = group(slices[0], "ImageOrientationPatient")
    shared.PixelMeasuresSequence = group(slices[0], "PixelSpacing")
    image.SharedFunctionalGroupsSequence = [shared]
    image.PerFrameFunctionalGroupsSequence = [
        change(Dataset(), PlanePositionSequence=group(each, "ImagePositionPatient")) for each in slices
    ]
    return image


def save(datasets, folder, name="{:03}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / name.format(index) for index in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dcmwrite(path, dataset, enforce_file_format=True)
    return paths


def transcode(path, syntax):
    """Rewrite a file in another transfer syntax with GDCM."""
    reader, changer, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    assert reader.Read()
    changer.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str.__str__(syntax))))
    changer.SetInput(reader.GetImage())
    assert changer.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(changer.GetOutput())
    assert writer.Write()


def zipped(folder, archive, extra=None):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for path in folder.rglob("*"):
            file.write(path, path.relative_to(folder.parent))
        for name, content in (extra or {}).items():
            file.writestr(name, content)
    return archive


def nifti(path, volume=VOLUME, **fields):
    """Written by nibabel, and then given header fields that it would have corrected."""
    image = nib.Nifti1Image(volume.voxels, RAS @ volume.affine)
    image.header.set_qform(image.affine, 1)
    content = image.to_bytes()
    header = nib.Nifti1Header(content[:348])
    for field, value in fields.items():
        header[field] = value
    path.write_bytes(header.binaryblock + content[348:])
    return path


def nrrd_file(path, volume=VOLUME, space="left-posterior-superior", **fields):
    affine = RAS @ volume.affine if space.startswith(("right", "RAS")) else volume.affine
    header = {"space": space, "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(str(path), volume.voxels, header | fields)
    return path


def mha(path, volume=VOLUME, **fields):
    numbers = {
        "TransformMatrix": (volume.affine[:3, :3] / volume.spacing).T.ravel(),
        "Offset": volume.affine[:3, 3],
        "ElementSpacing": volume.spacing,
        "DimSize": volume.voxels.shape,
    }
    header = {"ObjectType": "Image", "NDims": 3, "ElementType": "MET_SHORT"}
    header |= {key: " ".join(map(str, values)) for key, values in numbers.items()}
    header |= {**fields, "ElementDataFile": fields.get("ElementDataFile", "LOCAL")}
    text = "".join(f"{key} = {value}\n" for key, value in header.items() if value is not None)
    content = volume.voxels.astype(">i2" if fields.get("BinaryDataByteOrderMSB") else "<i2").tobytes("F")
    path.write_bytes(text.encode() + (zlib.compress(content) if fields.get("CompressedData") else content))
    return path
