"""What the left mouse button does in the 3D view and on the slices: selecting, and marking points."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from toothstudio.case.record import Point
from toothstudio.progress import ignore

from .painting import draw_dot, draw_path, draw_tag
from .state import as_point
from .theme import colour
from .viewport import Project, Tool, Viewport

PAIRS = 3


class SelectTool(Tool):
    def click(self, position: QPointF) -> None:
        if self._state.workflow.get() == "teeth":
            met = self._viewport.pick(position)
            self._state.select(met[0].name if met else None)


class PointsTool(Tool):
    """Collects clicks on the surface or on the slices, and hands over each `count` of them."""

    def __init__(
        self,
        viewport: Viewport,
        count: int,
        then: Callable[[tuple[Point, ...]], object],
        names: Sequence[str] = (),
    ) -> None:
        super().__init__(viewport)
        self._count, self._then, self._names = count, then, names

    def click(self, position: QPointF) -> None:
        if met := self._viewport.pick(position):
            self.press_slice(met[1])

    def press_slice(self, point: np.ndarray) -> bool:
        points = (*self._state.picked.get(), as_point(point))
        self._state.picked.set(points if len(points) < self._count else ())
        if len(points) == self._count:
            self._then(points)
        return True

    def paint(self, painter: QPainter, project: Project) -> None:
        for index, place in enumerate(project(np.reshape(self._state.picked.get(), (-1, 3)))):
            draw_dot(painter, place)
            if self._names:
                draw_tag(painter, place - QPointF(0, 16), self._names[index], colour("text"))


class PairTool(PointsTool):
    """Letters the places that pair a scan with the teeth. One click more starts again."""

    def __init__(self, viewport: Viewport) -> None:
        super().__init__(viewport, PAIRS + 1, ignore, [*map(length_letter, range(PAIRS))])


class LengthTool(Tool):
    """Each two clicks on the surface mark a length. Lengths are lettered: the mesh may have no size yet."""

    def click(self, position: QPointF) -> None:
        if met := self._viewport.pick(position):
            self._state.picked.set((*self._state.picked.get(), as_point(met[1])))

    def paint(self, painter: QPainter, project: Project) -> None:
        points, case = np.array(self._state.picked.get()), self._state.case
        tags = [length_letter(index) for index in range(len(points) // 2)]
        if not len(points) and case and (scale := case.scale):
            points = np.array([(length.start, length.end) for length in scale.lengths]) * scale.mm_per_unit
            tags = [f"{length.mm:g} mm" for length in scale.lengths]
        ends = project(points.reshape(-1, 3))
        for tag, start, end in zip(tags, ends[::2], ends[1::2], strict=False):
            draw_path(painter, [start, end], tag)
        if len(ends) % 2:
            draw_dot(painter, ends[-1])


def length_letter(index: int) -> str:
    return chr(ord("A") + index % 26)
