"""How work says how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toothstudio.geometry.mesh import Mesh

Report = Callable[[float], None]
"""Takes the finished share, 0 to 1, of one piece of work."""


@dataclass(frozen=True)
class Progress:
    """A job's current step, in the user's words, and the finished share of the whole job."""

    step: str
    fraction: float
    finished_mesh: "tuple[str, Mesh] | None" = None
    """A mesh that has just been made, with its name, for showing before the job ends."""


OnProgress = Callable[[Progress], None]


def ignore(_: object) -> None:
    """Stands in for a `Report` or `OnProgress` that nobody watches."""


def portion(report: Report, start: float, end: float) -> Report:
    """A report for the part of the work between two shares of the whole."""
    return lambda fraction: report(start + (end - start) * fraction)
