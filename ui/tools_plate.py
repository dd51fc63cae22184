"""Moving a plate's outline, and the marks that are drawn over a plate."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPen

from toothstudio.case.record import Point
from toothstudio.plate.outline import closed_curve
from toothstudio.plate.results import Plate, PlateSite

from .painting import draw_dot, draw_tag
from .state import as_point
from .theme import colour
from .tools_drawing import GRAB_PIXELS
from .viewport import Project, Tool, Viewport

_PULL_MM = 3.0
_AXIS_MM = 16


class RimTool(Tool):
    """A handle follows the pointer over the palate, and draws its neighbours along."""

    def __init__(
        self, viewport: Viewport, outline: np.ndarray, then: Callable[[tuple[Point, ...]], object]
    ) -> None:
        super().__init__(viewport)
        self._start, self.outline, self._then, self._held = outline, outline, then, 0

    def grab(self, position: QPointF) -> bool:
        distances = [QLineF(place, position).length() for place in self._viewport.project(self.outline)]
        self._start, self._held = self.outline, int(np.argmin(distances))
        return min(distances) < GRAB_PIXELS

    def drag(self, position: QPointF) -> None:
        if met := self._viewport.pick(position, extras=False):
            held = self._start[self._held]
            pull = np.exp(-np.sum((self._start - held) ** 2, axis=1) / _PULL_MM**2)
            self.outline = self._start + pull[:, None] * (met[1] - held)

    def release(self, position: QPointF) -> None:
        if self.outline is not self._start:
            self._then(tuple(map(as_point, self.outline)))

    def paint(self, painter: QPainter, project: Project) -> None:
        painter.setPen(QPen(colour("text"), 1.5))
        painter.setBrush(colour("text", 0))
        painter.drawPolygon(project(closed_curve(self.outline, 0.5)))
        for place in project(self.outline):
            draw_dot(painter, place, 4, "text")


def paint_plate_marks(painter: QPainter, project: Project, site: PlateSite, plate: Plate | None) -> None:
    """The child's sides, the way the plate comes out, and where a check failed."""
    ends = site.crest[[0, -1]] + np.outer((-7, 7), site.axes[0])
    for place, side in zip(project(ends), ("Child's right", "Child's left"), strict=True):
        draw_tag(painter, place, side, colour("text"))
    if not plate:
        return
    foot, tip = project(site.centre + np.outer((0, _AXIS_MM), plate.axis))
    if QLineF(foot, tip).length() > GRAB_PIXELS:
        painter.setPen(QPen(colour("text"), 1.5))
        painter.drawLine(foot, tip)
        draw_tag(painter, tip, "Way out", colour("text"))
    for check in plate.checks:
        if not check.passed and check.place:
            [place] = project(np.array([check.place]))
            draw_dot(painter, place, 6, "problem")
            draw_tag(painter, place - QPointF(0, 18), check.name, colour("problem"))
