"""A second 3D view, of an intra-oral scan: its error map, or the bare scan to be placed by hand."""

from PySide6.QtWidgets import QWidget

from toothstudio.geometry.cropping import frame_about
from toothstudio.geometry.pieces import area_vectors

from .annotations import Annotations
from .observable import watch
from .state import State, as_point
from .tools import PairTool
from .viewport import Tool, Viewport
from .widgets import column


class IntraoralView(QWidget):
    """Its viewport is made when it is first wanted."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self.own = state, State()
        self.viewport: Viewport | None = None
        watch(lambda: state.picked_on_scan.set(self.own.picked.get()), self.own.picked)
        watch(self._show_scan, state.intraoral)

    def shut(self) -> None:
        if self.viewport:
            self.viewport.shut()

    def _show_scan(self) -> None:
        shown = self._state.intraoral.get()
        self.own.clear()
        if not shown:
            return
        if not self.viewport:
            self.viewport = Viewport(self.own)
            self._annotations = Annotations(self.own, self.viewport)
            self.viewport.resized.connect(self._face_the_bite)
            self.setLayout(column(self.viewport))
        self.own.scene.set(shown.scene)
        self.own.shading.set(shown.errors)
        self.viewport.tool = Tool(self.viewport) if shown.errors else PairTool(self.viewport)
        self.viewport.turned = False
        self._face_the_bite()

    def _face_the_bite(self) -> None:
        if self.viewport and not self.viewport.turned and (shown := self._state.intraoral.get()):
            outward = area_vectors(shown.scene.surfaces["mesh"].mesh).sum(0) + 1e-9
            up = (0, -1 if outward[2] < 0 else 1, 0) if shown.errors else frame_about(outward)[1]
            self.viewport.look(as_point(frame_about(outward)[2]), as_point(up))
