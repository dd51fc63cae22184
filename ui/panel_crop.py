"""Cutting away what is not wanted."""

from typing import Literal

import numpy as np
from msgspec.structs import replace

from toothstudio.case.record import Box, Brush, Crowns, Finish, Lasso, Plane, Region, Ridges

from .observable import watch
from .panel import Panel
from .state import Corners, Step, as_point
from .tools_drawing import BoxTool, BrushTool, LassoTool, LineTool, OutlineTool
from .viewport import Tool
from .widgets import Dropdown, Toggles, brush_sizes, button, column, field, frame, label, row

Shape = Literal["box", "plane", "lasso", "brush", "crowns", "ridges"]

_BOX_MARGIN = np.array([[-1.0], [1.0]])
_SHAPES: dict[Shape, tuple[str, str]] = {
    "box": ("Box", "Drag the dots to move the sides of the box. Drag anywhere else to turn the view."),
    "plane": ("Plane", "Turn the view, press Draw, and drag a line across it. What stays in view is kept."),
    "lasso": ("Lasso", "Turn the view, press Draw, and drag round a part. It cuts straight through."),
    "brush": ("Brush", "Paint what should go. Drag beside the surface to turn the view."),
    "crowns": ("Crowns only", "Each tooth is cut at a textbook crown's height, not at its own neck."),
    "ridges": ("Ridges only", "Keeps what was taken for the gum ridges."),
}
_FINISHES: dict[Finish, str] = {"cap": "Cap the cut", "open": "Leave it open", "base": "Add a printable base"}


class CropPanel(Panel):
    def build(self) -> None:
        self.shape: Dropdown[Shape] = Dropdown({"box": "Box"})
        self.shape.activated.connect(self._begin)
        self.finish = Dropdown(_FINISHES)
        self.finish.activated.connect(self._show_readiness)
        self.draw = Toggles({True: "Draw"})
        self.draw.changed.connect(self._take_tool)
        self.flip = button("Other side", self._flip)
        self.brush = brush_sizes(2.0)
        self._drawing, self._brush = frame(row(self.draw, self.flip)), frame(field("Brush", self.brush))
        self.apply = button("Crop", self._apply, "primary")
        self.start_over = button("Start over", self._begin)
        self._hint, self._hidden = label(role="hint"), label("This also crops what is hidden.", "caution")
        self._lasso: Lasso | None = None
        self._shown: object = None
        parts = (self._hint, self._drawing, self._brush, field("Finish", self.finish), self._hidden)
        self.setLayout(column(field("Keep by", self.shape), *parts, row(self.apply, self.start_over)))
        state = self.state
        watch(self._show_scene, state.scene)
        watch(
            self._show_readiness,
            state.box,
            state.section,
            state.balls,
            state.activities,
            state.only_jaw,
            state.hidden,
        )

    @property
    def settled(self) -> bool:
        return self._region() is None

    def reset(self) -> None:
        self.shape.choose("box")
        self._shown = None

    def enter(self) -> None:
        super().enter()
        self._begin()

    def leave(self) -> None:
        self.state.box.reset()
        self.state.section.reset()

    def escape(self) -> None:
        self._begin()

    def _show_scene(self) -> None:
        """After a crop, the panel starts afresh."""
        scene = self.state.scene.get()
        if not scene or not scene.surfaces or scene.is_preview:
            return
        offered = {"crowns": bool(scene.teeth), "ridges": scene.has("ridge")}
        chosen = self.shape.chosen
        self.shape.offer({shape: name for shape, (name, _) in _SHAPES.items() if offered.get(shape, True)})
        self.shape.choose("box" if chosen in offered else chosen)
        if self._shown != (closed := scene.is_closed):
            self.finish.offer(
                {finish: name for finish, name in _FINISHES.items() if closed or finish != "cap"}
            )
            self._shown = closed
        elif self.finish.chosen == "base":
            self.finish.setCurrentIndex(0)
        if self.state.step.get() == Step.CROP:
            self._begin()

    def _whole(self) -> Corners | None:
        scene = self.state.scene.get()
        if not scene or not scene.surfaces:
            return None
        lower, upper = scene.bounds + _BOX_MARGIN
        return as_point(lower), as_point(upper)

    def _begin(self) -> None:
        shape, self._lasso = self.shape.chosen, None
        self.state.section.reset()
        self.state.balls.reset()
        self.state.box.set(self._whole() if shape == "box" else None)
        self._hint.setText(_SHAPES[shape][1])
        self._drawing.setVisible(shape in ("plane", "lasso"))
        self._brush.setVisible(shape == "brush")
        self.draw.choose(None)
        self._take_tool()

    def _take_tool(self) -> None:
        viewport, shape = self.viewport, self.shape.chosen
        if shape == "box":
            viewport.tool = BoxTool(viewport)
        elif shape == "brush":
            viewport.tool = BrushTool(viewport, lambda: self.brush.chosen)
        elif self.draw.chosen:
            viewport.tool = (LineTool if shape == "plane" else LassoTool)(viewport, self._drawn)
        else:
            viewport.tool = OutlineTool(viewport, self._lasso) if self._lasso else Tool(viewport)
        self._show_readiness()

    def _drawn(self, region: Plane | Lasso) -> None:
        if isinstance(region, Plane):
            self.state.section.set(region)
        else:
            self._lasso = region
        self.draw.choose(None)

    def _flip(self) -> None:
        if self._lasso:
            self._lasso = replace(self._lasso, inside=not self._lasso.inside)
            self._take_tool()
        elif plane := self.state.section.get():
            self.state.section.set(Plane(plane.point, as_point(np.negative(plane.normal))))

    def _region(self) -> Region | None:
        """None while the crop would change nothing."""
        box, balls = self.state.box.get(), self.state.balls.get()
        scene = self.state.scene.get()
        adds_base = self.finish.chosen == "base" and bool(scene and not scene.is_closed)
        regions: dict[Shape, Region | None] = {
            "box": Box(*box) if box and (box != self._whole() or adds_base) else None,
            "plane": self.state.section.get(),
            "lasso": self._lasso,
            "brush": Brush(balls) if balls else None,
            "crowns": Crowns(),
            "ridges": Ridges(),
        }
        return regions[self.shape.chosen]

    def _show_readiness(self) -> None:
        self._hidden.setVisible(bool(self.state.only_jaw.get() or self.state.hidden.get()))
        self.apply.setEnabled(not self.settled and not self.state.changing)
        self.apply.setText(
            "Crop" if not self._lasso else "Keep inside" if self._lasso.inside else "Keep outside"
        )
        for control in (self.start_over, self.flip):
            control.setEnabled(not self.settled)

    def _apply(self) -> None:
        region, finish = self._region(), self.finish.chosen
        self.session.edit("Cropping", lambda document: document.cropped(region, finish))
