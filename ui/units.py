"""A mesh file that cannot be in millimetres is not guessed at: the user is asked."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from toothstudio.io.meshes import MeshUnitError, Unit

from .dialogs import ask
from .tasks import Tasks, plain_message

_UNITS: dict[Unit, str] = {"mm": "Millimetres", "cm": "Centimetres", "m": "Metres", "inch": "Inches"}


def asking_for_unit(
    parent: QWidget, tasks: Tasks, retry: Callable[[Unit], object]
) -> Callable[[Exception], None]:
    """What to do when work on a mesh file fails."""

    def failed(error: Exception) -> None:
        if isinstance(error, MeshUnitError):
            answers = {name: partial(retry, unit) for unit, name in _UNITS.items()}
            ask(parent, "Which unit is this mesh in?", plain_message(error), answers)
        else:
            tasks.report(error)

    return failed
