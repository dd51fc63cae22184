"""A case's teeth: those that were found, with the user's corrections and fusions applied."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from math import dist
from pathlib import Path

import msgspec
from msgspec.structs import replace

from toothstudio.case.folder import EDITS_FOLDER, Case
from toothstudio.case.record import Fuse, Fused, Point, Renumber, Reshape, Tooth, ToothEdit, Unfuse
from toothstudio.errors import CaseError

FIRST_UNNUMBERED = 101
UNCERTAIN_NUMBER = "uncertain number"
CUT_BY_SCAN = "cut by the edge of the scan"
METAL = "metal blurs its outline"
_SAME_TOOTH_MM = 1.5
_SAME_VOLUME = 0.15


def tooth_name(label: int) -> str:
    return str(label) if label < FIRST_UNNUMBERED else f"unnumbered-{label - FIRST_UNNUMBERED + 1}"


def jaw(tooth: Tooth) -> str:
    """By its number or, lacking one, by the way that it points."""
    upper = tooth.label // 10 in (1, 2, 5, 6) if tooth.label < FIRST_UNNUMBERED else tooth.axis[2] < 0
    return "upper" if upper else "lower"


def current_teeth(case: Case) -> dict[str, Tooth]:
    """By name, cropped away or not. A palate has none."""
    mouth = _edited(case)
    return {
        name: replace(mouth.teeth[path], volume_mm3=mouth.fused.get(path, mouth.teeth[path]).volume_mm3)
        for name, path in mouth.names.items()
    }


def tooth_files(case: Case, cbct_only: bool = False) -> dict[str, Path]:
    mouth = _edited(case)
    return {
        name: edit_file(case, mouth.fused[path].file) if path in mouth.fused and not cbct_only else path
        for name, path in mouth.names.items()
    }


def fused_teeth(case: Case) -> dict[str, Fused]:
    """By name, those whose crown is from an intra-oral scan."""
    mouth = _edited(case)
    return {name: mouth.fused[path] for name, path in mouth.names.items() if path in mouth.fused}


def is_corrected(case: Case) -> bool:
    """Whether a tooth has been renumbered, reshaped or fused, so that they are not all as they were found."""
    mouth = _edited(case)
    return bool(mouth.fused) or mouth.teeth != _found(case)


def lost_corrections(case: Case) -> list[ToothEdit]:
    """Those with a tooth that a later run did not find again."""
    return _edited(case).lost


def names_at(case: Case, centres: Iterable[Point]) -> list[str | None]:
    """The present name of the tooth at each centre, if one is still there."""
    mouth = _edited(case)
    return [tooth_name(mouth.teeth[path].label) if (path := mouth.at(c)) else None for c in centres]


def edit_file(case: Case, name: str) -> Path:
    return case.folder / EDITS_FOLDER / f"{name}.ply"


@dataclass
class _Mouth:
    """Each tooth is kept under the file of its CBCT-only form."""

    teeth: dict[Path, Tooth]
    fused: dict[Path, Fused] = field(default_factory=dict)
    lost: list[ToothEdit] = field(default_factory=list)

    @property
    def names(self) -> dict[str, Path]:
        ranked = sorted(self.teeth, key=lambda path: self.teeth[path].label)
        return {tooth_name(self.teeth[path].label): path for path in ranked}

    def at(self, centre: Point) -> Path | None:
        near = {path: dist(tooth.centre, centre) for path, tooth in self.teeth.items()}
        return min((path for path in near if near[path] < _SAME_TOOTH_MM), key=near.__getitem__, default=None)

    def renumber(self, edit: Renumber) -> bool:
        if path := self.at(edit.tooth):
            tooth = self.teeth.pop(path)
            flags = tuple(flag for flag in tooth.flags if flag != UNCERTAIN_NUMBER)
            label = edit.number or FIRST_UNNUMBERED
            self._seat(path, replace(tooth, label=label, number_confidence=1.0, flags=flags))
        return bool(path)

    def reshape(self, case: Case, edit: Reshape) -> bool:
        targets = {path for centre in edit.removed if (path := self.at(centre))}
        if len(targets) < len(edit.removed):
            return False
        # A new run may itself have found the tooth that the user once added.
        for path in targets | {path for tooth in edit.added if (path := self.at(tooth.centre))}:
            del self.teeth[path]
            self.fused.pop(path, None)
        for tooth in edit.added:
            self._seat(edit_file(case, tooth.file), tooth)
        return self.fuse(edit.fused)

    def fuse(self, forms: tuple[Fused, ...]) -> bool:
        """A tooth that a new run has shaped quite differently keeps that new shape."""
        fitting = {
            path: form
            for form in forms
            if (path := self.at(form.tooth))
            and abs(self.teeth[path].volume_mm3 - form.cbct_mm3) <= _SAME_VOLUME * form.cbct_mm3
        }
        self.fused |= fitting
        return len(fitting) == len(forms)

    def unfuse(self, edit: Unfuse) -> bool:
        gone = {self.at(centre) for centre in edit.teeth}
        self.fused = {path: form for path, form in self.fused.items() if path not in gone}
        return self.fuse(edit.fused)

    def _seat(self, path: Path, tooth: Tooth) -> None:
        """Of two teeth with one number, the earlier is left without. Unnumbered teeth keep their names."""
        holders = {other.label: place for place, other in self.teeth.items()}
        self.teeth[path] = tooth
        if holder := holders.get(tooth.label):
            loser = holder if tooth.label < FIRST_UNNUMBERED else path
            free = next(n for n in count(FIRST_UNNUMBERED) if n not in holders)
            self.teeth[loser] = replace(self.teeth[loser], label=free)


def _found(case: Case) -> dict[Path, Tooth]:
    try:
        found = msgspec.convert(case.findings("surface").get("teeth", {}), dict[str, Tooth]).values()
    except msgspec.ValidationError as error:
        raise CaseError(f"The list of teeth in {case.folder} is damaged: {error}") from error
    return {case.stage_folder("surface") / f"{tooth_name(tooth.label)}.ply": tooth for tooth in found}


def _edited(case: Case) -> _Mouth:
    mouth = _Mouth(_found(case))
    for edit in case.record.edits if case.finished else ():
        match edit:
            case Renumber():
                applies = mouth.renumber(edit)
            case Reshape():
                applies = mouth.reshape(case, edit)
            case Fuse():
                applies = mouth.fuse(edit.fused)
            case Unfuse():
                applies = mouth.unfuse(edit)
            case _:
                continue
        if not applies:
            mouth.lost.append(edit)
    return mouth
