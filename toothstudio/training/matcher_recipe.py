"""How the matcher is trained and scored. A video case gives real pairs; a scan gives a shape to draw on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from toothstudio.case.folder import Case
from toothstudio.geometry.mesh import Mesh
from toothstudio.palate.matcher_network import load_loftr, small_loftr
from toothstudio.progress import Report
from toothstudio.training.loop import Losses
from toothstudio.training.matcher_footage import Footage
from toothstudio.training.matcher_lesson import WHOLE_PIXELS, matcher_loss
from toothstudio.training.matcher_pairs import DrawPair, Pair, PairMaker
from toothstudio.training.matcher_views import generated_views, views_of_shape
from toothstudio.training.palate_data import gather_palates, read_palate
from toothstudio.training.recipe import Figures, Plan, Recipe, Sample
from toothstudio.weights import model_path

_STEPS, _CLEFTS = 1100, 30
"""Seeds from `_CLEFTS` up are never trained on."""
_TEST_CLEFTS, _TEST_PAIRS = 3, 24
_CORRECT_PIXELS = 2
_NEWBORN_WIDTH_MM = 32


def _lesson(plan: Plan, samples: list[Sample], steps: int) -> tuple[nn.Module, Losses]:
    torch.set_flush_denormal(True)  # A sharp softmax is full of them, and a CPU is slow at them.
    network = load_loftr(plan.start) if plan.start else small_loftr()
    if not plan.start:
        for layer in network.loftr_coarse.layers:  # Attention starts quiet, so the features learn first.
            torch.nn.init.constant_(layer.get_parameter("norm2.weight"), 0.1)
    count = int(np.ceil(_CLEFTS * min(steps / _STEPS, 1) * plan.simulated))
    generated, own = _sources([], range(count)), _sources(samples, [])

    def draw(rng: np.random.Generator, size: int, stride: int) -> Pair:
        sources = generated if rng.random() < plan.simulated else own
        return sources[rng.integers(len(sources))](rng, size, stride)

    return network, partial(matcher_loss, network, draw)


def _sources(samples: list[Sample], seeds: Sequence[int]) -> list[DrawPair]:
    maker = PairMaker()

    def source(sample: Sample) -> DrawPair:
        if isinstance(sample.source, Case):
            return Footage(sample.source).pair
        palate = read_palate(sample.file)
        vertices = (
            (palate.mesh.vertices - palate.crest.mean(0)) * _NEWBORN_WIDTH_MM / np.ptp(palate.crest[:, 0])
        )
        return partial(maker.pair, views_of_shape(Mesh(vertices, palate.mesh.faces), 0))

    return [*map(source, samples), *(partial(maker.pair, generated_views(seed)) for seed in seeds)]


@torch.inference_mode()
def _score(plan: Plan, samples: list[Sample], models: Path, report: Report) -> Figures:
    network, rng = load_loftr(model_path(plan.model, models)), np.random.default_rng(0)
    sources = _sources(samples, [] if samples else range(_CLEFTS, _CLEFTS + _TEST_CLEFTS))
    misses = []
    for number in range(_TEST_PAIRS):
        pair = sources[number % len(sources)](rng, WHOLE_PIXELS, 1)
        first, second = torch.from_numpy(pair.pictures)[:, None, None]
        found = network({"image0": first, "image1": second})
        x, y = found["keypoints0"].round().long().clamp(0, WHOLE_PIXELS - 1).numpy().T
        misses += np.linalg.norm(pair.matches[y, x] - found["keypoints1"].numpy(), axis=1).tolist()
        report(number / _TEST_PAIRS)
    correct, judged = int((np.array(misses) < _CORRECT_PIXELS).sum()), int(np.isfinite(misses).sum())
    return {
        "pairs": _TEST_PAIRS,
        "correct_in_a_pair": round(correct / _TEST_PAIRS, 1),
        "precision": round(correct / judged, 4) if judged else None,
    }


MATCHER = Recipe(
    gather_palates,
    _lesson,
    _score,
    headline="correct_in_a_pair",
    lower_is_better=False,
    steps=_STEPS,
    steps_a_minute=120,
    fine_tuning_rate=1e-3,
    simulation="Mucosa photos by Chen et al. (SJTUzhou) and ShanghaiTech-IMPACT (TeethDreamer), MIT.",
)
