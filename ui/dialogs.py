"""Questions for the user. None blocks: each calls back with the answer, so jobs keep reporting meanwhile."""

from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget

from .theme import drawing, icon

if TYPE_CHECKING:
    from .window import MainWindow

DISCLAIMER = "ToothStudio is not a certified medical device. Its own models were trained on simulated data."
_FILMING = (
    "Turn on the phone's light, and set it to film without zoom. Dry the palate gently.",
    "Have a helper hold the lips aside. Fill half of the picture with the palate, directly or in a mirror.",
    "Keep it in the middle, and swing the phone round it in one slow ellipse, for 10 to 20 seconds. "
    "Show both gum ridges right to their back ends.",
    "For true size, rest the printed marker's spatula on a ridge for about 3 seconds, while the phone "
    "keeps moving. Never put a loose marker in the mouth.",
    "Copy the original file to this computer. Messaging apps blur it.",
)


def choose_file(
    parent: QWidget, title: str, then: Callable[[Path], object], suffixes: Iterable[str] = ()
) -> None:
    dialog = QFileDialog(parent, title, fileMode=QFileDialog.FileMode.ExistingFile)
    if patterns := " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(suffixes)):
        dialog.setNameFilters([f"Supported files ({patterns})", "All files (*)"])
        dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    _open(dialog)


def choose_folder(
    parent: QWidget, title: str, then: Callable[[Path], object], start: Path | None = None
) -> None:
    dialog = QFileDialog(parent, title, str(start or ""), fileMode=QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    _open(dialog)


def choose_new_file(parent: QWidget, title: str, then: Callable[[Path], object], suggestion: Path) -> None:
    """The dialog itself asks before a file is replaced."""
    dialog = QFileDialog(parent, title, str(suggestion.parent), f"*{suggestion.suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)
    dialog.selectFile(suggestion.name)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    _open(dialog)


def ask(parent: QWidget, question: str, detail: str, answers: Mapping[str, Callable[[], object]]) -> None:
    """Offer `answers` beside Cancel, which is the default."""
    box = _message_box(parent, question, detail)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    for text, action in answers.items():
        box.addButton(text, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda *_, act=action: act())
    _open(box)


def how_to_film(parent: QWidget) -> None:
    box = _message_box(
        parent, "How to film a palate", "\n\n".join(f"{n}. {step}" for n, step in enumerate(_FILMING, 1))
    )
    box.setIconPixmap(drawing("filming", "accent", 240))
    _open(box)


def about(parent: QWidget) -> None:
    box = _message_box(
        parent,
        f"ToothStudio {version('toothstudio')}",
        f"Teeth from CBCT scans, and palates from phone videos.\n\n{DISCLAIMER}\n\n"
        "Patient data stays on this computer. A case holds no name, ID or birth date, "
        "but its scan or video frames can still show a face.\n\n"
        "The demo scan and the training data derive from tooth models by the University of Dundee, "
        "School of Dentistry (CC BY 4.0).",
    )
    box.setIconPixmap(icon("app").pixmap(56))
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Close))
    check = box.addButton("Check this computer", QMessageBox.ButtonRole.ActionRole)
    check.clicked.connect(lambda: _check_setup(cast("MainWindow", parent.window())))
    _open(box)


def _check_setup(window: "MainWindow") -> None:
    from .setup_check import SetupDialog

    _open(SetupDialog(window, window.tasks, window.preferences))


def _message_box(parent: QWidget, text: str, detail: str) -> QMessageBox:
    box = QMessageBox(parent, text=text, informativeText=detail, textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("ToothStudio")
    return box


def _open(dialog: QDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
