"""Tools that are dragged: boxes, lines, lassos and brushes."""

from collections.abc import Callable
from itertools import combinations, product

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPen

from toothstudio.case.record import Lasso, Plane

from .painting import draw_dot
from .state import Ball, as_point
from .theme import colour
from .viewport import Project, Tool, Viewport

GRAB_PIXELS = 12
_THINNEST_BOX = 0.5
_SHORTEST_PIXELS = 10


class _DrawnTool(Tool):
    """Follows one drag across the view."""

    def __init__(self, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._path: list[QPointF] = []

    def grab(self, position: QPointF) -> bool:
        self._path = [position]
        return True

    def paint(self, painter: QPainter, project: Project) -> None:
        painter.setPen(QPen(colour("accent"), 2))
        painter.drawPolyline(self._path)


class LineTool(_DrawnTool):
    """A drawn line is a plane seen edge on."""

    def __init__(self, viewport: Viewport, then: Callable[[Plane], object]) -> None:
        super().__init__(viewport)
        self._then = then

    def drag(self, position: QPointF) -> None:
        self._path[1:] = [position]

    def release(self, position: QPointF) -> None:
        (first, *_), self._path = self._path, []
        if QLineF(first, position).length() > _SHORTEST_PIXELS:
            start, end = map(self._viewport.unproject, (first, position))
            normal = np.cross(self._viewport.axes[2], end - start)
            self._then(Plane(as_point(start), as_point(normal / np.linalg.norm(normal))))


class LassoTool(_DrawnTool):
    def __init__(self, viewport: Viewport, then: Callable[[Lasso], object]) -> None:
        super().__init__(viewport)
        self._then = then

    def drag(self, position: QPointF) -> None:
        if QLineF(self._path[-1], position).length() > 3:
            self._path.append(position)

    def release(self, position: QPointF) -> None:
        path, self._path = self._path, []
        if len(path) > 2:
            corners = tuple(as_point(self._viewport.unproject(place)) for place in path)
            self._then(Lasso(corners, as_point(self._viewport.axes[2])))


class OutlineTool(Tool):
    """Shows a finished lasso, and lets the view be turned."""

    def __init__(self, viewport: Viewport, lasso: Lasso) -> None:
        super().__init__(viewport)
        self._lasso = lasso

    def paint(self, painter: QPainter, project: Project) -> None:
        painter.setPen(QPen(colour("accent"), 2))
        painter.setBrush(colour("accent" if self._lasso.inside else "problem", 0.25))
        painter.drawPolygon(project(np.array(self._lasso.corners)))


class BrushTool(Tool):
    """Leaves a trail of balls in the state. A drag that starts beside the surface turns the view."""

    def __init__(
        self,
        viewport: Viewport,
        radius: Callable[[], float],
        then: Callable[[tuple[Ball, ...]], object] | None = None,
        on_slices: bool = False,
    ) -> None:
        super().__init__(viewport)
        self._radius, self._then, self._on_slices = radius, then, on_slices
        self._last: np.ndarray | None = None

    def grab(self, position: QPointF) -> bool:
        self._last = None
        self.drag(position)
        return self._last is not None

    def drag(self, position: QPointF) -> None:
        met = self._viewport.pick(position, extras=False)
        if (
            met
            and self._last is not None
            and abs((met[1] - self._last) @ self._viewport.axes[2]) > 4 * self._radius()
        ):
            self._last = None  # The pointer crossed an edge onto something far behind.
        if met:
            self.drag_slice(met[1])

    def press_slice(self, point: np.ndarray) -> bool:
        self._last = None
        if self._on_slices:
            self.drag_slice(point)
        return self._on_slices

    def drag_slice(self, point: np.ndarray) -> None:
        radius, last = self._radius(), self._last
        steps = 1 if last is None else int(np.linalg.norm(point - last) / (0.4 * radius))
        if steps:
            trail = np.linspace(point if last is None else last, point, steps + 1)[1:]
            self._state.balls.set(
                (*self._state.balls.get(), *((*as_point(centre), radius) for centre in trail))
            )
            self._last = point

    def release(self, position: QPointF) -> None:
        if self._then and self._state.balls.get():
            self._then(self._state.balls.get())


class ScanBoxTool(Tool):
    """A drag on a slice sets the box in that slice's two directions."""

    _start = np.zeros(3)

    def press_slice(self, point: np.ndarray) -> bool:
        self._start = point
        return True

    def drag_slice(self, point: np.ndarray) -> None:
        scan, dragged = self._state.scan.get(), np.abs(point - self._start) > 1
        if scan and dragged.sum() == 2:
            box = np.array(self._state.search_box.get() or scan.volume.bounds)
            box[:, dragged] = np.sort([self._start, point], axis=0)[:, dragged]
            self._state.search_box.set((as_point(box[0]), as_point(box[1])))


class BoxTool(Tool):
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
        if min(distances.values(), default=np.inf) > GRAB_PIXELS:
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

    def paint(self, painter: QPainter, project: Project) -> None:
        if not (box := self._state.box.get()):
            return
        corners = project(np.array(list(product(*zip(*box, strict=True)))))
        painter.setPen(QPen(colour("accent", 0.8), 1.2))
        for a, b in combinations(range(8), 2):
            if (a ^ b).bit_count() == 1:
                painter.drawLine(corners[a], corners[b])
        for place in self.handles().values():
            draw_dot(painter, place, 7)
