"""Putting right what the search for teeth got wrong."""

from functools import partial
from typing import Literal

from PySide6.QtGui import QKeySequence

from toothstudio.case.numbers import PERMANENT, PRIMARY
from toothstudio.case.record import Brush, Plane, Point, Tooth
from toothstudio.jobs import corrections

from .notation import long_name
from .observable import watch
from .panel import Panel
from .state import Ball
from .tools import PointsTool, SelectTool
from .tools_drawing import BrushTool, LineTool
from .widgets import Dropdown, Toggles, brush_sizes, button, column, field, frame, label

Mode = Literal["merge", "split", "paint", "erase", "add"]

_PROMPTS: dict[Mode | None, str] = {
    None: "Select a tooth in the chart or in 3D to correct it.",
    "merge": "Now select the other part.",
    "split": "Drag a line across it in 3D, between the two teeth.",
    "paint": "Paint on the slices, starting on the tooth. The brush is a ball.",
    "erase": "Paint on the slices what is not this tooth. The brush is a ball.",
    "add": "Click in the middle of the missed tooth, on any slice.",
}


class CorrectPanel(Panel):
    def build(self) -> None:
        self.number: Dropdown[int | None] = Dropdown({None: ""})
        self.number.setMaxVisibleItems(17)
        self.renumber = button("Give it this number", self._renumber, "primary")
        self.number.activated.connect(self._show_readiness)
        self.delete = button("Delete this tooth", self._delete)
        self.delete.setShortcut(QKeySequence("Del"))
        self.modes: Toggles[Mode] = Toggles(
            {
                "merge": "Merge with…",
                "split": "Split…",
                "paint": "Paint",
                "erase": "Erase",
                "add": "Add a tooth…",
            },
            2,
        )
        self.modes.grid.addWidget(self.delete, 2, 1)
        self.modes.changed.connect(self._take_tool)
        self.brush = brush_sizes(1.0)
        self._brush, self.prompt = frame(field("Brush", self.brush)), label(role="hint")
        self._first: str | None = None
        self.setLayout(
            column(field("Number", self.number), self.renumber, self.modes, self._brush, self.prompt)
        )
        watch(self._offer_numbers, self.state.notation, self.state.scene)
        watch(self._show_selection, self.state.selected, self.state.scene, self.state.notation)
        watch(self._show_readiness, self.state.activities)

    def enter(self) -> None:
        super().enter()
        self.session.prepare_corrections()

    def leave(self) -> None:
        self.modes.choose(None)

    def escape(self) -> None:
        self.modes.choose(None)

    @property
    def _name(self) -> str:
        return self.state.selected.get() or ""

    @property
    def _tooth(self) -> Tooth | None:
        scene = self.state.scene.get()
        return scene.teeth.get(self._name) if scene else None

    @property
    def _number(self) -> int | None:
        return int(self._name) if self._name.isdigit() else None

    def _offer_numbers(self) -> None:
        names = {
            n: long_name(str(n), self.state.notation.get()) for n in (*sorted(PERMANENT), *sorted(PRIMARY))
        }
        self.number.offer({None: "No number", **names})

    def _show_selection(self) -> None:
        name, tooth = self._name, self._tooth
        self.number.choose(self._number)
        if self.modes.chosen == "merge" and self._first and tooth and name != self._first:
            job = partial(corrections.merge_teeth, name=self._first, other=name)
            self.modes.choose(None)
            self.session.correct("Merging", job, tooth.centre, networks=True)
        elif not tooth and self.modes.chosen != "add":
            self.modes.choose(None)
        self._show_readiness()

    def _show_readiness(self) -> None:
        mode, free, scene = self.modes.chosen, not self.state.changing, self.state.scene.get()
        ready = free and bool(self._tooth)
        for name, control in (*self.modes.buttons.items(), ("", self.delete), ("", self.number)):
            control.setEnabled(free if name == "add" else ready)
        wanted = self.number.chosen
        self.renumber.setVisible(ready and wanted != self._number)
        self._brush.setVisible(mode in ("paint", "erase"))
        if scene and wanted != self._number and str(wanted) in scene.teeth:
            self.prompt.setText("The tooth that has this number now will be left without one.")
        elif scene and mode in ("merge", "split") and self._name in scene.fused:
            self.prompt.setText(f"{_PROMPTS[mode]} It will lose its scanned crown.")
        elif self._tooth and not mode:
            self.prompt.setText("Each change is saved at once, and can be undone.")
        else:
            self.prompt.setText(_PROMPTS[mode])

    def _take_tool(self) -> None:
        self._first = self.state.selected.get()
        match self.modes.chosen:
            case "split":
                self.viewport.tool = LineTool(self.viewport, self._split)
            case "add":
                self.viewport.tool = PointsTool(self.viewport, 1, self._add)
            case "paint" | "erase":
                self.viewport.tool = BrushTool(
                    self.viewport, lambda: self.brush.chosen, self._paint, on_slices=True
                )
            case _:
                self.viewport.tool = SelectTool(self.viewport)
        self._show_readiness()

    def _renumber(self) -> None:
        if tooth := self._tooth:
            job = partial(corrections.renumber_tooth, name=self._name, number=self.number.chosen)
            self.session.correct("Renumbering", job, tooth.centre)

    def _delete(self) -> None:
        self.session.correct("Deleting", partial(corrections.delete_tooth, name=self._name), None)

    def _split(self, plane: Plane) -> None:
        self.modes.choose(None)
        if tooth := self._tooth:
            job = partial(corrections.split_tooth, name=self._name, plane=plane)
            self.session.correct("Splitting", job, tooth.centre, networks=True)

    def _add(self, points: tuple[Point, ...]) -> None:
        self.modes.choose(None)
        self.session.correct(
            "Outlining", partial(corrections.add_tooth, point=points[0]), points[0], networks=True
        )

    def _paint(self, balls: tuple[Ball, ...]) -> None:
        if tooth := self._tooth:
            name, erase = self._name, self.modes.chosen == "erase"
            job = partial(corrections.paint_tooth, name=name, brush=Brush(balls), erase=erase)
            self.session.correct("Painting", job, tooth.centre)
