"""The scan unrolled along the dental arch."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QMouseEvent, QPainter

from toothstudio.teeth.sizes import Arch
from toothstudio.teeth.slicing import PANORAMA_PIXEL_MM, panorama

from .notation import jaw_of
from .observable import watch
from .painting import draw_dot, draw_sides, draw_tag
from .picture_view import PictureView, windowed
from .state import State, as_point
from .tasks import Tasks
from .theme import colour, tooth_colour

_BEYOND_MM, _MARGIN_MM = 14, 7


class PanoramaView(PictureView):
    """Its coordinates are millimetres along the arch, and down."""

    def __init__(self, state: State, tasks: Tasks) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self._arch: Arch | None = None
        self._grey: np.ndarray | None = None
        self._top = 0.0
        self.setToolTip("Lengths along the arch are true only at its middle line. Click to move the slices.")
        watch(self._unroll, state.scene, state.scan, state.beside)
        watch(self._show_grey, state.grey_window)
        watch(self.update, state.cursor, state.notation)

    def place_of(self, point: np.ndarray) -> QPointF:
        along = self._arch.nearest(point) * PANORAMA_PIXEL_MM if self._arch else 0
        return self.to_widget.map(QPointF(along, -point[2]))

    def _unroll(self) -> None:
        scan, scene = self._state.scan.get(), self._state.scene.get()
        self._grey = self._arch = None
        self._tasks.cancel("panorama")
        self._show_grey()
        if not (scan and scene and scene.surfaces and self._state.beside.get() == "panorama"):
            return
        self._arch = arch = Arch.through(scene.teeth, _BEYOND_MM, PANORAMA_PIXEL_MM, flat=True)
        self._top = scene.bounds[1, 2] + _MARGIN_MM
        heights = np.arange(self._top, scene.bounds[0, 2] - _MARGIN_MM, -PANORAMA_PIXEL_MM)

        def show(grey: np.ndarray) -> None:
            self._grey = grey
            self._show_grey()

        if arch:
            self._tasks.run("panorama", "Unrolling the arch", lambda _: panorama(scan, arch, heights), show)

    def _show_grey(self) -> None:
        if self._grey is None:
            self.show_picture(None)
        else:
            height, width = np.multiply(self._grey.shape, PANORAMA_PIXEL_MM)
            extent = QRectF(0, -self._top, width, height)
            self.show_picture(windowed(self._grey, *self._state.grey_window.get()), extent)

    def annotate(self, painter: QPainter) -> None:
        scene, case, area = self._state.scene.get(), self._state.case, self.to_widget.mapRect(self.extent)
        for name, tooth in scene.teeth.items() if scene else ():
            place = self.place_of(np.array(tooth.centre))
            rows = {"upper": area.top() + 30, "lower": area.bottom() - 30, None: place.y()}
            stagger = 0 if not name.isdigit() else (int(name) % 2 - 0.5) * 14
            draw_tag(
                painter,
                QPointF(place.x(), rows[jaw_of(name)] + stagger),
                self._state.called(name),
                tooth_colour(name),
            )
        draw_dot(painter, self.place_of(np.array(self._state.cursor.get())), 3)
        draw_sides(painter, area, ("R", "L", "S", "I"), bool(case and case.orientation_in_doubt))
        draw_tag(painter, QPointF(42, 12), "Panoramic", colour("muted"))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._arch and self.extent.contains(place := self.to_picture(event.position())):
            x, y, _ = self._arch.points[min(int(place.x() / PANORAMA_PIXEL_MM), len(self._arch.points) - 1)]
            self._state.cursor.set(as_point((x, y, -place.y())))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
