"""One training run, from the data to the weights with their card. Each part resumes where it stopped."""

import math
import pkgutil
import shutil
from typing import Any

import torch

from toothstudio.case.atomic import move_into_place
from toothstudio.case.record import digest
from toothstudio.devices import on_best_device
from toothstudio.errors import InputError
from toothstudio.progress import OnProgress, Progress, Report
from toothstudio.teeth.labelled import file_digest
from toothstudio.training.card import Outcome, write_card
from toothstudio.training.loop import History, Schedule, train
from toothstudio.training.patients import split_by_patient
from toothstudio.training.recipe import Plan, Recipe, Sample
from toothstudio.weights import MODELS, keep_weights, model_path

_RECIPES = {
    "tooth-detector": "teeth_recipes:DETECTOR",
    "tooth-delineator": "teeth_recipes:DELINEATOR",
    "palate-matcher": "matcher_recipe:MATCHER",
    "palate-prior": "prior_recipe:PRIOR",
}
_FINE_TUNING_MINUTES = 10


def run_training(report: OnProgress, **settings: Any) -> dict[str, Any]:
    def part(title: str, start: float, end: float) -> Report:
        report(Progress(title, start))
        return lambda share: report(Progress(title, start + (end - start) * share))

    plan = Plan(**settings)
    recipe: Recipe = pkgutil.resolve_name(f"toothstudio.training.{_RECIPES[plan.model]}")
    samples, passed_over = recipe.gather(plan, part("Preparing the data", 0, 0.1)) if plan.data else ([], 0)
    taught, held = split_by_patient(samples, plan.patient) if samples else ([], [])
    lessons, tests = ([sample for patient in side for sample in patient] for side in (taught, held))
    _require_same_run(plan, lessons, tests)

    before, after, file = plan.work / "before", plan.work / "after", f"{plan.model}.safetensors"
    for folder in (before, after):  # Each model is scored with the partner that it will work with.
        folder.mkdir(exist_ok=True)
        keep_weights([name for name in MODELS if name != plan.model], plan.folder, folder)
    shutil.copyfile(plan.start or model_path(plan.model), before / file)
    old = recipe.score(plan, tests, before, part("Scoring the old model", 0.1, 0.2))
    schedule, steps = _schedule(plan, recipe)
    progress = part("Training", 0.2, 0.9)

    def learn(device: torch.device) -> tuple[History, torch.device]:
        torch.manual_seed(0)
        return train(*recipe.lesson(plan, lessons, steps), schedule, after / file, device, progress), device

    history, device = on_best_device(learn)
    new = recipe.score(plan, tests, after, part("Scoring the new model", 0.9, 1))
    outcome = Outcome(plan, recipe, taught, held, passed_over, history, device, old, new)
    for path in (*write_card(outcome, after), after / file):
        move_into_place(path, plan.folder / path.name)
    return {"before": old, "after": new, "better": outcome.better, "verdict": outcome.verdict}


def _schedule(plan: Plan, recipe: Recipe) -> tuple[Schedule, int]:
    """With the number of steps to expect."""
    rate = recipe.fine_tuning_rate if plan.start else Schedule.learning_rate
    if plan.steps or not (plan.minutes or plan.start):
        return Schedule(steps := plan.steps or recipe.steps, learning_rate=rate), steps
    minutes = plan.minutes or _FINE_TUNING_MINUTES
    return Schedule(seconds=60 * minutes, learning_rate=rate), math.ceil(minutes * recipe.steps_a_minute)


def _require_same_run(plan: Plan, lessons: list[Sample], tests: list[Sample]) -> None:
    """A checkpoint from other data may have learned from the patients who are now held out."""
    keys = [sorted(sample.key for sample in side) for side in (lessons, tests)]
    key = digest([keys, plan.simulated, plan.start and file_digest(plan.start)])
    path = plan.work / "run.txt"
    if any(plan.work.glob("after/*.checkpoint")) and path.read_text() != key:
        raise InputError(
            f"{plan.folder} holds an unfinished run with other data or settings. Repeat its command to "
            "resume it, or start afresh with --overwrite."
        )
    path.write_text(key)
