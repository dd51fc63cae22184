"""The first page: the ways to begin, and the cases that were open last."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from toothstudio.case.folder import Case, read_case
from toothstudio.case.record import Kind
from toothstudio.errors import CaseError

from .dialogs import how_to_film
from .state import Content
from .widgets import STRETCH, button, centred, column, empty, frame, label, picture, row


class Opener(Protocol):
    def browse(self, content: Content, folder: bool = False) -> None: ...
    def open_path(self, path: Path, content: Content | None = None) -> None: ...
    def open_demo(self, kind: Kind) -> None: ...
    def record(self) -> None: ...
    def save_marker_sheet(self) -> None: ...


def readable_cases(folders: list[Path]) -> list[Case]:
    cases = []
    for folder in folders:
        with suppress(CaseError, OSError):
            cases.append(read_case(folder))
    return cases


def _tile(icon_name: str, title: str, note: str, action: Callable[[], object]) -> QPushButton:
    tile = button("", action, "tile")
    tile.setAccessibleName(title)
    heading = label(role="heading", wrap=False)
    heading.setText(tile.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, 180))
    words = column(STRETCH, heading, label(note, "hint", wrap=False), STRETCH, spacing=2)
    tile.setLayout(row(picture(icon_name, 26), words, STRETCH, spacing=12, margin=(14, 0)))
    tile.setFixedHeight(58)
    return tile


class StartPage(QWidget):
    def __init__(self, opener: Opener) -> None:
        super().__init__()
        self._opener = opener
        self.scan_folder = button("Open a scan folder…", partial(opener.browse, "scan", True), "primary")
        self.scan_file = button("File or zip…", partial(opener.browse, "scan"))
        self.video = button("Import a video…", partial(opener.browse, "video"), "primary")
        self.record = button("Record…", opener.record)
        self.photos = button("Photos…", partial(opener.browse, "video", True), "link")
        self.filming = button("How to film", lambda: how_to_film(self), "link")
        self.marker = button("Size marker…", opener.save_marker_sheet, "link")
        self.demos: dict[Kind, QPushButton] = {
            "teeth": button("Try the demo", partial(opener.open_demo, "teeth"), "link"),
            "palate": button("Try the demo", partial(opener.open_demo, "palate"), "link"),
        }
        jobs = row(
            self._job(
                "tooth",
                "Teeth from a CBCT",
                "Each tooth with its root and FDI number, from DICOM or NIfTI.",
                self.scan_folder,
                self.scan_file,
                self.demos["teeth"],
            ),
            self._job(
                "video",
                "Palate from a video",
                "An infant's cleft palate as a 3D surface and a printable plate.",
                self.video,
                self.record,
                self.demos["palate"],
                self.filming,
                self.marker,
                self.photos,
            ),
            spacing=14,
        )
        self.case = _tile(
            "folder", "Open a case…", "Go on with saved work", partial(opener.browse, "case", True)
        )
        self.mesh = _tile("mesh", "Open a mesh…", "STL, PLY, OBJ, 3MF or GLB", partial(opener.browse, "mesh"))
        self.recent: list[QPushButton] = []
        self._recent_heading = label("Recent cases", "hint")
        self._recent_heading.hide()
        self._recent_grid = QGridLayout()
        self._recent_grid.setSpacing(10)
        for index in range(3):
            self._recent_grid.setColumnStretch(index, 1)
        page = column(
            label("What would you like to do?", "display"),
            label("Choose below, or drop a scan, video, mesh or case anywhere in this window.", "hint"),
            jobs,
            row(self.case, self.mesh, spacing=14),
            self._recent_heading,
            self._recent_grid,
            spacing=14,
        )
        self.setLayout(column(centred(frame(page), 860)))

    @staticmethod
    def _job(
        icon_name: str, title: str, note: str, first: QWidget, second: QWidget, *links: QWidget
    ) -> QWidget:
        heading = row(
            picture(icon_name, 52), column(label(title, "title"), label(note, "hint"), spacing=3), spacing=14
        )
        second.setFixedSize(120, 35)
        return frame(
            column(
                heading, row(first, second), row(*links, STRETCH, spacing=16), spacing=12, margin=(20, 16)
            ),
            "card",
        )

    def show_recent(self, cases: list[Case]) -> None:
        empty(self._recent_grid)
        self.recent = []
        for index, case in enumerate(cases):
            icon_name, what = ("tooth", "Teeth") if case.kind == "teeth" else ("video", "Palate")
            note = what if case.finished else f"{what}, not finished"
            tile = _tile(icon_name, case.label, note, partial(self._opener.open_path, case.folder, "case"))
            tile.setToolTip(str(case.folder))
            self._recent_grid.addWidget(tile, *divmod(index, 3))
            self.recent.append(tile)
        self._recent_heading.setVisible(bool(cases))
