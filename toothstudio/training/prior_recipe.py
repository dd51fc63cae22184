"""How the palate prior is trained and scored."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from torch import nn

from toothstudio.case.atomic import replacing
from toothstudio.geometry.surface import Surface
from toothstudio.palate.anatomy import UNSURE
from toothstudio.palate.prior_fit import NotAlignedError, fit_prior
from toothstudio.progress import Report
from toothstudio.training.loop import Losses
from toothstudio.training.palate_data import Palate, gather_palates, read_palate
from toothstudio.training.prior_lesson import PriorLesson
from toothstudio.training.prior_shapes import TRAINING_SHAPES, Example, example, varied_cleft
from toothstudio.training.recipe import Figures, Plan, Recipe, Sample

_STEPS = 6400
_TESTS = 7
_RIDGE_MM = 3
_WORST_MM = 1.5
"""What a palate counts for if it is not recognised."""


def _lesson(plan: Plan, samples: list[Sample], steps: int) -> tuple[nn.Module, Losses]:
    """How many shapes are generated is settled when the run starts, since each has its own code."""
    if not (note := plan.work / "shapes.txt").exists():
        note.write_text(str(int(np.ceil(TRAINING_SHAPES * min(steps / _STEPS, 1) * plan.simulated))))
    generated = [_generated(seed, plan.cache) for seed in range(int(note.read_text()))]
    own = [example(read_palate(sample.file), np.random.default_rng(0)) for sample in samples]
    chances = [
        share / len(part)
        for share, part in ((plan.simulated, generated), (1 - plan.simulated, own))
        for _ in part
    ]
    lesson = PriorLesson([*generated, *own], np.array(chances), plan.start)
    return lesson.prior, lesson.losses


def _generated(seed: int, cache: Path) -> Example:
    if not (path := cache / f"cleft-{seed}.npz").exists():
        with replacing(path) as draft:
            np.savez(draft, allow_pickle=False, **example(varied_cleft(seed), np.random.default_rng(seed)))
    with np.load(path) as arrays:
        return dict(arrays)


def _score(plan: Plan, samples: list[Sample], models: Path, report: Report) -> Figures:
    """The ridges' error before the surface is bent onto them, which is what the prior itself knows."""
    palates = [read_palate(sample.file) for sample in samples]
    palates = palates or [varied_cleft(TRAINING_SHAPES + number) for number in range(_TESTS)]
    marks = []
    for palate in palates:
        marks.append(_marks(palate, models))
        report(len(marks) / len(palates))
    names = ("ridge_mm", "recognised", "cleft_right", "cleft_wrong")
    return {"palates": len(palates), **dict(zip(names, np.mean(marks, 0).round(4).tolist(), strict=True))}


def _marks(palate: Palate, models: Path) -> tuple[float, bool, bool, bool]:
    points, normals = Surface(palate.mesh).sample(30_000)
    shown = normals[:, 2] > -0.4
    try:
        fit = fit_prior(points[shown], normals[shown], models=models)
    except NotAlignedError:
        return _WORST_MM, False, False, False
    ridge = points[shown & (KDTree(palate.crest).query(points)[0] < _RIDGE_MM)]
    error = min(np.abs(Surface(fit.unbent).closest(ridge).signed).mean(), _WORST_MM)
    return (
        error,
        True,
        fit.cleft == palate.kind,
        fit.cleft != palate.kind and UNSURE not in (fit.cleft, palate.kind),
    )


PRIOR = Recipe(
    gather_palates,
    _lesson,
    _score,
    headline="ridge_mm",
    lower_is_better=True,
    steps=_STEPS,
    steps_a_minute=200,
    fine_tuning_rate=1e-3,
    simulation="Clefts from the parametric generator.",
)
