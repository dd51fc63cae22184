"""One dark, quiet theme: grey slices and coloured maps read best against it."""

from functools import cache
from string import Template

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from toothstudio.resources import asset_path

COLOURS = {
    "canvas": "#11161c",
    "panel": "#1a212a",
    "raised": "#252e3a",
    "hover": "#303c4b",
    "line": "#36424f",
    "text": "#e6ebf0",
    "muted": "#9aa8b7",
    "faint": "#62707f",
    "accent": "#3cc4b4",
    "on_accent": "#06211e",
    "warning": "#f0b450",
    "problem": "#f08a80",
    "enamel": "#eee6d3",
}
# Neighbours in an arch, and teeth that meet in the bite, get unlike colours.
_TOOTH_COLOURS = ("#ffb300", "#29a8ff", "#ff4f93", "#3fd154", "#a77bff", "#ff7430", "#10d6c4", "#c4d600")
_ICON_PIXELS = 64


def colour(name: str, opacity: float = 1.0) -> QColor:
    value = QColor(COLOURS[name])
    value.setAlphaF(opacity)
    return value


def tooth_colour(name: str) -> QColor:
    if not name.isdigit():
        return colour("text")
    quadrant, position = divmod(int(name), 10)
    return QColor(_TOOTH_COLOURS[(position + 3 * quadrant) % len(_TOOTH_COLOURS)])


def icon(name: str, tint: str = "text") -> QIcon:
    return QIcon(drawing(name, tint, _ICON_PIXELS))


def drawing(name: str, tint: str, pixels: int) -> QPixmap:
    pixmap = QPixmap(2 * pixels, 2 * pixels)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        source = _source(name).replace("currentColor", COLOURS[tint])
        QSvgRenderer(source.encode()).render(painter, QRectF(pixmap.rect()))
    pixmap.setDevicePixelRatio(2)
    return pixmap


@cache
def _source(name: str) -> str:
    return asset_path(f"icons/{name}.svg").read_text(encoding="utf-8")


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(colour("raised"), colour("panel"))
    palette.setColor(QPalette.ColorRole.Base, colour("canvas"))
    palette.setColor(QPalette.ColorRole.Highlight, colour("accent"))
    palette.setColor(QPalette.ColorRole.HighlightedText, colour("on_accent"))
    palette.setColor(QPalette.ColorRole.PlaceholderText, colour("faint"))
    application.setPalette(palette)
    sheet = Template(asset_path("theme.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(sheet.substitute(COLOURS, icons=asset_path("icons").as_posix()))
    application.setWindowIcon(icon("app"))
