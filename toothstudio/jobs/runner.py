"""Running a job's stages in order, skipping those whose output is still good."""

import hashlib
import pkgutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from toothstudio.case.atomic import move_into_place, remove
from toothstudio.case.folder import STAGES_FOLDER, Case
from toothstudio.case.record import StageRecord
from toothstudio.case.stage import Findings, Stage, StageContext
from toothstudio.jobs.worker import call_in_worker
from toothstudio.progress import OnProgress, Progress, Report

_DRAFT_FOLDER = ".draft"


def run_stages(
    case: Case, stages: Sequence[Stage], on_progress: OnProgress, cancel: threading.Event | None
) -> None:
    """Each stage depends on all before it. `case` must be held by `starting` or `changing`."""
    from toothstudio.case.meshes import publish  # Workers import this module and need no mesh library.

    total, elapsed, key = sum(stage.seconds for stage in stages), 0.0, ""
    for index, stage in enumerate(stages):

        def report(fraction: float, stage: Stage = stage, elapsed: float = elapsed) -> None:
            on_progress(Progress(stage.title, (elapsed + stage.seconds * min(fraction, 1.0)) / total))

        inputs = [key, stage.name, stage.version, stage.settings, stage.models]
        key = hashlib.sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()[:16]
        recorded = case.record.stages.get(stage.name)
        if not (recorded and recorded.key == key and case.stage_folder(stage.name).is_dir()):
            report(0.0)
            _run(case, stage, key, [earlier.name for earlier in stages[:index]], report, cancel)
        elapsed += stage.seconds
    publish(case)
    on_progress(Progress("Done", 1.0))


def _run(
    case: Case, stage: Stage, key: str, earlier: list[str], report: Report, cancel: threading.Event | None
) -> None:
    from toothstudio.case.meshes import withdraw

    draft = case.folder / _DRAFT_FOLDER
    own_folder = Path(STAGES_FOLDER, stage.name)
    remove(draft)
    try:
        (draft / own_folder).mkdir(parents=True)
        arguments: dict[str, Any] = {"case": case, "stage": stage, "draft": draft}
        findings = call_in_worker(stage.title, f"{__name__}:_enter", arguments, report, cancel)
        # Forget this and later stages first, so that a crash below leaves them to be run again.
        for name in set(case.record.stages) - set(earlier):
            del case.record.stages[name]
        withdraw(case)
        move_into_place(draft / own_folder, case.folder / own_folder)
        for output in draft.iterdir():
            if output.name != STAGES_FOLDER:
                move_into_place(output, case.folder / output.name)
        case.record.stages[stage.name] = StageRecord(key, dict(stage.settings), dict(stage.models), findings)
        case.save()
    finally:
        remove(draft)


def _enter(case: Case, stage: Stage, draft: Path, report: Report) -> Findings:
    function = pkgutil.resolve_name(stage.function)
    return function(StageContext(case, stage.name, draft, report), **stage.settings, **stage.sources)
