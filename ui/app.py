"""Starting the window."""

import os
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication, QMessageBox

from toothstudio.case.record import Kind
from toothstudio.errors import InputError, JobError
from toothstudio.screen import NO_SCREEN, OPENGL_REMEDY, has_screen

from .opengl import prepare_qt, require_opengl
from .preferences import Preferences
from .theme import apply_theme
from .window import MainWindow


def _start_qt() -> QApplication:
    """Qt aborts if it cannot reach the screen. Its last words are all the notice that it gives."""

    def listen(kind: QtMsgType, _: object, message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(
                f"toothstudio: The window cannot be opened on this screen. {OPENGL_REMEDY}", file=sys.stderr
            )
            os._exit(1)
        print(message, file=sys.stderr)

    prepare_qt()
    qInstallMessageHandler(listen)
    application = QApplication(["ToothStudio"])
    apply_theme(application)
    try:
        require_opengl()
    except JobError as error:
        print(f"toothstudio: {error} {OPENGL_REMEDY}", file=sys.stderr)
        QMessageBox.critical(None, "ToothStudio", f"{error}\n\n{OPENGL_REMEDY}")
        raise SystemExit(1) from error
    finally:
        qInstallMessageHandler(None)
    return application


def main(path: Path | None = None, demo: Kind | None = None) -> int:
    """Show the window until it is closed, with a case, scan, video or mesh open, or a demo running."""
    if not has_screen():
        raise InputError(NO_SCREEN)
    application = _start_qt()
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
