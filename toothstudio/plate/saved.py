"""A plate's design, kept in its case."""

import msgspec

from toothstudio.case.atomic import replacing
from toothstudio.case.folder import Case
from toothstudio.case.meshes import mm_per_unit
from toothstudio.errors import InputError
from toothstudio.plate.design import Design

DESIGN_FILE = "plate.json"

_UNREADABLE = "The saved design of the plate cannot be read, so it starts from the defaults."
_STALE = (
    "The palate was reconstructed again, so the plate's outline, relief and axis were reset. "
    "Its left and right must be checked again."
)


class _Saved(msgspec.Struct):
    """The design's points are on the surface whose key is `basis`, at this size."""

    basis: str
    mm_per_unit: float
    design: Design


def write_design(case: Case, design: Design) -> None:
    with replacing(case.folder / DESIGN_FILE) as draft:
        saved = _Saved(case.basis, mm_per_unit(case), design)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(saved, enc_hook=lambda x: x.tolist())))


def read_design(case: Case) -> tuple[Design, str]:
    """The design as it applies to the case now, and what had to be dropped from it."""
    try:
        saved = msgspec.json.decode((case.folder / DESIGN_FILE).read_bytes(), type=_Saved)
        if saved.basis == case.basis:
            return saved.design.on_resized_palate(mm_per_unit(case) / saved.mm_per_unit), ""
    except FileNotFoundError:
        return Design(), ""
    except (OSError, UnicodeDecodeError, ZeroDivisionError, msgspec.DecodeError, InputError):
        return Design(), _UNREADABLE
    kept = msgspec.structs.replace(saved.design, outline=(), relief=(), axis=None, sides_confirmed=False)
    return kept, "" if kept == saved.design else _STALE
