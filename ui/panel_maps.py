"""The colour maps: curvature, and the distance from a reference."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from toothstudio.geometry.colouring import ERROR_LIMIT_MM
from toothstudio.io.meshes import Unit

from .dialogs import choose_file
from .observable import watch
from .panel import OnlySelected, Panel
from .shading import CURVATURE_NAMES, CurvatureRequest, ErrorRequest, error_legend
from .sources import MESH_SUFFIXES
from .state import Step
from .units import asking_for_unit
from .widgets import Dropdown, button, column, field, frame, label, show_text

_MEANINGS = {
    "mean": "Red bulges, like cusps and ridges. Blue dips, like fissures.",
    "gaussian": "Red curves one way all round, like tips and pits. Blue is saddle-shaped.",
    "maximum": "The sharpest outward bend: red follows ridges and edges.",
    "minimum": "The sharpest inward bend: blue follows grooves and fissures.",
}
_FIGURES = {"mean_mm": "Mean", "rms_mm": "RMS", "p95_mm": "95th percentile", "max_mm": "Largest"}


class CurvaturePanel(Panel):
    def build(self) -> None:
        self.kind = Dropdown(CURVATURE_NAMES)
        self.scale = Dropdown({scale: f"{scale:g} mm" for scale in (0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)})
        self.scale.choose(0.5)
        self.scale.setToolTip("Bumps smaller than this are smoothed over")
        self.kind.currentIndexChanged.connect(self.enter)
        self.scale.currentIndexChanged.connect(self.enter)
        self._meaning, self.inferred = label(role="hint"), label(role="caution")
        self.setLayout(
            column(field("Kind", self.kind), field("Scale", self.scale), self._meaning, self.inferred)
        )
        watch(self._show_caution, self.state.workflow, self.state.scan)

    def enter(self) -> None:
        self._meaning.setText(_MEANINGS[self.kind.chosen])
        self.state.request.set(CurvatureRequest(self.kind.chosen, self.scale.chosen))

    def _show_caution(self) -> None:
        scan = self.state.scan.get()
        voxels = f" ({scan.volume.spacing.max():.2g} mm)" if scan else ""
        text = f"Detail finer than the scan's voxels{voxels} is inferred, not measured."
        show_text(self.inferred, text if self.state.workflow.get() == "teeth" else "")


class ComparePanel(Panel):
    def build(self) -> None:
        self._reference: Path | None = None
        self._unit: Unit | None = None
        self.choose = button(
            "Choose a reference mesh…",
            lambda: choose_file(self, "Choose the reference mesh", self._use, MESH_SUFFIXES),
        )
        self._name = label(role="hint", wrap=False)
        self.align = Dropdown({True: "Align them first", False: "As they lie"})
        self.only_selected = OnlySelected(self.state)
        self.limit = Dropdown({limit: f"±{limit:g} mm" for limit in (0.1, 0.25, 0.5, 1.0, 1.5, 3.0)})
        self.limit.choose(ERROR_LIMIT_MM)
        self.align.activated.connect(self.enter)
        self.only_selected.clicked.connect(self.enter)
        self.limit.activated.connect(self._show_result)

        grid = QGridLayout()
        grid.setContentsMargins(10, 8, 10, 8)
        grid.setVerticalSpacing(2)
        self.figures = {key: label(wrap=False) for key in [*_FIGURES, "overlap"]}
        for line, (key, name) in enumerate({**_FIGURES, "overlap": "Surface compared"}.items()):
            grid.addWidget(label(name, "hint", wrap=False), line, 0)
            grid.addWidget(self.figures[key], line, 1, Qt.AlignmentFlag.AlignRight)
        self._card: QWidget = frame(grid, "card")
        self.setLayout(
            column(
                self.choose,
                self._name,
                self.only_selected,
                field("Position", self.align),
                field("Colours", self.limit),
                self._card,
            )
        )
        watch(self._show_result, self.state.shading)
        watch(self._show_selection, self.state.selected)

    def reset(self) -> None:
        self._reference = self._unit = None

    def enter(self) -> None:
        name = self._reference.name if self._reference else "Such as an intra-oral scan or a cast."
        self._name.setText(self._name.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 260))
        if not self._reference:
            super().enter()
            return
        self.state.notice.reset()
        self.state.request.set(
            ErrorRequest(self._reference, self._unit, self.align.chosen, self.only_selected.tooth)
        )

    def _use(self, reference: Path, unit: Unit | None = None) -> None:
        self._reference, self._unit = reference, unit
        self.state.request.reset()  # The same file may have changed on disk.
        self.enter()

    def shading_failed(self, error: Exception) -> None:
        if self._reference:
            asking_for_unit(self, self.session.tasks, partial(self._use, self._reference))(error)

    def _show_selection(self) -> None:
        if self.state.step.get() == Step.COMPARE:
            self.enter()

    def _show_result(self) -> None:
        shading = self.state.shading.get()
        self._card.setVisible(bool(shading and shading.comparison))
        if not shading or not shading.comparison:
            return
        for key in _FIGURES:
            self.figures[key].setText(f"{getattr(shading.comparison, key):.2f} mm")
        self.figures["overlap"].setText(f"{100 * shading.comparison.overlap:.0f} %")
        if shading.legend.highest != self.limit.chosen:
            self.state.shading.set(replace(shading, legend=error_legend(self.limit.chosen)))
