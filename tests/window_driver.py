"""Drives the real window as a user does: with the mouse, the keyboard and the real dialogs.

Tests import it before they load it as a plugin, hence PYTEST_DONT_REWRITE.
"""

import json
import threading
import time

import numpy as np
import psutil
import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QRadioButton,
)

from toothstudio.resources import asset_path
from toothstudio.ui.app import prepare_qt
from toothstudio.ui.preferences import Preferences
from toothstudio.ui.theme import apply_theme
from toothstudio.ui.window import MainWindow

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
NO_KEYS = Qt.KeyboardModifier.NoModifier
_JOB_SECONDS = 900
_DEMO = json.loads(asset_path("demo/palate.json").read_bytes())

prepare_qt()
QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)


class Driver:
    def __init__(self, folder):
        """Settings and new cases go in `folder`."""
        self.home = folder / "Documents" / "ToothStudio"
        if not QApplication.instance().styleSheet():
            apply_theme(QApplication.instance())
        self.window = MainWindow(Preferences(folder / "window.ini", self.home.parent))
        self.state = self.window.state
        self.window.show()
        self.window.activateWindow()
        QTest.qWaitForWindowExposed(self.window)

    @property
    def workspace(self):
        return self.window.workspace

    @property
    def viewport(self):
        return self.workspace.model.viewport

    @property
    def panel(self):
        return self.workspace.panels[self.state.step.get()]

    @property
    def notice(self):
        return self.window.notices.text.text() if self.window.notices.isVisible() else ""

    @property
    def text(self):
        """All the words that can be seen."""
        return "\n".join(label.text() for label in self.window.findChildren(QLabel) if label.isVisible())

    @property
    def workers(self):
        return psutil.Process().children()

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"The window still shows:\n{self.text}")
            QApplication.processEvents()
            time.sleep(0.02)  # Unlike QTest.qWait, this lets background threads run.
        QApplication.processEvents()

    def settle(self):
        """Wait for all background work, which may be a whole pipeline."""
        self.wait_until(lambda: self.window.tasks.idle, _JOB_SECONDS)

    def midway(self, condition):
        """Wait for something that a running job should bring about."""
        self.wait_until(lambda: condition() or self.window.tasks.idle, _JOB_SECONDS)
        assert condition(), self.notice

    def click(self, widget, position=None, button=LEFT):
        assert widget.isVisible()
        if position is None:
            position = (
                QPointF(8, widget.height() / 2)
                if isinstance(widget, QRadioButton)
                else widget.rect().center()
            )
            position = QPointF(8, position.y()) if widget.inherits("QCheckBox") else QPointF(position)
        QTest.mouseClick(widget, button, NO_KEYS, position.toPoint())

    def press(self, widget):
        """Click a control, and wait for the work that it starts."""
        assert widget.isEnabled()
        self.click(widget)
        self.settle()

    def drag(self, widget, start, end, button=LEFT, release=True):
        QTest.mousePress(widget, button, NO_KEYS, start.toPoint())
        for share in (0.5, 1):
            QTest.mouseMove(widget, (start + (end - start) * share).toPoint())
        if release:
            QTest.mouseRelease(widget, button, NO_KEYS, end.toPoint())

    def trace(self, widget, places):
        QTest.mousePress(widget, LEFT, NO_KEYS, places[0].toPoint())
        for place in places[1:]:
            QTest.mouseMove(widget, place.toPoint())
        QTest.mouseRelease(widget, LEFT, NO_KEYS, places[-1].toPoint())

    def key(self, key, modifiers=NO_KEYS):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)
        QTest.keyClick(self.window, key, modifiers)
        self.wait_until(lambda: not any(b.isDown() for b in self.window.findChildren(QPushButton)))
        self.settle()

    def scroll(self, widget, notches):
        middle = QPointF(widget.rect().center())
        turn = (
            QPoint(),
            QPoint(0, 120 * notches),
            Qt.MouseButton.NoButton,
            NO_KEYS,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(widget, QWheelEvent(middle, middle, *turn))

    def type(self, widget, text):
        widget.selectAll()
        QTest.keyClicks(widget, text)

    def select(self, dropdown, text):
        """Choose a dropdown's entry with the arrow keys."""
        steps = dropdown.findText(text, Qt.MatchFlag.MatchStartsWith) - dropdown.currentIndex()
        for _ in range(abs(steps)):
            QTest.keyClick(dropdown, Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)
        assert dropdown.currentText().startswith(text)
        self.settle()

    def go(self, step):
        self.press(self.workspace.steps.buttons[step])

    def drop(self, *paths, wait=True):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        details = (QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
        QApplication.sendEvent(self.window, QDragEnterEvent(*details))
        QApplication.sendEvent(self.window, QDropEvent(*details))
        if wait:
            self.settle()

    def dialog(self, kind):
        self.wait_until(lambda: any(dialog.isVisible() for dialog in self.window.findChildren(kind)))
        return next(dialog for dialog in self.window.findChildren(kind) if dialog.isVisible())

    def browse(self, button, path):
        """Click a button that opens a file dialog, and type a path into it."""
        self.click(button)
        dialog = self.dialog(QFileDialog)
        entry = dialog.findChild(QLineEdit, "fileNameEdit")
        entry.setText(str(path))
        QTest.keyClick(entry, Qt.Key.Key_Return)
        assert not dialog.isVisible()
        self.settle()

    def answer(self, text):
        buttons = self.dialog(QMessageBox).buttons()
        self.press(next(button for button in buttons if button.text().replace("&", "") == text))

    def click_on(self, point):
        """Click where a point of the mesh is drawn."""
        self.click(self.viewport.plotter, self.viewport.project(point[None])[0])
        self.settle()

    def click_chart(self, name):
        chart = self.workspace.model.chart
        self.click(chart, chart.cells()[name].center())

    def move_side(self, side, axis, to):
        """Drag one side of the crop box to a coordinate."""
        start = self.viewport.tool.handles()[side, axis]
        along = (
            self.viewport.axes[:2, axis]
            * self.viewport.pixels_per_unit
            * (to - self.state.box.get()[side][axis])
        )
        self.drag(self.viewport.plotter, start, start + QPointF(along[0], -along[1]))

    def describe_demo_video(self, size=1.0):
        self.click(self.panel.mirror.buttons[_DEMO["mirror"]])
        self.select(self.panel.cleft, _DEMO["cleft"].title())
        self.click(self.panel.method.buttons["outline"])
        picture = self.workspace.frame_view
        for corner in _DEMO["outline"]:
            self.click(picture, picture.to_widget.map(QPointF(*corner) * size))

    def mark_demo_lengths(self):
        """Click the yellow spots on the demo's palate, and type the lengths that come with it."""
        mesh = self.state.scene.get().surfaces["palate"].mesh
        red, green, blue = mesh.attributes["colour"].astype(float).T
        yellowness, spots = (green - blue) / (red + 50), []
        for _ in range(3):
            near = np.linalg.norm(mesh.vertices - mesh.vertices[yellowness.argmax()], axis=1) < 3
            spots.append(mesh.vertices[near & (yellowness > yellowness.max() / 2)].mean(0))
            yellowness[near] = 0
        right, front, left = sorted(spots, key=lambda spot: spot[0])
        for ends, length in zip(((left, right), (front, left)), _DEMO["lengths"], strict=True):
            for end in ends:
                self.click_on(end)
            self.type(self.panel.entries[-1], str(length["mm"]))

    def close(self):
        self.window.close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _running():
    return {*threading.enumerate(), *psutil.Process().children(recursive=True)}


@pytest.fixture
def user(qtbot, tmp_path):
    """A new window. The test fails if a thread or a process outlives it, or if a handler raises."""
    before = _running()
    driver = Driver(tmp_path)
    yield driver
    driver.close()
    assert not _running() - before
