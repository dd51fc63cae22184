"""The video's keyframes along its length. A taller bar is a sharper picture."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPaintEvent
from PySide6.QtWidgets import QWidget

from toothstudio.palate.review import MarkedFrame, marked_frames

from .observable import watch
from .painting import draw_dot, smooth_painter
from .state import State, Step
from .tasks import Task, Tasks
from .theme import colour

_MARKS_WIDTH, _MARGIN, _FOOT = 70, 14, 22
_KEY = "Keyframes: taller is sharper. Amber: the palate was lost."


class Timeline(QWidget):
    def __init__(self, state: State, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self.frames: list[MarkedFrame] = []
        self._loaded: object = None
        self.setFixedHeight(76)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        watch(self._load, state.step, state.scene, state.source, state.progress)
        watch(self.update, state.keyframe, state.marks)

    def place_of(self, frame: int) -> float:
        width = self.width() - _MARKS_WIDTH - 2 * _MARGIN
        return _MARKS_WIDTH + _MARGIN + width * frame / max(1, self.frames[-1].frame)

    def _load(self) -> None:
        case, source = self._state.case, self._state.source.get()
        stage = case.record.stages.get("masks") if case else None
        wanted = stage and self._state.step.get() == Step.VIDEO and not self._state.progress.get()
        if (key := stage and wanted and (stage.key, source)) == self._loaded:
            return
        self._loaded = key
        self._tasks.cancel("keyframes")
        self._show([])

        def read(task: Task) -> list[MarkedFrame]:
            frames = []
            for frame in marked_frames(case, source.path if source else None) if case else ():
                task.check()
                frames.append(frame)
            return frames

        if wanted:
            self._tasks.run("keyframes", "Reading the keyframes", read, self._show)

    def _show(self, frames: list[MarkedFrame]) -> None:
        self.frames = frames
        self.setVisible(bool(frames))
        self._state.keyframe.set(frames[0] if frames and not self._state.source.get() else None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        current, floor = self._state.keyframe.get(), self.height() - _FOOT
        corrected = {frame for frame, *_ in self._state.marks.get().corrections}
        sharpest = max((frame.sharpness for frame in self.frames), default=0) or 1
        with smooth_painter(self) as painter:
            painter.fillRect(self.rect(), colour("panel"))
            for frame in self.frames:
                x, height = self.place_of(frame.frame), 5 + (floor - 17) * frame.sharpness / sharpest
                tint = "accent" if frame is current else "muted" if frame.sharpness else "warning"
                painter.fillRect(QRectF(x - 2, floor - height, 4, height), colour(tint))
                if frame.frame in corrected:
                    draw_dot(painter, QPointF(x, 6), 3.5)
            painter.setPen(colour("muted"))
            painter.drawText(QPointF(_MARKS_WIDTH + _MARGIN - 2, self.height() - 7), _KEY)
            if self._state.source.get():
                painter.setPen(colour("muted" if current else "accent"))
                painter.drawText(
                    QRectF(0, 0, _MARKS_WIDTH, floor), Qt.AlignmentFlag.AlignCenter, "First\nmarks"
                )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x = event.position().x()
        if x < _MARKS_WIDTH and self._state.source.get():
            self._state.keyframe.reset()
        elif self.frames:
            self._state.keyframe.set(min(self.frames, key=lambda frame: abs(self.place_of(frame.frame) - x)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = (event.key() == Qt.Key.Key_Right) - (event.key() == Qt.Key.Key_Left)
        current = self._state.keyframe.get()
        if step and self.frames:
            index = self.frames.index(current) + step if current else 0
            self._state.keyframe.set(self.frames[min(max(index, 0), len(self.frames) - 1)])
        else:
            super().keyPressEvent(event)
