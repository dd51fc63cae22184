"""How far the teeth moved since an earlier scan."""

from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from toothstudio.jobs.measure import tooth_movement

from .dialogs import choose_folder
from .notation import by_reason
from .observable import watch
from .panel import Panel
from .shading import ReadyRequest, Shading, error_legend
from .state import Step
from .widgets import button, column, label, show_text


class MovementPanel(Panel):
    def build(self) -> None:
        self.choose = button(
            "Choose the earlier case…",
            lambda: choose_folder(
                self, "Choose this patient's earlier case", self._measure, self.preferences.home
            ),
        )
        hint = label(
            "Each jaw is aligned on its own bone, since aligning on teeth would hide their movement.", "hint"
        )
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(["Tooth", "Moved", "Turned"])
        self.table.setFixedHeight(170)
        for index in range(3):
            self.table.setColumnWidth(index, 80)
        self.table.itemClicked.connect(
            lambda item: self.state.select(self._names[self.table.indexOfTopLevelItem(item)])
        )
        self._names: list[str] = []
        self._shape: object = None
        self.left_out = label(role="caution")
        self.setLayout(column(self.choose, hint, self.table, self.left_out))
        watch(self._forget_if_changed, self.state.scene)
        watch(self._show_movement, self.state.movement, self.state.notation)

    def enter(self) -> None:
        scene, found = self.state.scene.get(), self.state.movement.get()
        if not (scene and found and found.teeth):
            super().enter()
            return
        values = {
            name: np.full(len(surface.mesh.vertices), found.teeth[name].mm)
            for name, surface in scene.surfaces.items()
            if name in found.teeth
        }
        limit = np.ceil(max(moved.mm for moved in found.teeth.values()) + 1e-3)
        legend = error_legend(limit, signed=False, title="Movement of each tooth's centre, mm")
        self.state.request.set(ReadyRequest(Shading(values, legend)))

    def _measure(self, earlier: Path) -> None:
        if case := self.state.case:
            self.state.notice.reset()
            self.state.movement.reset()
            self.session.tasks.run(
                "movement",
                "Matching the bone",
                lambda task: tooth_movement(earlier, case.folder, cancel=task.cancel),
                self.state.movement.set,
            )

    def _forget_if_changed(self) -> None:
        """A corrected or renumbered tooth may have moved otherwise."""
        scene = self.state.scene.get()
        if (shape := scene and scene.teeth) != self._shape:
            self._shape = shape
            self.session.tasks.cancel("movement")
            self.state.movement.reset()
        elif self.state.step.get() == Step.MOVEMENT:
            self.enter()

    def _show_movement(self) -> None:
        found = self.state.movement.get()
        self._names = list(found.teeth) if found else []
        self.table.clear()
        self.table.setVisible(bool(self._names))
        for name, moved in found.teeth.items() if found else ():
            cells = [self.state.called(name), f"{moved.mm:.1f} mm", f"{moved.degrees:.0f}°"]
            self.table.addTopLevelItem(QTreeWidgetItem(cells))
        show_text(self.left_out, by_reason(found.left_out if found else {}, self.state.notation.get()))
        if self.state.step.get() == Step.MOVEMENT:
            self.enter()
