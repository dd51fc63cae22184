"""The Scan step's folded settings: the surfaces' detail, and labels from another program."""

from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from toothstudio.case.folder import Case

from .dialogs import choose_file
from .observable import watch
from .sources import answers
from .state import State
from .widgets import STRETCH, Dropdown, button, column, field, frame, label, row

_LABEL_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_NAME_PIXELS = 260


class Detail(NamedTuple):
    resolution_mm: float = 0.1
    grid: int | None = None

    @classmethod
    def of(cls, case: Case | None) -> "Detail":
        """As recorded; until the surfaces are finished, nothing is."""
        earlier = answers(case) if case else {}
        return cls(**{name: earlier[name] for name in cls._fields if name in earlier})

    def __str__(self) -> str:
        return f"{self.grid}³ grid" if self.grid else f"{self.resolution_mm:g} mm"


_DETAILS = {Detail(): "Standard", Detail(0.2): "Quick", Detail(grid=256): "Finest"}


class ScanOptions(QWidget):
    changed = Signal()

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._labels: Path | None = None
        self._recorded: Detail | None = None
        self._outline_key = ""
        self.fold = button("", self._show, "link")
        self.fold.setCheckable(True)
        self.detail: Dropdown[Detail] = Dropdown({})
        self.detail.setToolTip("Quick makes smaller files sooner. Finest takes longer.")
        self.detail.activated.connect(self._show)
        self.choose_labels = button(
            "Use a label file…",
            lambda: choose_file(self, "Choose this scan's label file", self._use, _LABEL_SUFFIXES),
            "link",
        )
        self.remove_labels = button("Remove", lambda: self._use(None), "link")
        self._note = label(role="hint")
        self._body = frame(
            column(
                field("Detail", self.detail),
                row(self.choose_labels, STRETCH, self.remove_labels),
                self._note,
                spacing=4,
            )
        )
        self.setLayout(column(row(self.fold, STRETCH), self._body, spacing=4))
        watch(self._recall, state.scene)

    @property
    def settings(self) -> dict[str, Any]:
        """For `segment_teeth`, which keeps a case's earlier labels unless it is given others."""
        return {**self.detail.chosen._asdict(), "labels": self._labels}

    @property
    def differ(self) -> bool:
        """Whether they are other than the open case's own."""
        return bool(self._labels) or self.detail.chosen != self._recorded

    def reset(self) -> None:
        self._labels = self._recorded = None
        self.fold.setChecked(False)
        self._recall()

    def _recall(self) -> None:
        """A choice stands until a finished stage records it, so that it outlasts a cancel."""
        case = self._state.case
        outline = case.record.stages.get("outline") if case else None
        if outline and outline.key != self._outline_key:
            self._labels = None
        self._outline_key = outline.key if outline else ""
        recorded = Detail.of(case)
        if self._recorded is None or (case and case.finished and recorded != self._recorded):
            names = _DETAILS | {recorded: _DETAILS.get(recorded, "As before")}
            self.detail.offer({detail: f"{name}, {detail}" for detail, name in names.items()})
            self.detail.choose(recorded)
            self._recorded = recorded
        self._show()

    def _use(self, labels: Path | None) -> None:
        self._labels = labels
        self._show()

    def _show(self) -> None:
        case, unfolded = self._state.case, self.fold.isChecked()
        kept_labels = bool(case and answers(case).get("labels_digest"))
        unusual = (
            str(self.detail.chosen) * (self.detail.chosen != Detail()),
            "label file" * (kept_labels or bool(self._labels)),
        )
        summary = "" if unfolded else ", ".join(filter(None, unusual))
        self.fold.setText(f"{'▾' if unfolded else '▸'} Advanced{summary and ': '}{summary}")
        self._body.setVisible(unfolded)
        self.remove_labels.setVisible(bool(self._labels))
        if self._labels:
            name = self.fontMetrics().elidedText(self._labels.name, Qt.TextElideMode.ElideLeft, _NAME_PIXELS)
            self._note.setText(f"The teeth will be taken from {name}")
        elif kept_labels:
            self._note.setText("This case's teeth came from a label file, and are kept.")
        else:
            self._note.setText("Optional: teeth that another program has marked in this scan.")
        self.changed.emit()
