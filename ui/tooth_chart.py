"""A chart of the teeth, as seen facing the patient. A click selects a tooth, and a right click hides it."""

from typing import Literal

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QToolTip, QWidget

from .notation import jaw_of, long_name
from .observable import watch
from .painting import draw_dot, smooth_painter
from .state import State
from .theme import colour

Status = Literal["present", "flagged", "missing", "cropped away", "hidden", "not yet"]

_ARCHES = (
    [f"1{n}" for n in range(8, 0, -1)] + [f"2{n}" for n in range(1, 9)],
    [f"4{n}" for n in range(8, 0, -1)] + [f"3{n}" for n in range(1, 9)],
)
_PRIMARY_SUCCESSORS = {
    f"{quadrant + 4}{n}": f"{quadrant}{n}" for quadrant in range(1, 5) for n in range(1, 6)
}
_ROW, _FOOT = 44, 24
_PILL = _FOOT - 4


class ToothChart(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.setMinimumWidth(400)
        watch(lambda: self.setFixedHeight(2 * (_ROW + self._primary_row) + _FOOT + 8), state.scene)
        watch(self.update, state.scene, state.selected, state.hidden, state.notation)

    @property
    def _names(self) -> list[str]:
        scene = self._state.scene.get()
        return scene.tooth_names if scene else []

    @property
    def _primary_row(self) -> int:
        return _PILL if _PRIMARY_SUCCESSORS.keys() & self._names else 0

    @property
    def _absent(self) -> Status:
        return "not yet" if self._state.previewing else "missing"

    def status(self, name: str) -> Status:
        scene = self._state.scene.get()
        if not scene or name not in scene.tooth_names:
            return self._absent
        if name not in scene.surfaces:
            return "cropped away"
        if name in self._state.hidden.get():
            return "hidden"
        return (
            "flagged"
            if (name in scene.teeth and scene.teeth[name].flags) or not name.isdigit()
            else "present"
        )

    def cells(self) -> dict[str, QRectF]:
        """Permanent teeth in their arches, primary ones by their successors, and others along the foot."""
        width = min(40, (self.width() - 56) / 16)
        left = self.width() / 2 - 8 * width
        cells = {
            name: QRectF(left + place * width, 4 + self._primary_row + arch * _ROW, width, _ROW)
            for arch, names in enumerate(_ARCHES)
            for place, name in enumerate(names)
        }
        for name in _PRIMARY_SUCCESSORS.keys() & self._names:
            successor = cells[_PRIMARY_SUCCESSORS[name]]
            top = successor.top() - _PILL if jaw_of(name) == "upper" else successor.bottom() + 2
            cells[name] = QRectF(successor.left(), top, width, _PILL - 2)
        others = [name for name in self._names if name not in cells]
        for place, name in enumerate(others):
            step = min(30, (self.width() - 300) / len(others))
            cells[name] = QRectF(
                self.width() - 8 - step * (len(others) - place), self.height() - _FOOT, step, _PILL
            )
        return cells

    def paintEvent(self, event: QPaintEvent) -> None:
        with smooth_painter(self) as painter:
            painter.fillRect(self.rect(), colour("panel"))
            cells = self.cells()
            painter.setPen(colour("line"))
            painter.drawLine(cells["18"].bottomLeft(), cells["28"].bottomRight())
            painter.drawLine(cells["21"].topLeft(), cells["31"].bottomLeft())
            painter.setPen(colour("muted"))
            painter.drawText(cells["18"].bottomLeft() + QPointF(-16, 4), "R")
            painter.drawText(cells["28"].bottomRight() + QPointF(9, 4), "L")
            for name, cell in cells.items():
                self._paint_tooth(painter, name, cell)
            self._paint_key(painter)

    def _paint_tooth(self, painter: QPainter, name: str, cell: QRectF) -> None:
        status, selected = self.status(name), name == self._state.selected.get()
        fill = "accent" if selected else {"present": "enamel", "flagged": "warning"}.get(status, "faint")
        if cell.height() < _ROW:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour(fill))
            painter.drawRoundedRect(cell.adjusted(1, 0, -1, 0), 5, 5)
            painter.setPen(colour("canvas"))
            painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, self._state.called(name))
            return
        upper, absent = jaw_of(name) == "upper", status == self._absent
        painter.setPen(colour("accent" if selected else "faint" if absent else "text"))
        side = Qt.AlignmentFlag.AlignTop if upper else Qt.AlignmentFlag.AlignBottom
        painter.drawText(cell, side | Qt.AlignmentFlag.AlignHCenter, self._state.called(name))
        bite = cell.bottom() - 2 if upper else cell.top() + 2
        placing = QTransform(min(1, cell.width() / 26), 0, 0, -1 if upper else 1, cell.center().x(), bite)
        painter.setPen(QPen(colour("faint"), 1, Qt.PenStyle.DotLine) if absent else Qt.PenStyle.NoPen)
        painter.setBrush(colour(fill, 0 if absent else 1))
        painter.drawPath(placing.map(_silhouette(int(name[1]))))

    def _paint_key(self, painter: QPainter) -> None:
        place = QPointF(16, self.height() - _FOOT / 2 - 2)
        for fill, text in (("enamel", "found"), ("warning", "to check"), ("", self._absent)):
            if fill:
                draw_dot(painter, place, 5, fill)
            else:
                painter.setPen(QPen(colour("muted"), 1, Qt.PenStyle.DotLine))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawEllipse(place, 4, 4)
            painter.setPen(colour("muted"))
            painter.drawText(place + QPointF(9, 4), text)
            place += QPointF(painter.fontMetrics().horizontalAdvance(text) + 26, 0)

    def _at(self, position: QPointF) -> str | None:
        return next((name for name, cell in self.cells().items() if cell.contains(position)), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        name = self._at(event.position())
        if event.button() != Qt.MouseButton.RightButton:
            self._state.select(None if name == self._state.selected.get() else name)
        elif name in self._names:
            self._state.hidden.set(self._state.hidden.get() ^ {name})

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (name := self._at(QPointF(event.pos()))):
            QToolTip.showText(
                event.globalPos(), f"{long_name(name, self._state.notation.get())}: {self.status(name)}", self
            )
        return super().event(event)


def _silhouette(position: int) -> QPainterPath:
    """A lower tooth from the front, with its biting edge at the origin."""
    half = (6, 6, 6.5, 7.5, 7.5, 11, 11, 10)[position - 1]
    neck, tip = half * 0.7, -1.5 if position == 3 else 0
    path = QPainterPath(QPointF(-neck, 11))
    path.cubicTo(-half * 1.15, 7, -half * 1.1, 0.5, -half / 2, 0.5)
    path.quadTo(0, 3 if position > 3 else tip, half / 2, 0.5)
    path.cubicTo(half * 1.1, 0.5, half * 1.15, 7, neck, 11)
    if position >= 6:
        path.quadTo(neck + 1, 24, neck - 2, 25)
        path.cubicTo(2, 24, 3, 15, 0, 15)
        path.cubicTo(-3, 15, -2, 24, 2 - neck, 25)
        path.quadTo(-neck - 1, 24, -neck, 11)
    else:
        path.cubicTo(2.5, 32, -2.5, 32, -neck, 11)
    return path
