"""The curvature map."""

from .observable import watch
from .panel import Panel
from .report_content import inferred_detail
from .shading import CURVATURE_NAMES, CurvatureRequest
from .widgets import Dropdown, column, field, label, show_text

_MEANINGS = {
    "mean": "Red bulges, like cusps and ridges. Blue dips, like fissures.",
    "gaussian": "Red curves one way all round, like tips and pits. Blue is saddle-shaped.",
    "maximum": "The sharpest outward bend: red follows ridges and edges.",
    "minimum": "The sharpest inward bend: blue follows grooves and fissures.",
}


class CurvaturePanel(Panel):
    def build(self) -> None:
        self.kind = Dropdown(CURVATURE_NAMES)
        self.scale = Dropdown({scale: f"{scale:g} mm" for scale in (0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)})
        self.scale.choose(0.5)
        self.scale.setToolTip("Bumps smaller than this are smoothed over")
        self.kind.currentIndexChanged.connect(self.enter)
        self.scale.currentIndexChanged.connect(self.enter)
        self._meaning, self.inferred = label(role="hint"), label(role="caution")
        self.setLayout(
            column(field("Kind", self.kind), field("Scale", self.scale), self._meaning, self.inferred)
        )
        watch(self._show_caution, self.state.scene, self.state.scan, self.state.notation)

    def enter(self) -> None:
        self._meaning.setText(_MEANINGS[self.kind.chosen])
        self.state.request.set(CurvatureRequest(self.kind.chosen, self.scale.chosen))

    def _show_caution(self) -> None:
        scene, scan = self.state.scene.get(), self.state.scan.get()
        voxel_mm = scan.volume.spacing.max() if scan else None
        show_text(
            self.inferred,
            inferred_detail(scene, self.state.notation.get(), voxel_mm) if scene and scene.teeth else "",
        )
