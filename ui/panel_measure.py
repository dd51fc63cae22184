"""Distances and angles."""

from typing import Literal

from toothstudio.case.record import Point

from .observable import watch
from .panel import Panel
from .tools import PointsTool, SelectTool
from .widgets import STRETCH, Toggles, button, column, label, row, show_text

_PROMPTS = {
    None: "Choose a tool. Measurements are saved with the case.",
    "distance": "Click both ends, on the surface or on a slice.",
    "angle": "Click one arm, the corner, and the other arm.",
}
_MOST_LISTED = 8


class MeasurePanel(Panel):
    def build(self) -> None:
        self.modes: Toggles[Literal["distance", "angle"]] = Toggles(
            {"distance": "Distance", "angle": "Angle"}
        )
        self.modes.changed.connect(self._take_tool)
        self.prompt, self.results = label(role="hint"), label()
        self.clear = button(
            "Clear all",
            lambda: self.session.edit("Clearing", lambda document: document.without_measurements()),
            "link",
        )
        self.setLayout(column(self.modes, self.prompt, self.results, row(self.clear, STRETCH)))
        watch(self._show_results, self.state.scene)

    def enter(self) -> None:
        super().enter()
        self.modes.choose("distance")

    def leave(self) -> None:
        self.modes.choose(None)

    def _take_tool(self) -> None:
        mode = self.modes.chosen
        self.prompt.setText(_PROMPTS[mode])
        count = 3 if mode == "angle" else 2
        self.viewport.tool = (
            PointsTool(self.viewport, count, self._add) if mode else SelectTool(self.viewport)
        )

    def _add(self, points: tuple[Point, ...]) -> None:
        self.session.edit("Measuring", lambda document: document.measured(points))

    def _show_results(self) -> None:
        scene = self.state.scene.get()
        lines = [f"{n}.  {one}" for n, one in enumerate(scene.document.measurements if scene else (), 1)]
        show_text(self.results, "\n".join(lines[-_MOST_LISTED:]))
        self.clear.setVisible(bool(lines))
