"""Finding labelled scans in a folder: corrected or fused cases, and pairs in nnU-Net's layout."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from toothstudio.case.folder import LABELS_FILE, SCAN_FILE, read_case
from toothstudio.case.meshes import shape_digest
from toothstudio.case.record import digest
from toothstudio.case.search import cases_under
from toothstudio.case.teeth import is_corrected
from toothstudio.errors import InputError
from toothstudio.teeth.anatomy import FDI_NUMBERS, fdi_number

CROWN = 9
"""ToothFairy2's label for an artificial crown, which it keeps apart from the tooth."""

_VOLUME_NAME = re.compile(r"([^.].*?)(_0000)?\.(nii|nii\.gz|mha|mhd|nrrd|nhdr)", re.IGNORECASE)
_POSITIONS = (
    *("central incisor", "lateral incisor", "canine", "first premolar", "second premolar"),
    *("first molar", "second molar", "third molar"),
)


@dataclass(frozen=True)
class Example:
    """`name` may name the patient, so it is shown but never saved."""

    name: str
    image: Path
    labels: Path
    case: Path | None = None
    named: dict[int, int] = field(default_factory=dict)
    """The FDI number or `CROWN` of each label value, if the data set names them."""
    for_testing: bool = False

    def key(self) -> str:
        """Digests of the scan and of its labels, joined by a hyphen."""
        if self.case:
            return f"{(case := read_case(self.case)).findings('scan')['content']}-{shape_digest(case)}"
        return f"{file_digest(self.image)}-{digest([file_digest(self.labels), sorted(self.named.items())])}"


class _Description(msgspec.Struct):
    labels: dict[str, int | str | list[int]] = {}


def file_digest(path: Path) -> str:
    """With the voxels of a header file, which lie beside it."""
    beside = path.suffix.lower() in (".mhd", ".nhdr")
    files = (
        sorted(p for p in path.parent.iterdir() if p.name.startswith(f"{path.stem}.")) if beside else [path]
    )
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])


def find_examples(folders: Sequence[Path]) -> tuple[list[Example], int]:
    """In the order of their names, with the count of scans that were passed over for lack of labels."""
    found = [example for folder in folders for example in (*_cases(folder), *_pairs(folder))]
    examples = [example for example in found if example]
    if not examples:
        raise InputError(
            "No labelled scan was found. Give a folder of cases that you have corrected or fused, or one in "
            "nnU-Net's layout: imagesTr/NAME_0000.nii.gz beside labelsTr/NAME.nii.gz."
            + " A case without a correction is the model's own answer, so it cannot teach or test it."
            * any(map(cases_under, folders))
        )
    return examples, len(found) - len(examples)


def volume_files(folder: Path) -> dict[str, Path]:
    """By nnU-Net's name for the scan, which leaves out the first channel's number."""
    names = {path: _VOLUME_NAME.fullmatch(path.name) for path in sorted(folder.iterdir())}
    return {name[1]: path for path, name in names.items() if name}


def _cases(folder: Path) -> Iterator[Example | None]:
    for name, case in cases_under(folder).items():
        if case.kind == "teeth":
            given = case.finished and case.record.stages["outline"].settings["labels_digest"]
            corrected = case.finished and is_corrected(case)
            files = case.folder / SCAN_FILE, case.folder / LABELS_FILE, case.folder
            yield Example(name, *files) if given or corrected else None


def _pairs(folder: Path) -> Iterator[Example | None]:
    for images in sorted(path for path in folder.rglob("images*") if path.is_dir()):
        part = images.name.removeprefix("images")
        partner = images.with_name(f"labels{part}")
        labels, named = volume_files(partner) if partner.is_dir() else {}, _named(images.parent)
        for name, image in volume_files(images).items():
            yield Example(name, image, labels[name], None, named, part == "Ts") if name in labels else None


def _named(folder: Path) -> dict[int, int]:
    """Copies of ToothFairy2 are often renumbered, but keep the teeth's names in dataset.json."""
    if not (path := folder / "dataset.json").is_file():
        return {}
    try:
        labels = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Description).labels
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    # nnU-Net's first version has the value as the key.
    pairs = [(a, b) if isinstance(b, int) else (b, a) for a, b in labels.items() if not isinstance(b, list)]
    named = {int(value): _number(str(name)) for name, value in pairs if str(value).isdigit()}
    named = {value: number for value, number in named.items() if number}
    return named if FDI_NUMBERS.intersection(named.values()) else {}


def _number(name: str) -> int:
    words = " ".join(re.findall(r"[a-z]+|\d+", name.lower()))
    positions = [n for n, position in enumerate(_POSITIONS, 1) if position in words]
    if positions and re.search("upper|lower", words) and re.search("left|right", words):
        return fdi_number("upper" in words, "left" in words, positions[0])
    if digits := re.fullmatch(r"(?:tooth |fdi )+(\d\d)", words):
        return int(digits[1]) * (int(digits[1]) in FDI_NUMBERS)
    return CROWN * (words == "crown")
