"""The bar across the top, and the line beneath it where messages appear."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFrame

from .dialogs import about
from .observable import watch
from .state import State
from .widgets import STRETCH, button, label, picture, row, set_role, show_text


class Header(QFrame):
    def __init__(
        self,
        state: State,
        undo: Callable[[], object],
        redo: Callable[[], object],
        close: Callable[[], object],
        settings: Callable[[], object],
    ) -> None:
        super().__init__()
        self._state = state
        self.case_label, self.sizing = label(wrap=False), label(wrap=False)
        # Words alone: each frame of a busy bar would have software OpenGL compose the whole window.
        self.activity = label(role="heading", wrap=False)
        self.undo = button("Undo", undo, "quiet", "undo")
        self.redo = button("Redo", redo, "quiet", "redo")
        self.close_case = button("Close", close, "quiet", "close")
        self.close_case.setToolTip("Back to the start page. A case is saved as you work.")
        self.close_case.setShortcut(QKeySequence("Ctrl+W"))
        self.about = button("About", lambda: about(self), "quiet", "info")
        self.settings = button("", settings, "quiet", "settings")
        self.settings.setToolTip("Settings")
        self.settings.setAccessibleName("Settings")
        name = (picture("app", 26), label("ToothStudio", "title", wrap=False))
        status = (self.case_label, self.sizing, STRETCH, self.activity)
        actions = (self.undo, self.redo, self.close_case, self.about, self.settings)
        self.setLayout(row(*name, *status, *actions, spacing=12, margin=(12, 0)))
        self.setProperty("role", "header")
        self.setFixedHeight(46)
        watch(self._show_document, state.scene, state.workflow, state.activities)
        watch(self._show_activity, state.activities, state.progress)

    def _show_document(self) -> None:
        scene, case = self._state.scene.get(), self._state.case
        name = scene.document.label if scene else ""
        self.case_label.setText(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 240))
        unscaled = bool(scene and scene.surfaces and not scene.document.in_millimetres)
        scale = case.scale if case else None
        show_text(
            self.sizing, f"Size ±{100 * scale.uncertainty:.1f} %" if scale else "Not to scale" * unscaled
        )
        set_role(self.sizing, "hint" if scale else "caution")
        for control, word, keys, edits in (
            (self.undo, "Undo", "Ctrl+Z", scene.document.edits if scene else ()),
            (self.redo, "Redo", "Ctrl+Shift+Z", scene.document.redoable if scene else ()),
        ):
            control.setVisible(bool(scene and (scene.surfaces or edits)) and not self._state.previewing)
            control.setEnabled(bool(edits) and not self._state.changing)
            control.setText(f"{word} {edits[-1].title}" if edits else word)
            control.setShortcut(QKeySequence(keys))  # New text clears a button's shortcut.
        self.close_case.setVisible(bool(self._state.workflow.get()))

    def _show_activity(self) -> None:
        """A job has its own bar, in the list of steps."""
        titles = [] if self._state.progress.get() else list(self._state.activities.get().values())
        show_text(self.activity, f"{titles[-1]}…" if titles else "")


class NoticeBar(QFrame):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.text = label()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss = button("", state.notice.reset, "quiet", "close")
        self.dismiss.setToolTip("Dismiss")
        layout = row(self.text, self.dismiss, margin=(14, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        state.notice.subscribe(self._show_notice)
        self.hide()

    def _show_notice(self) -> None:
        notice = self._state.notice.get()
        self.text.setText(notice.text if notice else "")
        set_role(self, notice.tone if notice else "")
        self.setVisible(bool(notice))
