"""The main window. It appears at once; the libraries for 3D and for files load behind the start page."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from toothstudio.case.record import Kind

from .dialogs import choose_file, choose_folder, choose_new_file
from .header import Header, NoticeBar
from .observable import watch
from .preferences import Preferences
from .start_page import StartPage, readable_cases
from .state import Content, Notice, State
from .tasks import Tasks
from .widgets import column, frame

if TYPE_CHECKING:
    from toothstudio.io.meshes import Unit

    from .record_page import RecordPage
    from .workspace import Workspace

_BROWSE_TITLES = {
    "scan": "Open a CBCT scan",
    "video": "Import a video or photos",
    "case": "Open a case",
    "mesh": "Open a mesh",
}


def _load_libraries(_: object) -> None:
    for name in (".session", "pyvista.plotting"):
        import_module(name, __package__)


class MainWindow(QMainWindow):
    _posted = Signal(object)

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.preferences, self.state = preferences, State()
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self.tasks = Tasks(self.state, self._posted.emit)
        self.workspace: Workspace | None = None
        self.record_page: RecordPage | None = None
        self.header = Header(self.state, self._undo, self._redo, self._close_document, self._show_settings)
        self.notices = NoticeBar(self.state)
        self.start_page = StartPage(self)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_page)
        layout = column(self.header, self.notices, self._pages, spacing=0)
        layout.setStretch(2, 1)
        self.setCentralWidget(frame(layout, "canvas"))
        # Qt destroys and reopens a window when it gains its first OpenGL widget, so it starts with one.
        QOpenGLWidget(self).hide()
        self.setAcceptDrops(True)
        self.setFocus()
        self.resize(1366, 768)
        self.state.notation.set(preferences.notation)
        watch(self._show_page, self.state.workflow)
        watch(self._show_case, self.state.scene)
        self.tasks.run("libraries", "", _load_libraries, lambda _: None)

    def browse(self, content: Content, folder: bool = False) -> None:
        def show_dialog(_: Workspace) -> None:
            from .sources import SUFFIXES

            title, then = _BROWSE_TITLES[content], partial(self.open_path, content=content)
            if folder:
                choose_folder(self, title, then, self.preferences.home if content == "case" else None)
            else:
                choose_file(self, title, then, SUFFIXES.get(content, ()))

        self._when_ready(show_dialog)

    def open_path(self, path: Path, content: Content | None = None, unit: Unit | None = None) -> None:
        """Open a case, scan, video or mesh."""

        def start(workspace: Workspace) -> None:
            from .units import asking_for_unit

            failed = asking_for_unit(self, self.tasks, partial(self.open_path, path, content))
            workspace.session.open(path.absolute(), content, unit, failed)

        self._when_ready(start)

    def open_demo(self, kind: Kind) -> None:
        self._when_ready(
            lambda workspace: workspace.session.open_demo(kind, self.preferences.demo_folder(kind))
        )

    def record(self) -> None:
        def show(_: Workspace) -> None:
            from .record_page import RecordPage

            if not self.record_page:
                self.record_page = RecordPage(self.state, self.tasks, self.preferences, self._recorded)
                self._pages.addWidget(self.record_page)
            self._pages.setCurrentWidget(self.record_page)
            self.setAcceptDrops(False)
            self.record_page.begin()

        self._when_ready(show)

    def save_marker_sheet(self) -> None:
        def write(path: Path) -> None:
            from toothstudio.jobs.scale import write_marker_sheet

            done = Notice(f"Print {path} at actual size, and check its rulers.", "good")
            self.tasks.run(
                "marker", "Drawing", lambda _: write_marker_sheet(path), lambda _: self.state.notice.set(done)
            )

        self._when_ready(
            lambda _: choose_new_file(
                self, "Save the marker sheet", write, self.preferences.home / "size-marker.pdf"
            )
        )

    def _recorded(self, clip: Path | None, news: str) -> None:
        self.setAcceptDrops(True)
        self._show_page()
        self.state.notice.reset()
        if clip and self.workspace:
            self.workspace.session.open_recording(clip, news)

    def _when_ready(self, action: Callable[[Workspace], object]) -> None:
        def build(_: None) -> None:
            from .session import Session
            from .workspace import Workspace

            session = Session(self.state, self.tasks, self.preferences)
            self.workspace = Workspace(session, self.preferences, self._pages)
            self._pages.addWidget(self.workspace)
            action(self.workspace)

        if self.workspace:
            action(self.workspace)
        else:
            self.tasks.run("libraries", "Starting", _load_libraries, build)

    def _call(self, function: Callable[[], object]) -> None:
        function()

    def _undo(self) -> None:
        self._when_ready(
            lambda workspace: workspace.session.edit("Undoing", lambda document: document.undone())
        )

    def _redo(self) -> None:
        self._when_ready(
            lambda workspace: workspace.session.edit("Redoing", lambda document: document.redone())
        )

    def _close_document(self) -> None:
        self._when_ready(lambda workspace: workspace.session.close())

    def _show_settings(self) -> None:
        from .settings import SettingsDialog

        SettingsDialog(self, self.preferences).open()

    def _show_page(self) -> None:
        if self.workspace and self.state.workflow.get():
            self._pages.setCurrentWidget(self.workspace)
        else:
            self._pages.setCurrentWidget(self.start_page)
            folders = self.preferences.recent
            self.tasks.run("recent", "", lambda _: readable_cases(folders), self.start_page.show_recent)

    def _show_case(self) -> None:
        case = self.state.case
        self.setWindowTitle(f"{case.label} – ToothStudio" if case else "ToothStudio")
        if case:
            self.preferences.remember(case.folder)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # After a move, the file manager would delete it.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if len(paths) == 1:
            self.open_path(paths[0])
        else:
            self.state.notice.set(
                Notice("Drop one thing at a time. For slices or photos, drop their folder.")
            )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.hide()
        self.tasks.close()
        if self.workspace:
            self.workspace.session.worker.close()
            self.workspace.shut()
        super().closeEvent(event)
