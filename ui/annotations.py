"""What is written over the 3D view: tooth numbers, the patient's sides, measurements and the legend."""

from itertools import product

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from toothstudio.case.crops import BASES
from toothstudio.geometry.colouring import NO_VALUE_COLOUR
from toothstudio.teeth.slicing import side_letters

from .painting import draw_path, draw_sides, draw_tag
from .state import State, Step
from .theme import colour
from .viewport import Viewport

_LEGEND_WIDTH = 260
_SIDEWAYS_MM = (0, -2.5, 2.5)  # A tooth whose middle is hidden may still show one side.
_FAR_MM, _TOOTH_MM = 20, 9
_TAG_PIXELS = 20


class Annotations:
    def __init__(self, state: State, viewport: Viewport) -> None:
        self._state, self._viewport = state, viewport
        viewport.layers[:0] = [self._paint_teeth, self._paint_measurements, self._paint_legend]

    def numbers(self) -> dict[str, QPointF]:
        """Where each tooth that is in sight gets its number."""
        box, viewport = self._state.box.get(), self._viewport
        right, _, towards_viewer = viewport.axes
        nearness = {surface.name: surface.centre @ towards_viewer for surface in viewport.actors.visible}
        places: dict[str, QPointF] = {}

        def has_room(name: str, place: QPointF) -> bool:
            """A far tooth that is glimpsed through a gap must not seem to number a near one."""
            return all(
                QLineF(place, taken).length()
                > (
                    _TAG_PIXELS
                    if nearness[other] - nearness[name] < _FAR_MM
                    else _TOOTH_MM * viewport.pixels_per_unit
                )
                for other, taken in places.items()
            )

        nearest_first = sorted(viewport.actors.visible, key=lambda surface: -nearness[surface.name])
        for surface, sideways in product(nearest_first, _SIDEWAYS_MM):
            point = surface.centre + sideways * right
            if (
                surface.name in places
                or surface.name in BASES
                or (box and (np.clip(point, *box) != point).any())
            ):
                continue
            place = viewport.project(point[None])[0]
            seen = viewport.first_met(point) if has_room(surface.name, place) else None
            if seen and seen[0] is surface:
                places[surface.name] = place
        return places

    def _paint_teeth(self, painter: QPainter) -> None:
        case = self._state.case
        if not case or case.kind != "teeth":
            return
        for name, place in self.numbers().items():
            text = self._state.called(name)
            if name == self._state.selected.get():
                draw_tag(painter, place, text, colour("on_accent"), colour("accent"))
            else:
                draw_tag(painter, place, text, colour("text" if name.isdigit() else "warning"))
        letters = side_letters(*self._viewport.axes[:2])
        draw_sides(painter, QRectF(self._viewport.rect()), letters, case.orientation_in_doubt)

    def _paint_measurements(self, painter: QPainter) -> None:
        scene = self._state.scene.get()
        if scene and self._state.step.get() in (Step.MEASURE, Step.EXPORT):
            for measurement in scene.document.measurements:
                draw_path(painter, self._viewport.project(measurement.points), str(measurement))

    def _paint_legend(self, painter: QPainter) -> None:
        if not (shading := self._state.shading.get()):
            return
        legend = shading.legend
        height = 76 if legend.grey_means else 60
        card = QRectF(10, self._viewport.height() - height - 28, _LEGEND_WIDTH + 20, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour("panel", 0.9))
        painter.drawRoundedRect(card, 6, 6)
        painter.setPen(colour("text"))
        painter.drawText(card.topLeft() + QPointF(10, 17), legend.title)

        bar = QRectF(card.left() + 10, card.top() + 25, _LEGEND_WIDTH, 10)
        for index, rgb in enumerate(legend.colours.astype(int).tolist()):
            painter.fillRect(bar.adjusted(bar.width() * index / len(legend.colours), 0, 0, 0), QColor(*rgb))
        words = QRectF(bar.left(), bar.bottom() + 4, bar.width(), 14)
        share = words.width() / len(legend.ticks)
        ends = {0: Qt.AlignmentFlag.AlignLeft, len(legend.ticks) - 1: Qt.AlignmentFlag.AlignRight}
        for index, tick in enumerate(legend.ticks):
            side = (
                Qt.AlignmentFlag.AlignHCenter
                if legend.categories
                else ends.get(index, Qt.AlignmentFlag.AlignHCenter)
            )
            cell = QRectF(words.left() + index * share, words.top(), share, words.height())
            painter.drawText(cell, side | Qt.TextFlag.TextDontClip, tick)
        if legend.grey_means:
            painter.fillRect(QRectF(words.left(), words.bottom() + 5, 10, 10), QColor(*NO_VALUE_COLOUR))
            painter.drawText(words.bottomLeft() + QPointF(16, 14), legend.grey_means)
