"""Writes that leave either the old content or the new, wherever they are interrupted."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_IN_USE = {5, 32, 145}
"""Windows' codes for access denied, a sharing violation, and a folder whose files are still going."""
_WAITS_SECONDS = (0.02, 0.05, 0.1, 0.3, 0.5, 1, 1)


def _once_released(change: Callable[[], object]) -> None:
    """Windows changes no file that is open, and its virus scanner briefly opens each new one."""
    for seconds in _WAITS_SECONDS:
        try:
            change()
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(seconds)
    change()


def remove(path: Path) -> None:
    is_folder = path.is_dir() and not path.is_symlink()
    _once_released(lambda: shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True))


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
    _once_released(lambda: source.replace(target))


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
