"""What the left mouse button does in the 3D view, step by step."""

from itertools import combinations, product

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPen

from .state import State, as_point
from .theme import colour
from .viewport import Tool, Viewport
from .widgets import draw_dot, draw_tag

_GRAB_PIXELS = 12
_THINNEST_BOX = 0.5


class StateTool(Tool):
    def __init__(self, state: State, viewport: Viewport) -> None:
        self._state, self._viewport = state, viewport


class SelectTool(StateTool):
    def click(self, position: QPointF) -> None:
        if self._state.workflow.get() == "teeth":
            met = self._viewport.pick(position)
            self._state.select(met[0].name if met else None)


class LengthTool(StateTool):
    """Each two clicks on the surface mark a length. Lengths are lettered: the mesh may have no size yet."""

    def click(self, position: QPointF) -> None:
        if met := self._viewport.pick(position):
            self._state.picked.set((*self._state.picked.get(), as_point(met[1])))

    def paint(self, painter: QPainter) -> None:
        points, case = np.array(self._state.picked.get()), self._state.case
        tags = [length_letter(index) for index in range(len(points) // 2)]
        if not len(points) and case and (scale := case.scale):
            points = np.array([(length.start, length.end) for length in scale.lengths]) * scale.mm_per_unit
            tags = [f"{length.mm:g} mm" for length in scale.lengths]
        ends = self._viewport.project(points.reshape(-1, 3))
        for tag, start, end in zip(tags, ends[::2], ends[1::2], strict=False):
            painter.setPen(QPen(colour("accent"), 2))
            painter.drawLine(start, end)
            draw_tag(painter, start * 0.6 + end * 0.4, tag, colour("on_accent"), colour("accent"))
        for end in ends:
            draw_dot(painter, end)


def length_letter(index: int) -> str:
    return chr(ord("A") + index % 26)


class BoxTool(StateTool):
    """A handle on each face of the crop box. Unlike VTK's box, it lets a drag elsewhere turn the view."""

    _held = (0, 0)
    _last = QPointF()

    def handles(self) -> dict[tuple[int, int], QPointF]:
        """By side (0 lower, 1 upper) and axis. A face seen head-on cannot be dragged, and has none."""
        if not self._state.box.get():
            return {}
        box, places = np.array(self._state.box.get()), {}
        for side, axis in product(range(2), range(3)):
            if np.linalg.norm(self._viewport.axes[:2, axis]) > 0.3:
                centre = np.where(np.arange(3) == axis, box[side], box.mean(0))
                places[side, axis] = self._viewport.project(centre[None])[0]
        return places

    def grab(self, position: QPointF) -> bool:
        distances = {face: QLineF(place, position).length() for face, place in self.handles().items()}
        if min(distances.values(), default=np.inf) > _GRAB_PIXELS:
            return False
        self._held, self._last = min(distances, key=distances.__getitem__), position
        return True

    def drag(self, position: QPointF) -> None:
        if not self._state.box.get():
            return
        side, axis = self._held
        along = self._viewport.axes[:2, axis] * (1, -1) * self._viewport.pixels_per_unit
        shift, self._last = position - self._last, position
        box = np.array(self._state.box.get())
        box[side, axis] += along @ (shift.x(), shift.y()) / (along @ along)
        if box[1, axis] - box[0, axis] < _THINNEST_BOX:
            box[side, axis] = box[1 - side, axis] + (2 * side - 1) * _THINNEST_BOX
        self._state.box.set((as_point(box[0]), as_point(box[1])))

    def paint(self, painter: QPainter) -> None:
        if not (box := self._state.box.get()):
            return
        corners = self._viewport.project(np.array(list(product(*zip(*box, strict=True)))))
        painter.setPen(QPen(colour("accent", 0.8), 1.2))
        for a, b in combinations(range(8), 2):
            if (a ^ b).bit_count() == 1:
                painter.drawLine(corners[a], corners[b])
        for place in self.handles().values():
            draw_dot(painter, place, 7)
