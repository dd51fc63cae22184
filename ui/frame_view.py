"""The video's first usable frame, on which the user marks the palate."""

from dataclasses import replace

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPen, QPolygonF

from .observable import watch
from .picture_view import PictureView
from .sources import VideoSource
from .state import State
from .theme import colour
from .widgets import draw_dot, draw_tag

_OUTLINE_STEP_PIXELS = 14
_PROMPTS = {"clicks": "Click each gum ridge and the cleft", "outline": "Click or drag round the palate"}


class FrameView(PictureView):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.setCursor(Qt.CursorShape.CrossCursor)
        watch(self._show_frame, state.source)
        watch(self.update, state.marks, state.progress)

    def _show_frame(self) -> None:
        source = self._state.source.get()
        if isinstance(source, VideoSource):
            height, width = source.frame.image.shape[:2]
            self.show_picture(source.frame.image, QRectF(-0.5, -0.5, width, height))
        else:
            self.show_picture(None)

    def _places(self) -> list[QPointF]:
        return [self.to_widget.map(QPointF(*point)) for point in self._state.marks.get().points]

    def annotate(self, painter: QPainter) -> None:
        marks, places = self._state.marks.get(), self._places()
        if marks.method == "outline":
            painter.setPen(QPen(colour("accent"), 2))
            painter.setBrush(colour("accent", 0.15))
            painter.drawPolygon(QPolygonF(places))
        for place in places:
            draw_dot(painter, place, 6 if marks.method == "clicks" else 3)
        if not self._state.progress.get():
            prompt = "Right-click takes back the last point" if marks.complete else _PROMPTS[marks.method]
            draw_tag(painter, QPointF(self.width() / 2, 18), prompt, colour("text"))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._add(event.position())
        elif event.button() == Qt.MouseButton.RightButton:
            self._set(self._state.marks.get().points[:-1])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        drawing = self._state.marks.get().method == "outline" and event.buttons() & Qt.MouseButton.LeftButton
        places = self._places()
        if drawing and (not places or QLineF(places[-1], event.position()).length() > _OUTLINE_STEP_PIXELS):
            self._add(event.position())

    def _add(self, position: QPointF) -> None:
        point = self.to_picture(position)
        if self.extent.adjusted(0.5, 0.5, -0.5, -0.5).contains(point):
            self._set((*self._state.marks.get().points, (round(point.x()), round(point.y()))))

    def _set(self, points: tuple[tuple[float, float], ...]) -> None:
        if not self._state.changing:
            self._state.marks.set(replace(self._state.marks.get(), points=points))
