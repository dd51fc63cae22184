"""How much surface lies at each distance, in the legend's colours."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPaintEvent
from PySide6.QtWidgets import QWidget

from .painting import smooth_painter
from .shading import Legend

_BARS = 32


class Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.counts = np.zeros(_BARS)
        self._colours = np.zeros((_BARS, 3), int)
        self.setFixedHeight(36)
        self.setToolTip(
            "Surface by distance, over the legend's range. The end bars hold all that lies beyond."
        )

    def show_values(self, values: np.ndarray, legend: Legend) -> None:
        limits = legend.lowest, legend.highest
        self.counts = np.histogram(values.clip(*limits), _BARS, limits)[0]
        self._colours = legend.colours[((np.arange(_BARS) + 0.5) * len(legend.colours) / _BARS).astype(int)]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        width, heights = (
            self.width() / _BARS,
            np.ceil(self.counts / max(self.counts.max(), 1) * self.height()),
        )
        with smooth_painter(self) as painter:
            for index, (height, rgb) in enumerate(
                zip(heights, self._colours.astype(int).tolist(), strict=True)
            ):
                painter.fillRect(
                    QRectF(index * width, self.height() - height, width - 1, height), QColor(*rgb)
                )
