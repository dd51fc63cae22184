"""Three linked slices of the scan, with the outlines of the teeth."""

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from toothstudio.case.record import Point
from toothstudio.teeth.sizes import mesiodistal

from .observable import watch
from .picture_view import PictureView, windowed
from .slicing import PLANES, Plane, Slice, cut, tooth_planes
from .state import SliceField, Step, as_point
from .tasks import Tasks
from .theme import colour, tooth_colour
from .tools import draw_path
from .viewport import Viewport
from .widgets import Dropdown, column, draw_dot, draw_sides, draw_tag, field, frame

_FIELDS: dict[SliceField, str] = {
    "axis": "Tooth's axis",
    "tooth": "One tooth",
    "arches": "All teeth",
    "scan": "Whole scan",
}
_BOTH_WAYS = np.array([[-1], [1]])
_TOOTH_MARGIN_MM, _ARCH_MARGIN_MM = 4, 10
_SLIDER_STEPS = 200
_IN_PLANE_MM = 0.3


class SliceView(PictureView):
    def __init__(self, viewport: Viewport, plane: Plane) -> None:
        super().__init__()
        self._viewport, self._state, self.plane = viewport, (state := viewport.state), plane
        self._tool_drags = False
        self.slice: Slice | None = None
        self._outlines: dict[str, list[QLineF]] = {}
        self._last = QPointF()
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Click to move the other slices. Scroll to page. Right-drag for level and window.")
        watch(self._show_grey, state.grey_window)
        watch(self.update, state.cursor, state.selected, state.notation, state.step)
        watch(self.update, state.picked, state.balls, state.search_box)

    def show_slice(self, found: Slice | None) -> None:
        self.slice, self.plane = found, found.plane if found else self.plane
        self._outlines = {
            name: [QLineF(*ends) for ends in segments.reshape(-1, 4).tolist()]
            for name, segments in (found.outlines if found else {}).items()
        }
        self._show_grey()

    def _show_grey(self) -> None:
        if not self.slice:
            self.show_picture(None)
            return
        first, last = self.slice.extent
        shades = windowed(self.slice.grey, *self._state.grey_window.get())
        self.show_picture(shades, QRectF(QPointF(*first), QPointF(*last)))

    def project(self, points: np.ndarray) -> list[QPointF]:
        return [self.to_widget.map(QPointF(*flat)) for flat in self.plane.flatten(points)]

    def annotate(self, painter: QPainter) -> None:
        selected, area = self._state.selected.get(), QRectF(self.rect())
        painter.setTransform(self.to_widget)
        for name, lines in self._outlines.items():
            pen = QPen(tooth_colour(name), (2.4 if name == selected else 1.2) * self.devicePixelRatioF())
            pen.setCosmetic(True)
            painter.setPen(pen)
            painter.drawLines(lines)
        painter.resetTransform()

        self._paint_marks(painter)
        [centre] = self.project(np.array([self._state.cursor.get()]))
        painter.setPen(colour("accent", 0.45))
        for outward in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(centre + outward * 14, centre + outward * (area.width() + area.height()))
        case = self._state.case
        draw_sides(painter, area, self.plane.sides, bool(case and case.orientation_in_doubt))
        draw_tag(
            painter,
            QPointF(10 + painter.fontMetrics().horizontalAdvance(self.plane.name) / 2, 12),
            self.plane.name,
            colour("muted"),
        )
        if selected in self._outlines:
            draw_tag(
                painter, QPointF(area.right() - 18, 12), self._state.called(selected), tooth_colour(selected)
            )

    def _paint_marks(self, painter: QPainter) -> None:
        state, scene = self._state, self._state.scene.get()

        def off(points: np.ndarray) -> np.ndarray:
            return np.abs((points - state.cursor.get()) @ self.plane.axes[2])

        balls = np.reshape(state.balls.get(), (-1, 4))
        radii = np.sqrt((balls[:, 3] ** 2 - off(balls[:, :3]) ** 2).clip(0)) * self.to_widget.m11()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour("accent", 0.25))
        for place, radius in zip(self.project(balls[:, :3]), radii, strict=True):
            painter.drawEllipse(place, radius, radius)
        picked = np.reshape(state.picked.get(), (-1, 3))
        for place in self.project(picked[off(picked) < _IN_PLANE_MM]):
            draw_dot(painter, place, 4)
        for measurement in scene.document.measurements if scene and state.step.get() == Step.MEASURE else ():
            if (off(measurement.points) < _IN_PLANE_MM).all():
                draw_path(painter, self.project(measurement.points), str(measurement))
        if (box := state.search_box.get()) and state.step.get() == Step.SCAN:
            painter.setPen(QPen(colour("warning"), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(*self.project(np.array(box))).normalized())

    def _point(self, event: QMouseEvent) -> np.ndarray:
        flat = self.to_picture(event.position())
        return self.plane.lift(np.array([flat.x(), flat.y()]), self._state.cursor.get())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last, left = event.position(), event.button() == Qt.MouseButton.LeftButton
        self._tool_drags = bool(left and self.slice) and self._viewport.tool.press_slice(self._point(event))
        if not self._tool_drags:
            self.mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._tool_drags:
            self._tool_drags = False
            self._viewport.tool.release(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (scan := self._state.scan.get()):
            return
        shift, self._last = event.position() - self._last, event.position()
        if self._tool_drags:
            self._viewport.tool.drag_slice(self._point(event))
        elif event.buttons() & Qt.MouseButton.LeftButton:
            self._move_cursor(self._point(event))
        elif event.buttons() & Qt.MouseButton.RightButton:
            level, width = self._state.grey_window.get()
            step = (scan.brightest - scan.darkest) / 300
            self._state.grey_window.set((level + shift.y() * step, max(width + shift.x() * step, 3 * step)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if scan := self._state.scan.get():
            step = event.angleDelta().y() / 120 * scan.volume.spacing.min()
            self._move_cursor(self._state.cursor.get() + step * self.plane.axes[2])

    def _move_cursor(self, point: np.ndarray) -> None:
        if scan := self._state.scan.get():
            self._state.cursor.set(as_point(point.clip(*scan.volume.bounds)))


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

        surfaces = list(scene.surfaces.values())
        aspects = {
            plane: view.width() / view.height() for plane, view in zip(planes, self.views, strict=True)
        }
        self._tasks.run(
            "slices",
            "",
            lambda _: [cut(scan, plane, cursor, box, aspect, surfaces) for plane, aspect in aspects.items()],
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
                slider.blockSignals(True)
                slider.setValue(round(value / step))
                slider.blockSignals(False)
