"""Opening a case and changing it. Each change is saved at once and can be undone."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from toothstudio.case.crops import resized
from toothstudio.case.draft import finish_adoption
from toothstudio.case.folder import Case, changing, read_case
from toothstudio.case.meshes import current_meshes, is_published, mm_per_unit, original_meshes, publish
from toothstudio.case.record import (
    Box,
    Brush,
    ConfirmOrientation,
    Crop,
    Crowns,
    Finish,
    Lasso,
    Plane,
    Region,
    Ridges,
    digest,
)
from toothstudio.errors import CaseError, InputError


def open_case(folder: str | PathLike[str]) -> Case:
    """Open a case, and finish writing its meshes if a crash cut that short."""
    case = read_case(Path(folder))
    if not is_published(case):
        with suppress(CaseError), changing(case.folder) as case:  # A busy or read-only case still opens.
            finish_adoption(case)
            publish(case)
    return case


def checked_region(region: Region) -> Region:
    """In plain floats, as it will be stored. Any two opposite corners make a box."""
    try:
        plain = msgspec.json.encode(region, enc_hook=lambda values: values.tolist())
        region = msgspec.json.decode(plain, type=Region)
    except (msgspec.ValidationError, AttributeError):
        raise InputError("Each point of a crop needs three numbers.") from None
    match region:
        case Box(lower, upper):
            return Box(*map(tuple, np.sort([lower, upper], axis=0).tolist()))
        case Plane(normal=direction) | Lasso(direction=direction) if not any(direction):
            raise InputError("A crop's direction cannot be zero.")
        case Lasso(corners) if len(corners) < 3:
            raise InputError("A lasso needs at least three corners.")
        case Brush(balls) if not balls or min(ball[3] for ball in balls) <= 0:
            raise InputError("A brush needs at least one ball, with a radius above zero.")
    return region


def crop_edit(case: Case, region: Region, finish: Finish | None = None) -> Crop:
    """`region` is in the current meshes' coordinates."""
    if finish not in (None, *get_args(Finish)):
        raise InputError(f"A cut can be finished as: {', '.join(get_args(Finish))}.")
    if isinstance(region, Crowns) and case.kind != "teeth":
        raise InputError("Only teeth have crowns.")
    if isinstance(region, Ridges) and not any(
        "ridge" in m.attributes for m in original_meshes(case).values()
    ):
        raise InputError("No gum ridges were marked on this surface. Crop it with a lasso instead.")
    stored = resized(checked_region(region), 1 / mm_per_unit(case))
    return Crop(stored, finish or ("cap" if case.kind == "teeth" else "open"), basis=case.basis)


def crop_case(folder: str | PathLike[str], region: Region, finish: Finish | None = None) -> Case:
    """Keep a `Box`, one side of a `Plane`, a `Lasso`, what a `Brush` left, the `Crowns` or the `Ridges`.

    The cut is left "open", gets a "cap" or stands on a "base". By default teeth are capped.
    """
    with changing(Path(folder)) as case:
        case.record.edits.append(crop_edit(case, region, finish))
        if not current_meshes(case):
            raise InputError("That crop would leave nothing, so the case was left as it is.")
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
    """Take back the latest edit of any kind."""
    with changing(Path(folder)) as case:
        if not case.record.edits:
            raise CaseError("There is nothing to undo.")
        case.record.undone = [*case.redoable, case.record.edits[-1]]
        case.record.edits.pop()
        return _stepped(case)


def redo_edit(folder: str | PathLike[str]) -> Case:
    """Make again the edit that was last taken back."""
    with changing(Path(folder)) as case:
        if not case.redoable:
            raise CaseError("There is nothing to redo.")
        case.record.edits.append(case.record.undone.pop())
        return _stepped(case)


def _stepped(case: Case) -> Case:
    case.record.undone_from = digest(case.record.edits)
    publish(case)
    return case
