"""The Scan step's folded settings: the surfaces' detail, another program's labels, and a box to search."""

from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from toothstudio.case.folder import Case
from toothstudio.case.record import Box

from .dialogs import choose_file
from .observable import watch
from .sources import answers
from .state import Corners, State, as_point
from .widgets import STRETCH, Dropdown, Fold, Toggles, button, column, field, label, row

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
        self.detail: Dropdown[Detail] = Dropdown({})
        self.detail.setToolTip("Quick makes smaller files sooner. Finest takes longer.")
        self.detail.activated.connect(self._show)
        self.choose_labels = button(
            "Use a label file…",
            lambda: choose_file(self, "Choose this scan's label file", self._use, _LABEL_SUFFIXES),
            "link",
        )
        self.remove_labels = button("Remove", lambda: self._use(None), "link")
        self.draw_box = Toggles({True: "Search only a box…"})
        self.draw_box.changed.connect(self._show)
        self.remove_box = button("Remove", self._remove_box, "link")
        self._box_hint = label("Drag a box round whole teeth, on two of the slices.", "hint")
        self._recorded_box: Corners | None = None
        self._note = label(role="hint")
        self._advanced = Fold(
            "Advanced",
            field("Detail", self.detail),
            row(self.choose_labels, STRETCH, self.remove_labels),
            self._note,
            row(self.draw_box, self.remove_box),
            self._box_hint,
        )
        self.fold = self._advanced.toggle
        self.fold.clicked.connect(self.changed)
        self.setLayout(column(self._advanced))
        watch(self._recall, state.scene)
        watch(self._show, state.search_box)

    @property
    def settings(self) -> dict[str, Any]:
        """For `segment_teeth`, which keeps a case's earlier labels unless it is given others."""
        box = self._state.search_box.get()
        return {**self.detail.chosen._asdict(), "labels": self._labels, "box": box and Box(*box)}

    @property
    def differ(self) -> bool:
        """Whether they are other than the open case's own."""
        chosen = self.detail.chosen, self._state.search_box.get()
        return bool(self._labels) or chosen != (self._recorded, self._recorded_box)

    def reset(self) -> None:
        self._labels = self._recorded = self._recorded_box = None
        self.draw_box.choose(None)
        self.fold.setChecked(False)
        self._recall()

    def _recall(self) -> None:
        """A choice stands until a finished stage records it, so that it outlasts a cancel."""
        case = self._state.case
        outline = case.record.stages.get("outline") if case else None
        if outline and outline.key != self._outline_key:
            box = outline.settings["box"]
            self._labels, self._recorded_box = None, box and (as_point(box[0]), as_point(box[1]))
            self._state.search_box.set(self._recorded_box)
        self._outline_key = outline.key if outline else ""
        recorded = Detail.of(case)
        if self._recorded is None or (case and case.finished and recorded != self._recorded):
            names = _DETAILS | {recorded: _DETAILS.get(recorded, "As before")}
            self.detail.offer({detail: f"{name}, {detail}" for detail, name in names.items()})
            self.detail.choose(recorded)
            self._recorded = recorded
        self._show()

    def _remove_box(self) -> None:
        self.draw_box.choose(None)
        self._state.search_box.reset()

    def _use(self, labels: Path | None) -> None:
        self._labels = labels
        self._show()

    def _show(self) -> None:
        case = self._state.case
        kept_labels = bool(case and answers(case).get("labels_digest"))
        unusual = (
            str(self.detail.chosen) * (self.detail.chosen != Detail()),
            "label file" * (kept_labels or bool(self._labels)),
            "box" * bool(self._state.search_box.get()),
        )
        self._advanced.summarise(", ".join(filter(None, unusual)))
        self.remove_box.setVisible(bool(self._state.search_box.get()))
        self._box_hint.setVisible(bool(self.draw_box.chosen))
        self.remove_labels.setVisible(bool(self._labels))
        if self._labels:
            name = self.fontMetrics().elidedText(self._labels.name, Qt.TextElideMode.ElideLeft, _NAME_PIXELS)
            self._note.setText(f"The teeth will be taken from {name}")
        elif kept_labels:
            self._note.setText("This case's teeth came from a label file, and are kept.")
        else:
            self._note.setText("Optional: teeth that another program has marked in this scan.")
        self.changed.emit()
