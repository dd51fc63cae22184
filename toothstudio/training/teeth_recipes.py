"""How the detector and the delineator are trained and scored."""

from functools import partial
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
from safetensors.torch import load_file
from torch import nn

from toothstudio.case.teeth import FIRST_UNNUMBERED
from toothstudio.errors import InputError
from toothstudio.progress import Report
from toothstudio.teeth.evaluation import kept_marks
from toothstudio.teeth.labelled import Example, find_examples
from toothstudio.teeth.labelled_reading import Labelled, read_example
from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.teeth.scoring import scores_of
from toothstudio.teeth.solids import volume_inside
from toothstudio.training.delineator_lesson import delineator_loss
from toothstudio.training.detector_lesson import detector_loss
from toothstudio.training.labelled_truth import known_scan
from toothstudio.training.loop import Losses
from toothstudio.training.recipe import Figures, Plan, Recipe, Sample
from toothstudio.training.scan_store import ScanStore, read_stored, store_scan
from toothstudio.training.tooth_truth import KnownScan

_TEST_SEEDS = range(8000, 8004)
_CURVATURE_SHARE = 0.15


def as_labelled(known: KnownScan) -> Labelled:
    unnumbered = count(FIRST_UNNUMBERED)
    numbers = np.array([0, *(tooth.number or next(unnumbered) for tooth in known.teeth)], np.uint8)
    return Labelled(known.scan, numbers[known.labels])


def _gather(plan: Plan, report: Report) -> tuple[list[Sample], int]:
    examples, passed_over = find_examples(plan.data)
    samples = []
    for example in examples:
        samples.append(_prepared(example, plan.cache))
        report(len(samples) / len(examples))
    return samples, passed_over


def _prepared(example: Example, cache: Path) -> Sample:
    path = cache / f"{(key := example.key())}.pt"
    if not path.exists():
        store_scan(*known_scan(read_example(example)), path)
    volumes = {
        tooth.number: volume_inside(tooth.depth) for tooth in read_stored(path).known.teeth if tooth.number
    }
    return Sample(example.name, key, path, example, example.for_testing, volumes)


def _lesson(plan: Plan, samples: list[Sample], _steps: int) -> tuple[nn.Module, Losses]:
    if samples and not any(read_stored(sample.file).known.teeth for sample in samples):
        raise InputError("The labels of the scans to learn from hold no tooth. Teeth need their FDI numbers.")
    store = ScanStore(plan.cache, [sample.file for sample in samples], plan.simulated)
    network = Detector() if plan.model == Detector.NAME else Delineator()
    if plan.start:
        network.eval().load_state_dict(load_file(plan.start))
    if isinstance(network, Detector):
        return network, partial(detector_loss, network, store)
    # The curvature branch joins last, so that an ablation can fork there.
    joining = 1 - _CURVATURE_SHARE if plan.curvature else np.inf
    return network, partial(delineator_loss, network, store, curvature_from=joining)


def _score(plan: Plan, samples: list[Sample], models: Path, report: Report) -> Figures:
    store = ScanStore(plan.cache)
    scans = {sample.key: partial(read_example, sample.source) for sample in samples} or {
        str(seed): partial(lambda seed: as_labelled(store.simulated(seed).known), seed)
        for seed in _TEST_SEEDS
    }
    marks = []
    for key, read in scans.items():
        marks.append(kept_marks(key, read, models, plan.cache / "marks").ours)
        report(len(marks) / len(scans))
    return msgspec.to_builtins(scores_of(marks))


_recipe = partial(
    Recipe,
    _gather,
    _lesson,
    _score,
    headline="dice_all",
    lower_is_better=False,
    simulation="Source teeth by the University of Dundee, School of Dentistry, CC BY 4.0.",
)
DETECTOR = _recipe(steps=4400, steps_a_minute=60, fine_tuning_rate=2e-3)
DELINEATOR = _recipe(steps=6500, steps_a_minute=70, fine_tuning_rate=2e-3)
