"""Keeps a plate in step with the open palate and its design: first a preview, then the checked plate."""

from collections.abc import Callable
from dataclasses import dataclass

from toothstudio.jobs.plate import make_plate, preview_plate
from toothstudio.plate.design import Design
from toothstudio.plate.results import Plate, PlateSite

from .documents import Document
from .observable import Value
from .scene import Surface, build_surface, light_cell
from .tasks import Task, Tasks, plain_message

# A preview must not wait for the checks of the design before it.
_QUICK, _CHECKED = "plate", "plate checks"


@dataclass(frozen=True, eq=False)
class ShownPlate:
    plate: Plate
    surface: Surface


class PlateWork:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._shape: object = None
        self._design: Design | None = None
        self.site: Value[PlateSite | None] = Value(None)
        self.shown: Value[ShownPlate | None] = Value(None)
        self.fault = Value("")

    @property
    def checked(self) -> Plate | None:
        """The plate of the current design, once all its checks are done."""
        shown = self.shown.get()
        return (
            shown.plate
            if shown and not shown.plate.is_preview and shown.plate.design is self._design
            else None
        )

    def follow(self, document: Document) -> None:
        design = document.design
        if document.shape != self._shape:
            self.stop()
            self._shape = document.shape
        elif design == self._design:
            return
        self._design = design
        self.fault.reset()
        self._tasks.cancel(_CHECKED)
        if self.site.get():
            self._build(preview_plate, _QUICK, "Shaping the plate")
        else:
            self._tasks.run(
                _QUICK, "Finding the ridges", lambda _: document.plate_site(), self._begin, self._fail
            )

    def stop(self) -> None:
        self._tasks.cancel(_QUICK, _CHECKED)
        self._shape = self._design = None
        for value in (self.shown, self.site, self.fault):
            value.reset()

    def _begin(self, site: PlateSite) -> None:
        self.site.set(site)
        self._build(preview_plate, _QUICK, "Shaping the plate")

    def _build(self, make: Callable[..., Plate], lane: str, title: str) -> None:
        site, design = self.site.get(), self._design

        def work(_: Task) -> ShownPlate:
            plate = make(site, design)
            return ShownPlate(plate, build_surface("plate", plate.mesh, light_cell([plate.mesh])))

        def done(shown: ShownPlate) -> None:
            self.shown.set(shown)
            if lane == _QUICK:
                self._build(make_plate, _CHECKED, "Checking the plate")

        self._tasks.run(lane, title, work, done, self._fail)

    def _fail(self, error: Exception) -> None:
        self.shown.reset()
        self.fault.set(plain_message(error))
