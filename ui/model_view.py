"""The 3D view with its standard views above, and what may stand beside or below it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker, Qt
from PySide6.QtWidgets import QPushButton, QSlider, QWidget

from toothstudio.case.record import Plane

from .annotations import Annotations
from .notation import Jaw, jaw_of
from .observable import watch
from .panorama_view import PanoramaView
from .state import Beside, State, Step, Workflow, as_point
from .tasks import Tasks
from .tooth_chart import ToothChart
from .viewport import Viewport
from .voxel_view import VoxelView
from .widgets import STRETCH, Toggles, button, column, empty, frame, label, row

_SECTION_STEPS = 200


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
        "Upper": View((0, 0, -1), (0, -1, 0), "upper"),
        "Lower": View((0, 0, 1), (0, 1, 0), "lower"),
    },
    "palate": {"Occlusal": View((0, 0, 1), (0, 1, 0)), "Tilted": View((0, -1, 1)), "Side": View((1, 0, 0.2))},
    "mesh": {"Side": View((1, 0, 0)), "Front": View((0, 1, 0)), "Top": View((0, 0, 1), (0, 1, 0))},
}


class ModelView(QWidget):
    def __init__(self, state: State, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self.viewport = Viewport(state)
        self.annotations = Annotations(state, self.viewport)
        self.chart = ToothChart(state)
        self.panorama = PanoramaView(state, tasks)
        self.voxels: VoxelView | None = None
        self.view_buttons: dict[str, QPushButton] = {}
        self._buttons = row(spacing=2)
        self._view: View | None = None
        self._size: object = None
        self._previewing = False

        self.beside: Toggles[Beside] = Toggles({"panorama": "Panoramic", "voxels": "Voxels"}, role="quiet")
        self.beside.buttons["voxels"].setToolTip("The scan's own voxels, beside the refined surface")
        self.beside.changed.connect(lambda: state.beside.set(self.beside.chosen))
        self.section = button("Section", self._toggle_section, "quiet")
        self.section.setCheckable(True)
        self.section.setToolTip("Cut away the half that is nearest to you")
        self.section_depth = QSlider(Qt.Orientation.Horizontal)
        self.section_depth.setMaximum(_SECTION_STEPS)
        self.section_depth.setAccessibleName("Section depth")
        self.section_depth.valueChanged.connect(self._move_section)
        self._depth_bar = frame(
            row(label("Section", "hint", wrap=False), self.section_depth, margin=(12, 3)), "panel"
        )
        self.readout = label(role="heading", wrap=False)
        bar = frame(
            row(self._buttons, STRETCH, self.readout, self.section, self.beside, spacing=2, margin=(6, 3)),
            "panel",
        )
        self._pair = row(self.viewport, spacing=2)
        layout = column(bar, self._depth_bar, self._pair, self.panorama, self.chart, spacing=0)
        layout.setStretch(2, 3)
        layout.setStretch(3, 2)
        self.setLayout(layout)
        self.viewport.resized.connect(self._fit_if_untouched)
        self.viewport.hovered.connect(self._read_out)
        watch(self._show_workflow, state.workflow)
        watch(self._show_scene, state.scene)
        watch(self._reveal_selection, state.selected)
        watch(self._show_beside, state.beside, state.scene)
        watch(self._show_section, state.section, state.step)
        watch(lambda: self._look(self._view) if self._view else None, state.filming)
        watch(self.readout.clear, state.shading)

    def shut(self) -> None:
        for viewport in (self.viewport, self.voxels and self.voxels.viewport):
            if viewport:
                viewport.shut()

    def _show_workflow(self) -> None:
        workflow = self._state.workflow.get()
        self.chart.setVisible(workflow == "teeth")
        self.beside.setVisible(workflow == "teeth")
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

    def _show_beside(self) -> None:
        beside, scene = self._state.beside.get(), self._state.scene.get()
        self.beside.choose(beside)
        self.beside.setEnabled(not self._state.previewing)
        self.beside.buttons["panorama"].setEnabled(bool(scene and scene.has_arch))
        self.panorama.setVisible(beside == "panorama")
        if beside == "voxels" and not self.voxels:
            self.voxels = VoxelView(self._state, self._tasks, self.viewport)
            self._pair.insertWidget(0, self.voxels.viewport)
        if self.voxels:
            self.voxels.viewport.setVisible(beside == "voxels")

    def _toggle_section(self) -> None:
        """Through the selected tooth, or else the middle."""
        scene = self._state.scene.get()
        if not scene or self._state.section.get():
            self._state.section.reset()
            return
        tooth = scene.surfaces.get(self._state.selected.get() or "")
        centre = tooth.centre if tooth else scene.bounds.mean(0)
        self._state.section.set(Plane(as_point(centre), as_point(self.viewport.axes[2])))

    def _depths(self, normal: np.ndarray) -> np.ndarray:
        scene = self._state.scene.get()
        bounds = scene.bounds if scene and scene.surfaces else np.zeros((2, 3))
        reach = np.ptp(bounds, axis=0) @ np.abs(normal) / 2
        return bounds.mean(0) @ normal + np.linspace(reach, -reach, _SECTION_STEPS + 1)

    def _move_section(self) -> None:
        if section := self._state.section.get():
            normal = np.array(section.normal)
            self._state.section.set(
                Plane(as_point(normal * self._depths(normal)[self.section_depth.value()]), section.normal)
            )

    def _show_section(self) -> None:
        section = self._state.section.get()
        self.section.setChecked(bool(section))
        self.section.setEnabled(self._state.step.get() != Step.CROP)
        self._depth_bar.setVisible(bool(section))
        if section:
            normal = np.array(section.normal)
            with QSignalBlocker(self.section_depth):
                self.section_depth.setValue(
                    int(np.abs(self._depths(normal) - normal @ section.point).argmin())
                )

    def _read_out(self, position: QPointF) -> None:
        shading = self._state.shading.get()
        met = self.viewport.pick(position) if shading and shading.legend.unit else None
        values = shading.values.get(met[0].name) if shading and met else None
        value = np.nan if values is None or not met else met[0].value_at(values, met[1])
        self.readout.setText(f"{value:.2f} {shading.legend.unit}  " if shading and np.isfinite(value) else "")
