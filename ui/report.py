"""The one-page report. Qt draws it, so a label in any script finds a font."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from PySide6.QtCore import QMarginsF, QRectF, Qt
from PySide6.QtGui import QFont, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter

from toothstudio.errors import InputError

from .dialogs import DISCLAIMER

Table = Sequence[Sequence[str]]
"""Its first row is the heading."""

_DOTS_PER_INCH = 300
_MM = _DOTS_PER_INCH / 25.4
_WIDTH, _PICTURE_HEIGHT, _NOTES_TOP, _BOTTOM = 180, 95, 240, 267
_ROW, _GUTTER = 4.6, 8


def write_report(
    title: str, picture: QImage, tables: Sequence[Table], notes: Sequence[str], path: Path
) -> None:
    """Tables run down two columns, in smaller type if they would not fit."""
    writer = QPdfWriter(str(path))
    writer.setResolution(_DOTS_PER_INCH)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(15, 15, 15, 15), QPageLayout.Unit.Millimeter)
    painter = QPainter()
    if not painter.begin(writer):
        raise InputError(f"The report cannot be saved in {path.parent}. Choose another folder.")

    def write(
        text: str, area: tuple[float, ...], points: float = 9, bold: bool = False, right: bool = False
    ) -> None:
        font = QFont()
        font.setPointSizeF(points)
        font.setBold(bold)
        painter.setFont(font)
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        painter.drawText(QRectF(*(_MM * mm for mm in area)), side | Qt.TextFlag.TextWordWrap, text)

    try:
        write(title, (0, 0, _WIDTH - 45, 12), 16 if len(title) < 36 else 9, bold=True)
        write(f"ToothStudio, {date.today()}", (0, 2, _WIDTH, 6), right=True)
        zoom = _MM * min(_WIDTH / picture.width(), _PICTURE_HEIGHT / picture.height())
        left = (_MM * _WIDTH - zoom * picture.width()) / 2
        painter.drawImage(QRectF(left, 13 * _MM, zoom * picture.width(), zoom * picture.height()), picture)
        top, width = _PICTURE_HEIGHT + 18, (_WIDTH - _GUTTER) / 2
        columns = _two_columns(tables)
        row = min(_ROW, (_NOTES_TOP - top - 2) / max(1, *map(len, columns)))
        for side, lines in enumerate(columns):
            for line, (cells, heading) in enumerate(lines):
                for index, cell in enumerate(cells):
                    step = width / len(cells)
                    area = (side * (width + _GUTTER) + index * step, top + line * row, step, row)
                    write(cell, area, 8 * row / _ROW, heading, right=index > 0)
        write("\n".join([*notes, DISCLAIMER]), (0, _NOTES_TOP, _WIDTH, _BOTTOM - _NOTES_TOP), 7.5)
    finally:
        painter.end()


def _two_columns(tables: Sequence[Table]) -> list[list[tuple[Sequence[str], bool]]]:
    """Each line's cells and whether it is a heading. A table that runs over repeats its heading."""
    half = (sum(len(table) + 1 for table in tables) + 1) // 2
    columns: list[list[tuple[Sequence[str], bool]]] = [[]]
    for heading, *rows in tables:
        for index, cells in enumerate(rows):
            if len(columns) == 1 and len(columns[0]) >= max(half, 12):
                columns.append([])
            if not index or not columns[-1]:
                columns[-1].append((heading, True))
            columns[-1].append((cells, False))
        columns[-1].append(((), False))
    return columns
