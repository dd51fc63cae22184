"""Writes that leave either the old content or the new, wherever they are interrupted."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def move_into_place(source: Path, target: Path) -> None:
    """Flush a finished file or folder to disk, and give it its name.

    A folder cannot replace another in one step, so callers record it as unfinished until this returns.
    """
    for path in (source, *source.rglob("*")):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    if source.is_dir():
        remove(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, with the same suffix, that becomes `target` if the block succeeds."""
    draft = target.with_name(f".draft-{target.name}")
    remove(draft)
    try:
        yield draft
        move_into_place(draft, target)
    finally:
        remove(draft)
