"""NRRD and MetaImage files: a text header, then the voxels in the same file or in one beside it."""

import bz2
import io
import math
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from isal import igzip, isal_zlib

from toothstudio.errors import InputError
from toothstudio.io.archives import Entry
from toothstudio.io.stored_volume import (
    EXPORT_ADVICE,
    NO_SPACING,
    NOT_GREY,
    StoredVolume,
    make_affine,
    read_slices,
    volume_shape,
)
from toothstudio.progress import Report

Neighbours = Callable[[], list[Entry]]
"""Lists the files among which a header's separate voxel file is looked for."""

_MAX_HEADER_BYTES = 2**20
_UNSUPPORTED = f"This file stores its voxels in a way that ToothStudio cannot read. {EXPORT_ADVICE}"

_NRRD_SPACE_TO_LPS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_NRRD_MM_PER_UNIT = {"": 1, "mm": 1, "millimeter": 1, "cm": 10, "m": 1000, "um": 1e-3, "micron": 1e-3}
_NRRD_DECODERS: dict[str, Callable[[Any], Any]] = {
    "raw": lambda file: file,
    **dict.fromkeys(("gzip", "gz"), igzip.open),
    **dict.fromkeys(("bzip2", "bz2"), bz2.open),
}
_MHA_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


def describe_nrrd(entry: Entry, neighbours: Neighbours) -> StoredVolume:
    import nrrd

    text = _header_text(entry)
    header = nrrd.read_header(text)
    shape = volume_shape(tuple(header["sizes"].tolist()))
    decoder = _NRRD_DECODERS.get(header["encoding"])
    if decoder is None or any(header.get(key) for key in ("byte skip", "byteskip", "line skip", "lineskip")):
        raise InputError(_UNSUPPORTED)
    # pynrrd would hold three copies of the voxels, so it reads an empty array and gives only the type.
    nothing = {"dimension": 1, "sizes": np.array([0]), "encoding": "raw"}
    dtype = nrrd.read_data(nothing | _pick(header, "type", "endian"), io.BytesIO()).dtype
    separate = header.get("data file") or header.get("datafile")
    source, start = (_beside(entry, separate, neighbours), 0) if separate else (entry, text.tell())

    def read(report: Report) -> np.ndarray:
        with source.open() as file:
            file.seek(start)
            return read_slices(decoder(file), shape, dtype, report)

    return StoredVolume(shape, *_nrrd_geometry(header), read)


def _nrrd_geometry(header: dict[str, Any]) -> tuple[np.ndarray, bool]:
    if "space directions" in header:
        steps = np.array(header["space directions"][:3], float)
        signs = _NRRD_SPACE_TO_LPS.get(header.get("space", "").lower())
    elif "spacings" in header:
        steps, signs = np.diag(header["spacings"][:3]), None
    else:
        raise InputError(NO_SPACING)
    units = [unit.lower().removesuffix("s") for unit in header.get("space units", header.get("units", [""]))]
    if not _NRRD_MM_PER_UNIT.keys() >= set(units):
        raise InputError(NO_SPACING)
    to_lps = np.multiply([_NRRD_MM_PER_UNIT[unit] for unit in units[:3]], signs or 1)
    return make_affine(steps * to_lps, header.get("space origin", np.zeros(3)) * to_lps), signs is not None


def describe_mha(entry: Entry, neighbours: Neighbours) -> StoredVolume:
    # Parsed here because libraries fill in a missing spacing and direction without saying so.
    text = _header_text(entry)
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        key, _, value = next(text).decode(errors="replace").partition("=")
        header[key.strip()] = value.strip()
    shape = volume_shape(tuple(map(int, header["DimSize"].split())))
    if header.get("ElementNumberOfChannels", "1") != "1":
        raise InputError(NOT_GREY)
    flags = {key for key, value in header.items() if value.lower() == "true"}
    if header["ElementType"] not in _MHA_TYPES or header.get("HeaderSize", "0") != "0":
        raise InputError(_UNSUPPORTED)
    big_endian = flags & {"BinaryDataByteOrderMSB", "ElementByteOrderMSB"}
    dtype = np.dtype(_MHA_TYPES[header["ElementType"]]).newbyteorder(">" if big_endian else "<")
    name = header["ElementDataFile"]
    source, start = (entry, text.tell()) if name.upper() == "LOCAL" else (_beside(entry, name, neighbours), 0)

    def read(report: Report) -> np.ndarray:
        with source.open() as file:
            file.seek(start)
            if "CompressedData" not in flags:
                return read_slices(file, shape, dtype, report)
            inflater = isal_zlib.decompressobj()
            voxels = inflater.decompress(file.read(), math.prod(shape) * dtype.itemsize + 1)
        if not inflater.eof:
            raise ValueError("the voxels do not end where the header says")
        return read_slices(io.BytesIO(voxels), shape, dtype, report)

    return StoredVolume(shape, *_mha_geometry(header), read)


def _mha_geometry(header: dict[str, str]) -> tuple[np.ndarray, bool]:
    def numbers(*synonyms: str) -> np.ndarray | None:
        return next((np.array(text.split(), float) for text in _pick(header, *synonyms).values()), None)

    spacing = numbers("ElementSpacing", "ElementSize")
    if spacing is None:
        raise InputError(NO_SPACING)
    origin = numbers("Offset", "Position", "Origin")
    matrix = numbers("TransformMatrix", "Orientation", "Rotation")
    directions = np.eye(3) if matrix is None else matrix.reshape(len(spacing), -1)[:3, :3]
    # Writers that know no orientation still write the identity, which MetaImage calls RAI.
    disowned = np.array_equal(directions, np.eye(3)) and header.get("AnatomicalOrientation", "RAI") != "RAI"
    affine = make_affine(directions * spacing[:3, None], np.zeros(3) if origin is None else origin[:3])
    return affine, matrix is not None and not disowned


def _pick(header: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: header[key] for key in keys if key in header}


def _header_text(entry: Entry) -> io.BytesIO:
    with entry.open() as file:
        return io.BytesIO(file.read(_MAX_HEADER_BYTES))


def _beside(header: Entry, name: str, neighbours: Neighbours) -> Entry:
    """Only the last part of the name counts, so that a header cannot point outside its folder."""
    wanted = header.path.parent / PureWindowsPath(name).name
    for entry in neighbours():
        if entry.path == wanted:
            return entry
    raise InputError(f"The voxels of this scan are in “{wanted.name}”. Copy that file into the same folder.")
