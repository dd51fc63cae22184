"""One slice of the scan, with the outlines of the teeth and the tool's marks."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPen, QWheelEvent

from toothstudio.teeth.slicing import Plane, Slice

from .observable import watch
from .painting import draw_dot, draw_path, draw_sides, draw_tag
from .picture_view import PictureView, windowed
from .state import Step, as_point
from .theme import colour, tooth_colour
from .viewport import Viewport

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
