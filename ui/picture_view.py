"""A picture fitted into a widget, with a map between its coordinates and the widget's pixels."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from .painting import smooth_painter


def windowed(grey: np.ndarray, level: float, width: float) -> np.ndarray:
    return (255 * np.nan_to_num((grey - level) / width + 0.5).clip(0, 1)).astype(np.uint8)


class PictureView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.extent = QRectF(0, 0, 1, 1)
        self.setMinimumSize(160, 120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_picture(self, pixels: np.ndarray | None, extent: QRectF | None = None) -> None:
        """`pixels` are uint8, grey or RGB."""
        self.image = QImage()
        if pixels is not None and extent is not None:
            pixels = np.ascontiguousarray(pixels)
            form = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_RGB888
            self.image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], form).copy()
            self.extent = extent
        self.update()

    @property
    def to_widget(self) -> QTransform:
        zoom = min(self.width() / self.extent.width(), self.height() / self.extent.height())
        shift = QRectF(self.rect()).center() - self.extent.center() * zoom
        return QTransform(zoom, 0, 0, zoom, shift.x(), shift.y())

    def to_picture(self, position: QPointF) -> QPointF:
        return self.to_widget.inverted()[0].map(position)

    def paintEvent(self, event: QPaintEvent) -> None:
        with smooth_painter(self) as painter:
            painter.fillRect(self.rect(), "black")
            if not self.image.isNull():
                painter.drawImage(self.to_widget.mapRect(self.extent), self.image)
                self.annotate(painter)

    def annotate(self, painter: QPainter) -> None:
        raise NotImplementedError
