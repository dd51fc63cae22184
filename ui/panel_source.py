"""The first step: what is asked before a scan or video is processed, and the progress while it is."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QProgressBar, QWidget

from toothstudio.io.video import VIDEO_SUFFIXES
from toothstudio.palate.sam_weights import packaged_weights

from .dialogs import choose_file, choose_folder
from .observable import watch
from .panel import Panel
from .scan_options import ScanOptions
from .sources import ScanSource, answers, filming
from .state import Marks, Method
from .tools import SelectTool
from .tools_drawing import ScanBoxTool
from .widgets import STRETCH, Choice, Dropdown, button, column, field, frame, label, row, set_role, show_text

CLEFTS = {
    None: "Not stated",
    "left": "Left",
    "right": "Right",
    "bilateral": "Bilateral",
    "palate": "Palate only",
}


class _SourcePanel(Panel):
    def lay_out(self, questions: QWidget, start_text: str, start: Callable[[], None]) -> None:
        self.label_edit = QLineEdit(maxLength=80)
        self.label_edit.setToolTip("Shown in the title and in the names of exported files")
        self._place = label(role="hint", wrap=False)
        self._place.setFixedWidth(190)
        self.change_place = button("Change…", self._choose_place, "link")
        self._naming = frame(
            column(
                field("Case label", self.label_edit),
                row(self._place, self.change_place, spacing=0),
                spacing=2,
            )
        )
        self.start = button(start_text, start, "primary")
        self._start_text = start_text
        self.lacking = label(role="hint")
        self._form = frame(column(questions, self._naming, self.start, self.lacking))

        self.step_text, self.bar = label(), QProgressBar(maximum=1000, textVisible=False)
        self.cancel = button("Cancel", self.session.cancel_job)
        self._running = frame(
            column(
                self.step_text,
                self.bar,
                label("This can take a few minutes. Finished steps are kept if you cancel.", "hint"),
                self.cancel,
            )
        )
        self.setLayout(column(self._form, self._running))
        watch(self._show_progress, self.state.progress)
        watch(
            self.show_form,
            self.state.scene,
            self.state.source,
            self.state.series,
            self.state.marks,
            self.state.activities,
        )

    def reset(self) -> None:
        self.label_edit.clear()

    def enter(self) -> None:
        super().enter()
        self._show_place()

    @property
    def settled(self) -> bool:
        return not self.state.source.get()

    def still_needed(self) -> str:
        """The answer that is lacking before the job can start."""
        raise NotImplementedError

    def destination(self) -> tuple[Path, str | None]:
        """The case's folder, and its label if it is new."""
        if case := self.state.case:
            return case.folder, None
        name = self.label_edit.text().strip() or self.preferences.unused_label()
        return self.preferences.unused_folder(name), name

    def show_form(self) -> None:
        case = self.state.case
        self._naming.setVisible(not case)
        self.start.setText("Resume" if case and not case.finished else self._start_text)
        self.start.setEnabled(not self.state.changing and not self.still_needed())
        show_text(self.lacking, self.still_needed())

    def _show_progress(self) -> None:
        progress = self.state.progress.get()
        self._form.setVisible(not progress)
        self._running.setVisible(bool(progress))
        if progress:
            self.step_text.setText(f"{progress.step}… {progress.fraction:.0%}")
            self.bar.setValue(round(progress.fraction * self.bar.maximum()))

    def _show_place(self) -> None:
        home = self.preferences.home
        self.label_edit.setPlaceholderText(self.preferences.unused_label())
        short = str(Path(*home.parts[-2:]))
        self._place.setText(
            "In " + self._place.fontMetrics().elidedText(short, Qt.TextElideMode.ElideLeft, 170)
        )
        self._place.setToolTip(f"New cases are saved in {home}")

    def _choose_place(self) -> None:
        def chosen(folder: Path) -> None:
            self.preferences.home = folder
            self._show_place()

        choose_folder(self, "Where should new cases be saved?", chosen, self.preferences.home)


class ScanPanel(_SourcePanel):
    def build(self) -> None:
        self.summary = label(role="hint")
        self.options = ScanOptions(self.state)
        self.lay_out(
            frame(column(self.summary, self.options)),
            "Find the teeth",
            lambda: self.session.find_teeth(*self.destination(), **self.options.settings),
        )
        self.options.changed.connect(self.show_form)
        self.options.draw_box.changed.connect(self._draw_box)

    def leave(self) -> None:
        self.options.draw_box.choose(None)

    def _draw_box(self) -> None:
        """The slices appear once the scan is imported."""
        drawing = self.options.draw_box.chosen
        self.viewport.tool = (ScanBoxTool if drawing else SelectTool)(self.viewport)
        if drawing:
            self.state.slice_field.set("scan")
        if drawing and not self.state.case and not self.state.changing:
            self.session.import_only(*self.destination())

    def reset(self) -> None:
        super().reset()
        self.options.reset()

    def still_needed(self) -> str:
        source = self.state.source.get()
        several = isinstance(source, ScanSource) and len(source.series) > 1
        return "Choose one of the volumes first." if several and not self.state.series.get() else ""

    def show_form(self) -> None:
        super().show_form()
        case = self.state.case
        finished = bool(case and case.finished)
        self.options.draw_box.setEnabled(not self.still_needed())
        self.start.setVisible(not finished or self.options.fold.isChecked())
        set_role(self.start, "" if finished else "primary")
        if finished:
            self.start.setText("Rebuild the surfaces")
            self.start.setEnabled(self.options.differ and not self.state.changing)
        if not case:
            self.summary.setText(
                "The case keeps a copy of the scan, without the patient's name, ID or dates."
            )
        elif case.finished:
            self.summary.setText(
                "The scan has been searched for teeth. Your original files were not changed."
            )
        else:
            self.summary.setText("The scan is imported, but the search for teeth has not finished.")


class VideoPanel(_SourcePanel):
    def build(self) -> None:
        self.mirror = Choice({True: "Through a mirror", False: "Direct"}, row)
        self.mirror.setToolTip(
            "A mirror swaps left and right. A wrong answer gives a mirror image of the palate."
        )
        self.mirror.changed.connect(self.show_form)
        self.cleft = Dropdown(CLEFTS)
        self.method: Choice[Method] = Choice({"clicks": "Click on it", "outline": "Draw an outline"}, row)
        self.method.changed.connect(lambda: self.state.marks.set(Marks(self.method.chosen or "clicks")))
        self._download = label(role="hint")
        self.clear = button("Clear", self._clear, "link")
        self.model = button("Use a copy on this computer…", self._choose_model, "link")
        self._questions = frame(
            column(
                label("How was it filmed?", "heading"),
                self.mirror,
                field("Cleft", self.cleft),
                row(label("Show where the palate is", "heading", wrap=False), STRETCH, self.clear),
                self.method,
                self._download,
                row(self.model, STRETCH),
                spacing=6,
            )
        )
        self.summary = label(role="hint")
        self.again = button(
            "Choose the video again…",
            lambda: choose_file(self, "Choose this case's video", self.session.choose_video, VIDEO_SUFFIXES),
        )
        photos = button(
            "It was a folder of photos…",
            lambda: choose_folder(self, "Choose this case's photos", self.session.choose_video),
            "link",
        )
        self._saved = frame(column(self.summary, self.again, row(photos, STRETCH)))
        self.lay_out(frame(column(self._questions, self._saved)), "Build the surface", self._start)
        watch(self._recall_answers, self.state.source, self.state.scene)

    def reset(self) -> None:
        super().reset()
        self.mirror.choose(None)
        self.cleft.choose(None)

    def still_needed(self) -> str:
        if not self.state.source.get():
            return ""
        if self.mirror.chosen is None:
            return "First say whether it was filmed through a mirror."
        marks, case = self.state.marks.get(), self.state.case
        unmarked_before = case and "masks" in case.record.stages and marks.method == "clicks"
        return "" if marks.complete or unmarked_before else "Now mark the palate in the picture."

    def show_form(self) -> None:
        super().show_form()
        case, asking, method = self.state.case, bool(self.state.source.get()), self.state.marks.get().method
        self._questions.setVisible(asking)
        self.start.setVisible(asking)
        self._saved.setVisible(not asking)
        set_role(self.again, "" if case and case.finished else "primary")
        self.method.choose(method)
        self.model.setVisible(method == "clicks" and not packaged_weights())
        if method == "outline":
            self._download.setText("Leave out lips, fingers and the mirror's rim. Needs no download.")
        elif folder := self.preferences.sam_folder:
            self._download.setText(f"Clicks use the model in {folder.name}.")
        else:
            note = "Clicks need a model of 150 MB, which is downloaded once."
            self._download.setText("" if packaged_weights() else note)
        if case and case.finished:
            self.summary.setText(f"{filming(case)} If that is wrong, build the surface again.")
        else:
            self.summary.setText("The surface is not finished. To resume, choose the same video again.")

    def _recall_answers(self) -> None:
        """With the same answers as before, a job goes on where it stopped."""
        if (case := self.state.case) and self.state.source.get() and not self.state.marks.get().points:
            earlier = answers(case)
            self.mirror.choose(earlier.get("mirror"))
            self.cleft.choose(earlier.get("cleft"))
            method: Method = "outline" if earlier.get("outline") else "clicks"
            self.state.marks.set(
                Marks(method, *(tuple(map(tuple, earlier.get(key, ()))) for key in (method, "corrections")))
            )
            self.show_form()

    def _clear(self) -> None:
        """The marks of the frame that is shown."""
        marks, keyframe = self.state.marks.get(), self.state.keyframe.get()
        others = tuple(click for click in marks.corrections if keyframe and click[0] != keyframe.frame)
        self.state.marks.set(Marks(marks.method, marks.points if keyframe else (), others))

    def _choose_model(self) -> None:
        def chosen(folder: Path) -> None:
            self.preferences.sam_folder = folder
            self.show_form()

        choose_folder(self, "Choose the folder that holds SAM 2.1", chosen)

    def _start(self) -> None:
        if source := self.state.source.get():
            folder, name = self.destination()
            model = self.preferences.sam_folder if self.method.chosen == "clicks" else None
            self.session.build_palate(
                source.path,
                folder,
                label=name,
                mirror=self.mirror.chosen,
                cleft=self.cleft.chosen,
                sam_folder=model,
                prior=answers(self.state.case).get("prior", True) if self.state.case else True,
            )
