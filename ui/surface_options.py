"""Changing how a palate's surface is made, without its video: the smoothing, and where the ridges lie."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from toothstudio.case.folder import Case
from toothstudio.case.meshes import mm_per_unit
from toothstudio.case.record import Point
from toothstudio.jobs.palate import smoothing_of
from toothstudio.palate.anatomy import LANDMARKS
from toothstudio.palate.smoothing import Smoothing, preview_smoothing

from .observable import watch
from .scene import Surface, build_surface, light_cell
from .session import Session
from .tools import PointsTool, SelectTool
from .viewport import Viewport
from .widgets import Dropdown, Fold, Toggles, button, column, field, label, show_text

_USUAL = Smoothing()
_STRENGTHS = {
    replace(_USUAL, radius=0.0): "None",
    _USUAL: "Standard",
    Smoothing(2.0, 3): "Strong",
    Smoothing(3.0, 2): "Very strong: lowers crests",
}
_PROMPTS = (
    "Click the back end of the child's left gum ridge.",
    "Click the front of the arch.",
    "Click the back end of the child's right gum ridge.",
)


def _preview(case: Case, smoothing: Smoothing, _: object) -> dict[str, Surface]:
    mesh = preview_smoothing(case, smoothing)
    mesh = replace(mesh, vertices=mesh.vertices * mm_per_unit(case), attributes={})  # Colour hides bumps.
    return {"preview": build_surface("preview", mesh, light_cell([mesh]))}


class SurfaceOptions(QWidget):
    def __init__(self, session: Session, viewport: Viewport) -> None:
        super().__init__()
        self._session, self._state, self._viewport = session, session.state, viewport
        self.smoothing = Dropdown(_STRENGTHS)
        self.smoothing.activated.connect(self._show_preview)
        self.apply = button("Use this smoothing", self._apply)
        self.landmarks = Toggles({True: "Point out the ridges"})
        self.landmarks.setToolTip("If the gum ridges were not found, or were found in the wrong place")
        self.landmarks.changed.connect(self._take_tool)
        self._prompt = label(role="hint")
        self.fold = Fold(
            "Advanced", field("Smooth", self.smoothing), self.apply, self.landmarks, self._prompt
        )
        self.setLayout(column(self.fold))
        watch(self._show_case, self._state.scene)
        watch(self._show_prompt, self._state.picked)

    @property
    def _case(self) -> Case | None:
        case = self._state.case
        return case if case and case.finished and "dense" in case.record.stages else None

    def cancel(self) -> None:
        self.landmarks.choose(None)
        self._session.tasks.cancel("smoothing")
        if "preview" in self._state.extras.get():
            self._state.extras.reset()
            self._state.hidden.reset()
        self.apply.hide()
        if case := self._case:
            now = smoothing_of(case)
            self.smoothing.offer(_STRENGTHS | ({} if now in _STRENGTHS else {now: "As set before"}))
            self.smoothing.choose(now)

    def _show_case(self) -> None:
        case = self._case
        self.setVisible(bool(case))
        self.landmarks.setVisible(bool(case and "anatomy" in case.record.stages))
        self.cancel()

    def _show_preview(self) -> None:
        def show(surfaces: dict[str, Surface]) -> None:
            self._state.extras.set(surfaces)
            self._state.hidden.set(frozenset({"palate"}))

        if case := self._case:
            self.apply.setVisible(self.smoothing.chosen != smoothing_of(case))
            self._session.tasks.run(
                "smoothing", "Smoothing", partial(_preview, case, self.smoothing.chosen), show
            )

    def _apply(self) -> None:
        self._session.revise_palate(smoothing=self.smoothing.chosen)

    def _take_tool(self) -> None:
        viewport = self._viewport
        marking = self.landmarks.chosen
        viewport.tool = PointsTool(viewport, 3, self._align, LANDMARKS) if marking else SelectTool(viewport)
        self._show_prompt()

    def _show_prompt(self) -> None:
        show_text(self._prompt, _PROMPTS[len(self._state.picked.get())] if self.landmarks.chosen else "")

    def _align(self, points: tuple[Point, ...]) -> None:
        self._session.revise_palate(landmarks=dict(zip(LANDMARKS, points, strict=True)))
