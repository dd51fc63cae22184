"""What each step's panel has in common."""

from PySide6.QtWidgets import QCheckBox, QWidget

from .preferences import Preferences
from .scene import short_name
from .session import Session
from .state import State
from .tools import SelectTool, StateTool


class OnlySelected(QCheckBox):
    """Narrows a step from all teeth to the selected one."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        state.workflow.subscribe(self._show_selection)
        state.selected.subscribe(self._show_selection)

    @property
    def tooth(self) -> str | None:
        return self._state.selected.get() if self.isChecked() else None

    def _show_selection(self) -> None:
        name = self._state.selected.get()
        self.setVisible(self._state.workflow.get() == "teeth")
        self.setEnabled(bool(name))
        self.setText(f"Only tooth {short_name(name)}" if name else "Only the selected tooth")
        self.setChecked(self.isChecked() and bool(name))


class Panel(QWidget):
    """The controls of one step. It is made once, and follows the state from case to case."""

    tool: type[StateTool] = SelectTool
    """What the mouse does in the 3D view during this step."""

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__()
        self.session, self.state, self.preferences = session, session.state, preferences
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        """The user has come to this step."""
        self.state.request.reset()

    def reset(self) -> None:
        """Forget the answers that were given for the last patient."""

    def shading_failed(self, error: Exception) -> None:
        self.session.tasks.report(error)

    @property
    def settled(self) -> bool:
        """Whether the obvious thing to do is to go on to the next step."""
        return True
