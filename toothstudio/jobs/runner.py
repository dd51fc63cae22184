"""Running a job's stages in order, skipping those whose output is still good."""

import pkgutil
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toothstudio.case.atomic import move_into_place, remove
from toothstudio.case.folder import STAGES_FOLDER, Case
from toothstudio.case.record import StageRecord, digest
from toothstudio.case.stage import Findings, Stage, StageContext
from toothstudio.geometry.mesh import Mesh
from toothstudio.jobs.worker import Worker
from toothstudio.progress import OnProgress, Progress

_DRAFT_FOLDER = ".draft"
_SPARE_FOLDER = ".spare"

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
    """
    from toothstudio.case.meshes import publish  # Workers import this module and need no mesh library.

    names = list(case.record.stages)
    earlier, key = (names[: names.index(after) + 1], case.record.stages[after].key) if after else ([], "")
    total, elapsed = sum(stage.seconds for stage in stages), 0.0
    workers: dict[str, Worker] = defaultdict(Worker)
    try:
        for stage in stages:
            report = _reporter(on_progress, stage, elapsed / total, stage.seconds / total)
            key = digest([key, stage.name, stage.version, stage.settings, stage.models])
            recorded = case.record.stages.get(stage.name)
            if not (recorded and recorded.key == key and case.stage_folder(stage.name).is_dir()):
                report(0.0)
                _run(case, stage, key, earlier, workers[stage.worker], report, cancel)
                workers[""].close()
            earlier.append(stage.name)
            elapsed += stage.seconds
    finally:
        for worker in workers.values():
            worker.close()
    publish(case)
    on_progress(Progress("Done", 1.0))


@contextmanager
def restored_on_failure(case: Case, names: Sequence[str]) -> Iterator[None]:
    """Puts these stages back as they were, unless the block runs to its end."""
    from toothstudio.case.meshes import publish, withdraw

    spare, records = case.folder / _SPARE_FOLDER, dict(case.record.stages)
    remove(spare)
    try:
        for name in names:
            shutil.copytree(case.stage_folder(name), spare / name)
        try:
            yield
        except BaseException:
            if case.record.stages != records:
                withdraw(case)
                for name in names:
                    move_into_place(spare / name, case.stage_folder(name))
                case.record.stages = records
                publish(case)
            raise
    finally:
        remove(spare)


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


def _run(
    case: Case,
    stage: Stage,
    key: str,
    earlier: list[str],
    worker: Worker,
    report: _OnNews,
    cancel: threading.Event | None,
) -> None:
    from toothstudio.case.meshes import withdraw

    draft = case.folder / _DRAFT_FOLDER
    own_folder = Path(STAGES_FOLDER, stage.name)
    remove(draft)
    try:
        (draft / own_folder).mkdir(parents=True)
        # What is about to be replaced must not pass for this stage's input.
        standing = replace(case.record, stages={name: case.record.stages[name] for name in earlier})
        arguments: dict[str, Any] = {"case": Case(case.folder, standing), "stage": stage, "draft": draft}
        findings = worker.call(stage.title, f"{__name__}:_enter", arguments, report, cancel)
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


def _enter(case: Case, stage: Stage, draft: Path, report: _OnNews) -> Findings:
    function = pkgutil.resolve_name(stage.function)
    context = StageContext(case, stage.name, draft, report, lambda name, mesh: report((name, mesh)))
    return function(context, **stage.settings, **stage.sources)
