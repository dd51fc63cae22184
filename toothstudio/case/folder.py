"""Opening, creating and saving a case folder."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import filelock
import msgspec

from toothstudio.case.atomic import remove, replacing
from toothstudio.case.record import FORMAT, AnyEdit, CaseRecord, ConfirmOrientation, Edit, Kind, Scale, digest
from toothstudio.errors import CaseError

RECORD_FILE = "case.json"
LOCK_FILE = ".lock"
SCAN_FILE = "scan.nii.gz"
LABELS_FILE = "labels.nii.gz"
STAGES_FOLDER = "stages"
EDITS_FOLDER = "edits"

# The stage whose output fixes the coordinates that edits refer to.
_BASIS_STAGE = {"teeth": "scan", "palate": "dense"}
# What file managers leave in a folder that the user sees as empty.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", LOCK_FILE, f".draft-{RECORD_FILE}"}

E = TypeVar("E", bound=Edit)


@dataclass(frozen=True)
class Case:
    """A case folder and its record, as they were when it was opened."""

    folder: Path
    record: CaseRecord

    @property
    def label(self) -> str:
        return self.record.label

    @property
    def kind(self) -> Kind:
        return self.record.kind

    @property
    def finished(self) -> bool:
        """Whether the job ran to its end. A scan that holds no teeth counts."""
        return "surface" in self.record.stages

    @property
    def basis(self) -> str:
        stage = self.record.stages.get(_BASIS_STAGE[self.kind])
        return stage.key if stage else ""

    @property
    def stale_edits(self) -> list[AnyEdit]:
        """Edits made on a mesh that has since been reconstructed in other coordinates. They do not apply."""
        return [edit for edit in self.record.edits if edit.basis != self.basis]

    @property
    def redoable(self) -> list[AnyEdit]:
        return self.record.undone if self.record.undone_from == digest(self.record.edits) else []

    @property
    def scale(self) -> Scale | None:
        """A palate's size, once it has been set."""
        return next(reversed(self.edits(Scale)), None)

    @property
    def in_millimetres(self) -> bool:
        return self.kind == "teeth" or self.scale is not None

    @property
    def orientation_in_doubt(self) -> bool:
        """Whether the scan's file gave no orientation and the user has not yet confirmed ours."""
        return self.findings("scan").get("orientation_known") is False and not self.edits(ConfirmOrientation)

    def edits(self, edit_type: type[E]) -> list[E]:
        """The edits of one type that apply, oldest first."""
        return [e for e in self.record.edits if isinstance(e, edit_type) and e.basis == self.basis]

    def findings(self, stage: str) -> dict[str, Any]:
        return self.record.stages[stage].findings if stage in self.record.stages else {}

    def stage_folder(self, stage: str) -> Path:
        return self.folder / STAGES_FOLDER / stage

    def fingerprint(self, identifier: str) -> str:
        """A salted, slow hash: it tells whether two identifiers match, without holding either."""
        salt = self.record.salt.encode()
        return hashlib.scrypt(identifier.encode(errors="replace"), salt=salt, n=2**14, r=8, p=1).hex()[:32]

    def save(self) -> None:
        with replacing(self.folder / RECORD_FILE) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self.record)))


class _Version(msgspec.Struct):
    format: int


def is_case(path: Path) -> bool:
    return (path / RECORD_FILE).is_file()


def read_case(folder: Path) -> Case:
    if not is_case(folder):
        raise CaseError(f"{folder} is not a ToothStudio case: it has no {RECORD_FILE}.")
    try:
        text = (folder / RECORD_FILE).read_bytes()
        if msgspec.json.decode(text, type=_Version).format > FORMAT:
            raise CaseError(f"{folder} was saved by a newer ToothStudio. Update the app to open it.")
        return Case(folder, msgspec.json.decode(text, type=CaseRecord))
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise CaseError(f"{folder / RECORD_FILE} cannot be read: {error}") from error


@contextmanager
def changing(folder: Path) -> Iterator[Case]:
    """An existing case, held against other windows and commands while it is changed."""
    read_case(folder)  # Refuse before a lock file is left in someone else's folder.
    with _locked(folder):
        yield read_case(folder)


@contextmanager
def starting(folder: Path, kind: Kind, label: str | None = None) -> Iterator[Case]:
    """A new case, or the one that is there to be resumed. One in which no stage finishes leaves no trace."""
    existed = folder.exists()
    if is_case(folder):
        if (found := read_case(folder).kind) != kind:
            raise CaseError(f"{folder} holds a {found} case. Choose a new folder.")
    elif existed and (not folder.is_dir() or _holds(folder)):
        raise CaseError(f"{folder} already holds something that is not a case. Choose a new or empty folder.")
    case = None
    try:
        with _locked(folder):
            new = CaseRecord(FORMAT, folder.resolve().name, kind, secrets.token_hex(16))
            case = read_case(folder) if is_case(folder) else Case(folder, new)
            case.record.label = label or case.label
            if not case.record.stages:
                case.save()
            yield case
    finally:
        with suppress(OSError):
            # Whatever else is there must stay a case, or the next run would refuse the folder.
            if case and not case.record.stages and _holds(folder) <= {RECORD_FILE}:
                remove(folder / RECORD_FILE)
                remove(folder / LOCK_FILE)
                if not existed:
                    folder.rmdir()


def _holds(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} - _LITTER


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_links(folder)
        with filelock.FileLock(folder / LOCK_FILE, timeout=0):
            yield
    except filelock.Timeout:
        raise CaseError(f"{folder} is being changed by another ToothStudio. Wait for it to finish.") from None
    except OSError as error:
        raise CaseError(f"{folder} cannot be written: {error.strerror or error}.") from error


def _refuse_links(folder: Path) -> None:
    """A case may have come from anyone, and a link in it would lead our writes elsewhere."""
    real = folder.resolve()
    for path in real.rglob("*"):
        if path.is_symlink() or (path.is_dir() and path.resolve() != path):  # The latter is a junction.
            raise CaseError(
                f"{folder / path.relative_to(real)} is a link to another place, so the case cannot be "
                "changed. Replace the link by a copy, or remove it."
            )
