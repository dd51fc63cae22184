"""What each step's panel has in common."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from toothstudio.jobs.export import ExportExistsError

from .dialogs import ask
from .preferences import Preferences
from .session import Session
from .state import State
from .tools import SelectTool
from .viewport import Tool, Viewport


class OnlySelected(QCheckBox):
    """Narrows a step from all teeth to the selected one."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        state.workflow.subscribe(self._show_selection)
        state.selected.subscribe(self._show_selection)
        state.notation.subscribe(self._show_selection)

    @property
    def tooth(self) -> str | None:
        return self._state.selected.get() if self.isChecked() else None

    def _show_selection(self) -> None:
        name = self._state.selected.get()
        self.setVisible(self._state.workflow.get() == "teeth")
        self.setEnabled(bool(name))
        self.setText(f"Only tooth {self._state.called(name)}" if name else "Only the selected tooth")
        self.setChecked(self.isChecked() and bool(name))


class Panel(QWidget):
    """The controls of one step. It is made once, and follows the state from case to case."""

    tool: type[Tool] = SelectTool
    """What the mouse does in the 3D view during this step."""

    def __init__(self, session: Session, preferences: Preferences, viewport: Viewport) -> None:
        super().__init__()
        self.viewport = viewport
        self.session, self.state, self.preferences = session, session.state, preferences
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        """The user has come to this step."""
        self.state.request.reset()

    def leave(self) -> None:
        """Take away what only this step shows."""

    def escape(self) -> None:
        """Put down the tool in hand."""
        self.state.picked.reset()

    def reset(self) -> None:
        """Forget the answers that were given for the last patient."""

    def save(self, write: Callable[[bool], Sequence[Path]]) -> None:
        """`write` is told whether it may replace files. The user is asked first."""

        def failed(error: Exception) -> None:
            if isinstance(error, ExportExistsError):
                again = {
                    "Replace": lambda: self.session.save(partial(write, True), self.session.tasks.report)
                }
                ask(
                    self, "Replace the earlier export?", "That folder holds files with the same names.", again
                )
            else:
                self.session.tasks.report(error)

        self.session.save(partial(write, False), failed)

    def shading_failed(self, error: Exception) -> None:
        self.session.tasks.report(error)

    @property
    def settled(self) -> bool:
        """Whether the obvious thing to do is to go on to the next step."""
        return True
