"""A second 3D view, of the teeth as the scan's voxels have them. It shares the first one's camera."""

from functools import partial

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from toothstudio.geometry.mesh import Mesh
from toothstudio.jobs.measure import voxel_surfaces

from .documents import CaseDocument, Prepare
from .observable import watch
from .painting import draw_tag
from .scene import Scene, build_scene
from .shading import CurvatureRequest
from .state import State
from .tasks import Tasks
from .theme import colour
from .viewport import Viewport


class _VoxelDocument(CaseDocument):
    def meshes(self, prepare: Prepare | None = None) -> dict[str, Mesh]:
        return voxel_surfaces(self.case, prepare)


class VoxelView:
    def __init__(self, state: State, tasks: Tasks, leader: Viewport) -> None:
        self._state, self._tasks, self.own = state, tasks, State()
        self.viewport = Viewport(self.own)
        self.viewport.follow(leader)
        for viewport in (self.viewport, leader):
            viewport.layers.append(partial(self._caption, viewport))
        for name in ("selected", "only_jaw", "hidden", "section"):
            watch(partial(self._copy, name), getattr(state, name))
        watch(self._build, state.scene, state.beside)
        watch(self._shade, state.request, self.own.scene)

    def _copy(self, name: str) -> None:
        getattr(self.own, name).set(getattr(self._state, name).get())

    def _caption(self, viewport: Viewport, painter: QPainter) -> None:
        if self._state.beside.get() == "voxels" and (scene := self._state.scene.get()):
            refined = "Refined: finer detail is inferred" + ", or scanned" * bool(scene.fused)
            text = "Measured: the scan's voxels" if viewport is self.viewport else refined
            draw_tag(painter, QPointF(viewport.width() / 2, 34), text, colour("text"))

    def _build(self) -> None:
        case, earlier = self._state.case, self.own.scene.get()
        self._tasks.cancel("voxels")
        if case and self._state.beside.get() == "voxels":
            work = partial(build_scene, _VoxelDocument(case), earlier=earlier)
            self._tasks.run("voxels", "Drawing the voxels", lambda task: work(task.check), self._show)
        else:
            self._show(None)

    def _show(self, scene: Scene | None) -> None:
        self.own.shading.reset()
        self.own.scene.set(scene)

    def _shade(self) -> None:
        scene, request = self.own.scene.get(), self._state.request.get()
        self._tasks.cancel("voxel shading")
        self.own.shading.reset()
        if scene and isinstance(request, CurvatureRequest):
            self._tasks.run(
                "voxel shading",
                request.title,
                lambda task: request.answer(scene, task.check),
                self.own.shading.set,
            )
