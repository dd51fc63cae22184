"""The second step: looking over what was found."""

from collections import Counter
from typing import Literal

from toothstudio.jobs.edits import confirm_orientation

from .documents import EDIT_NAMES
from .observable import watch
from .panel import Panel
from .scene import jaw_of
from .shading import AttributeRequest
from .sources import filming
from .tooth_chart import tooth_name
from .widgets import Choice, button, column, frame, label, show_text

_NO_TEETH = (
    "Look through the slices. If teeth are there, check that this is the full 3D volume of a dental CBCT, "
    "with voxels of 0.4 mm or finer, and export it again from the scanner's software as DICOM."
)
_ORIENTATION = (
    "The scan's file does not say which side is left. Find a filling or a missing tooth that you know of, "
    "and check that it is on the side marked. If it is not, export the scan again as DICOM, with positions."
)
_CHECK_SIDE = "Check the cleft's side: with the front at the top, the child's left is on your right."
_EXPLANATIONS = {
    "colour": "Drag to turn, scroll to zoom, and hold Shift to slide.",
    "confidence": "Blue is where many views agree. Trust orange areas less.",
    "origin": "Orange was never seen by the camera: it was filled in from its surroundings.",
}


class _ReviewPanel(Panel):
    def stale_text(self) -> str:
        """Why edits that the user remembers making are not to be seen."""
        case = self.state.case
        lost = [type(edit) for edit in case.stale_edits if not case.edits(type(edit))] if case else []
        names = " and ".join(EDIT_NAMES[kind] for kind in dict.fromkeys(lost))
        return names and f"The surface was built again, so your earlier {names} cannot apply to it."


class TeethPanel(_ReviewPanel):
    def build(self) -> None:
        self.count, self.advice = label(role="title"), label(role="hint")
        self.attention = label(role="caution")
        self.confirm = button(
            "Left and right are correct",
            lambda: self.session.edit_case("Saving", confirm_orientation),
            "primary",
        )
        self._orientation = frame(column(label(_ORIENTATION, "caution"), self.confirm))
        self.tooth, self.details, self.flags = (
            label(role="heading"),
            label(role="hint"),
            label(role="caution"),
        )
        self._card = frame(column(self.tooth, self.details, self.flags, spacing=4, margin=10), "card")
        self.setLayout(column(self.count, self._orientation, self.advice, self.attention, self._card))
        watch(self._show_teeth, self.state.scene)
        watch(self._show_tooth, self.state.scene, self.state.selected)

    @property
    def settled(self) -> bool:
        return not (self.state.case and self.state.case.orientation_in_doubt)

    def _show_teeth(self) -> None:
        scene = self.state.scene.get()
        teeth = scene.teeth if scene else {}
        jaws = Counter(map(jaw_of, teeth))
        tally = ", ".join(
            f"{jaws[jaw]} {jaw or 'unnumbered'}" for jaw in ("upper", "lower", None) if jaws[jaw]
        )
        self.count.setText(
            {0: "No teeth found", 1: "1 tooth found"}.get(len(teeth), f"{len(teeth)} teeth found")
        )
        self.advice.setText(
            f"{tally}. Click each tooth, and check its number and its outline in the slices."
            if teeth
            else _NO_TEETH
        )
        doubtful = ", ".join(
            name.replace("-", " ")
            for name, tooth in teeth.items()
            if tooth.get("flags") or not name.isdigit()
        )
        show_text(self.attention, f"{'To check: ' + doubtful + '. ' if doubtful else ''}{self.stale_text()}")
        self._orientation.setVisible(bool(teeth) and not self.settled)

    def _show_tooth(self) -> None:
        scene, name = self.state.scene.get(), self.state.selected.get()
        tooth = scene.teeth.get(name) if scene and name else None
        self._card.setVisible(bool(tooth))
        if tooth and name:
            self.tooth.setText(tooth_name(name))
            self.details.setText(f"Volume of the whole tooth: {tooth['volume_mm3']:.0f} mm³")
            show_text(
                self.flags, "\n".join(f"{flag[:1].upper()}{flag[1:]}." for flag in tooth.get("flags", ()))
            )


class SurfacePanel(_ReviewPanel):
    def build(self) -> None:
        self.summary, self.stale = label(), label(role="caution")
        self.view: Choice[Literal["colour", "confidence", "origin"]] = Choice(
            {"colour": "Natural colours", "confidence": "Confidence", "origin": "Seen or filled in"}
        )
        self.view.changed.connect(self.enter)
        self._explanation = label(role="hint")
        self.setLayout(column(self.summary, self.stale, self.view, self._explanation))
        watch(self._show_surface, self.state.scene)

    def reset(self) -> None:
        self.view.choose("colour")

    def enter(self) -> None:
        view = self.view.chosen or "colour"
        self._explanation.setText(_EXPLANATIONS[view])
        self.state.request.set(None if view == "colour" else AttributeRequest(view))

    def _show_surface(self) -> None:
        scene = self.state.scene.get()
        if not scene or not scene.surfaces:
            return
        self.view.setVisible(scene.has("confidence") and scene.has("origin"))
        show_text(self.stale, self.stale_text())
        if case := scene.document.case:
            self.summary.setText(f"{filming(case)} {_CHECK_SIDE}")
        else:
            triangles = sum(len(surface.mesh.faces) for surface in scene.surfaces.values())
            size = " × ".join(f"{length:.1f}" for length in scene.bounds[1] - scene.bounds[0])
            measures = f"{size} mm" if scene.document.in_millimetres else "Not to scale"
            self.summary.setText(f"{measures}, {triangles:,} triangles.")
