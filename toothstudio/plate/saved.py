"""A plate's design as one of its case's edits."""

from collections.abc import Iterable

import msgspec

from toothstudio.case.folder import Case
from toothstudio.case.meshes import mm_per_unit
from toothstudio.case.record import AnyEdit, PlateDesign
from toothstudio.plate.design import Design

_UNREADABLE = "The saved design of the plate cannot be read, so it starts from the defaults."
_STALE = (
    "The palate was reconstructed again, so the plate's outline, relief and axis were reset. "
    "Its left and right must be checked again."
)


def design_edit(design: Design, basis: str = "", mm_per_unit: float = 1.0) -> PlateDesign:
    plain = msgspec.json.decode(msgspec.json.encode(design, enc_hook=lambda values: values.tolist()))
    return PlateDesign(plain, mm_per_unit, basis=basis)


def design_among(edits: Iterable[AnyEdit], basis: str = "", mm_per_unit: float = 1.0) -> tuple[Design, str]:
    """The latest design as it applies now, and what had to be dropped from it."""
    if not (saved := [edit for edit in edits if isinstance(edit, PlateDesign)]):
        return Design(), ""
    try:
        design = msgspec.convert(saved[-1].design, Design)
    except msgspec.ValidationError:
        return Design(), _UNREADABLE
    if saved[-1].basis == basis:
        return design.on_resized_palate(mm_per_unit / saved[-1].mm_per_unit), ""
    kept = msgspec.structs.replace(design, outline=(), relief=(), axis=None, sides_confirmed=False)
    return kept, "" if kept == design else _STALE


def read_design(case: Case) -> tuple[Design, str]:
    return design_among(case.record.edits, case.basis, mm_per_unit(case))
