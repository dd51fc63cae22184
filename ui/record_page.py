"""Filming a palate with a camera that is attached to the computer."""

from collections.abc import Callable
from itertools import count
from math import cos, pi, sin
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QProgressBar, QWidget

from .dialogs import how_to_film
from .observable import watch
from .painting import draw_dot, draw_tag
from .picture_view import PictureView
from .preferences import Preferences
from .recorder import Ending, Recorder
from .state import Notice, State
from .tasks import Tasks
from .theme import colour
from .widgets import STRETCH, Dropdown, button, column, field, frame, label, row, show_text

CAMERAS: dict[int | str, str] = {number: f"Camera {number + 1}" for number in range(4)}
_LAP_SECONDS = 12
_BLURRED, _GLARING = 0.3, 0.08
_GUIDE = (
    "Keep the palate in the middle, and swing the camera round it in one slow ellipse, at the dot's pace."
)


class LiveView(PictureView):
    seconds: float | None = None

    def annotate(self, painter: QPainter) -> None:
        area = self.to_widget.mapRect(self.extent)
        wide, tall = 0.36 * area.width(), 0.36 * area.height()
        painter.setPen(QPen(colour("text", 0.7), 2, Qt.PenStyle.DashLine))
        painter.drawEllipse(area.center(), wide, tall)
        if self.seconds is not None:
            turn = 2 * pi * self.seconds / _LAP_SECONDS
            draw_dot(painter, area.center() + QPointF(wide * sin(turn), -tall * cos(turn)), 10)
            text = f"● {self.seconds:.0f} s" + ", a whole ellipse" * (self.seconds >= _LAP_SECONDS)
            draw_tag(painter, QPointF(area.center().x(), area.top() + 16), text, colour("problem"))


class RecordPage(QWidget):
    def __init__(
        self, state: State, tasks: Tasks, preferences: Preferences, done: Callable[[Path | None, str], object]
    ) -> None:
        """`done` is given the recording, if one was made, and what to tell the user."""
        super().__init__()
        self._state, self._tasks, self._preferences, self._done = state, tasks, preferences, done
        self.recorder = Recorder(tasks, self._ended, self._failed)
        self.view = LiveView()
        self.camera = Dropdown(CAMERAS)
        self.camera.activated.connect(self.begin)
        self.sharpness, self.glare = (QProgressBar(maximum=100, textVisible=False) for _ in range(2))
        self.advice = label(role="caution")
        self.record = button("Start recording", self._toggle, "primary")
        self.retry = button("Look for the camera again", self.begin)
        self.back = button("Back", self._leave)
        side = column(
            label("Record the palate", "title"),
            label(_GUIDE, "hint"),
            row(button("How to film…", lambda: how_to_film(self), "link"), STRETCH),
            field("Camera", self.camera),
            field("Sharp", self.sharpness),
            field("Glare", self.glare),
            self.record,
            self.retry,
            self.advice,
            STRETCH,
            self.back,
            spacing=10,
            margin=14,
        )
        panel = frame(side, "panel")
        panel.setFixedWidth(310)
        self.setLayout(row(panel, self.view, spacing=2))
        watch(self._show_live, self.recorder.live)

    def begin(self) -> None:
        self._state.notice.reset()
        self.retry.hide()
        self.recorder.watch(self.camera.chosen)

    def _toggle(self) -> None:
        live = self.recorder.live.get()
        if live and live.seconds is not None:
            self.recorder.stop()
        else:
            names = (self._preferences.home / "Recordings" / f"Recording {n}.mkv" for n in count(1))
            self.recorder.record(next(path for path in names if not path.exists()))

    def _leave(self) -> None:
        self.recorder.close()
        self._done(None, "")

    def _ended(self, ending: Ending) -> None:
        self.recorder.close()
        if ending.clip:
            self._done(ending.clip, f"{ending.problem} What was filmed is kept in {ending.clip}.".strip())
        else:
            self._state.notice.set(Notice(ending.problem))
            self.retry.show()

    def _failed(self, error: Exception) -> None:
        self.recorder.close()
        self._tasks.report(error)
        self.retry.show()

    def _show_live(self) -> None:
        live = self.recorder.live.get()
        self.view.seconds = seconds = live.seconds if live else None
        self.record.setEnabled(bool(live))
        self.record.setText("Start recording" if seconds is None else "Stop, and go on")
        for control in (self.camera, self.back):
            control.setEnabled(seconds is None)
        if not live:
            self.view.show_picture(None)
            show_text(self.advice, "")
            return
        self.view.show_picture(live.picture, QRectF(0, 0, *live.picture.shape[1::-1]))
        sharpness, glare = live.quality
        self.sharpness.setValue(round(100 * sharpness))
        self.glare.setValue(round(100 * min(1, glare / (2 * _GLARING))))
        faults = {
            "Blurred: move more slowly, or a little further off.": sharpness < _BLURRED,
            "Glare: dry the palate, or tilt the light.": glare > _GLARING,
        }
        show_text(self.advice, "\n".join(text for text, fault in faults.items() if fault))
