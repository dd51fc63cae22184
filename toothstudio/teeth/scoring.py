"""How well found teeth agree with labelled ones. Matching and the F1 scores are as in ToothSeg's code."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from toothstudio.geometry.volume import Volume
from toothstudio.teeth.anatomy import FDI_NUMBERS
from toothstudio.teeth.solids import label_masks, points_inside

_LEAST_DICE = 0.1


class Match(Struct, frozen=True):
    """A labelled tooth and the found one that is taken for it, by their labels. Either may be 0, for none."""

    true: int
    found: int
    dice: float = 0.0
    surface_mm: float | None = None
    hd95_mm: float | None = None


class Marks(Struct, frozen=True):
    """Of one scan. `theirs` are another program's."""

    ours: list[Match]
    theirs: list[Match] | None
    turned: bool
    refused: bool


class Scores(Struct, frozen=True):
    """A figure is None if there was nothing to measure."""

    scans: int
    teeth: int
    detection_f1: float | None
    numbering_f1: float | None
    """The mean over the FDI numbers that occur in the labels."""
    dice: float | None
    """The mean over the teeth that were found."""
    dice_all: float | None
    """With 0 for each missed or false tooth."""
    surface_mm: float | None
    """The mean distance, both ways, between the edge voxels of a found tooth and of its label."""
    hd95_mm: float | None


def matched(truth: Volume, found: np.ndarray) -> list[Match]:
    """Both are uint8 on one grid, with a value for each tooth."""
    some = np.nonzero((truth.voxels > 0) | (found > 0))
    pairs = 256 * truth.voxels[some].astype(int) + found[some]
    shared = np.bincount(pairs, minlength=256**2).reshape(256, 256)
    dice = 2 * shared / np.maximum(shared.sum(1)[:, None] + shared.sum(0), 1)
    dice[0] = dice[:, 0] = dice[dice < _LEAST_DICE] = 0
    partners = {int(a): int(b) for a, b in zip(*linear_sum_assignment(-dice), strict=True) if dice[a, b]}
    labelled, ours = label_masks(truth), label_masks(Volume(found, truth.affine))
    return [
        *(Match(a, b, float(dice[a, b]), *_distances(labelled[a], ours[b])) for a, b in partners.items()),
        *(Match(missed, 0) for missed in labelled if missed not in partners),
        *(Match(0, false) for false in ours if false not in partners.values()),
    ]


def scores_of(scans: Sequence[Sequence[Match]]) -> Scores:
    matches = [match for scan in scans for match in scan]
    pairs = [match for match in matches if match.true and match.found]
    true, found = np.reshape([(match.true, match.found) for match in matches], (-1, 2)).T
    by_number = [
        2 * ((true == n) & (found == n)).sum() / ((true == n).sum() + (found == n).sum())
        for n in FDI_NUMBERS.intersection(true.tolist())
    ]
    return Scores(
        len(scans),
        int(np.count_nonzero(true)),
        round(2 * len(pairs) / (len(matches) + len(pairs)), 4) if matches else None,
        _mean(by_number),
        _mean([match.dice for match in pairs]),
        _mean([match.dice for match in matches]),
        _mean([match.surface_mm for match in pairs]),
        _mean([match.hd95_mm for match in pairs]),
    )


def _mean(values: list) -> float | None:
    return round(float(np.mean(values)), 4) if values else None


def _distances(first: Volume, second: Volume) -> tuple[float, float]:
    a, b = (
        points_inside(Volume(mask.voxels & ~ndimage.binary_erosion(mask.voxels), mask.affine))
        for mask in (first, second)
    )
    distances = np.concatenate([KDTree(a).query(b)[0], KDTree(b).query(a)[0]])
    return float(distances.mean()), float(np.quantile(distances, 0.95))
