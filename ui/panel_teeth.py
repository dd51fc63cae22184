"""Looking over the teeth that were found."""

from collections import Counter
from collections.abc import Callable
from typing import get_args

from toothstudio.case.teeth import tooth_files
from toothstudio.io.meshes import read_own_mesh
from toothstudio.jobs.edits import confirm_orientation
from toothstudio.teeth.sizes import size_of

from .notation import Notation, jaw_of, long_name
from .observable import watch
from .panel import Panel
from .sources import lost_edits
from .widgets import STRETCH, Dropdown, button, column, field, frame, label, row, show_text

_NO_TEETH = (
    "Look through the slices. If teeth are there, check that this is the full 3D volume of a dental CBCT, "
    "with voxels of 0.4 mm or finer, and export it again from the scanner's software as DICOM."
)
_ORIENTATION = (
    "The scan's file does not say which side is left. Find a filling or a missing tooth that you know of, "
    "and check that it is on the side marked. If it is not, export the scan again as DICOM, with positions."
)


class TeethPanel(Panel):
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
        self.hide_tooth = button(
            "Hide", lambda: self._hide(lambda name: name == self.state.selected.get()), "link"
        )
        self.isolate = button(
            "Show it alone", lambda: self._hide(lambda name: name != self.state.selected.get()), "link"
        )
        self.show_all = button("Show all teeth", self.state.hidden.reset, "link")
        actions = row(self.hide_tooth, self.isolate, STRETCH, spacing=14)
        self._card = frame(
            column(self.tooth, self.details, self.flags, actions, spacing=4, margin=10), "card"
        )
        self.notation = Dropdown({name: name for name in get_args(Notation)})
        self.notation.choose(self.state.notation.get())
        self.notation.activated.connect(self._use_notation)
        parts = (
            self.advice,
            self.attention,
            self._card,
            row(self.show_all, STRETCH),
            field("Numbers", self.notation),
        )
        self.setLayout(column(self.count, self._orientation, *parts, spacing=6))
        watch(self._show_teeth, self.state.scene, self.state.notation)
        watch(self._show_tooth, self.state.scene, self.state.selected, self.state.notation)
        watch(lambda: self.show_all.setVisible(bool(self.state.hidden.get())), self.state.hidden)

    @property
    def settled(self) -> bool:
        return not (self.state.case and self.state.case.orientation_in_doubt)

    def _use_notation(self) -> None:
        self.preferences.notation = self.notation.chosen
        self.state.notation.set(self.notation.chosen)

    def _hide(self, unwanted: Callable[[str], bool]) -> None:
        if scene := self.state.scene.get():
            self.state.hidden.set(self.state.hidden.get().union(filter(unwanted, scene.surfaces)))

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
        doubtful = [
            self.state.called(name) for name, tooth in teeth.items() if tooth.flags or not name.isdigit()
        ]
        show_text(
            self.attention,
            f"To check: {', '.join(doubtful)}. " * bool(doubtful) + lost_edits(self.state.case),
        )
        self._orientation.setVisible(bool(teeth) and not self.settled)

    def _show_tooth(self) -> None:
        scene, case, name = self.state.scene.get(), self.state.case, self.state.selected.get() or ""
        self._card.setVisible(bool(scene and name in scene.teeth))
        if scene and case and name in scene.teeth:
            whole = read_own_mesh(tooth_files(case)[name]) if scene.is_cropped else scene.surfaces[name].mesh
            size = size_of(scene.teeth, name, whole)
            width = (
                f"Crown width {size.crown_width_mm:.1f} mm, along the arch\n" if size.crown_width_mm else ""
            )
            self.tooth.setText(long_name(name, self.state.notation.get()))
            crown = "\nIts crown is from an intra-oral scan." * (name in scene.fused)
            self.details.setText(
                f"Length {size.length_mm:.1f} mm\n{width}Volume {size.volume_mm3:.0f} mm³{crown}"
            )
            show_text(
                self.flags, "\n".join(f"{flag[:1].upper()}{flag[1:]}." for flag in scene.teeth[name].flags)
            )
