"""Decoding the slices of a DICOM volume."""

import os
from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.filereader import data_element_generator, data_element_offset_to_value
from pydicom.pixels import get_decoder

from toothstudio.errors import InputError
from toothstudio.io.archives import reading
from toothstudio.io.dicom_frames import DicomFile, Frame
from toothstudio.io.dicom_header import read_header, transfer_syntax
from toothstudio.io.grey_values import rescale
from toothstudio.progress import Report

_THREADS = min(os.cpu_count() or 1, 8)
_PYDICOM_PLUGINS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    **dict.fromkeys((uid.JPEG2000, uid.JPEG2000Lossless), "pillow"),
    uid.RLELossless: "pydicom",
}
# Not GDCM, which is slower, blocks other threads, and aborts the process on a damaged JPEG header.
_JPEG_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
}


def read_grey_values(frames: list[Frame], report: Report) -> np.ndarray:
    """The frames as one array, rescaled, with dense tissue bright."""
    formats = {frame.file.pixels for frame in frames}
    types = (f"{'ui'[bool(each.pixel_representation)]}{max(each.bits_allocated // 8, 1)}" for each in formats)
    first = frames[0].file
    dtype = np.result_type(*types)
    slices = np.empty((len(frames), first.pixels.rows, first.pixels.columns), dtype)
    targets = dict(zip(frames, slices, strict=True))

    def decode(frame: Frame, syntax: uid.UID, data: bytes) -> None:
        with reading(frame.file.entry.path):
            targets[frame][:] = _decode(frame.file, syntax, data)

    with ThreadPoolExecutor(_THREADS) as pool, closing(encoded_frames(frames)) as pictures:
        waiting: deque[Future[None]] = deque()
        for count, picture in enumerate(pictures):
            waiting.append(pool.submit(decode, *picture))
            if len(waiting) > 2 * _THREADS:
                waiting.popleft().result()
            report(count / len(frames))
        for future in waiting:
            future.result()
    _darken_padding(slices, first)
    return rescale(slices, *np.transpose([_grey_line(frame) for frame in frames]))


def encoded_frames(frames: list[Frame]) -> Generator[tuple[Frame, uid.UID, bytes]]:
    """Each frame with its bytes as stored, in the order that opens each file once."""
    wanted: defaultdict[DicomFile, dict[int, Frame]] = defaultdict(dict)
    for frame in frames:
        wanted[frame.file][frame.index] = frame
    for file, by_index in wanted.items():
        with reading(file.entry.path), file.entry.open() as stream:
            syntax, pictures = _pictures(file, stream)
            for index, data in zip(range(file.frame_count), pictures, strict=True):
                if index in by_index:
                    yield by_index[index], syntax, data
            stream.read()  # Makes a zip verify its checksum.


def _pictures(file: DicomFile, stream: BinaryIO) -> tuple[uid.UID, Iterator[bytes]]:
    dataset, length, stream = read_header(stream)
    syntax = transfer_syntax(dataset)
    if syntax not in _PYDICOM_PLUGINS and syntax not in _JPEG_CODECS:
        raise InputError(
            f"This scan is compressed in a way that ToothStudio cannot read ({syntax.name}). "
            "Export it again as uncompressed DICOM."
        )
    is_implicit, is_little_endian = map(bool, dataset.original_encoding)
    if syntax.is_encapsulated:
        element = next(data_element_generator(stream, is_implicit, is_little_endian))
        return syntax, generate_frames(element.value or b"", number_of_frames=file.frame_count)
    row_bytes = file.pixels.columns * file.pixels.bits_allocated // 8
    excess = (length or 0) - row_bytes * file.pixels.rows * file.frame_count
    # Padding is harmless after one picture. After several it means that their size is misstated.
    if excess < 0 or (file.frame_count > 1 and excess >= row_bytes):
        raise ValueError("the pixels do not have the size that the header states")
    stream.read(data_element_offset_to_value(is_implicit, "OW"))
    return syntax, (stream.read(row_bytes * file.pixels.rows) for _ in range(file.frame_count))


def _decode(file: DicomFile, syntax: uid.UID, data: bytes) -> np.ndarray:
    if syntax in _JPEG_CODECS:
        unsigned = _JPEG_CODECS[syntax](data)
        if unsigned.shape != (file.pixels.rows, file.pixels.columns):
            raise ValueError("the picture does not have the size that the header states")
        # JPEG knows no sign. pydicom restores it from the stored bits, as for uncompressed pixels.
        data = unsigned.astype(f"<u{file.pixels.bits_allocated // 8}", casting="safe").tobytes()
        syntax = uid.ExplicitVRLittleEndian
    options: dict[str, Any] = file.pixels._asdict() | {"number_of_frames": 1, "pixel_keyword": "PixelData"}
    picture, _ = get_decoder(syntax).as_array(
        encapsulate([data]) if syntax.is_encapsulated else data,
        decoding_plugin=_PYDICOM_PLUGINS[syntax],
        **options,
    )
    return picture


def _is_inverted(file: DicomFile) -> bool:
    return file.pixels.photometric_interpretation == "MONOCHROME1"


def _grey_line(frame: Frame) -> tuple[float, float]:
    """Slope and intercept. MONOCHROME1 is first turned over within the range of its stored bits."""
    if not _is_inverted(frame.file):
        return frame.slope, frame.intercept
    pixels = frame.file.pixels
    mirror = -1 if pixels.pixel_representation else 2**pixels.bits_stored - 1
    return -frame.slope, frame.intercept + frame.slope * mirror


def _darken_padding(slices: np.ndarray, file: DicomFile) -> None:
    """Declared padding that is brighter than all else would pass for metal once the header is gone."""
    if file.padding is None:
        return
    darkest, brightest = (slices.max(), slices.min()) if _is_inverted(file) else (slices.min(), slices.max())
    if brightest == file.padding:
        for image in slices:
            image[image == brightest] = darkest
