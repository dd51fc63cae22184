"""Stages' output on its way into a case. Several can join it at once, and a kill loses none of them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from toothstudio.case.atomic import move_into_place, remove
from toothstudio.case.folder import STAGES_FOLDER, Case
from toothstudio.case.record import StageRecord

DRAFT_FOLDER = ".draft"
"""Stands for the top of the case folder."""
_READY_FOLDER = ".ready"
_RECORDS_FILE = "stages.json"


@dataclass(frozen=True)
class DraftedCase(Case):
    """The case as a stage sees it: what earlier stages drafted counts as if it had joined."""

    def stage_folder(self, stage: str) -> Path:
        drafted = self.folder / DRAFT_FOLDER / STAGES_FOLDER / stage
        return drafted if drafted.is_dir() else super().stage_folder(stage)


def adopt_draft(case: Case, stages: dict[str, StageRecord]) -> None:
    """Move the draft into a held case, whose stages are from then on exactly these."""
    draft = case.folder / DRAFT_FOLDER
    (draft / _RECORDS_FILE).write_bytes(msgspec.json.encode(stages))
    move_into_place(draft, case.folder / _READY_FOLDER)
    _move_in(case, stages)


def finish_adoption(case: Case) -> None:
    """Carry on where a crash stopped `adopt_draft`. A case that is finished is whole, be it old or new."""
    records = case.folder / _READY_FOLDER / _RECORDS_FILE
    if records.is_file() and not case.finished:
        _move_in(case, msgspec.json.decode(records.read_bytes(), type=dict[str, StageRecord]))
    remove(records.parent)


def _move_in(case: Case, stages: dict[str, StageRecord]) -> None:
    from toothstudio.case.meshes import withdraw  # Workers import this module and need no mesh library.

    ready = case.folder / _READY_FOLDER
    outputs = [path for path in ready.iterdir() if path.name not in (STAGES_FOLDER, _RECORDS_FILE)]
    folders = {path.name: path for path in (ready / STAGES_FOLDER).iterdir()}
    if folders:  # They move first. With none left, this is done, and would take away what is new.
        old = case.record.stages
        case.record.stages = {name: old[name] for name in stages if name in old and name not in folders}
        withdraw(case)
    for path in (*folders.values(), *outputs):
        move_into_place(path, case.folder / path.relative_to(ready))
    case.record.stages = dict(stages)
    case.save()
    remove(ready / _RECORDS_FILE)
    remove(ready)
