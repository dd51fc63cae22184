"""The files of a folder or a zip, read where they lie. Nothing is ever unpacked to disk."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO

from toothstudio.errors import InputError, ToothStudioError

MAX_ENTRIES = 50_000
MAX_UNPACKED_BYTES = 16 * 10**9

_READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED = 0x1


@dataclass(frozen=True, eq=False)
class Entry:
    """One file. `path` only names it: in a zip it may be anything, so it must never be opened on disk."""

    path: PurePath
    size: int
    open: Callable[[], BinaryIO]

    def head(self) -> bytes:
        """Enough of the start to tell the format."""
        with reading(self.path), self.open() as file:
            return file.read(132)


def damaged(path: PurePath) -> InputError:
    return InputError(f"The file “{path.name}” is damaged or cut off. Copy or export the scan again.")


@contextmanager
def reading(path: PurePath) -> Iterator[None]:
    """Turn what parsers raise on a broken file, which can be any exception, into the user's words."""
    try:
        yield
    except (ToothStudioError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"“{path.name}” was not found. Check that its drive is connected.") from error
    except PermissionError as error:
        raise InputError(f"You lack permission to read “{path.name}”. Ask for a copy.") from error
    except Exception as error:
        raise damaged(path) from error


def file_entry(path: Path) -> Entry:
    with reading(path):
        return Entry(path, path.stat().st_size, lambda: path.open("rb"))


def folder_entries(folder: Path, *, deep: bool = True) -> list[Entry]:
    levels = islice(os.walk(folder), None if deep else 1)
    found = (Path(parent, name) for parent, _, names in levels for name in names if not _is_companion(name))
    paths = list(islice(found, MAX_ENTRIES + 1))
    if len(paths) > MAX_ENTRIES:
        raise InputError(f"This folder holds over {MAX_ENTRIES:,} files. Choose the folder of one scan.")
    return [file_entry(path) for path in sorted(paths) if path.is_file()]


@contextmanager
def zip_entries(path: Path) -> Iterator[list[Entry]]:
    """The files of a zip, which can be opened until the block ends."""
    with reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        members = archive.infolist()
        _check_zip(members)
        entries = [
            Entry(_member_path(member), member.file_size, partial(_open_member, archive, member))
            for member in sorted(members, key=_member_path)
            if not member.filename.endswith("/")
        ]
        yield [entry for entry in entries if not _is_companion(entry.path.name)]


def _check_zip(members: list[zipfile.ZipInfo]) -> None:
    # zipfile stops at an entry's declared size, so these sizes bound what can be read.
    if len(members) > MAX_ENTRIES:
        fault = f"holds over {MAX_ENTRIES:,} entries"
    elif sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        fault = f"unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB"
    elif any(member.flag_bits & _ENCRYPTED for member in members):
        fault = "is protected by a password"
    elif any(member.compress_type not in _READABLE_METHODS for member in members):
        fault = "uses a compression that ToothStudio cannot read"
    else:
        return
    raise InputError(f"This zip {fault}. Unpack it yourself and choose the folder of one scan.")


def _member_path(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    # Parsers read a few bytes at a time, which zipfile alone does slowly.
    return io.BufferedReader(archive.open(member))  # type: ignore[type-var]


def _is_companion(name: str) -> bool:
    """macOS leaves a `._` file beside each file that it copies to a stick or a zip."""
    return name.startswith("._")
