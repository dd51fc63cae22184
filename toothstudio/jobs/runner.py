"""Running a job's stages in order, skipping those whose output is still good."""

import pkgutil
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from toothstudio.case.atomic import remove
from toothstudio.case.draft import DRAFT_FOLDER, DraftedCase, adopt_draft, finish_adoption
from toothstudio.case.folder import STAGES_FOLDER, Case
from toothstudio.case.record import StageRecord, digest
from toothstudio.case.stage import Findings, Stage, StageContext
from toothstudio.geometry.mesh import Mesh
from toothstudio.jobs.crew import Crew
from toothstudio.progress import OnProgress, Progress

_OnNews = Callable[[float | tuple[str, Mesh]], None]


def run_stages(
    case: Case,
    stages: Sequence[Stage],
    on_progress: OnProgress,
    cancel: threading.Event | None,
    after: str | None = None,
) -> None:
    """Each stage depends on all before it. `case` must be held by `starting` or `changing`.

    With `after`, they follow on from that finished stage, and it and those before it stand as they are.
    They then join the case together, so that it stays as it was unless all succeed.
    """
    from toothstudio.case.meshes import publish  # Workers import this module and need no mesh library.

    finish_adoption(case)
    done, due = _plan(case, stages, after)
    total, draft = sum(stage.seconds for stage in stages), case.folder / DRAFT_FOLDER
    elapsed = total - sum(stage.seconds for stage, _ in due)
    remove(draft)
    try:
        with closing(Crew(_modules_ahead([stage for stage, _ in due]), cancel)) as crew:
            for stage, key in due:
                report = _reporter(on_progress, stage, elapsed / total, stage.seconds / total)
                report(0.0)
                (draft / STAGES_FOLDER / stage.name).mkdir(parents=True)
                # What is about to be replaced must not pass for this stage's input.
                seen = DraftedCase(case.folder, replace(case.record, stages=done))
                arguments: dict[str, Any] = {"case": seen, "stage": stage}
                findings = crew.call(stage.worker, stage.title, f"{__name__}:_enter", arguments, report)
                done[stage.name] = StageRecord(key, dict(stage.settings), dict(stage.models), findings)
                if not after or stage is stages[-1]:
                    adopt_draft(case, done)
                elapsed += stage.seconds
    finally:
        remove(draft)
    publish(case)
    on_progress(Progress("Done", 1.0))


def _plan(
    case: Case, stages: Sequence[Stage], after: str | None
) -> tuple[dict[str, StageRecord], list[tuple[Stage, str]]]:
    """The records that stand, and the stages that are due, each with its key."""
    records = case.record.stages
    names = list(records)
    done = {name: records[name] for name in names[: names.index(after) + 1]} if after else {}
    key, due = records[after].key if after else "", list[tuple[Stage, str]]()
    for stage in stages:
        key = digest([key, stage.name, stage.version, stage.settings, stage.models])
        recorded = records.get(stage.name)
        if not due and recorded and recorded.key == key and case.stage_folder(stage.name).is_dir():
            done[stage.name] = recorded
        else:
            due.append((stage, key))
    return done, due


def _modules_ahead(stages: Sequence[Stage]) -> dict[str, list[str]]:
    """For each shared worker. The first to be needed has no time to spare."""
    modules: dict[str, list[str]] = {stage.worker: [] for stage in stages if stage.worker}
    for stage in stages:
        if stage.worker not in ("", stages[0].worker):
            modules[stage.worker].append(stage.function.partition(":")[0])
    return modules


def _reporter(on_progress: OnProgress, stage: Stage, start: float, share: float) -> _OnNews:
    fraction = start

    def report(news: float | tuple[str, Mesh]) -> None:
        nonlocal fraction
        if isinstance(news, tuple):
            on_progress(Progress(stage.title, fraction, news))
        else:
            fraction = start + share * min(float(news), 1.0)
            on_progress(Progress(stage.title, fraction))

    return report


def _enter(case: Case, stage: Stage, report: _OnNews) -> Findings:
    function, draft = pkgutil.resolve_name(stage.function), case.folder / DRAFT_FOLDER
    context = StageContext(case, stage.name, draft, report, lambda name, mesh: report((name, mesh)))
    return function(context, **stage.settings, **stage.sources)
