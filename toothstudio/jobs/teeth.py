"""CBCT to numbered teeth."""

import threading
from os import PathLike
from pathlib import Path

from msgspec.structs import astuple

from toothstudio.case.folder import Case, starting
from toothstudio.case.record import Box
from toothstudio.case.stage import Stage
from toothstudio.errors import CaseError, InputError
from toothstudio.jobs.edits import checked_region
from toothstudio.jobs.runner import run_stages
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.teeth.field import RESOLUTION_MM
from toothstudio.weights import checked_models, model_hash
from toothstudio.worker import call_in_worker

_READING = "Reading the scan"
_RESOLUTIONS_MM = (0.05, 0.4)
_GRIDS = (64, 384)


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
    labels: str | PathLike[str] | None = None,
    resolution_mm: float = RESOLUTION_MM,
    grid: int | None = None,
    box: Box | None = None,
    models: str | PathLike[str] | None = None,
    label: str | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Find, outline and number the teeth in a scan; with `scan=None`, in the one the case already holds.

    `labels` is another program's label volume, whose teeth are taken instead of being found.
    Surfaces are sampled every `resolution_mm`, or else on `grid`³ points round each tooth.
    With `box`, in LPS mm, only that part of the scan is searched.
    `models` is a folder from `train_model`, whose weights take the place of the bundled ones.
    """
    if not _RESOLUTIONS_MM[0] <= resolution_mm <= _RESOLUTIONS_MM[1]:
        raise InputError("The resolution must be from {} to {} mm.".format(*_RESOLUTIONS_MM))
    if grid is not None and not _GRIDS[0] <= grid <= _GRIDS[1]:
        raise InputError("The grid must have from {} to {} points a side.".format(*_GRIDS))
    weights = checked_models(models)
    detector, delineator = (
        {name: model_hash(name, weights)} for name in ("tooth-detector", "tooth-delineator")
    )
    corners = None if box is None else list(map(list, astuple(checked_region(box))))
    label_file = None if labels is None else Path(labels).absolute()
    with starting(Path(folder), "teeth", label) as case:
        stages = [
            _scan_stage(case, scan, series, on_progress, cancel),
            Stage(
                "outline",
                "Finding the teeth",
                "toothstudio.teeth.stages:outline",
                10,
                {"labels_digest": _labels_digest(case, scan, label_file, cancel), "box": corners},
                {"labels": label_file, "models": weights},
                detector | delineator,
                worker="torch",
            ),
            Stage(
                "surface",
                "Shaping each tooth",
                "toothstudio.teeth.stages:surface",
                16,
                {"resolution_mm": float(resolution_mm), "grid": grid},
                models=delineator,
                worker="torch",
            ),
        ]
        run_stages(case, stages, on_progress, cancel)
        return case


def _labels_digest(case: Case, scan: object, labels: Path | None, cancel: threading.Event | None) -> str:
    """Resuming keeps the labels that the case was started with."""
    if labels:
        return call_in_worker(
            _READING, "toothstudio.teeth.importing:labels_digest", {"labels": labels}, cancel=cancel
        )
    earlier = case.record.stages.get("outline")
    return earlier.settings["labels_digest"] if earlier and scan is None else ""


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
