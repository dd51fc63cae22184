"""Reading a DICOM file up to its pixels, and no further."""

import io
import zlib
from typing import BinaryIO, NamedTuple

from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_partial, read_preamble

_PIXEL_DATA = 0x7FE00010
_DIRECTORY_RECORDS = 0x00041220
_META_BYTES = 1024
_SYNTAX_OF_ENCODING: dict[object, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class Header(NamedTuple):
    dataset: Dataset
    pixel_length: int | None
    """As stated. None if the file has no pixel data."""
    rest: BinaryIO
    """From the pixel data's element on."""


class _Inflated(io.BytesIO):
    """Unpacks only as far as is read. pydicom would unpack a deflated file whole, whatever its size."""

    def __init__(self, packed: BinaryIO) -> None:
        super().__init__()
        self._packed, self._inflater = packed, zlib.decompressobj(-zlib.MAX_WBITS)

    def read(self, size: int | None = -1) -> bytes:
        place = self.tell()
        lacking = place + (size or 0) - self.seek(0, io.SEEK_END)
        while lacking > 0 and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._packed.read(1 << 16)
            lacking -= (count := self.write(self._inflater.decompress(packed, lacking)))
            if not (packed or count):
                raise EOFError
        self.seek(place)
        return super().read(size)


def read_header(file: BinaryIO) -> Header:
    lengths = {}

    def stop_when(tag: int, _: str | None, length: int) -> bool:
        lengths[int(tag)] = length
        return int(tag) in (_PIXEL_DATA, _DIRECTORY_RECORDS, 0)

    is_deflated = uid.DeflatedExplicitVRLittleEndian.encode() in file.read(_META_BYTES)
    file.seek(0)
    if not is_deflated:
        return Header(read_partial(file, stop_when, force=True), lengths.get(_PIXEL_DATA), file)
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    rest = _Inflated(file)
    dataset = read_dataset(rest, False, True, stop_when=stop_when)
    dataset.file_meta = FileMetaDataset(meta)
    return Header(dataset, lengths.get(_PIXEL_DATA), rest)


def transfer_syntax(dataset: Dataset) -> uid.UID:
    return dataset.file_meta.get("TransferSyntaxUID") or _SYNTAX_OF_ENCODING[dataset.original_encoding]
