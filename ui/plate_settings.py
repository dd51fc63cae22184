"""The plate's adjustable lengths, its label and the day of the scan."""

from datetime import date
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit

from toothstudio.plate.design import LIMITS_MM, SHAPING_THE_OUTLINE, Design

from .widgets import Fold, field

_LENGTHS = {
    "gap_mm": ("Gap", 0.05),
    "thickness_mm": ("Thickness", 0.1),
    "flange_mm": ("Flange", 0.5),
    "cleft_relief_mm": ("Cleft relief", 0.5),
    "frenum_relief_mm": ("Frenum relief", 0.5),
    "shorten_back_mm": ("Shorter at back", 0.5),
    "vent_mm": ("Vent hole", 1.0),
}


class PlateSettings(Fold):
    changed = Signal(object)
    """With the fields of `Design` to change."""

    def __init__(self) -> None:
        lengths = {name: QDoubleSpinBox(suffix=" mm") for name in _LENGTHS}
        label, day = QLineEdit(maxLength=12, placeholderText="none"), QLineEdit(placeholderText="YYYY-MM-DD")
        rows = {title: lengths[name] for name, (title, _) in _LENGTHS.items()} | {
            "Embossed label": label,
            "Day of the scan": day,
        }
        super().__init__("Settings", *(field(title, widget, 100) for title, widget in rows.items()))
        self.lengths, self.label, self.day = lengths, label, day
        for name, box in lengths.items():
            box.setKeyboardTracking(False)
            box.setRange(*LIMITS_MM[name])
            box.setSingleStep(_LENGTHS[name][1])
            box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
            box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            box.wheelEvent = lambda event: event.ignore()  # type: ignore[method-assign]
            box.valueChanged.connect(lambda value, name=name: self._length_changed(name, value))
            if name in SHAPING_THE_OUTLINE:
                box.setToolTip("Changing this resets an outline that you have moved")
        label.editingFinished.connect(lambda: self.changed.emit({"label": label.text().strip()}))
        day.editingFinished.connect(self._day_changed)

    def show_design(self, design: Design) -> None:
        with QSignalBlocker(self):
            for name, box in self.lengths.items():
                box.setValue(getattr(design, name))
            self.label.setText(design.label)
            self.day.setText(str(design.captured or ""))

    def _length_changed(self, name: str, value: float) -> None:
        also: dict[str, Any] = {"outline": ()} if name in SHAPING_THE_OUTLINE else {}
        self.changed.emit({name: value, **also})

    def _day_changed(self) -> None:
        try:
            self.changed.emit({"captured": date.fromisoformat(self.day.text().strip())})
        except ValueError:
            self.day.clear()
            self.changed.emit({"captured": None})
