"""Training a bundled model again: from simulation, from a clinic's own data, or from both."""

import math
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import filelock

from toothstudio.case.atomic import remove
from toothstudio.errors import InputError
from toothstudio.jobs.evaluate import existing_folder
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.weights import MODELS, Model, check_weights, model_path, models_in
from toothstudio.worker import call_in_worker

_SIMULATED_SHARE = 0.25

Place = str | PathLike[str]


@dataclass(frozen=True)
class Training:
    """A finished run. `before` and `after` are the held-out scores of the old weights and of the new."""

    weights: Path
    card: Path
    before: dict[str, float | None]
    after: dict[str, float | None]
    better: bool
    verdict: str


def train_model(
    model: Model,
    folder: Place,
    *,
    data: Place | Sequence[Place] = (),
    simulated: float | None = None,
    start: Place | None = None,
    from_scratch: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    patient: str | None = None,
    credit: str = "",
    curvature: bool = True,
    cache: Place | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Training:
    """Write a model's new weights, card and loss curves into `folder`, or resume the run that is there.

    With `data`, the bundled weights are fine-tuned on it and on a `simulated` share of simulation. Without,
    new ones are trained on simulation alone. `start` is a weights file, or "bundled", to fine-tune instead.
    `patient` is a regular expression that finds the patient in a scan's name. `credit` goes on the card.
    `cache` is a folder in which prepared data outlasts the run; it then holds the patients' scans.
    """
    if model not in MODELS:
        raise InputError(f"There is no model {model}. Choose from {', '.join(MODELS)}.")
    sources = [existing_folder(place) for place in ([data] if isinstance(data, str | PathLike) else data)]
    share = (_SIMULATED_SHARE if sources else 1.0) if simulated is None else float(simulated)
    if not (0 <= share < 1 if sources else share == 1):
        raise InputError("The simulated share must be at least 0 and under 1, and needs data for the rest.")
    if (steps is not None and minutes is not None) or (start is not None and from_scratch):
        raise InputError("Give steps or minutes, and weights to start from or none, but not both.")
    if any(length is not None and not 0 < length < math.inf for length in (steps, minutes)):
        raise InputError("The steps or minutes must be more than 0.")
    try:
        re.compile(patient or "")
    except re.error as error:
        raise InputError(f"The patient pattern is not a regular expression: {error}.") from error
    output = Path(folder).absolute()
    work = output / f"unfinished-{model}"
    plan = {
        "model": model,
        "folder": output,
        "work": work,
        "cache": (kept := work / "cache" if cache is None else Path(cache).absolute()),
        "data": sources,
        "simulated": share,
        "start": _start(model, "bundled" if start is None and sources and not from_scratch else start),
        "steps": steps,
        "minutes": minutes,
        "patient": patient,
        "credit": credit,
        "curvature": curvature,
    }
    if model in models_in(output) and not (overwrite or work.exists()):
        raise InputError(f"{folder} holds a trained {model} already. Choose a new folder, or --overwrite.")
    try:
        output.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(output / f".{model}.lock", timeout=0):
            if overwrite:
                remove(work)
            for place in (work, kept):
                place.mkdir(parents=True, exist_ok=True)
            try:
                result = call_in_worker(
                    "Training", "toothstudio.training.run:run_training", plan, on_progress, cancel
                )
            except InputError:
                if not any(path.is_file() for path in work.rglob("*")):
                    remove(work)
                raise
            remove(work)  # It holds the patients' scans, and the folder may be passed on.
    except filelock.Timeout:
        raise InputError(f"Another ToothStudio is training {model} in {folder}.") from None
    except OSError as error:
        raise InputError(
            f"Nothing can be saved there: {error.strerror or error}. Choose another folder."
        ) from error
    on_progress(Progress("Done", 1.0))
    return Training(model_path(model, output), output / f"{model}.md", **result)


def _start(model: Model, choice: Place | None) -> Path | None:
    if choice is None:
        return None
    path = model_path(model) if choice == "bundled" else Path(choice).absolute()
    check_weights(model, path := path / model_path(model).name if path.is_dir() else path)
    return path
