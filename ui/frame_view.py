"""The frame on which the palate is marked, or a keyframe, whose mask can be corrected."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPen, QPolygonF

from toothstudio.palate.review import MarkedFrame

from .observable import watch
from .painting import draw_dot, draw_tag
from .picture_view import PictureView
from .sources import VideoSource
from .state import Marks, State
from .theme import colour

_OUTLINE_STEP_PIXELS = 14
_PROMPTS = {"clicks": "Click each gum ridge and the cleft", "outline": "Click or drag round the palate"}
_CORRECTING = "Click palate that is dimmed. Right-click what is bright but is not palate."
_DIMMED = 0.4


class FrameView(PictureView):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.setCursor(Qt.CursorShape.CrossCursor)
        watch(self._show_frame, state.source, state.keyframe)
        watch(self.update, state.marks, state.progress)

    def _show_frame(self) -> None:
        source, keyframe = self._state.source.get(), self._state.keyframe.get()
        if keyframe:
            height, width = np.multiply(keyframe.mask.shape, keyframe.factor)
            picture = np.where(keyframe.mask[..., None], keyframe.image, keyframe.image * _DIMMED)
            self.show_picture(picture.astype(np.uint8), QRectF(-0.5, -0.5, width, height))
        elif isinstance(source, VideoSource):
            height, width = source.frame.image.shape[:2]
            self.show_picture(source.frame.image, QRectF(-0.5, -0.5, width, height))
        else:
            self.show_picture(None)

    def _places(self) -> list[QPointF]:
        return [self.to_widget.map(QPointF(*point)) for point in self._state.marks.get().points]

    def annotate(self, painter: QPainter) -> None:
        marks, keyframe = self._state.marks.get(), self._state.keyframe.get()
        prompt = (
            self._paint_corrections(painter, marks, keyframe)
            if keyframe
            else self._paint_marks(painter, marks)
        )
        if not self._state.progress.get():
            draw_tag(painter, QPointF(self.width() / 2, 18), prompt, colour("text"))

    def _paint_marks(self, painter: QPainter, marks: Marks) -> str:
        if marks.method == "outline":
            painter.setPen(QPen(colour("accent"), 2))
            painter.setBrush(colour("accent", 0.15))
            painter.drawPolygon(QPolygonF(self._places()))
        for place in self._places():
            draw_dot(painter, place, 6 if marks.method == "clicks" else 3)
        return "Right-click takes back the last point" if marks.complete else _PROMPTS[marks.method]

    def _paint_corrections(self, painter: QPainter, marks: Marks, keyframe: MarkedFrame) -> str:
        for frame, x, y, on in marks.corrections:
            if frame == keyframe.frame:
                draw_dot(painter, self.to_widget.map(QPointF(x, y)), 6, "accent" if on else "problem")
        if self._state.source.get():
            return _CORRECTING
        return "The case keeps only the palate. To correct what was taken for it, choose the video again."

    def mousePressEvent(self, event: QMouseEvent) -> None:
        marks, keyframe = self._state.marks.get(), self._state.keyframe.get()
        left, pixel = event.button() == Qt.MouseButton.LeftButton, self._pixel(event.position())
        if keyframe and pixel:
            self._set(replace(marks, corrections=(*marks.corrections, (keyframe.frame, *pixel, int(left)))))
        elif left and pixel:
            self._set(replace(marks, points=(*marks.points, pixel)))
        elif event.button() == Qt.MouseButton.RightButton and not keyframe:
            self._set(replace(marks, points=marks.points[:-1]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        marks, places, pixel = self._state.marks.get(), self._places(), self._pixel(event.position())
        drawing = marks.method == "outline" and event.buttons() & Qt.MouseButton.LeftButton
        apart = not places or QLineF(places[-1], event.position()).length() > _OUTLINE_STEP_PIXELS
        if drawing and apart and pixel and not self._state.keyframe.get():
            self._set(replace(marks, points=(*marks.points, pixel)))

    def _pixel(self, position: QPointF) -> tuple[int, int] | None:
        point = self.to_picture(position)
        inside = self.extent.adjusted(0.5, 0.5, -0.5, -0.5).contains(point)
        return (round(point.x()), round(point.y())) if inside else None

    def _set(self, marks: Marks) -> None:
        if self._state.source.get() and not self._state.changing:
            self._state.marks.set(marks)
