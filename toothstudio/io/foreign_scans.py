"""Saying what a file or folder is when it holds no scan that can be read."""

import re

from toothstudio.errors import InputError
from toothstudio.io.archives import Entry
from toothstudio.io.stored_volume import EXPORT_ADVICE, NOT_3D

_VENDOR_FILES = {
    r".*\.inv": "Anatomage Invivo",
    r".*\.gwg|.*_vol_\d+(_\d+)?": "Sirona Galileos",
    r"(nnt|newtom).*|.*\.nnt": "NewTom",
    r".*\.vol": "Morita",
}
_ARCHIVES = r".*\.(zip|7z|rar|tar|tgz|gz|iso)"
_PICTURES = r".*\.(png|jpe?g|tiff?|bmp)"


def vendor_refusal(entries: list[Entry]) -> InputError | None:
    for pattern, vendor in _VENDOR_FILES.items():
        if _any_named(entries, pattern):
            return InputError(
                f"This looks like {vendor}'s own format, which only its software reads. {EXPORT_ADVICE}"
            )
    return None


def general_refusal(entries: list[Entry]) -> InputError:
    if _any_named(entries, _ARCHIVES):
        return InputError(
            "No scan was found here, but an archive was. Unpack it and choose the scan's folder."
        )
    if entries and all(_any_named([entry], _PICTURES) for entry in entries):
        return InputError(NOT_3D)
    return InputError(
        "No DICOM, NIfTI, NRRD or MHA scan was found here. It may be in a vendor's own format, "
        f"or damaged. {EXPORT_ADVICE}"
    )


def _any_named(entries: list[Entry], pattern: str) -> bool:
    return any(re.fullmatch(pattern, entry.path.name, re.IGNORECASE) for entry in entries)
