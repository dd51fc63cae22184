"""Function calls in a process of their own, which can be cancelled, and can crash without harm.

A plain subprocess rather than `multiprocessing`, which would run a user's script again in each worker.
"""

import ctypes
import os
import pickle
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from types import ModuleType
from typing import IO, Any

from toothstudio.errors import CancelledError, JobError, ToothStudioError
from toothstudio.offline import forestall_probes
from toothstudio.progress import ignore

_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_MEMORY_ADVICE = "Close other programs and run it again: finished steps are kept."


class WorkerDiedError(JobError):
    """The process crashed or was killed."""


class Worker:
    """Takes one call at a time. Kept for several, it spares each the seconds that torch takes to load."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(
        self,
        title: str,
        function: str,
        arguments: dict[str, Any],
        report: Callable[[Any], None] = ignore,
        cancel: threading.Event | None = None,
    ) -> Any:
        """The result of `function(report=…, **arguments)`, where `function` is "module:name"."""
        process, answered = self._process or self._start(), False
        assert process.stdin
        try:
            with suppress(OSError):  # The listener reports the death.
                _send(process.stdin, (title, function, arguments))
            while not (cancel and cancel.is_set()):
                try:
                    kind, value = self._messages.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                answered = kind in ("result", "error")
                if kind == "progress":
                    report(value)
                elif kind == "result":
                    return value
                elif kind == "error":
                    raise value
                else:
                    raise WorkerDiedError(
                        f"{title} stopped abruptly, perhaps for lack of memory. {_MEMORY_ADVICE}"
                    )
            raise CancelledError("Cancelled.")
        finally:
            if not answered:
                self.close()

    def close(self) -> None:
        """A later call starts another process."""
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
                self._listener.join()

    def _start(self) -> "subprocess.Popen[bytes]":
        started: Future[subprocess.Popen[bytes]] = Future()
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._listener = threading.Thread(target=_host, args=(started, self._messages.put), daemon=True)
        self._listener.start()
        self._process = started.result()
        return self._process


def call_in_worker(
    title: str,
    function: str,
    arguments: dict[str, Any],
    report: Callable[[Any], None] = ignore,
    cancel: threading.Event | None = None,
) -> Any:
    with closing(Worker()) as worker:
        return worker.call(title, function, arguments, report, cancel)


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def _host(started: "Future[subprocess.Popen[bytes]]", deliver: Callable[[tuple[str, Any]], None]) -> None:
    """Linux ties a worker to the thread that started it, so that is the one which lasts as long."""
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Native libraries log file names, which may name the patient.
            stderr=None if os.environ.get("TOOTHSTUDIO_DEBUG") else subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except Exception as error:
        started.set_exception(error)
    else:
        started.set_result(process)
        assert process.stdout
        _listen(process.stdout, deliver)


def _listen(stream: IO[bytes], deliver: Callable[[tuple[str, Any]], None]) -> None:
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                deliver(pickle.load(stream))
    finally:
        deliver(("ended", None))


def _take_requests(stream: IO[bytes], deliver: Callable[[Any], None]) -> None:
    try:
        while True:
            deliver(pickle.load(stream))  # Raises when the parent's end closes.
    finally:
        os._exit(1)


def serve() -> None:
    """The worker's side. A packaged app calls this in place of `-m`."""
    forestall_probes()
    # Open3D imports its viewers at once, and they bring a web framework that the packaged app leaves out.
    sys.modules["open3d.visualization"] = ModuleType("open3d.visualization")
    if sys.platform == "linux":  # `_take_requests` must wait while a native call holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Keep the pipes for ourselves: libraries print to standard output and probe standard input.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: queue.SimpleQueue[tuple[str, str, dict[str, Any]]] = queue.SimpleQueue()
    calls.put(pickle.load(requests))
    threading.Thread(target=_take_requests, args=(requests, calls.put), daemon=True).start()
    sending = threading.Lock()

    def reply(kind: str, value: object) -> None:
        with sending:
            _send(replies, (kind, value))

    while True:
        _answer(*calls.get(), reply)


def _answer(
    title: str, function: str, arguments: dict[str, Any], reply: Callable[[str, object], None]
) -> None:
    try:
        work = pkgutil.resolve_name(function)
        reply("result", work(report=lambda news: reply("progress", news), **arguments))
    except ToothStudioError as error:
        traceback.print_exc()  # Its cause does not cross the pipe.
        reply("error", error)
    except MemoryError:
        reply("error", JobError(f"{title} ran out of memory. {_MEMORY_ADVICE}"))
    except Exception as error:
        traceback.print_exc()
        cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}".splitlines()[0]
        reply("error", JobError(f"{title} failed: {cause}"))


if __name__ == "__main__":
    serve()
