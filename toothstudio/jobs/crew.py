"""A job's workers. Those that stages share start at once, and load their libraries while others work."""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from importlib import import_module
from typing import Any

from toothstudio.errors import CancelledError
from toothstudio.progress import Report
from toothstudio.worker import Worker

_POLL_SECONDS = 0.05
_THREADING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}
"""Stages share out the cores themselves. Idle threads that spin beside them cost up to ten times the work."""
_MALLOC = {-1: 1 << 28, -2: 1 << 26, -3: 1 << 25}
"""glibc's trim threshold, top pad and mmap threshold, so that a freed picture's pages serve the next one."""


class Crew:
    def __init__(self, modules: Mapping[str, Sequence[str]], cancel: threading.Event | None) -> None:
        """`modules` has each shared worker's name, and what it should import ahead of its first stage."""
        self._workers = {name: Worker() for name in modules}
        self._cancel, self._closing, self._pool = cancel, threading.Event(), ThreadPoolExecutor()
        # Failures are ignored here. The stage meets them again, under its own title.
        self._ready = {
            name: self._pool.submit(
                worker.call, "", f"{__name__}:_get_ready", {"modules": modules[name]}, cancel=self._closing
            )
            for name, worker in self._workers.items()
        }

    def call(
        self, name: str, title: str, function: str, arguments: dict[str, Any], report: Callable[[Any], None]
    ) -> Any:
        """`Worker.call` in the shared worker of that name, or else in one of its own."""
        if name not in self._workers:
            with closing(Worker()) as worker:
                return worker.call(title, function, arguments, report, self._cancel)
        while wait([self._ready[name]], _POLL_SECONDS).not_done:
            if self._cancel and self._cancel.is_set():
                raise CancelledError("Cancelled.")
        return self._workers[name].call(title, function, arguments, report, self._cancel)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
        for worker in self._workers.values():
            worker.close()


def _get_ready(modules: Sequence[str], report: Report) -> None:
    """Libraries read their settings as they load, so this module imports none, not even NumPy."""
    for name, value in _THREADING.items():
        os.environ.setdefault(name, value)
    if sys.platform == "linux":
        for setting in _MALLOC.items():
            ctypes.CDLL(None).mallopt(*setting)
    gc.set_threshold(50_000)  # At its default, a fifth of importing torch goes on searching for garbage.
    for module in modules:
        import_module(module)
