"""Short ways to make the widgets that every panel uses."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QRadioButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from .theme import icon

T = TypeVar("T")
STRETCH = None
Item = QWidget | QLayout | None


def label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    widget = QLabel(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    widget.setProperty("role", role)
    return widget


def show_text(widget: QLabel, text: str) -> None:
    """An empty label takes no room."""
    widget.setText(text)
    widget.setVisible(bool(text))


def picture(name: str, size: int, tint: str = "accent") -> QLabel:
    widget = QLabel()
    widget.setPixmap(icon(name, tint).pixmap(size))
    widget.setFixedSize(size, size)
    return widget


def button(text: str, action: Callable[[], object], role: str = "", icon_name: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", role)
    widget.setCursor(Qt.CursorShape.PointingHandCursor)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if icon_name:
        widget.setIcon(icon(icon_name))
    widget.clicked.connect(lambda: action())
    return widget


def set_role(widget: QWidget, role: str) -> None:
    widget.setProperty("role", role)
    widget.style().polish(widget)


def _fill(
    layout: QBoxLayout, items: tuple[Item, ...], spacing: int, margin: int | tuple[int, int]
) -> QBoxLayout:
    across, down = margin if isinstance(margin, tuple) else (margin, margin)
    layout.setContentsMargins(across, down, across, down)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def column(*items: Item, spacing: int = 8, margin: int | tuple[int, int] = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margin)


def row(*items: Item, spacing: int = 8, margin: int | tuple[int, int] = 0) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, spacing, margin)


def frame(layout: QLayout, role: str = "") -> QFrame:
    widget = QFrame()
    widget.setProperty("role", role)
    widget.setLayout(layout)
    return widget


def centred(widget: QWidget, width: int) -> QScrollArea:
    """`widget` in the middle of the page, which scrolls if it is too low."""
    widget.setFixedWidth(width)
    area = QScrollArea(widgetResizable=True)
    area.setWidget(frame(column(STRETCH, row(STRETCH, widget, STRETCH), STRETCH, margin=12), "canvas"))
    return area


def field(name: str, widget: QWidget, name_width: int = 62) -> QBoxLayout:
    """An input with its name beside it."""
    caption = label(name, "hint", wrap=False)
    caption.setMinimumWidth(name_width)
    widget.setAccessibleName(name)
    layout = row(caption, widget)
    layout.setStretch(1, 1)
    return layout


def empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


class Dropdown(QComboBox, Generic[T]):
    def __init__(self, options: Mapping[T, str]) -> None:
        super().__init__()
        self.offer(options)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    def offer(self, options: Mapping[T, str]) -> None:
        self._values = list(options)
        self.clear()
        self.addItems(list(options.values()))

    @property
    def chosen(self) -> T:
        return self._values[self.currentIndex()]

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change an answer unnoticed.

    def choose(self, value: T) -> None:
        self.setCurrentIndex(self._values.index(value))


def brush_sizes(radius_mm: float) -> Dropdown[float]:
    sizes = Dropdown({radius: f"{2 * radius:g} mm wide" for radius in (0.5, 1.0, 2.0, 4.0)})
    sizes.choose(radius_mm)
    return sizes


class Choice(QWidget, Generic[T]):
    """Radio buttons, of which none is chosen at first."""

    changed = Signal()

    def __init__(self, options: Mapping[T, str], arrange: Callable[..., QBoxLayout] = column) -> None:
        super().__init__()
        self.buttons: dict[T, Any] = {value: QRadioButton(text) for value, text in options.items()}
        self._group = QButtonGroup(self)
        for radio in self.buttons.values():
            self._group.addButton(radio)
        self._group.buttonClicked.connect(self.changed)
        self.setLayout(arrange(*self.buttons.values(), spacing=6))

    @property
    def chosen(self) -> T | None:
        return next((value for value, radio in self.buttons.items() if radio.isChecked()), None)

    def choose(self, value: T | None) -> None:
        self._group.setExclusive(False)
        for option, radio in self.buttons.items():
            radio.setChecked(option == value)
        self._group.setExclusive(True)


class Toggles(QWidget, Generic[T]):
    """Buttons of which at most one is down. A second click lets it up again."""

    changed = Signal()

    def __init__(self, options: Mapping[T, str], columns: int = 0, role: str = "") -> None:
        super().__init__()
        self.chosen: T | None = None
        self.buttons = {
            value: button(text, partial(self._toggle, value), role) for value, text in options.items()
        }
        self.grid = grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for index, widget in enumerate(self.buttons.values()):
            widget.setCheckable(True)
            grid.addWidget(widget, *divmod(index, columns or len(options)))

    def choose(self, value: T | None) -> None:
        for option, widget in self.buttons.items():
            widget.setChecked(option == value)
        if value != self.chosen:
            self.chosen = value
            self.changed.emit()

    def _toggle(self, value: T) -> None:
        self.choose(None if value == self.chosen else value)


class Fold(QWidget):
    """Settings that most users never need."""

    def __init__(self, title: str, *items: Item) -> None:
        super().__init__()
        self._title, self._summary = title, ""
        self._body = frame(column(*items, spacing=6))
        self.toggle = button("", self._show, "link")
        self.toggle.setCheckable(True)
        self.setLayout(column(row(self.toggle, STRETCH), self._body, spacing=4))
        self._show()

    def summarise(self, summary: str) -> None:
        """What is unusual among the settings, to be seen while they are folded."""
        self._summary = summary and f": {summary}"
        self._show()

    def _show(self) -> None:
        self.toggle.setText(
            f"▾ {self._title}" if self.toggle.isChecked() else f"▸ {self._title}{self._summary}"
        )
        self._body.setVisible(self.toggle.isChecked())
