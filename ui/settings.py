"""The settings dialog: which trained models new results are made with."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from toothstudio.errors import InputError
from toothstudio.weights import MODELS, checked_models, models_in

from .dialogs import choose_folder
from .preferences import Preferences
from .widgets import STRETCH, button, column, label, row, show_text

_WIDTH = 520
_PURPOSES = ("Finding teeth", "Shaping teeth", "Matching a video's views", "Recognising a palate")


class SettingsDialog(QDialog):
    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Settings")
        self._preferences = preferences
        self.in_use, self.problem = label(), label(role="caution")
        self.choose = button("Choose a folder…", self._browse, "primary")
        self.bundled = button("Use the bundled models", lambda: self._use(None))
        note = (
            "Models that were trained on your clinic's data can take the place of the bundled ones. "
            "Read the card beside each first: it says whether the model scored better. "
            "Finished cases do not change."
        )
        actions = row(self.choose, self.bundled, STRETCH, button("Close", self.accept))
        parts = label("Models", "title"), label(note, "hint"), self.in_use, self.problem, actions
        self.setLayout(column(*parts, spacing=12, margin=20))
        self.setMinimumWidth(_WIDTH)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._use(preferences.trained_models)

    def _browse(self) -> None:
        choose_folder(self, "Choose the folder of trained models", self._use)

    def _use(self, choice: Path | None) -> None:
        try:
            self._preferences.trained_models = checked_models(choice)
            show_text(self.problem, "")
        except InputError as error:
            show_text(self.problem, str(error))
        folder = self._preferences.trained_models
        sources = (f"from {folder}" if name in models_in(folder) else "bundled" for name in MODELS)
        self.in_use.setText("\n".join(map("{}: {}".format, _PURPOSES, sources)))
        self.bundled.setEnabled(folder is not None)
        self.resize(_WIDTH, self.heightForWidth(_WIDTH))
