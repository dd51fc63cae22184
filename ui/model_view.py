"""The 3D view with its standard views above and the tooth chart below."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtWidgets import QPushButton, QWidget

from .annotations import Annotations
from .observable import watch
from .scene import jaw_of
from .state import Jaw, State, Workflow
from .tooth_chart import ToothChart
from .viewport import Viewport
from .widgets import STRETCH, button, column, empty, frame, label, row


@dataclass(frozen=True)
class View:
    towards_viewer: tuple[float, float, float]
    up: tuple[float, float, float] = (0, 0, 1)
    jaw: Jaw | None = None


# Only a scan knows the patient's left and right, so no other view is named for them.
_VIEWS: dict[Workflow, dict[str, View]] = {
    "teeth": {
        "Front": View((0, -1, 0)),
        "Right": View((-1, -0.35, 0)),
        "Left": View((1, -0.35, 0)),
        "Upper arch": View((0, 0, -1), (0, -1, 0), "upper"),
        "Lower arch": View((0, 0, 1), (0, 1, 0), "lower"),
    },
    "palate": {"Occlusal": View((0, 0, 1), (0, 1, 0)), "Tilted": View((0, -1, 1)), "Side": View((1, 0, 0.2))},
    "mesh": {"Side": View((1, 0, 0)), "Front": View((0, 1, 0)), "Top": View((0, 0, 1), (0, 1, 0))},
}


class ModelView(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.viewport = Viewport(state)
        self.annotations = Annotations(state, self.viewport)
        self.chart = ToothChart(state)
        self.view_buttons: dict[str, QPushButton] = {}
        self._buttons = row(spacing=2)
        self._view: View | None = None
        self._size: object = None
        self._previewing = False
        bar = frame(row(label("View", "hint", wrap=False), self._buttons, STRETCH, margin=(12, 3)), "panel")
        layout = column(bar, self.viewport, self.chart, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.viewport.resized.connect(self._fit_if_untouched)
        watch(self._show_workflow, state.workflow)
        watch(self._show_scene, state.scene)
        watch(self._reveal_selection, state.selected)

    def _show_workflow(self) -> None:
        workflow = self._state.workflow.get()
        self.chart.setVisible(workflow == "teeth")
        empty(self._buttons)
        self.view_buttons = {
            name: button(name, partial(self._look, view), "quiet")
            for name, view in (_VIEWS[workflow] if workflow else {}).items()
        }
        for widget in self.view_buttons.values():
            widget.setCheckable(True)
            self._buttons.addWidget(widget)

    def _show_scene(self) -> None:
        """A crop or one more tooth leaves the camera alone. A new surface or size is brought into view."""
        scene = self._state.scene.get()
        if not scene or not scene.surfaces:
            self._view = None
            return
        views = list(_VIEWS[scene.document.workflow].values())
        size = scene.document.case and scene.document.case.scale
        if not self._view:
            thinnest = np.ptp(scene.bounds, axis=0).argmin()
            self._look(views[thinnest if scene.document.workflow == "mesh" else 0])
        elif size != self._size:
            self._look(self._view)
        elif self._previewing and not scene.is_preview:
            self._fit_if_untouched()
        self._size, self._previewing = size, scene.is_preview

    def _look(self, view: View) -> None:
        self._view = view
        for name, widget in self.view_buttons.items():
            widget.setChecked(_VIEWS[self._state.workflow.get() or "mesh"][name] is view)
        self._state.only_jaw.set(view.jaw)
        self.viewport.look(view.towards_viewer, view.up)

    def _reveal_selection(self) -> None:
        jaw = jaw_of(self._state.selected.get() or "")
        if jaw and self._state.only_jaw.get() not in (None, jaw):
            self._look(next(view for view in _VIEWS["teeth"].values() if view.jaw == jaw))

    def _fit_if_untouched(self) -> None:
        if self._view and not self.viewport.turned:
            self._look(self._view)
