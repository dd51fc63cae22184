"""Three linked slices of the scan, and their controls."""

import numpy as np
from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from toothstudio.case.record import Point
from toothstudio.teeth.sizes import mesiodistal
from toothstudio.teeth.slicing import PLANES, Plane, Slice, cut, tooth_planes

from .observable import watch
from .slice_view import SliceView
from .state import SliceField, as_point
from .tasks import Tasks
from .viewport import Viewport
from .widgets import Dropdown, column, field, frame

_FIELDS: dict[SliceField, str] = {
    "axis": "Tooth's axis",
    "tooth": "One tooth",
    "arches": "All teeth",
    "scan": "Whole scan",
}
_BOTH_WAYS = np.array([[-1], [1]])
_TOOTH_MARGIN_MM, _ARCH_MARGIN_MM = 4, 10
_SLIDER_STEPS = 200


class SliceViews(QWidget):
    def __init__(self, viewport: Viewport, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._tasks = (state := viewport.state), tasks
        self.views = [SliceView(viewport, plane) for plane in PLANES]
        self.level, self.window_width = QSlider(Qt.Orientation.Horizontal), QSlider(Qt.Orientation.Horizontal)
        for slider in (self.level, self.window_width):
            slider.setRange(1, _SLIDER_STEPS)
            slider.valueChanged.connect(self._set_window)
        self.zoom = Dropdown(_FIELDS)
        self.zoom.setToolTip("How much the slices show")
        self.zoom.activated.connect(lambda: state.slice_field.set(self.zoom.chosen))
        sliders = column(field("Level", self.level), field("Window", self.window_width), spacing=0)
        controls = column(sliders, self.zoom, spacing=2, margin=(10, 4))
        self._grid = QGridLayout()
        self._grid.setSpacing(2)
        self.setLayout(column(self._grid, frame(controls, "panel"), spacing=0))
        self._had_teeth = False
        self._provisional_cursor: Point | None = None
        self._arrange()
        for view in self.views:
            view.installEventFilter(self)
        watch(self._show_scan, state.scan)
        watch(self._show_scene, state.scene)
        watch(self._show_window, state.grey_window)
        watch(self._cut, state.cursor, state.slice_field, state.selected)
        watch(lambda: self.zoom.choose(state.slice_field.get()), state.slice_field)

    def _show_scan(self) -> None:
        for view in self.views:
            view.show_slice(None)
        if scan := self._state.scan.get():
            self._state.grey_window.set(((scan.darkest + scan.brightest) / 2, scan.brightest - scan.darkest))
            if not self._had_teeth:
                self._state.cursor.set(as_point(scan.volume.bounds.mean(0)))
        self._cut()

    def _show_scene(self) -> None:
        scene, has_teeth = self._state.scene.get(), self._state.has_surfaces
        unmoved = self._state.cursor.get() == self._provisional_cursor and not self._state.selected.get()
        if scene and has_teeth and (not self._had_teeth or (unmoved and not scene.is_preview)):
            # The middle of the arch is tongue. A side tooth puts teeth in all three slices.
            side = max(scene.surfaces.values(), key=lambda surface: np.prod(np.ptp(surface.bounds, axis=0)))
            self._state.cursor.set(as_point(side.centre))
            self._provisional_cursor = self._state.cursor.get() if scene.is_preview else None
        if has_teeth != self._had_teeth:
            self._had_teeth = has_teeth
            self._arrange()
        self._cut()

    def _arrange(self) -> None:
        """A column beside the 3D view; without one, a large axial slice and two smaller."""
        self.zoom.setVisible(self._had_teeth)
        cells = (
            [(0, 0, 1, 2), (1, 0, 1, 2), (2, 0, 1, 2)]
            if self._had_teeth
            else [(0, 0, 2, 1), (0, 1, 1, 1), (1, 1, 1, 1)]
        )
        for view, cell in zip(self.views, cells, strict=True):
            self._grid.addWidget(view, *cell)

    def _cut(self) -> None:
        scan, scene, cursor = self._state.scan.get(), self._state.scene.get(), self._state.cursor.get()
        if not scan or not scene:
            return
        extent, tooth = self._state.slice_field.get(), scene.surfaces.get(self._state.selected.get() or "")
        planes: tuple[Plane, ...] = PLANES
        if extent == "axis" and tooth and tooth.name in scene.teeth:
            planes = tooth_planes(scene.teeth[tooth.name].axis, mesiodistal(scene.teeth, tooth.name))
        if extent == "scan" or not scene.surfaces:
            box = scan.volume.bounds
        elif extent in ("tooth", "axis") and tooth:
            box = tooth.centre + _BOTH_WAYS * (np.ptp(tooth.bounds, axis=0).max() / 2 + _TOOTH_MARGIN_MM)
        elif scene.is_preview:
            box = scene.bounds.clip(*scan.volume.bounds)
        else:
            box = scene.bounds + _BOTH_WAYS * _ARCH_MARGIN_MM

        def show(slices: list[Slice]) -> None:
            for view, found in zip(self.views, slices, strict=True):
                view.show_slice(found)

        def cut_one(plane: Plane, aspect: float) -> Slice:
            met = {name: s.mesh for name, s in scene.surfaces.items() if s.spans(cursor, plane.axes[2])}
            return cut(scan, plane, cursor, box, aspect, met)

        aspects = {
            plane: view.width() / view.height() for plane, view in zip(planes, self.views, strict=True)
        }
        self._tasks.run(
            "slices",
            "",
            lambda _: [*map(cut_one, aspects, aspects.values())],
            show,
            interrupt=False,
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._cut()
        return False

    def _set_window(self) -> None:
        if scan := self._state.scan.get():
            step = (scan.brightest - scan.darkest) / _SLIDER_STEPS
            self._state.grey_window.set(
                (scan.darkest + self.level.value() * step, self.window_width.value() * 2 * step)
            )

    def _show_window(self) -> None:
        if scan := self._state.scan.get():
            level, width = self._state.grey_window.get()
            step = (scan.brightest - scan.darkest) / _SLIDER_STEPS
            for slider, value in ((self.level, level - scan.darkest), (self.window_width, width / 2)):
                with QSignalBlocker(slider):
                    slider.setValue(round(value / step))
