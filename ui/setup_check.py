"""The doctor, for users without a terminal."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QTextBrowser, QWidget

from toothstudio.jobs.doctor import SetupCheck, check_setup, summary

from .preferences import Preferences
from .tasks import Task, Tasks, plain_message
from .theme import COLOURS
from .widgets import column, label

_LANE = "setup check"
_MARKS = {"ok": ("Works", "accent"), "note": ("Note", "warning"), "fault": ("Fault", "problem")}


class SetupDialog(QDialog):
    def __init__(self, parent: QWidget, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check this computer")
        self._checks: list[SetupCheck] = []
        self.status, self.table = label("Checking…", "title"), QTextBrowser()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole).clicked.connect(self._copy)
        buttons.rejected.connect(self.reject)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.status, self.table, buttons, spacing=12, margin=(16, 16)))
        self.resize(720, 440)
        sam_folder = preferences.sam_folder

        def work(task: Task) -> str:
            def tell(check: SetupCheck) -> None:
                task.tell(lambda: self._add(check))

            return summary(check_setup(sam_folder=sam_folder, on_check=tell, cancel=task.cancel))

        self.finished.connect(lambda: tasks.cancel(_LANE))
        tasks.run(
            _LANE, "", work, self.status.setText, lambda error: self.status.setText(plain_message(error))
        )

    def _add(self, check: SetupCheck) -> None:
        self._checks.append(check)
        self.table.setHtml(f"<table cellpadding=6>{''.join(map(_row, self._checks))}</table>")

    def _copy(self) -> None:
        QApplication.clipboard().setText("\n".join(map(str, self._checks)))


def _row(check: SetupCheck) -> str:
    word, tint = _MARKS[check.state]
    remedy = f"<br><b>{escape(check.remedy)}</b>" * bool(check.remedy)
    return (
        f"<tr><td style='color: {COLOURS[tint]}'>{word}</td>"
        f"<td style='white-space: nowrap'>{check.name}</td><td>{escape(check.text)}{remedy}</td></tr>"
    )
