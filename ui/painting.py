"""The marks that Qt paints over pictures and the 3D view."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from .theme import colour


def smooth_painter(widget: QWidget) -> QPainter:
    painter = QPainter(widget)
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
    font = painter.font()
    font.setPixelSize(11)
    painter.setFont(font)
    return painter


def draw_tag(painter: QPainter, centre: QPointF, text: str, ink: QColor, paper: QColor | None = None) -> None:
    """Text on a small plate, legible over any picture."""
    plate = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 8, 16)
    plate.moveCenter(centre)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(paper or colour("canvas", 0.75))
    painter.drawRoundedRect(plate, 5, 5)
    painter.setPen(ink)
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)


def draw_dot(painter: QPainter, centre: QPointF, radius: float = 5.0, fill: str = "accent") -> None:
    painter.setPen(colour("canvas"))
    painter.setBrush(colour(fill))
    painter.drawEllipse(centre, radius, radius)


def draw_sides(painter: QPainter, area: QRectF, letters: tuple[str, str, str, str], in_doubt: bool) -> None:
    """Mark the patient's directions at the left, right, top and bottom edges of a view."""
    middle = area.center()
    places = (
        QPointF(area.left() + 14, middle.y()),
        QPointF(area.right() - 14, middle.y()),
        QPointF(middle.x(), area.top() + 12),
        QPointF(middle.x(), area.bottom() - 12),
    )
    for place, letter in zip(places, letters, strict=True):
        draw_tag(painter, place, letter + "?" * in_doubt, colour("warning" if in_doubt else "text"))


def draw_path(painter: QPainter, places: list[QPointF], tag: str) -> None:
    painter.setPen(QPen(colour("accent"), 2))
    painter.drawPolyline(places)
    for place in places:
        draw_dot(painter, place)
    where = places[0] * 0.6 + places[1] * 0.4 if len(places) == 2 else places[1] - QPointF(0, 16)
    draw_tag(painter, where, tag, colour("on_accent"), colour("accent"))
