"""Scoring the teeth models, and another program beside them, on a folder of labelled scans."""

import csv
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec

from toothstudio.errors import InputError
from toothstudio.jobs.export import write_files
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.teeth.labelled import find_examples, volume_files
from toothstudio.weights import checked_models, model_hash
from toothstudio.worker import Worker

if TYPE_CHECKING:
    from toothstudio.teeth.scoring import Marks, Scores

_KEPT, _SCORES, _TEETH = "toothstudio-marks", "scores.json", "teeth.csv"


@dataclass(frozen=True)
class Evaluation:
    ours: "Scores"
    theirs: "Scores | None"
    """Of the predictions, if some were given."""
    models: dict[str, str]
    passed_over: int
    """Scans without labels, or without a prediction."""
    turned: int
    """Scans whose stated orientation contradicted their labels, and was set right."""
    refused: int
    """Scans that ToothStudio does not take. All their teeth count as missed."""
    corrected_cases: int
    """Their labels began as a model's answer, which flatters that model."""

    def summary(self) -> dict[str, Any]:
        return msgspec.to_builtins(vars(self))


def evaluate_teeth(
    folder: str | PathLike[str],
    *,
    models: str | PathLike[str] | None = None,
    predictions: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Evaluation:
    """Find the teeth in each labelled scan under `folder`, and score them.

    `predictions` is a folder of another program's label volumes, named as the labels are. Both are then
    scored, on the scans that it holds. `output` is a folder for the tables; with it, a run can be resumed.
    """
    from toothstudio.teeth.scoring import scores_of

    weights = checked_models(models)
    found, passed_over = find_examples([existing_folder(folder)])
    theirs = {} if predictions is None else volume_files(existing_folder(predictions))
    examples = [example for example in found if predictions is None or example.name in theirs]
    if not examples:
        raise InputError("No prediction has the name of a labelled scan. Name them as the labels are named.")
    if output is not None:
        _claim(Path(output))
    marks = []
    with closing(Worker()) as worker, TemporaryDirectory() as scratch:
        arguments = {"models": weights, "kept_in": Path(output or scratch).absolute() / _KEPT}
        for done, example in enumerate(examples):
            on_progress(Progress(step := f"Scan {done + 1} of {len(examples)}", done / len(examples)))
            particulars = {"example": example, "prediction": theirs.get(example.name)}
            function = "toothstudio.teeth.evaluation:mark_example"
            marks.append(worker.call(step, function, arguments | particulars, cancel=cancel))
    evaluation = Evaluation(
        scores_of([each.ours for each in marks]),
        scores_of([each.theirs for each in marks]) if theirs else None,
        {name: model_hash(name, weights) for name in ("tooth-detector", "tooth-delineator")},
        passed_over + len(found) - len(examples),
        sum(each.turned for each in marks),
        sum(each.refused for each in marks),
        sum(example.case is not None for example in examples),
    )
    if output is not None:
        tables = {
            Path(output, _SCORES): partial(_summary, evaluation),
            Path(output, _TEETH): partial(_table, marks),
        }
        write_files(tables, overwrite=True)
    on_progress(Progress("Done", 1.0))
    return evaluation


def existing_folder(choice: str | PathLike[str]) -> Path:
    if not Path(choice).is_dir():
        raise InputError(f"{choice} is not a folder.")
    return Path(choice).absolute()


def _claim(output: Path) -> None:
    """Only an earlier evaluation's tables may be replaced."""
    if not (output / _KEPT).is_dir() and any((output / name).exists() for name in (_SCORES, _TEETH)):
        raise InputError(f"{output} holds other tables of these names. Choose a new folder.")
    try:
        (output / _KEPT).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Nothing can be saved in {output}: {error.strerror}.") from error


def _summary(evaluation: Evaluation, draft: Path) -> None:
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(evaluation.summary())))


def _table(marks: Sequence["Marks"], draft: Path) -> None:
    """Scans are counted in the order of their names, since a name may be a patient's."""
    rows: list[tuple] = [("scan", "program", "label", "found as", "dice", "surface mm", "hd95 mm")]
    for number, each in enumerate(marks, 1):
        for program, matches in (("ToothStudio", each.ours), ("predictions", each.theirs or [])):
            for match in matches:
                figures = (x and round(x, 4) for x in (match.dice, match.surface_mm, match.hd95_mm))
                rows.append((number, program, match.true or None, match.found or None, *figures))
    with draft.open("w", encoding="ascii", newline="") as file:
        csv.writer(file).writerows(rows)
