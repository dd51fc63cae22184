"""CBCT to numbered teeth."""

import threading
from os import PathLike
from pathlib import Path

from toothstudio.case.folder import Case, starting
from toothstudio.case.stage import Stage
from toothstudio.errors import CaseError
from toothstudio.jobs.runner import run_stages
from toothstudio.jobs.worker import call_in_worker
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.resources import model_hash

_READING = "Reading the scan"


def import_scan(
    scan: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    series: int | None = None,
    label: str | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Read a scan into a new case, without anything that names the patient.

    `series` chooses among the volumes of `list_series`. `label` defaults to the folder's name.
    """
    with starting(Path(folder), "teeth", label) as case:
        run_stages(case, [_scan_stage(case, scan, series, on_progress, cancel)], on_progress, cancel)
        return case


def segment_teeth(
    scan: str | PathLike[str] | None,
    folder: str | PathLike[str],
    *,
    series: int | None = None,
    label: str | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Find, outline and number the teeth in a scan; with `scan=None`, in the one the case already holds.

    >>> case = segment_teeth("export/", "case")  # doctest: +SKIP
    >>> current_meshes(case)["11"].vertices  # doctest: +SKIP
    """
    detector, delineator = ({name: model_hash(name)} for name in ("tooth-detector", "tooth-delineator"))
    with starting(Path(folder), "teeth", label) as case:
        stages = [
            _scan_stage(case, scan, series, on_progress, cancel),
            Stage("detect", "Finding the teeth", "toothstudio.teeth.stages:detect", 4, models=detector),
            Stage(
                "surface", "Outlining each tooth", "toothstudio.teeth.stages:surface", 12, models=delineator
            ),
        ]
        run_stages(case, stages, on_progress, cancel)
        return case


def _scan_stage(
    case: Case,
    scan: str | PathLike[str] | None,
    series: int | None,
    on_progress: OnProgress,
    cancel: threading.Event | None,
) -> Stage:
    """A case holds one scan for good, so this stage has no settings: another scan is refused."""
    imported = "scan" in case.record.stages
    if scan is None and not imported:
        raise CaseError(f"{case.folder} holds no scan yet. Open the scan again.")
    sources = {"source": Path(scan).absolute() if scan is not None else None, "series": series}
    if scan is not None and imported:
        on_progress(Progress(_READING, 0.0))
        call_in_worker(
            _READING,
            "toothstudio.teeth.importing:require_same_scan",
            {"case": case, **sources},
            cancel=cancel,
        )
    return Stage("scan", _READING, "toothstudio.teeth.importing:import_scan", 3, sources=sources)
