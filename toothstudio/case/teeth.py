"""A case's teeth: those that were found, with the user's corrections applied."""

from itertools import count
from math import dist
from pathlib import Path

import msgspec
from msgspec.structs import replace

from toothstudio.case.folder import EDITS_FOLDER, Case
from toothstudio.case.record import Point, Renumber, Reshape, Tooth
from toothstudio.errors import CaseError

FIRST_UNNUMBERED = 101
UNCERTAIN_NUMBER = "uncertain number"
CUT_BY_SCAN = "cut by the edge of the scan"
_SAME_TOOTH_MM = 1.5


def tooth_name(label: int) -> str:
    return str(label) if label < FIRST_UNNUMBERED else f"unnumbered-{label - FIRST_UNNUMBERED + 1}"


def jaw(tooth: Tooth) -> str:
    """By its number or, lacking one, by the way that it points."""
    upper = tooth.label // 10 in (1, 2, 5, 6) if tooth.label < FIRST_UNNUMBERED else tooth.axis[2] < 0
    return "upper" if upper else "lower"


def current_teeth(case: Case) -> dict[str, Tooth]:
    """By name, cropped away or not. A palate has none."""
    return {tooth_name(tooth.label): tooth for tooth, _ in _corrected(case)[0]}


def tooth_files(case: Case) -> dict[str, Path]:
    return {tooth_name(tooth.label): path for tooth, path in _corrected(case)[0]}


def lost_corrections(case: Case) -> list[Renumber | Reshape]:
    """Those whose tooth a later run did not find in the same place."""
    return _corrected(case)[1] if case.finished else []


def corrected_file(case: Case, tooth: Tooth) -> Path:
    return case.folder / EDITS_FOLDER / f"{tooth.file}.ply"


def _corrected(case: Case) -> tuple[list[tuple[Tooth, Path]], list[Renumber | Reshape]]:
    try:
        found = msgspec.convert(case.findings("surface").get("teeth", {}), dict[str, Tooth]).values()
    except msgspec.ValidationError as error:
        raise CaseError(f"The list of teeth in {case.folder} is damaged: {error}") from error
    teeth = {case.stage_folder("surface") / f"{tooth_name(tooth.label)}.ply": tooth for tooth in found}
    lost: list[Renumber | Reshape] = []
    for edit in case.record.edits if case.finished else ():
        if not isinstance(edit, Renumber | Reshape):
            continue
        centres = [edit.tooth] if isinstance(edit, Renumber) else edit.removed
        targets = [path for centre in centres if (path := _at(teeth, centre))]
        if len(set(targets)) < len(centres):
            lost.append(edit)
        elif isinstance(edit, Renumber):
            tooth = teeth.pop(targets[0])
            flags = tuple(flag for flag in tooth.flags if flag != UNCERTAIN_NUMBER)
            label = edit.number or FIRST_UNNUMBERED
            _seat(teeth, targets[0], replace(tooth, label=label, number_confidence=1.0, flags=flags))
        else:
            # A new run may itself have found the tooth that the user once added.
            for path in {*targets, *(_at(teeth, tooth.centre) for tooth in edit.added)}:
                if path:
                    del teeth[path]
            for tooth in edit.added:
                _seat(teeth, corrected_file(case, tooth), tooth)
    return sorted(((tooth, path) for path, tooth in teeth.items()), key=lambda pair: pair[0].label), lost


def _at(teeth: dict[Path, Tooth], centre: Point) -> Path | None:
    near = {path: dist(tooth.centre, centre) for path, tooth in teeth.items()}
    return min((path for path in near if near[path] < _SAME_TOOTH_MM), key=near.__getitem__, default=None)


def _seat(teeth: dict[Path, Tooth], path: Path, tooth: Tooth) -> None:
    """Of two teeth with one number, the earlier is left without. Unnumbered teeth keep their names."""
    holders = {other.label: place for place, other in teeth.items()}
    teeth[path] = tooth
    if holder := holders.get(tooth.label):
        loser = holder if tooth.label < FIRST_UNNUMBERED else path
        teeth[loser] = replace(
            teeth[loser], label=next(n for n in count(FIRST_UNNUMBERED) if n not in holders)
        )
