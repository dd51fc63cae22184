"""Giving the teeth the crowns of an intra-oral scan."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QProgressBar

from toothstudio.errors import InputError
from toothstudio.geometry.colouring import ERROR_LIMIT_MM
from toothstudio.io.meshes import MeshUnitError, Unit, read_mesh
from toothstudio.jobs.fuse import Fusion, Pairs, fuse_scan, fusions, unfuse_teeth
from toothstudio.progress import Progress

from .dialogs import choose_file
from .documents import MeshDocument
from .notation import by_reason
from .observable import watch
from .panel import Panel
from .scene import build_scene
from .shading import AttributeRequest, Shading, error_legend
from .sources import MESH_SUFFIXES
from .state import Intraoral, Step
from .tasks import Task
from .tools import PAIRS, PairTool, SelectTool
from .units import asking_for_unit
from .widgets import STRETCH, Toggles, button, column, frame, label, row, show_text

_PURPOSE = "One jaw or a part of it, in any position. Correct the teeth first."
_BY_HAND = "Click three far-apart cusps on the scan, then the same three on the teeth, in the same order."


class FusePanel(Panel):
    def build(self) -> None:
        self._refused: tuple[Path, Unit | None] | None = None
        self._fusions: dict[str, Fusion] = {}
        self.choose = button(
            "Choose an intra-oral scan…",
            lambda: choose_file(self, "Choose the intra-oral scan", self._fuse, MESH_SUFFIXES),
        )
        self.summary, self.left = label(role="hint"), label(role="caution")
        self.bar, self.cancel = QProgressBar(textVisible=False), button("Cancel", self.session.cancel_job)
        self._working = frame(row(self.bar, self.cancel))
        self.by_hand = button("Place it by hand…", self._start_by_hand)
        self.use_pairs = button("Fuse from these points", self._use_pairs, "primary")
        self._pairing = frame(column(label(_BY_HAND, "hint"), self.use_pairs))
        self.maps = Toggles({"upper": "Upper error map", "lower": "Lower error map"})
        self.maps.changed.connect(self._show_map)
        self.revert = button("", lambda: self._revert(self.state.selected.get()), "link")
        self.revert_all = button("All back to CBCT", partial(self._revert, None), "link")
        parts = (self.choose, self._working, self.by_hand, self._pairing, self.summary, self.left, self.maps)
        self.setLayout(column(*parts, row(self.revert_all, STRETCH, self.revert), spacing=6))
        self._working.hide()
        state = self.state
        watch(self._show_fusions, state.scene, state.notation)
        watch(self._show_readiness, state.activities, state.selected, state.intraoral)
        watch(self._show_readiness, state.picked, state.picked_on_scan)

    def enter(self) -> None:
        scene = self.state.scene.get()
        self.state.request.set(AttributeRequest("origin") if scene and scene.fused else None)

    def leave(self) -> None:
        self.maps.choose(None)
        self._put_scan_away()

    def escape(self) -> None:
        self.leave()

    def reset(self) -> None:
        self._refused = None

    @property
    def _placing(self) -> bool:
        shown = self.state.intraoral.get()
        return bool(shown and not shown.errors)

    def _fuse(self, path: Path, unit: Unit | None = None, pairs: Pairs | None = None) -> None:
        def done() -> None:
            if (case := self.state.case) and self.state.step.get() == Step.FUSE:
                self.maps.choose(fusions(case)[-1].jaw)

        def failed(error: Exception) -> None:
            if isinstance(error, InputError) and not isinstance(error, MeshUnitError):
                self._refused = path, unit
            asking_for_unit(self, self.session.tasks, partial(self._fuse, path))(error)
            self._show_readiness()

        if not pairs:
            self.leave()
        self._refused = None
        self.session.fuse(partial(fuse_scan, scan=path, unit=unit, pairs=pairs), self._advance, done, failed)
        self._advance(Progress("", 0))

    def _advance(self, progress: Progress) -> None:
        self.bar.setValue(round(100 * progress.fraction))
        self._working.setVisible(self.state.changing)

    def _start_by_hand(self) -> None:
        if refused := self._refused:
            self.leave()
            self.state.notice.reset()
            self.viewport.tool = PairTool(self.viewport)

            def read(task: Task) -> Intraoral:
                return Intraoral(build_scene(MeshDocument(refused[0], read_mesh(*refused)), task.check))

            self.session.tasks.run("intraoral", "Opening the scan", read, self.state.intraoral.set)

    def _use_pairs(self) -> None:
        if self._refused:
            self._fuse(
                *self._refused,
                list(zip(self.state.picked_on_scan.get(), self.state.picked.get(), strict=True)),
            )

    def _revert(self, name: str | None) -> None:
        self.session.edit_case("Going back", partial(unfuse_teeth, names=name))

    def _put_scan_away(self) -> None:
        self.session.tasks.cancel("intraoral")
        self.state.intraoral.reset()
        if self.state.step.get() == Step.FUSE:
            self.viewport.tool = SelectTool(self.viewport)

    def _show_map(self) -> None:
        self._put_scan_away()
        if fusion := self._fusions.get(self.maps.chosen or ""):

            def read(task: Task) -> Intraoral:
                mesh = fusion.error_map()
                legend = error_legend(ERROR_LIMIT_MM, title="The scan's distance from the CBCT, mm")
                scene = build_scene(MeshDocument(fusion.map_file, mesh), task.check)
                return Intraoral(scene, Shading({"mesh": mesh.attributes["signed_mm"]}, legend))

            self.session.tasks.run("intraoral", "Drawing the error map", read, self.state.intraoral.set)

    def _show_fusions(self) -> None:
        scene, case = self.state.scene.get(), self.state.case
        found = fusions(case) if scene and case and scene.fused else []
        self._fusions = {fusion.jaw: fusion for fusion in found}
        lines = [
            f"{len(each.fused)} {each.jaw} fused: {each.mean_mm:.2f} mm from the CBCT on average."
            for each in found
        ]
        self.summary.setText("\n".join(lines) or _PURPOSE)
        left = {n: why for each in found for n, why in each.left.items() if scene and n not in scene.fused}
        show_text(self.left, "Left as before:\n" * bool(left) + by_reason(left, self.state.notation.get()))
        for jaw, control in self.maps.buttons.items():
            control.setVisible(jaw in self._fusions)
        if self.state.step.get() == Step.FUSE:
            self.leave()
            self.enter()
        self._show_readiness()

    def _show_readiness(self) -> None:
        state, scene, free = self.state, self.state.scene.get(), not self.state.changing
        fused, name = scene.fused if scene else (), state.selected.get()
        if free:
            self._working.hide()
        for control in (self.choose, self.by_hand, self.revert, self.revert_all):
            control.setEnabled(free)
        self.by_hand.setVisible(bool(self._refused) and not self._placing)
        self._pairing.setVisible(self._placing)
        self.use_pairs.setEnabled(
            free and len(state.picked.get()) == len(state.picked_on_scan.get()) == PAIRS
        )
        self.revert_all.setVisible(bool(fused))
        self.revert.setVisible(name in fused)
        self.revert.setText(f"Only {state.called(name or '')} back")
