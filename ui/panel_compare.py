"""The error map: distances from a reference mesh."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout

from toothstudio.geometry.colouring import ERROR_LIMIT_MM
from toothstudio.io.meshes import Unit

from .dialogs import choose_file
from .histogram import Histogram
from .observable import watch
from .panel import OnlySelected, Panel
from .shading import FIGURES, ErrorRequest, Shading, error_legend
from .sources import MESH_SUFFIXES
from .state import Ball, Step
from .tools import SelectTool
from .tools_drawing import BrushTool
from .units import asking_for_unit
from .widgets import Dropdown, Fold, button, column, field, frame, label, row

_RANGES = {(limit, True): f"±{limit:g} mm" for limit in (0.1, 0.25, 0.5, 1.0, 1.5, 3.0)} | {
    (1.5, False): "0 to 1.5 mm"
}
_BRUSH_MM = 2.5


class ComparePanel(Panel):
    def build(self) -> None:
        self._reference: Path | None = None
        self._unit: Unit | None = None
        self._region: tuple[Ball, ...] = ()
        self._signed: Shading | None = None
        self.choose = button(
            "Choose a reference mesh…",
            lambda: choose_file(self, "Choose the reference mesh", self._use, MESH_SUFFIXES),
        )
        self.choose.setToolTip("Such as an intra-oral scan or a cast")
        self.align: Dropdown[Literal["all", "region", "none"]] = Dropdown(
            {"all": "Align them first", "region": "Align on a painted region", "none": "As they lie"}
        )
        self.use_region = button("Align on it", self._use_region, "primary")
        self.clear_region = button("Clear", self.state.balls.reset)
        hint = label("Paint surface that has not changed.", "hint")
        self._painting = frame(column(hint, row(self.use_region, self.clear_region), spacing=4))
        self.only_selected, self.whole = (
            OnlySelected(self.state),
            QCheckBox("Count what was cropped away too"),
        )
        self.limit = Dropdown(_RANGES)
        self.limit.choose((ERROR_LIMIT_MM, True))
        self.tolerance = Dropdown(
            {0.0: "None", **{mm: f"Green within {mm:g} mm" for mm in (0.05, 0.1, 0.2, 0.5)}}
        )
        self.colours = Fold("Colours", field("Range", self.limit), field("Tolerance", self.tolerance))
        for signal in (self.align.activated, self.only_selected.clicked, self.whole.clicked):
            signal.connect(self.enter)
        for dropdown in (self.limit, self.tolerance):
            dropdown.activated.connect(self._recolour)

        grid = QGridLayout()
        grid.setContentsMargins(10, 6, 10, 6)
        grid.setVerticalSpacing(0)
        names = {**FIGURES, "overlap": "Compared"}
        self.figures, self.reverse = ({key: label(wrap=False) for key in names} for _ in range(2))
        for place, (title, cells) in enumerate((("To it", self.figures), ("From it", self.reverse)), 1):
            for line, cell in enumerate([label(title, "hint", wrap=False), *cells.values()]):
                grid.addWidget(cell, line, place, Qt.AlignmentFlag.AlignRight)
        for line, name in enumerate(names.values(), 1):
            grid.addWidget(label(name, "hint", wrap=False), line, 0)
        self.histogram = Histogram()
        grid.addWidget(self.histogram, len(names) + 1, 0, 1, 3)
        self._card = frame(grid, "card")
        parts = (self.choose, field("Position", self.align), self._painting, self.only_selected, self.whole)
        self.setLayout(column(*parts, self._card, self.colours, spacing=6))
        watch(self._show_result, self.state.shading)
        watch(self._show_selection, self.state.selected)
        watch(self._show_options, self.state.scene, self.state.balls)

    def reset(self) -> None:
        self._reference = self._unit = None
        self._region = ()
        self.align.choose("all")

    def leave(self) -> None:
        self._region = ()

    def enter(self) -> None:
        painting = self.align.chosen == "region"
        self.viewport.tool = (
            BrushTool(self.viewport, lambda: _BRUSH_MM) if painting else SelectTool(self.viewport)
        )
        if not painting:
            self.state.balls.reset()
        self._show_options()
        name = self._reference.name if self._reference else "Choose a reference mesh…"
        self.choose.setText(
            self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 230).replace("&", "&&")
        )
        if not self._reference or (painting and not self._region):
            super().enter()
            return
        self.state.notice.reset()
        settings = (self.align.chosen != "none", self.only_selected.tooth, self.whole.isChecked())
        self.state.request.set(ErrorRequest(self._reference, self._unit, *settings, self._region * painting))

    def shading_failed(self, error: Exception) -> None:
        if self._reference:
            asking_for_unit(self, self.session.tasks, partial(self._use, self._reference))(error)

    def _use(self, reference: Path, unit: Unit | None = None) -> None:
        self._reference, self._unit = reference, unit
        self.state.request.reset()  # The same file may have changed on disk.
        self.enter()

    def _use_region(self) -> None:
        self._region = self.state.balls.get()
        self.state.balls.reset()  # The paint would hide the map.
        self.enter()

    def _show_options(self) -> None:
        scene = self.state.scene.get()
        self.whole.setVisible(bool(scene and scene.is_cropped))
        self._painting.setVisible(self.align.chosen == "region")
        for control in (self.use_region, self.clear_region):
            control.setEnabled(bool(self.state.balls.get()))

    def _show_selection(self) -> None:
        if self.state.step.get() == Step.COMPARE:
            self.enter()

    def _show_result(self) -> None:
        shading = self.state.shading.get()
        found = shading.comparison if shading else None
        self._card.setVisible(bool(found))
        if not found:
            self._signed = None
        elif not self._signed or self._signed.comparison is not found:
            self._signed = shading
            for cells, side in ((self.figures, found), (self.reverse, found.reverse)):
                for key in FIGURES:
                    cells[key].setText(f"{getattr(side, key):.2f} mm".replace("nan mm", "–"))
                cells["overlap"].setText(f"{100 * side.overlap:.0f} %")
            self._recolour()

    def _recolour(self) -> None:
        if (shading := self._signed) and shading.comparison:
            limit, signed = self.limit.chosen
            shown = np.positive if signed else np.abs
            legend = error_legend(limit, self.tolerance.chosen, signed)
            self.histogram.show_values(shown(shading.comparison.samples_mm), legend)
            values = {name: shown(own) for name, own in shading.values.items()}
            self.state.shading.set(replace(shading, values=values, legend=legend))
