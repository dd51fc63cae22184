"""A known picture in each compression, read back by the readers that users' files go through."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

from toothstudio.errors import JobError, ToothStudioError
from toothstudio.io.scans import read_scan
from toothstudio.io.stored_volume import MIN_SLICES
from toothstudio.io.video import read_frames
from toothstudio.progress import Report

_SIDE = 64
_RAMP = np.add.outer(2 * np.arange(_SIDE), np.arange(_SIDE)).astype(np.uint8)
_LOSSY_GREYS = 6


def video(report: Report) -> str:
    return _read_back(
        {
            "H.264": partial(_through_video, "libx264", "yuv420p"),
            "HEVC": partial(_through_video, "libx265", "yuv420p10le"),
        }
    )


def dicom(report: Report) -> str:
    deep = _RAMP.astype(np.uint16)
    jpeg_2000 = BytesIO()
    Image.fromarray(deep).save(jpeg_2000, "JPEG2000", no_jp2=True)
    lossless = imagecodecs.jpeg8_encode(deep, lossless=True, predictor=1, bitspersample=16)
    return _read_back(
        {
            "uncompressed": partial(_through_dicom, uid.ExplicitVRLittleEndian, 16, deep.tobytes()),
            "JPEG": partial(_through_dicom, uid.JPEGBaseline8Bit, 8, imagecodecs.jpeg8_encode(_RAMP)),
            "JPEG Lossless": partial(_through_dicom, uid.JPEGLosslessSV1, 16, lossless),
            "JPEG-LS": partial(_through_dicom, uid.JPEGLSLossless, 16, imagecodecs.jpegls_encode(deep)),
            "JPEG 2000": partial(_through_dicom, uid.JPEG2000Lossless, 16, jpeg_2000.getvalue()),
        }
    )


def _read_back(trips: dict[str, Callable[[Path], np.ndarray]]) -> str:
    def survives(trip: Callable[[Path], np.ndarray]) -> bool:
        with TemporaryDirectory() as folder:
            try:
                return bool(np.abs(trip(Path(folder)).astype(float) - _RAMP).mean() < _LOSSY_GREYS)
            except (ToothStudioError, av.FFmpegError):
                return False

    if failed := [name for name, trip in trips.items() if not survives(trip)]:
        raise JobError(f"Cannot decode {', '.join(failed)}.")
    return f"Decoded {', '.join(trips)}."


def _through_video(encoder: str, pixel_format: str, folder: Path) -> np.ndarray:
    with av.open(folder / "clip.mp4", "w") as file:
        stream = file.add_stream(encoder, 30)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = _SIDE, _SIDE, pixel_format
        frames = (av.VideoFrame.from_ndarray(np.dstack([_RAMP] * 3), "rgb24") for _ in range(3))
        for frame in (*frames, None):
            file.mux(stream.encode(frame))
    *_, last = read_frames(folder / "clip.mp4")
    return last.image[..., 1]


def _through_dicom(syntax: uid.UID, bits: int, picture: bytes | bytearray, folder: Path) -> np.ndarray:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    image.SOPClassUID, image.Modality, image.SeriesInstanceUID = uid.CTImageStorage, "CT", uid.generate_uid()
    image.Rows = image.Columns = _SIDE
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = bits, bits, bits - 1, 0
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.PixelSpacing, image.ImageOrientationPatient = [0.3, 0.3], [1, 0, 0, 0, 1, 0]
    image.PixelData = encapsulate([bytes(picture)]) if syntax.is_encapsulated else picture
    for index in range(MIN_SLICES):
        image.SOPInstanceUID, image.ImagePositionPatient = uid.generate_uid(), [0, 0, round(0.3 * index, 1)]
        image.save_as(folder / f"{index}.dcm", enforce_file_format=True)
    return read_scan(folder).volume.voxels[..., 0].T
