"""What the user can have done. Each action runs in the background and leaves its result in the state."""

from collections.abc import Callable, Sequence
from functools import partial
from math import dist
from pathlib import Path
from typing import Any, Protocol

from toothstudio.case.folder import Case, is_case, read_case
from toothstudio.case.record import Kind, Point
from toothstudio.errors import CancelledError
from toothstudio.io.meshes import Unit
from toothstudio.jobs.corrections import prepare_corrections
from toothstudio.jobs.demo import demo_input, run_demo
from toothstudio.jobs.edits import open_case
from toothstudio.jobs.palate import first_usable_frame, reconstruct_palate, require_same_video, revise_palate
from toothstudio.jobs.teeth import import_scan, segment_teeth
from toothstudio.palate.overlay import cameras_and_points
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.teeth.slicing import load_scan
from toothstudio.worker import Worker

from .documents import CaseDocument, ChangedElsewhereError, Document
from .preview import Preview
from .scene import Scene, build_scene
from .sources import ScanSource, VideoSource, read_source
from .state import STEPS, Content, Filming, Notice, State, Step
from .tasks import Task, Tasks, plain_message

Failed = Callable[[Exception], object]
Opened = Scene | ScanSource | VideoSource


class Settings(Protocol):
    @property
    def trained_models(self) -> Path | None: ...


def _read(task: Task, path: Path, content: Content | None = None, unit: Unit | None = None) -> Opened:
    found = read_source(path, content, unit)
    return found if isinstance(found, ScanSource | VideoSource) else build_scene(found, task.check)


class Session:
    """Whatever reads or writes a case shares the lane "case", so that no two such things overlap."""

    def __init__(self, state: State, tasks: Tasks, settings: Settings) -> None:
        self.state, self.tasks, self._settings = state, tasks, settings
        self._job_folder = Path()
        self.worker = Worker()
        """Kept between corrections, and used only in the lane "case"."""

    def open(
        self,
        path: Path,
        content: Content | None = None,
        unit: Unit | None = None,
        failed: Failed | None = None,
    ) -> None:
        """What is open stays so if `path` turns out to be unreadable."""
        if self.state.workflow.get() and self.state.changing:
            self.state.notice.set(
                Notice("Wait for the current step to finish, or cancel it, before opening another file.")
            )
        else:
            self._start("Opening", lambda task: _read(task, path, content, unit), self._begin, failed)

    def open_recording(self, clip: Path, news: str) -> None:
        def show(found: Opened) -> None:
            self._begin(found)
            self.state.notice.set(Notice(news, "plain"))

        def failed(error: Exception) -> None:
            self.state.notice.set(Notice(f"{news} {plain_message(error)}"))

        self._start("Opening", lambda task: _read(task, clip, "video"), show, failed)

    def open_demo(self, kind: Kind, folder: Path) -> None:
        def read(task: Task) -> Opened:
            finished = is_case(folder) and read_case(folder).finished
            return _read(task, folder if finished else demo_input(kind))

        def show(found: Opened) -> None:
            self._begin(found)
            if not isinstance(found, Scene):
                self._process(folder, partial(run_demo, kind, folder))

        self._start("Opening", read, show)

    def close(self) -> None:
        self.tasks.cancel_all()
        self.tasks.run("case", "", lambda _: self.worker.close(), ignore)
        self.state.clear()

    def find_teeth(self, folder: Path, label: str | None, **settings: Any) -> None:
        """Start on the scan that was just opened, or resume or rebuild the open case."""
        source = self.state.source.get()
        scan = source.path if source and not self.state.case else None
        series = self.state.series.get() if scan else None
        settings |= {"series": series, "label": label, "models": self._settings.trained_models}
        self._process(folder, partial(segment_teeth, scan, folder, **settings))

    def import_only(self, folder: Path, label: str | None) -> None:
        """Read the scan that was just opened, so that a box can be drawn on its slices."""
        if source := self.state.source.get():
            self._process(
                folder, partial(import_scan, source.path, folder, series=self.state.series.get(), label=label)
            )

    def choose_video(self, path: Path) -> None:
        """A case does not record where its video is, so the user shows it again to resume or rebuild."""
        case = self.state.case

        def read(_: Task) -> VideoSource:
            source = VideoSource(path, first_usable_frame(path))
            if case:
                require_same_video(case, path)
            return source

        self._start("Opening", read, self.state.source.set)

    def build_palate(self, video: Path, folder: Path, **settings: Any) -> None:
        marks = self.state.marks.get()
        settings |= {marks.method: marks.points, "corrections": marks.corrections}
        settings["models"] = self._settings.trained_models
        self._process(folder, partial(reconstruct_palate, video, folder, **settings))

    def revise_palate(self, **changes: Any) -> None:
        if (case := self.state.case) and not self.state.changing:
            self._process(case.folder, partial(revise_palate, case.folder, **changes))

    def cancel_job(self) -> None:
        self._wind_up(CancelledError("Cancelled."))

    def edit(self, title: str, change: Callable[[Any], Document], failed: Failed | None = None) -> None:
        """Replace the open document by what `change` makes of it."""
        self._change(title, lambda _, document: change(document), self._show, failed)

    def edit_case(self, title: str, job: Callable[[Path], Case], failed: Failed | None = None) -> None:
        self.edit(title, lambda document: CaseDocument(job(document.case.folder)), failed)

    def prepare_corrections(self) -> None:
        if (case := self.state.case) and "outline" in case.record.stages and not self.state.changing:
            self.tasks.run(
                "case", "", lambda task: prepare_corrections(case, self.worker, task.cancel), ignore, ignore
            )

    def correct(self, title: str, job: Callable[..., Case], at: Point | None, networks: bool = False) -> None:
        """Change the teeth, and then select the one nearest to `at`."""

        def change(task: Task, document: Any) -> Document:
            helpers = {"worker": self.worker, "cancel": task.cancel} if networks else {}
            return CaseDocument(job(document.case.folder, **helpers))

        def show(scene: Scene) -> None:
            self.state.balls.reset()
            self._show(scene)
            distances = {
                name: dist(tooth.centre, at)
                for name, tooth in scene.teeth.items()
                if at and name in scene.surfaces
            }
            self.state.selected.set(min(distances, key=distances.__getitem__, default=None))

        def failed(error: Exception) -> None:
            self.state.balls.reset()
            self.tasks.report(error)

        self._change(title, change, show, failed)

    def fuse(
        self, job: Callable[..., object], on_progress: OnProgress, done: Callable[[], object], failed: Failed
    ) -> None:
        """`cancel_job` stops it."""

        def change(task: Task, document: Any) -> Document:
            job(
                self._job_folder,
                on_progress=lambda news: task.tell(partial(on_progress, news)),
                cancel=task.cancel,
            )
            return CaseDocument(read_case(self._job_folder))

        def show(scene: Scene) -> None:
            self._show(scene)
            done()

        if (case := self.state.case) and not self.state.changing:
            self._job_folder = case.folder
            self._change("Fusing", change, show, failed)

    def save(self, write: Callable[[], Sequence[Path]], failed: Failed) -> None:
        """Write files for the user, and say where they are."""

        def done(paths: Sequence[Path]) -> None:
            what = paths[0].name if len(paths) == 1 else f"{len(paths)} files"
            moved = getattr(paths, "error_mm", 0)
            note = f". Decimation moved no surface by more than {moved:.3f} mm." if moved else ""
            self.state.notice.set(Notice(f"Exported {what} to {paths[0].parent}{note}", "good"))

        self._on_shown("Exporting", lambda *_: write(), done, failed)

    def show_filming(self, wanted: bool) -> None:
        self.tasks.cancel("filming")
        self.state.filming.reset()
        if wanted and (case := self.state.case):
            self.tasks.run(
                "filming", "", lambda _: Filming(*cameras_and_points(case)), self.state.filming.set
            )

    def shade(self, failed: Failed) -> None:
        """Colour the surfaces as the state's request says."""
        scene, request = self.state.scene.get(), self.state.request.get()
        self.tasks.cancel("shading")
        self.state.shading.reset()
        if scene and scene.surfaces and request:
            self.tasks.run(
                "shading",
                request.title,
                lambda task: request.answer(scene, task.check),
                self.state.shading.set,
                failed,
            )

    def _change(
        self,
        title: str,
        change: Callable[[Task, Any], Document],
        done: Callable[[Scene], object],
        failed: Failed | None,
    ) -> None:
        self._on_shown(
            title,
            lambda task, scene: build_scene(change(task, scene.document), task.check, scene),
            done,
            failed,
        )

    def _on_shown(
        self,
        title: str,
        work: Callable[[Task, Scene], Any],
        done: Callable[[Any], object],
        failed: Failed | None,
    ) -> None:
        """Work on what the user sees. If the case is no longer that, show it anew instead."""
        if not (scene := self.state.scene.get()) or self.state.changing:
            return

        def checked(task: Task) -> Any:
            scene.document.require_current()
            return work(task, scene)

        def refused(error: Exception) -> None:
            if isinstance(error, ChangedElsewhereError) and scene.document.case:
                self._job_folder = scene.document.case.folder
                self._wind_up(error)
            else:
                (failed or self.tasks.report)(error)

        self._start(title, checked, done, refused)

    def _start(
        self,
        title: str,
        work: Callable[[Task], Any],
        done: Callable[[Any], object],
        failed: Failed | None = None,
    ) -> None:
        self.state.notice.reset()
        self.tasks.run("case", title, work, done, failed, interrupt=self.state.changing)

    def _begin(self, found: Opened) -> None:
        self.close()
        if isinstance(found, Scene):
            self.state.workflow.set(found.document.workflow)
            self._arrive(found)
            return
        self.state.workflow.set("teeth" if isinstance(found, ScanSource) else "palate")
        self.state.source.set(found)
        self.state.step.set(Step.SCAN if isinstance(found, ScanSource) else Step.VIDEO)

    def _arrive(self, scene: Scene) -> None:
        """Show a scene at the step where work on it goes on."""
        case = scene.document.case
        self._show(scene)
        self.state.step.set(STEPS[scene.document.workflow][1 if case and case.finished else 0])

    def _show(self, scene: Scene) -> None:
        state = self.state
        state.shading.reset()
        state.picked.reset()
        state.hidden.set(state.hidden.get().intersection(scene.surfaces))
        if state.selected.get() not in scene.surfaces:
            state.selected.reset()
        if not (scene.document.in_millimetres and scene.surfaces):
            state.request.reset()
        state.scene.set(scene)
        case = scene.document.case
        if (
            case
            and "scan" in case.record.stages
            and not state.scan.get()
            and "scan" not in state.activities.get()
        ):
            self.tasks.run("scan", "Loading the slices", lambda _: load_scan(case), state.scan.set)

    def _process(self, folder: Path, job: Callable[..., Case]) -> None:
        def work(task: Task) -> Scene:
            preview = Preview(folder)

            def on_progress(progress: Progress) -> None:
                task.tell(lambda: self.state.progress.set(progress))
                if scene := preview.after(progress):
                    task.tell(lambda: self._show(scene))

            return build_scene(CaseDocument(job(on_progress=on_progress, cancel=task.cancel)), task.check)

        def done(scene: Scene) -> None:
            self.state.source.reset()
            self.state.marks.reset()
            self.state.progress.reset()
            self._arrive(scene)

        self._job_folder = folder
        self.state.progress.set(Progress("Starting", 0.0))
        self.state.step.set(Step.VIDEO if self.state.workflow.get() == "palate" else Step.SCAN)
        self._start("Working", work, done, self._wind_up)

    def _wind_up(self, reason: Exception) -> None:
        """After a job was cancelled or failed, show what it left."""
        folder = self._job_folder

        def read(task: Task) -> Scene | None:
            return build_scene(CaseDocument(open_case(folder)), task.check) if is_case(folder) else None

        def show(scene: Scene | None) -> None:
            if scene:
                self._show(scene)
            if isinstance(reason, CancelledError):
                self.state.notice.set(
                    Notice("Cancelled." + " Finished steps are kept." * bool(scene), "plain")
                )
            else:
                self.state.notice.set(Notice(plain_message(reason)))

        self._start("Stopping", read, show)
        if (shown := self.state.scene.get()) and shown.is_preview:
            self._show(Scene(shown.document, {}))
        self.state.progress.reset()
