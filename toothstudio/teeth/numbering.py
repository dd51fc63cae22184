"""FDI numbers, by the cheapest way to seat each jaw's teeth, in order, in its sixteen places.

Costs are negative log chances. A place may stay empty, and a tooth may stay unnumbered.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toothstudio.teeth.anatomy import CROWN_WIDTH_MM, PRIMARY, arch_curve, fdi_number

# Places run from the right third molar to the left one.
_POSITIONS = np.r_[8:0:-1, 1:9]
_IS_LEFT = np.arange(16) >= 8

_UNNUMBERED_COST = 6.5
_EMPTY_PLACE_COST = 0.8
_CLOSED_GAP_COST = 2.0
_FEWEST_TO_NUMBER = 3
_LEAST_CONFIDENCE = 0.55


@dataclass(frozen=True)
class Evidence:
    """Where a tooth's crown is, and the chances that the detector gave it."""

    crown: np.ndarray
    upper: float
    left: float
    position: np.ndarray


@dataclass(frozen=True)
class Number:
    fdi: int | None
    confidence: float


def number_teeth(teeth: Sequence[Evidence]) -> list[Number]:
    """One for each tooth. No number is given twice, and none to a tooth with too few others to go by."""
    numbers = [Number(None, 0.0)] * len(teeth)
    for upper in (True, False):
        members = [index for index, tooth in enumerate(teeth) if (tooth.upper > 0.5) == upper]
        if members and len(teeth) >= _FEWEST_TO_NUMBER:
            for index, number in zip(members, _number_jaw([teeth[i] for i in members], upper), strict=True):
                numbers[index] = number
    return numbers


def _number_jaw(teeth: list[Evidence], upper: bool) -> list[Number]:
    widths = np.array(CROWN_WIDTH_MM["upper" if upper else "lower"])[_POSITIONS - 1]
    places = arch_curve(np.cumsum(widths) - widths / 2 - widths.sum() / 2, 21 if upper else 17)
    chances = np.array([t.position[_POSITIONS - 1] * np.where(_IS_LEFT, t.left, 1 - t.left) for t in teeth])
    crowns = np.array([tooth.crown for tooth in teeth])
    order = _along_arch(crowns, chances, places)
    seat = -np.log(chances[order] + 0.004)
    skip = np.minimum(_UNNUMBERED_COST, -np.log([teeth[i].position[PRIMARY - 1] + 1e-9 for i in order]))
    gaps = np.linalg.norm(crowns[order, None, :2] - crowns[None, order, :2], axis=-1)
    steps = _step_costs(gaps, widths, places)

    before = _cheapest_up_to(seat, skip, steps)
    after = _cheapest_up_to(seat[::-1, ::-1], skip[::-1], np.flip(steps).transpose(1, 0, 3, 2))[::-1, ::-1]
    seated = before + after - seat
    numbers = [Number(None, 0.0)] * len(teeth)
    for rank, index in enumerate(order):
        without = seat.copy()
        without[rank] = np.inf
        costs = np.r_[seated[rank], _cheapest(without, skip, steps)]
        odds = np.exp(costs.min() - costs)
        place, confidence = int(odds.argmax()), float(1 / odds.sum())
        if place < len(places) and confidence >= _LEAST_CONFIDENCE:
            numbers[index] = Number(fdi_number(upper, _IS_LEFT[place], int(_POSITIONS[place])), confidence)
    return numbers


def _along_arch(crowns: np.ndarray, chances: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Right to left, as seen from the tongue. The likely places show where that is when few teeth remain."""
    likely = (chances + 1e-6) @ places / (chances + 1e-6).sum(1, keepdims=True)
    x, y = (crowns[:, :2] - np.median(crowns[:, :2] - likely, axis=0) - [0, 30]).T
    return np.argsort(np.arctan2(x, -y))


def _step_costs(gaps: np.ndarray, widths: np.ndarray, places: np.ndarray) -> np.ndarray:
    """[i, j, a, b]: the cost of tooth i in place a and tooth j in place b, with none seated between."""
    gaps = gaps[..., None, None]
    touching = (widths[:, None] + widths) / 2
    usual = np.linalg.norm(places[:, None] - places, axis=-1)
    empty = np.arange(16) - np.arange(16)[:, None] - 1
    too_far = np.maximum(gaps - 1.12 * usual - 0.8, 0) / (1 + 0.03 * usual)
    too_near = np.maximum(0.7 * touching - gaps, 0) / 1.5
    # Neighbours drift into a gap, but seldom close it.
    closed = np.clip((0.9 * usual - gaps) / np.maximum(usual - touching, 1), 0, 1)
    costs = (
        too_far + too_near + empty * (_EMPTY_PLACE_COST / np.sqrt(empty.clip(1)) + _CLOSED_GAP_COST * closed)
    )
    return np.where(empty >= 0, costs, np.inf)


def _cheapest_up_to(seat: np.ndarray, skip: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """[j, b]: the least cost of teeth 0 to j, with j in place b."""
    best = np.empty_like(seat)
    for j in range(len(seat)):
        ways = [(best[i, :, None] + steps[i, j]).min(0) + skip[i + 1 : j].sum() for i in range(j)]
        best[j] = seat[j] + np.min([np.full(16, skip[:j].sum()), *ways], axis=0)
    return best


def _cheapest(seat: np.ndarray, skip: np.ndarray, steps: np.ndarray) -> float:
    best = _cheapest_up_to(seat, skip, steps).min(1)
    return min(skip.sum(), *(cost + skip[last + 1 :].sum() for last, cost in enumerate(best)))
