"""Checking that this computer can run everything, by trying each part in a worker."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from toothstudio.errors import CancelledError, ToothStudioError
from toothstudio.progress import ignore
from toothstudio.screen import NO_SCREEN, OPENGL_REMEDY, has_screen
from toothstudio.worker import Worker, WorkerDiedError

_REINSTALL = "Install ToothStudio again, and see whether a virus scanner has removed some of its files."
_LIBRARIES = f"On Linux, install libgl1 and libegl1. Otherwise: {_REINSTALL}"
_DRIVER = "Update the graphics driver. If that does not help, install the CPU build of ToothStudio."
_NO_SAM = (
    "It is not on this computer. The first click on a palate downloads it (150 MB). "
    "Without the internet, choose a folder that holds it, or draw the palate's outline."
)


@dataclass(frozen=True)
class SetupCheck:
    """A note is a limit that may be intended, such as a server without a screen. A fault has a remedy."""

    name: str
    state: Literal["ok", "note", "fault"]
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.state:<6}{self.name}: {self.text}" + f"\n{'':6}{self.remedy}" * bool(self.remedy)


def check_setup(
    *,
    sam_folder: str | PathLike[str] | None = None,
    on_check: Callable[[SetupCheck], None] = ignore,
    cancel: threading.Event | None = None,
) -> list[SetupCheck]:
    """Try the device, the models, OpenGL and the codecs. Uses no network; `on_check` hears of each."""
    checks = []

    def note(check: SetupCheck) -> None:
        checks.append(check)
        on_check(check)

    def attempt(worker: Worker, name: str, probe: str, remedy: str = _REINSTALL, **arguments: Any) -> None:
        try:
            text = worker.call("The test", f"toothstudio.{probe}", arguments, cancel=cancel)
        except CancelledError:
            raise
        except WorkerDiedError:
            note(SetupCheck(name, "fault", "It could not be started, or crashed.", remedy))
        except ToothStudioError as error:
            note(SetupCheck(name, "fault", str(error), remedy))
        else:
            note(SetupCheck(name, "ok", text) if text else SetupCheck(name, "note", _NO_SAM))

    with closing(Worker()) as worker:
        if has_screen():
            attempt(worker, "OpenGL", "ui.opengl:probe", OPENGL_REMEDY)
        else:
            note(SetupCheck("OpenGL", "note", NO_SCREEN))
        attempt(worker, "Window", "ui.opengl:libraries", _LIBRARIES)
        worker.close()  # Qt, torch, and Open3D with pycolmap each keep to a process of their own.
        attempt(worker, "Video", "probes.codecs:video")
        attempt(worker, "DICOM", "probes.codecs:dicom")
        attempt(worker, "3D reconstruction", "probes.reconstruction:libraries", _LIBRARIES)
        worker.close()
        attempt(worker, "Device", "probes.networks:device", f"{_REINSTALL} {_DRIVER}")
        attempt(worker, "Models", "probes.networks:models")
        folder = None if sam_folder is None else Path(sam_folder).absolute()
        remedy = "Or draw the palate's outline, which needs no model."
        attempt(worker, "SAM 2.1", "probes.networks:sam", remedy, folder=folder)
    return checks


def summary(checks: Sequence[SetupCheck]) -> str:
    faults = [check.name for check in checks if check.state == "fault"]
    return f"Needs attention: {', '.join(faults)}." if faults else "No faults were found."
