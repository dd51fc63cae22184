"""Opening a case and changing it. Each change is saved at once and can be undone."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from toothstudio.case.folder import Case, changing, read_case
from toothstudio.case.meshes import current_meshes, is_published, mm_per_unit, publish
from toothstudio.case.record import ConfirmOrientation, Crop
from toothstudio.errors import CaseError, InputError


def open_case(folder: str | PathLike[str]) -> Case:
    """Open a case, and finish writing its meshes if a crash cut that short."""
    case = read_case(Path(folder))
    if not is_published(case):
        with suppress(CaseError), changing(case.folder) as case:  # A busy or read-only case still opens.
            publish(case)
    return case


def box_crop(case: Case, corner: Sequence[float], opposite: Sequence[float]) -> Crop:
    """The edit that keeps a box, given by two opposite corners in the current meshes' coordinates."""
    if len(corner) != 3 or len(opposite) != 3 or not np.isfinite([corner, opposite]).all():
        raise InputError("Each corner of the box needs three numbers.")
    lower, upper = (np.sort([corner, opposite], axis=0) / mm_per_unit(case)).tolist()
    return Crop(tuple(lower), tuple(upper), basis=case.basis)


def crop_case(folder: str | PathLike[str], corner: Sequence[float], opposite: Sequence[float]) -> Case:
    """Keep what lies in the box between two opposite corners. Teeth are capped, so they stay closed."""
    with changing(Path(folder)) as case:
        case.record.edits.append(box_crop(case, corner, opposite))
        if not current_meshes(case):
            raise InputError("Nothing lies inside the box, so the case was left as it is.")
        publish(case)
        return case


def confirm_orientation(folder: str | PathLike[str]) -> Case:
    """Record that left and right are correct in a scan whose file did not state them."""
    with changing(Path(folder)) as case:
        if case.orientation_in_doubt:
            case.record.edits.append(ConfirmOrientation(basis=case.basis))
            publish(case)
        return case


def undo_edit(folder: str | PathLike[str]) -> Case:
    """Take back the latest crop, scale or confirmation."""
    with changing(Path(folder)) as case:
        if not case.record.edits:
            raise CaseError("There is nothing to undo.")
        case.record.edits.pop()
        publish(case)
        return case
