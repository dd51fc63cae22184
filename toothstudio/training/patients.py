"""Holding patients out: all the scans of one patient fall on one side."""

import math
import re
from itertools import combinations

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.pieces import linked_groups
from toothstudio.training.recipe import Sample

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 12
_FEWEST_COMMON_TEETH = 8
_SAME_VOLUME = 0.04

Patients = list[list[Sample]]


def split_by_patient(samples: list[Sample], pattern: str | None) -> tuple[Patients, Patients]:
    """Those to learn from, and those held out. The choice follows the content, so it can be repeated."""
    names = [_patient_in(sample.name, pattern) if pattern else index for index, sample in enumerate(samples)]
    images = [sample.key.partition("-")[0] for sample in samples]
    links = [
        (a, b)
        for a, b in combinations(range(len(samples)), 2)
        if names[a] == names[b] or images[a] == images[b] or _same_teeth(samples[a], samples[b])
    ]
    groups = linked_groups(len(samples), np.array(links, int).reshape(-1, 2))
    patients = [[samples[index] for index in np.flatnonzero(groups == group)] for group in np.unique(groups)]
    patients.sort(key=lambda scans: min(scan.key for scan in scans))
    held = [scans for scans in patients if any(scan.for_testing for scan in scans)]
    held = held or patients[: min(math.ceil(_HELD_OUT_SHARE * len(patients)), _MOST_HELD_OUT)]
    if len(held) == len(patients):
        raise InputError(
            "Training needs two patients or more: one to learn from, and another to be tested on. "
            "Scans with the same teeth count as one patient."
        )
    return [scans for scans in patients if not any(scans is other for other in held)], held


def _patient_in(name: str, pattern: str) -> str:
    if not (found := re.search(pattern, name)):
        raise InputError(f"The patient pattern finds nothing in the name {name}.")
    return found[0]


def _same_teeth(first: Sample, second: Sample) -> bool:
    """A case cannot say whose it is, but teeth keep their sizes from one visit to the next."""
    a, b = first.tooth_volumes, second.tooth_volumes
    if len(common := a.keys() & b.keys()) < _FEWEST_COMMON_TEETH:
        return False
    ratios = np.log([a[number] / b[number] for number in common])
    # Another scanner or labeller makes all teeth a little larger or smaller.
    usual = np.clip(np.median(ratios), -2 * _SAME_VOLUME, 2 * _SAME_VOLUME)
    return bool(np.quantile(np.abs(ratios - usual), 0.8) < _SAME_VOLUME)
