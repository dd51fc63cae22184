"""The last steps: cropping and exporting."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QCheckBox

from toothstudio.io.meshes import MESH_FORMATS
from toothstudio.jobs.export import ExportExistsError

from .dialogs import ask, choose_folder
from .documents import Box, Export
from .observable import watch
from .panel import OnlySelected, Panel
from .state import Step, as_point
from .tools import BoxTool
from .widgets import STRETCH, Dropdown, button, column, field, label, row, show_text

_BOX_MARGIN = np.array([[-1.0], [1.0]])


class CropPanel(Panel):
    tool = BoxTool

    def build(self) -> None:
        self.apply = button("Crop to the box", self._apply, "primary")
        self.start_over = button("Reset the box", self._fit_box, "link")
        hint = "Drag the dots to move the sides of the box. Drag anywhere else to turn the view."
        hidden = label("The box also crops the arch that is hidden.", "caution")
        self.setLayout(column(label(hint, "hint"), hidden, self.apply, row(self.start_over, STRETCH)))
        watch(lambda: hidden.setVisible(bool(self.state.only_jaw.get())), self.state.only_jaw)
        watch(self._fit_box, self.state.step, self.state.scene)
        watch(self._show_readiness, self.state.box, self.state.activities)

    @property
    def settled(self) -> bool:
        return self.state.box.get() == self._whole()

    def _whole(self) -> Box | None:
        scene = self.state.scene.get()
        if not scene or not scene.surfaces or self.state.step.get() != Step.CROP:
            return None
        lower, upper = scene.bounds + _BOX_MARGIN
        return as_point(lower), as_point(upper)

    def _fit_box(self) -> None:
        self.state.box.set(self._whole())

    def _show_readiness(self) -> None:
        self.apply.setEnabled(not self.settled and not self.state.changing)
        self.start_over.setEnabled(not self.settled)

    def _apply(self) -> None:
        box = self.state.box.get()
        self.session.edit("Cropping", lambda document: document.cropped(box))


class ExportPanel(Panel):
    def build(self) -> None:
        self.format = Dropdown({name: name.upper() for name in MESH_FORMATS})
        self.only_selected = OnlySelected(self.state)
        self.unscaled = QCheckBox("Export it without a size")
        self.unscaled.toggled.connect(self._show_readiness)
        self.caution, self._what = label(role="caution"), label(role="hint")
        self.export = button("Export to a folder…", self._choose_folder, "primary")
        self._last_folder: Path | None = None
        self.setLayout(
            column(
                field("Format", self.format),
                self.only_selected,
                self._what,
                self.caution,
                self.unscaled,
                self.export,
            )
        )
        watch(self._show_readiness, self.state.scene, self.state.activities)

    def reset(self) -> None:
        self.unscaled.setChecked(False)

    def _show_readiness(self) -> None:
        if not (scene := self.state.scene.get()):
            return
        document = scene.document
        teeth, sized = document.workflow == "teeth", document.in_millimetres
        in_doubt = bool(document.case and document.case.orientation_in_doubt)
        self.unscaled.setVisible(not sized)
        show_text(
            self._what,
            "One file for each tooth, in millimetres, placed as in the scan."
            if teeth
            else "In millimetres." * sized,
        )
        if in_doubt:
            show_text(self.caution, f"First confirm left and right, under “{Step.TEETH.value}”.")
        else:
            show_text(
                self.caution,
                "" if sized else "The size has not been set. Nothing made from this mesh would fit.",
            )
        self.export.setEnabled(
            not in_doubt and (sized or self.unscaled.isChecked()) and not self.state.changing
        )

    def _choose_folder(self) -> None:
        names = [name] if (name := self.only_selected.tooth) else None
        choose_folder(
            self,
            "Export to which folder?",
            lambda folder: self._write(Export(folder, self.format.chosen, names, self.unscaled.isChecked())),
            self._last_folder,
        )

    def _write(self, how: Export) -> None:
        def failed(error: Exception) -> None:
            if isinstance(error, ExportExistsError):
                detail = f"{how.folder} already holds files with the same names."
                ask(
                    self,
                    "Replace the earlier export?",
                    detail,
                    {"Replace": lambda: self._write(replace(how, overwrite=True))},
                )
            else:
                self.session.tasks.report(error)

        self._last_folder = how.folder
        self.session.export(how, failed)
