"""Saving meshes, measurements, a picture or a report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox

from toothstudio.errors import InputError
from toothstudio.io.meshes import MESH_FORMATS
from toothstudio.jobs.export import write_files
from toothstudio.jobs.measure import tooth_sizes, write_measurements

from .dialogs import choose_folder, choose_new_file
from .documents import Export
from .observable import watch
from .panel import OnlySelected, Panel
from .report import write_report
from .report_content import report_notes, report_tables
from .sources import verdict_of
from .state import Step
from .widgets import Dropdown, Fold, button, column, field, frame, label, row, show_text

_DECIMATIONS: dict[float | None, str] = {
    mm: f"Fewer, within {mm:g} mm" if mm else "All triangles" for mm in (None, 0.02, 0.05, 0.1)
}


class ExportPanel(Panel):
    def build(self) -> None:
        self.format = Dropdown({name: name.upper() for name in MESH_FORMATS})
        self.by_jaw = Dropdown({False: "One for each tooth", True: "One for each jaw"})
        self.only_selected = OnlySelected(self.state)
        self._teeth = frame(column(field("Files", self.by_jaw), self.only_selected))
        self.decimation, self.labels = Dropdown(_DECIMATIONS), QCheckBox("Also the labels, as NIfTI")
        self.more = Fold("Advanced", field("Detail", self.decimation), self.labels)
        self.unscaled = QCheckBox("Export it without a size")
        self.unscaled.toggled.connect(self._show_readiness)
        self.caution, self._what = label(role="caution"), label(role="hint")
        self.export = button("Export to a folder…", self._choose_folder, "primary")
        self.report = button("Report…", partial(self._choose_file, "report.pdf", self._report))
        self.table = button("Table…", partial(self._choose_file, "measurements.csv", self._table))
        self.picture = button("Picture…", partial(self._choose_file, "picture.png", self._picture))
        self.report.setToolTip("A one-page PDF of this view and the measurements")
        self.table.setToolTip("The measurements, as CSV")
        self.picture.setToolTip("This view, as PNG")
        self._last_folder: Path | None = None
        parts = (self._teeth, self.more, self._what, self.caution, self.unscaled, self.export)
        self.setLayout(
            column(
                field("Format", self.format), *parts, row(self.report, self.table, self.picture, spacing=4)
            )
        )
        watch(self._show_readiness, self.state.scene, self.state.activities)

    def reset(self) -> None:
        self.unscaled.setChecked(False)

    def enter(self) -> None:
        """The last step's colours stay, for the picture and the report."""

    def _show_readiness(self) -> None:
        if not (scene := self.state.scene.get()):
            return
        document = scene.document
        teeth, sized = document.workflow == "teeth", document.in_millimetres
        in_doubt = bool(document.case and document.case.orientation_in_doubt)
        verdict = verdict_of(document.case)
        self.unscaled.setVisible(not sized)
        self.more.setVisible(sized)
        self._teeth.setVisible(teeth)
        self.labels.setVisible(teeth)
        show_text(
            self._what, "In millimetres, placed as in the scan." if teeth else "In millimetres." * sized
        )
        if in_doubt:
            show_text(self.caution, f"First confirm left and right, under “{Step.TEETH.value}”.")
        elif not sized:
            show_text(self.caution, "The size has not been set. Nothing made from this mesh would fit.")
        else:
            show_text(
                self.caution, verdict["text"] if verdict.get("judged") and not verdict["passed"] else ""
            )
        free = not in_doubt and not self.state.changing
        self.export.setEnabled(free and (sized or self.unscaled.isChecked()))
        for control in (self.report, self.table):
            control.setEnabled(free and sized)
        self.picture.setEnabled(free)

    def _choose_folder(self) -> None:
        choose_folder(self, "Export to which folder?", self._write_meshes, self._last_folder)

    def _write_meshes(self, folder: Path) -> None:
        if not (scene := self.state.scene.get()):
            return
        self._last_folder, teeth, name = folder, scene.document.workflow == "teeth", self.only_selected.tooth
        how = Export(
            folder,
            self.format.chosen,
            [name] if name else None,
            teeth and self.by_jaw.chosen and not name,
            self.decimation.chosen if scene.document.in_millimetres else None,
            teeth and self.labels.isChecked(),
            self.unscaled.isChecked(),
        )
        self.save(lambda overwrite: scene.document.export(replace(how, overwrite=overwrite)))

    def _choose_file(self, name: str, prepare: Callable[[], Callable[[Path], object]]) -> None:
        """`prepare` takes what it needs from the window, and returns the slow part."""

        def chosen(path: Path) -> None:
            self._last_folder = path.parent

            def save() -> list[Path]:
                write_files({path: write}, overwrite=True)
                return [path]

            self.session.save(save, self.session.tasks.report)

        if scene := self.state.scene.get():
            write = prepare()
            folder = self._last_folder or self.preferences.home
            choose_new_file(self, "Save as", chosen, folder / f"{scene.document.file_label}-{name}")

    def _view(self) -> QImage:
        return self.viewport.grab().toImage()

    def _picture(self) -> Callable[[Path], object]:
        picture = self._view()

        def write(path: Path) -> None:
            if not picture.save(str(path)):
                raise InputError(f"The picture cannot be saved in {path.parent}. Choose another folder.")

        return write

    def _table(self) -> Callable[[Path], object]:
        scene, case, movement = self.state.scene.get(), self.state.case, self.state.movement.get()
        measured = scene.document.measurements if scene else []
        return lambda path: write_measurements(path, tooth_sizes(case) if case else {}, measured, movement)

    def _report(self) -> Callable[[Path], object]:
        state, picture = self.state, self._view()
        scene, shading, movement = state.scene.get(), state.shading.get(), state.movement.get()
        notation = state.notation.get()

        def write(path: Path) -> None:
            assert scene
            title = scene.document.label if scene.document.case else "Mesh"
            tables = report_tables(scene, shading.comparison if shading else None, movement, notation)
            write_report(title, picture, tables, report_notes(scene, notation), path)

        return write
