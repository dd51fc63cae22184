"""Designing a presurgical plate, and saving it once it has passed its checks."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QCheckBox

from toothstudio.jobs.plate import export_plate
from toothstudio.plate.design import Dab
from toothstudio.plate.gates import CONFIRM_SIDES

from .dialogs import choose_folder
from .observable import watch
from .panel import Panel
from .panel_source import CLEFTS
from .plate_settings import PlateSettings
from .plate_work import PlateWork
from .shading import ReadyRequest, Shading, rising_legend
from .sources import answers
from .state import Ball, Step, as_point
from .tasks import without_options
from .tools_drawing import BrushTool
from .tools_plate import RimTool, paint_plate_marks
from .viewport import Tool
from .widgets import (
    STRETCH,
    Dropdown,
    Fold,
    Toggles,
    button,
    column,
    field,
    frame,
    label,
    row,
    set_role,
    show_text,
)

View = Literal["both", "gap", "thickness", "palate"]
Mode = Literal["outline", "more", "less"]

_VIEWS: dict[View, str] = {
    "both": "On the palate",
    "gap": "Gap to the tissue",
    "thickness": "Thickness",
    "palate": "The palate alone",
}
_LEGENDS = {
    "gap": rising_legend("Gap to the tissue, mm", 0, 2, "tongue side"),
    "thickness": rising_legend("Thickness, mm", 1, 3),
}
_PROMPTS: dict[Mode | None, str] = {
    None: "",
    "outline": "Drag the dots over the palate.",
    "more": "Paint where the plate should stand further off.",
    "less": "Paint where it should dip nearer to the cleft.",
}
_BRUSH_MM, _DAB_MM = 2.0, 0.25


class PlatePanel(Panel):
    tool = Tool

    def build(self) -> None:
        self.work = PlateWork(self.session.tasks)
        self._waiting: dict[str, Any] = {}
        self._facing: int | None = None
        self.status, self._prompt = label(), label(role="hint")
        self.cleft = Dropdown(CLEFTS)
        self.cleft.activated.connect(
            lambda: self._change({"cleft": self.cleft.chosen, "sides_confirmed": False})
        )
        self.sides = QCheckBox("Left and right are as marked")
        self.sides.clicked.connect(lambda confirmed: self._change({"sides_confirmed": confirmed}))
        self.view = Dropdown(_VIEWS)
        self.view.activated.connect(self._choose_view)
        self.modes: Toggles[Mode] = Toggles({"outline": "Outline", "more": "Relief +", "less": "Relief −"})
        self.modes.changed.connect(self._take_tool)
        self.axis = button("Way out from this view", self._axis_from_view, "link")
        self.axis.setToolTip("The plate will come out straight towards you")
        self.start_over = button(
            "Reset", lambda: self._change({"outline": (), "relief": (), "axis": None}), "link"
        )
        self.settings = PlateSettings()
        self.settings.changed.connect(self._change)
        self.format = Dropdown({"stl": "STL", "3mf": "3MF"})
        self.copies, self.palate = (
            QCheckBox("Also a smaller and a larger one"),
            QCheckBox("Also the cropped palate"),
        )
        self.files = Fold("Files", field("Format", self.format), self.copies, self.palate)
        self.export = button(
            "Export the plate…",
            lambda: choose_folder(self, "Export to which folder?", self._export),
            "primary",
        )
        tools = (
            self.modes,
            self._prompt,
            row(self.axis, STRETCH, self.start_over),
            self.settings,
            self.files,
        )
        self._controls = frame(
            column(field("Cleft", self.cleft), self.sides, field("Show", self.view), *tools, spacing=5)
        )
        self.setLayout(column(self.status, self.export, self._controls, spacing=6))
        self.viewport.layers.append(self._paint)
        watch(self._follow, self.state.scene)
        watch(self._show_plate, self.work.shown, self.work.site)
        watch(self._show_status, self.work.shown, self.work.fault, self.state.activities)
        self.state.activities.subscribe(
            lambda: self._waiting and QTimer.singleShot(0, self, lambda: self._change({}))
        )

    @property
    def settled(self) -> bool:
        return False

    @property
    def _active(self) -> bool:
        return self.state.step.get() == Step.PLATE

    def reset(self) -> None:
        self.work.stop()
        self._waiting = {}
        self.view.choose("both")

    def enter(self) -> None:
        self._facing = None
        self._follow()
        self._show_plate()

    def leave(self) -> None:
        self.modes.choose(None)
        for value in (self.state.request, self.state.extras, self.state.hidden):
            value.reset()

    def escape(self) -> None:
        self.modes.choose(None)

    def _follow(self) -> None:
        scene = self.state.scene.get()
        if self._active and scene and scene.surfaces and scene.document.in_millimetres:
            design, case = scene.document.design, scene.document.case
            self.settings.show_design(replace(design, **self._waiting))
            self.cleft.choose(design.cleft or (answers(case).get("cleft") if case else None))
            self.sides.setChecked(design.sides_confirmed)
            self.work.follow(scene.document)
            self._show_plate()
            self._show_status()

    def _change(self, fields: dict[str, Any]) -> None:
        """Changes that come while one is being saved follow it."""
        scene, site = self.state.scene.get(), self.work.site.get()
        self._waiting |= fields
        if scene and site and not self.state.changing:
            design, self._waiting = replace(scene.document.design, **self._waiting), {}
            if design != scene.document.design:
                self.session.edit(
                    "Saving", lambda document: document.with_design(site, design), self._refused
                )

    def _refused(self, error: Exception) -> None:
        self.session.tasks.report(error)
        self._follow()

    def _choose_view(self) -> None:
        if self.view.chosen in _LEGENDS:
            self.modes.choose(None)
        self._show_plate()

    def _show_plate(self) -> None:
        scene, site, shown, view = (
            self.state.scene.get(),
            self.work.site.get(),
            self.work.shown.get(),
            self.view.chosen,
        )
        if not (self._active and scene):
            return
        mapped = bool(shown) and view in _LEGENDS
        self.state.request.reset()
        self.state.extras.set({"plate": shown.surface} if shown and view != "palate" else {})
        self.state.hidden.set(frozenset(scene.surfaces if mapped else ()))
        if shown and mapped:
            self.state.request.set(
                ReadyRequest(Shading({"plate": shown.plate.mesh.attributes[view]}, _LEGENDS[view]))
            )
        if site and (facing := -1 if mapped and view == "gap" else 1) != self._facing:
            self._facing = facing
            self.viewport.look(tuple(facing * site.axes[2]), tuple(site.axes[1]))
            self.viewport.turned = True
        if shown and self.modes.chosen == "outline":
            self._take_tool()

    def _show_status(self) -> None:
        site, shown, checked = self.work.site.get(), self.work.shown.get(), self.work.checked
        checks = shown.plate.checks if shown else ()
        faults = [f"{check.name}: {without_options(check.text)}" for check in checks if not check.passed]
        faults += filter(None, [self.work.fault.get()])
        passed = bool(checked and checked.passed)
        note = site.note if site and not faults else ""
        text = f"All {len(checks)} checks passed. {note}" if passed else "\n".join(faults) or "Working…"
        self.status.setText(text)
        self.status.setToolTip("\n".join(f"{check.name}: {without_options(check.text)}" for check in checks))
        set_role(self.status, "caution" if faults else "")
        self.sides.setVisible(any(check.name == CONFIRM_SIDES for check in checks))
        self.export.setEnabled(passed and not self.state.changing and not self._waiting)
        self._controls.setVisible(bool(site))
        self.modes.setEnabled(bool(shown))
        show_text(self._prompt, _PROMPTS[self.modes.chosen])

    def _take_tool(self) -> None:
        mode, shown = self.modes.chosen, self.work.shown.get()
        if mode and self.view.chosen in _LEGENDS:  # These tools work on the palate.
            self.view.choose("both")
            self._show_plate()
        if mode == "outline" and shown:
            self.viewport.tool = RimTool(
                self.viewport, shown.plate.outline, lambda rim: self._change({"outline": rim})
            )
        else:
            self.viewport.tool = (
                BrushTool(self.viewport, lambda: _BRUSH_MM, self._relieve) if mode else Tool(self.viewport)
            )
        self._show_status()

    def _relieve(self, balls: tuple[Ball, ...]) -> None:
        self.state.balls.reset()
        if scene := self.state.scene.get():
            mm = _DAB_MM if self.modes.chosen == "more" else -_DAB_MM
            dabs = (Dab(as_point(ball[:3]), 1.5 * _BRUSH_MM, mm) for ball in balls[::2])
            self._change({"relief": (*self._waiting.get("relief", scene.document.design.relief), *dabs)})

    def _axis_from_view(self) -> None:
        if site := self.work.site.get():
            towards_viewer = self.viewport.axes[2]
            self._change({"axis": as_point(towards_viewer * np.copysign(1, towards_viewer @ site.axes[2]))})

    def _paint(self, painter: QPainter) -> None:
        shown = self.work.shown.get()
        if self._active and (site := self.work.site.get()):
            paint_plate_marks(painter, self.viewport.project, site, shown.plate if shown else None)

    def _export(self, folder: Path) -> None:
        if (scene := self.state.scene.get()) and (plate := self.work.checked):
            path = folder / f"{scene.document.file_label}-plate.{self.format.chosen}"
            also = {"palate": self.palate.isChecked(), "copies": self.copies.isChecked()}
            self.save(lambda overwrite: export_plate(plate, path, overwrite=overwrite, **also))
