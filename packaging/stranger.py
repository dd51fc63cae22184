"""The built app on a computer that has nothing else: no Python, no settings, and no network."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_NOBODY = 65534
_KEPT = (
    "SYSTEMROOT",
    "WINDIR",
    "PROGRAMFILES",
    "PROCESSOR_ARCHITECTURE",
    "USERNAME",
    "TOOTHSTUDIO_DEBUG",
    "OMP_NUM_THREADS",
)


class SmokeError(Exception):
    pass


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise SmokeError(complaint)


def wait_for(find: Callable[[], T | None], what: str, seconds: float = 900) -> T:
    deadline = time.monotonic() + seconds
    while not (found := find()):
        expect(time.monotonic() < deadline, f"Waited in vain for {what}.")
        time.sleep(0.5)
    return found


class Stranger:
    """Started as root on Linux, it runs the app as nobody, in an empty network namespace."""

    def __init__(self, app: Path, home: Path) -> None:
        self.app, self.home = app, home
        self.isolated = sys.platform == "linux" and os.geteuid() == 0
        self.environment = {name: os.environ[name] for name in _KEPT if name in os.environ}
        for name in ("PATH", "HOME", "USERPROFILE", "TMPDIR", "TEMP"):
            self.environment[name] = str(home)
        self._prefix = []
        if self.isolated:
            os.chown(home, _NOBODY, _NOBODY)
            user = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
            self._prefix = [shutil.which("unshare"), "--net", shutil.which("setpriv"), *user]

    @contextmanager
    def started(self, program: str, *arguments: object, **options: object) -> Iterator[subprocess.Popen]:
        command = [*self._prefix, str(self.app / program), *map(str, arguments)]
        with subprocess.Popen(command, env=self.environment, cwd=self.home, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *arguments: object, status: int = 0) -> str:
        start = time.monotonic()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        with self.started("toothstudio", *arguments, **pipes) as process:
            printed = process.communicate(timeout=1800)[0]
        command = " ".join(map(str, arguments))
        expect(process.returncode == status, f"{command} ended with {process.returncode}:\n{printed}")
        print(f"{time.monotonic() - start:6.1f} s  toothstudio {command[:80]}", flush=True)
        return printed
