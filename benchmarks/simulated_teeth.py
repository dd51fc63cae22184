"""Finding and numbering on simulated patients whom the models were not trained on.

python benchmarks/simulated_teeth.py [PATIENTS]
"""

import sys
from collections import Counter
from functools import partial

import numpy as np
from surfaces import Segmented

from toothstudio.teeth.anatomy import PRIMARY, fdi_number
from toothstudio.teeth.numbering import number_teeth
from toothstudio.teeth.resample import resample
from toothstudio.teeth.review import review_flags
from toothstudio.training.scan_simulator import simulate_scan
from toothstudio.training.tooth_forms import random_form
from toothstudio.training.tooth_library import load_library

FIRST_SEED = 8000


def main(patients: str = "12") -> None:
    make_form = partial(random_form, load_library())
    counts: Counter[str] = Counter()
    overlaps = []
    for seed in range(FIRST_SEED, FIRST_SEED + int(patients)):
        simulated = simulate_scan(make_form, seed)
        segmented = Segmented.of(simulated.scan)
        numbers = number_teeth([outline.evidence for outline in segmented.outlines])
        counts["teeth"] += len(simulated.teeth)
        for outline, number in zip(segmented.outlines, numbers, strict=True):
            ours, dice, truth = outline.depth.voxels > 0, 0.0, None
            if simulated.teeth:
                truth = min(simulated.teeth, key=lambda t: np.linalg.norm(t.centre - outline.points.mean(0)))
                true = resample(truth.distance, outline.depth.grid, 1).numpy() < 0
                dice = 2 * (ours & true).sum() / (ours.sum() + true.sum())
            flagged = ", flagged" if review_flags(segmented.examiner, outline, number) else ""
            if truth is None or dice < 0.5:
                counts["false" + flagged] += 1
                continue
            overlaps.append(dice)
            fdi = None if truth.position == PRIMARY else fdi_number(truth.upper, truth.left, truth.position)
            counts[
                "right" if number.fdi == fdi else "wrong number" + flagged if number.fdi else "unnumbered"
            ] += 1
    print(dict(counts), f"found {len(overlaps)}, Dice {np.mean(overlaps):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
