"""The doctor, from the About box."""

from PySide6.QtWidgets import QMessageBox

from toothstudio.ui.setup_check import SetupDialog

pytest_plugins = ["window_driver"]


def test_the_check_reports_as_it_goes(user, qtbot):
    user.click(user.window.header.about)
    next(each for each in user.dialog(QMessageBox).buttons() if each.text() == "Check this computer").click()
    dialog = user.window.findChild(SetupDialog)
    qtbot.waitUntil(lambda: "Decoded H.264" in dialog.table.toPlainText(), timeout=60_000)
    assert dialog.table.toPlainText().split()[:2] == ["Works", "OpenGL"]
    dialog.reject()
