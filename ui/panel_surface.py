"""Looking over a palate that was built from a video, or a mesh."""

from typing import Literal

from .observable import watch
from .panel import Panel
from .shading import AttributeRequest
from .sources import filming, lost_edits, verdict_of
from .surface_options import SurfaceOptions
from .widgets import Dropdown, column, field, frame, label, set_role, show_text

View = Literal["colour", "confidence", "origin", "ridge", "cameras"]

_CHECK_SIDE = "Check the cleft's side: with the front at the top, the child's left is on your right."
_VIEWS: dict[View, tuple[str, str]] = {
    "colour": ("Natural colours", "Drag to turn, scroll to zoom, and hold Shift to slide."),
    "confidence": ("Confidence", "Blue is where many views agree. Trust orange areas less."),
    "origin": (
        "Seen or filled in",
        "Orange was never seen by the camera: it was filled in from its surroundings.",
    ),
    "ridge": ("Gum ridges", "Blue is what was taken for the gum ridges."),
    "cameras": ("Cameras and points", "Each pyramid is where the phone was. They should ring the palate."),
}


class SurfacePanel(Panel):
    def build(self) -> None:
        self.verdict, self.summary, self.stale = label(), label(role="hint"), label(role="caution")
        self.view: Dropdown[View] = Dropdown({"colour": _VIEWS["colour"][0]})
        self.view.activated.connect(self.enter)
        self._views = frame(field("Show", self.view))
        self._explanation = label(role="hint")
        self.options = SurfaceOptions(self.session, self.viewport)
        self.setLayout(
            column(self.verdict, self.summary, self.stale, self._views, self._explanation, self.options)
        )
        watch(self._show_surface, self.state.scene)

    def reset(self) -> None:
        self.view.choose("colour")

    def enter(self) -> None:
        view = self.view.chosen
        self._explanation.setText(_VIEWS[view][1])
        self.state.request.set(None if view == "colour" or view == "cameras" else AttributeRequest(view))
        self.session.show_filming(view == "cameras")

    def leave(self) -> None:
        self.session.show_filming(False)
        self.options.cancel()

    def escape(self) -> None:
        self.options.cancel()

    def _show_surface(self) -> None:
        scene = self.state.scene.get()
        if not scene or not scene.surfaces:
            return
        case, chosen = scene.document.case, self.view.chosen
        offered = [view for view in _VIEWS if view == "colour" or scene.has(view)]
        offered += ["cameras"] if case and "cameras" in case.record.stages else []
        self.view.offer({view: _VIEWS[view][0] for view in offered})
        self.view.choose(chosen if chosen in offered else "colour")
        self._views.setVisible(len(offered) > 1)
        show_text(self.stale, lost_edits(case))
        verdict = verdict_of(case)
        show_text(self.verdict, verdict.get("text", ""))
        set_role(self.verdict, "" if verdict.get("passed") else "caution")
        if case:
            self.summary.setText(f"{filming(case)} {_CHECK_SIDE}")
        else:
            triangles = sum(len(surface.mesh.faces) for surface in scene.surfaces.values())
            size = " × ".join(f"{length:.1f}" for length in scene.bounds[1] - scene.bounds[0])
            measures = f"{size} mm" if scene.document.in_millimetres else "Not to scale"
            self.summary.setText(f"{measures}, {triangles:,} triangles.")
