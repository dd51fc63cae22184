"""Starting the window."""

import os
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtGui import QSurfaceFormat
from PySide6.QtWidgets import QApplication

from toothstudio.case.record import Kind
from toothstudio.errors import InputError

from .preferences import Preferences
from .theme import apply_theme
from .window import MainWindow


def prepare_qt() -> None:
    """What Qt must be told before its first window is made."""
    os.environ["QT_API"] = "pyside6"
    if sys.platform == "linux" and os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "xcb")  # VTK is more reliable there than on Wayland.
    surface = QSurfaceFormat()
    surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    surface.setVersion(3, 2)
    QSurfaceFormat.setDefaultFormat(surface)


def main(path: Path | None = None, demo: Kind | None = None) -> int:
    """Show the window until it is closed, with a case, scan, video or mesh open, or a demo running."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & os.environ.keys():
        raise InputError(
            "There is no screen to open the window on. See `toothstudio --help` for the commands."
        )
    prepare_qt()
    application = QApplication(["ToothStudio"])
    apply_theme(application)
    window = MainWindow(Preferences())

    def show_fault(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if os.environ.get("TOOTHSTUDIO_DEBUG"):
            traceback.print_exception(error)
        window.tasks.report(error)

    sys.excepthook = show_fault
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler cannot run while Qt waits for events.
    window.resize(window.size().boundedTo(application.primaryScreen().availableSize()))
    window.show()
    if demo:
        window.open_demo(demo)
    elif path:
        window.open_path(Path(path))
    return application.exec()
