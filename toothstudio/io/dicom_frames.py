"""What the header of a DICOM file says about each picture in it."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, uid
from pydicom.datadict import keyword_dict
from pydicom.multival import MultiValue

from toothstudio.errors import InputError
from toothstudio.io.archives import Entry
from toothstudio.io.dicom_header import read_header
from toothstudio.io.stored_volume import check_size

# pydicom warns about every malformed value, and quotes it, be it a patient's name.
warnings.filterwarnings("ignore", module="pydicom")

Vector = tuple[float, ...]

_MAX_FRAMES = 2**15 - 1
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
)
_NOT_SLICES = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SCREEN SAVE", "SCREENSHOT", "PANORAMIC"}


class PixelFormat(NamedTuple):
    """Named as pydicom's decoders name their options."""

    rows: int
    columns: int
    samples_per_pixel: int
    photometric_interpretation: str
    bits_allocated: int
    bits_stored: int
    pixel_representation: int


@dataclass(frozen=True, eq=False)
class DicomFile:
    """`series` is the UID that the files of its volume share; `is_whole` if there are no others."""

    entry: Entry
    pixels: PixelFormat
    frame_count: int
    series: str
    is_whole: bool
    sop_class: str
    modality: str
    is_slice: bool
    padding: int | None
    series_number: float
    description: str
    patient_name: str
    patient_id: str


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture. What its header lacks is empty. `variant` tells apart volumes that share a series."""

    file: DicomFile
    index: int
    instance: Vector
    position: Vector
    orientation: Vector
    pixel_spacing: Vector
    slice_spacing: Vector
    thickness: Vector
    slope: float
    intercept: float
    variant: tuple[object, ...]


class CutOffError(Exception):
    """A DICOM image ends, or turns to nonsense, before its pixels. `series` is empty if not reached."""

    def __init__(self, entry: Entry, series: str = "") -> None:
        self.entry, self.series = entry, series


def read_frames(entry: Entry) -> list[Frame]:
    """The pictures in a file: none if it is not DICOM, or is a report or a directory."""
    head = entry.head()
    marked = head[128:] == b"DICM"
    if not marked and not head.startswith(_FIRST_GROUPS):
        # A failed copy leaves an empty file, or part of the blank preamble. Only its name tells.
        name = entry.path.name.lower()
        if not any(head[:128]) and (name.endswith(".dcm") or (name[-1:].isdigit() and entry.size < 132)):
            raise CutOffError(entry)
        return []
    try:
        with entry.open() as file:
            dataset, pixel_length, _ = read_header(file)
        sop_class = _text(dataset, "SOPClassUID") or _text(dataset.file_meta, "MediaStorageSOPClassUID")
        if pixel_length is not None:
            return _frames(dataset, _describe_file(entry, dataset, sop_class))
    except InputError:
        raise
    except Exception as error:
        if marked:
            raise CutOffError(entry) from error
        return []
    is_image = "Image Storage" in uid.UID(sop_class).name or uid.CTImageStorage.startswith(sop_class)
    if is_image and (marked or sop_class):
        raise CutOffError(entry, _text(dataset, "SeriesInstanceUID"))
    return []


def _describe_file(entry: Entry, dataset: Dataset, sop_class: str) -> DicomFile:
    pixels = PixelFormat(
        int(dataset.Rows),
        int(dataset.Columns),
        int(dataset.get("SamplesPerPixel") or 1),
        _text(dataset, "PhotometricInterpretation") or "MONOCHROME2",
        int(dataset.BitsAllocated),
        int(dataset.get("BitsStored") or dataset.BitsAllocated),
        int(dataset.PixelRepresentation),
    )
    frame_count = int(_number([dataset], "NumberOfFrames", 1)) or 1
    if not 0 < frame_count <= min(entry.size // 8, _MAX_FRAMES):
        check_size((pixels.columns, pixels.rows, frame_count))
        raise ValueError("more frames than the file can hold")
    concatenation = _text(dataset, "ConcatenationUID")
    is_whole = frame_count > 1 and not concatenation
    series = concatenation or _text(dataset, "SOPInstanceUID" if is_whole else "SeriesInstanceUID")
    is_grey = pixels.samples_per_pixel == 1 and pixels.photometric_interpretation.startswith("MONOCHROME")
    padding = dataset.get("PixelPaddingValue")
    return DicomFile(
        entry,
        pixels,
        frame_count,
        series,
        is_whole,
        sop_class,
        _text(dataset, "Modality"),
        is_grey and _NOT_SLICES.isdisjoint(_text(dataset, "ImageType").split("\\")),
        padding if isinstance(padding, int) else None,
        _number([dataset], "SeriesNumber", 0),
        *(_words(dataset, keyword) for keyword in ("SeriesDescription", "PatientName", "PatientID")),
    )


def _frames(dataset: Dataset, file: DicomFile) -> list[Frame]:
    shared = [group for item in dataset.get("SharedFunctionalGroupsSequence", ()) for group in _groups(item)]
    own = dataset.get("PerFrameFunctionalGroupsSequence") or [Dataset()] * file.frame_count
    if len(own) != file.frame_count:
        raise ValueError("not one description for each frame")
    variant = [_text(dataset, keyword) for keyword in ("ImageType", "ConvolutionKernel", "AcquisitionNumber")]
    frames = []
    for index, item in enumerate(own):
        sources = [*_groups(item), *shared, dataset]
        pixel_spacing = _numbers(sources, "PixelSpacing")
        frames.append(
            Frame(
                file,
                index,
                _numbers(sources, "InstanceNumber"),
                _numbers(sources, "ImagePositionPatient", 3),
                _orientation(_numbers(sources, "ImageOrientationPatient", 6)),
                (pixel_spacing * 2)[:2] if all(step > 0 for step in pixel_spacing) else (),
                _numbers(sources, "SpacingBetweenSlices", 1),
                _numbers(sources, "SliceThickness", 1),
                _number(sources, "RescaleSlope", 1) or 1,
                _number(sources, "RescaleIntercept", 0),
                (*variant, file.series_number, file.description, _numbers(sources, "TemporalPositionIndex")),
            )
        )
    return frames


def _groups(item: Dataset) -> list[Dataset]:
    return [group for keyword in _FUNCTIONAL_GROUPS for group in item.get(keyword, ())]


def _orientation(cosines: Vector) -> Vector:
    """Unit directions along a row and down a column; empty unless they are at right angles."""
    directions = np.reshape(cosines, (-1, 3))
    if not cosines or np.abs(directions @ directions.T - np.eye(2)).max() > 0.02:
        return ()
    return tuple((directions / np.linalg.norm(directions, axis=1, keepdims=True)).ravel().tolist())


def _text(dataset: Dataset, keyword: str) -> str:
    """A code, UID or number as written, since pydicom refuses many that scanners write."""
    element = dataset.get_item(keyword_dict[keyword], keep_deferred=True)
    if element is None or element.value is None:
        return ""
    if isinstance(element.value, bytes):
        return element.value.decode("latin-1").strip(" \0")
    return _joined(element.value)


def _words(dataset: Dataset, keyword: str) -> str:
    """Free text in the file's code page, safe to print."""
    return "".join(filter(str.isprintable, _joined(dataset.get(keyword) or ""))).strip()


def _joined(value: Any) -> str:
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)


def _numbers(sources: list[Dataset], keyword: str, count: int | None = None) -> Vector:
    """From the first source that has the attribute; empty if none has, or it is unusable."""
    text = next(filter(None, (_text(source, keyword) for source in sources)), "")
    try:
        numbers = tuple(map(float, text.replace(",", ".").split("\\")))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) and count in (None, len(numbers)) else ()


def _number(sources: list[Dataset], keyword: str, default: float) -> float:
    return (*_numbers(sources, keyword, 1), default)[0]
