"""Giving a palate its size. Nothing here shows a length that the user did not measure."""

import json
from functools import partial
from pathlib import Path

from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QLineEdit

from toothstudio.case.folder import Case
from toothstudio.case.record import Length
from toothstudio.io.meshes import Unit
from toothstudio.jobs.scale import describe_size, scale_by_lengths, scale_by_marker, scale_like
from toothstudio.resources import asset_path

from .dialogs import choose_file
from .observable import watch
from .panel import Panel
from .sources import MESH_SUFFIXES, answers
from .tools import LengthTool, length_letter
from .units import asking_for_unit
from .widgets import STRETCH, button, column, frame, label, row, show_text


def _demo_lengths(case: Case) -> str:
    """Nobody can measure the demo's mouth, so its lengths come with it."""
    demo = json.loads(asset_path("demo/palate.json").read_bytes())
    if answers(case).get("outline") != demo["outline"]:
        return ""
    return "\n".join(
        ["In this demo:", *(f"• {one['description']}: {one['mm']} mm" for one in demo["lengths"])]
    )


class SizePanel(Panel):
    tool = LengthTool

    def build(self) -> None:
        self.result, self._single, self.prompt = label(), label(role="caution"), label(role="hint")
        self.demo_lengths = label(role="hint")
        self.entries: list[QLineEdit] = []
        self._rows = column(spacing=4)
        self.apply = button("Set the size", self._apply, "primary")
        self.from_scan = button(
            "Use a same-day scan instead…",
            lambda: choose_file(self, "Choose a scan of this palate", self._use_scan, MESH_SUFFIXES),
            "link",
        )
        self.from_marker = button(
            "Use the marker's size",
            lambda: self.session.edit_case("Setting the size", scale_by_marker),
            "link",
        )
        self.setLayout(
            column(
                self.result,
                self._single,
                self.prompt,
                self.demo_lengths,
                self._rows,
                self.apply,
                row(self.from_scan, STRETCH),
                row(self.from_marker, STRETCH),
            )
        )
        watch(self._show_scale, self.state.scene)
        watch(self._show_lengths, self.state.picked, self.state.scene)
        watch(self._show_readiness, self.state.activities)

    @property
    def settled(self) -> bool:
        return bool(self.state.case and self.state.case.scale and not self.state.picked.get())

    def _show_scale(self) -> None:
        case = self.state.case
        scale = case.scale if case else None
        self.result.setText(describe_size(case) if case else "")
        has_marker = bool(case and "mm_per_unit" in case.findings("marker"))
        self.from_marker.setVisible(has_marker and not (scale and scale.method == "marker"))
        show_text(self.demo_lengths, _demo_lengths(case) if case and not scale else "")
        unchecked = scale and len(scale.lengths) == 1
        show_text(self._single, "One length cannot be cross-checked. A plate needs two." if unchecked else "")

    def _show_lengths(self) -> None:
        pairs, half = divmod(len(self.state.picked.get()), 2)
        while len(self.entries) > pairs:
            self._drop_row(len(self.entries) - 1)
        while len(self.entries) < pairs:
            self._add_row()
        if half:
            self.prompt.setText("Now click the other end.")
        elif pairs:
            self.prompt.setText(
                "Type what you measured. Click two more points to add a length; two are safer than one."
            )
        elif self.settled:
            self.prompt.setText("To set it anew, click both ends of each length.")
        else:
            self.prompt.setText(
                "Click both ends of a length that you measured in the mouth, such as from ridge to ridge."
            )
        self._show_readiness()

    def _add_row(self) -> None:
        name = f"Length {length_letter(len(self.entries))}"
        entry = QLineEdit(placeholderText="measured")
        entry.setAccessibleName(name)
        entry.setValidator(QRegularExpressionValidator(r"[0-9]{1,3}([.,][0-9]{0,2})?", entry))
        entry.textChanged.connect(self._show_readiness)
        entry.returnPressed.connect(self.apply.click)
        remove = button("", lambda: self._remove(self.entries.index(entry)), "quiet", "close")
        remove.setToolTip("Remove this length")
        self._rows.addWidget(frame(row(label(name, wrap=False), entry, label("mm", wrap=False), remove)))
        self.entries.append(entry)
        entry.setFocus()

    def _drop_row(self, index: int) -> None:
        if line := self.entries.pop(index).parentWidget():
            line.hide()
            line.deleteLater()

    def _remove(self, index: int) -> None:
        """The rows keep their letters, so later values move up with their points."""
        texts = [entry.text() for entry in self.entries]
        for entry, text in zip(self.entries[index:], texts[index + 1 :], strict=False):
            entry.setText(text)
        picked = self.state.picked.get()
        self.state.picked.set(picked[: 2 * index] + picked[2 * index + 2 :])

    def _show_readiness(self) -> None:
        self.apply.setVisible(not self.settled)
        self.apply.setEnabled(
            bool(self.entries)
            and all(e.hasAcceptableInput() for e in self.entries)
            and not self.state.changing
        )

    def _apply(self) -> None:
        picked = self.state.picked.get()
        lengths = [
            Length(picked[2 * index], picked[2 * index + 1], float(entry.text().replace(",", ".")))
            for index, entry in enumerate(self.entries)
        ]
        self.session.edit_case("Setting the size", partial(scale_by_lengths, lengths=lengths))

    def _use_scan(self, scan: Path, unit: Unit | None = None) -> None:
        failed = asking_for_unit(self, self.session.tasks, partial(self._use_scan, scan))
        self.session.edit_case("Fitting the scan", partial(scale_like, scan=scan, unit=unit), failed)
