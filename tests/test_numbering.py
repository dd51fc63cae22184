"""Numbering, on the simulator's dentitions with a detector that is unsure of each tooth's position."""

import numpy as np
import pytest

from toothstudio.teeth.anatomy import PRIMARY, fdi_number
from toothstudio.teeth.numbering import Evidence, number_teeth
from toothstudio.training.dentition import random_dentition


def evidence(tooth, believed=None, vagueness=0.6):
    position = np.exp(-0.5 * ((np.arange(1, 9) - (believed or tooth.position)) / vagueness) ** 2)
    crown = tooth.tip + 3 * tooth.frame[:, 2] + [40, -70, 300]
    left = 1 / (1 + np.exp(-tooth.tip[0] / 2))
    return Evidence(crown, float(tooth.jaw == "upper"), left, np.r_[position / position.sum(), 0])


def mouth(seed=0):
    teeth = random_dentition(np.random.default_rng(seed), healthy=True).placements
    return {fdi_number(tooth.jaw == "upper", tooth.left, tooth.position): tooth for tooth in teeth}


def numbers(teeth):
    return [number.fdi for number in number_teeth(teeth)]


@pytest.mark.parametrize("seed", range(20))
def test_teeth_in_any_order_keep_their_numbers_whichever_others_are_missing(seed):
    teeth = mouth(seed)
    rng = np.random.default_rng(seed)
    present = rng.permutation(list(teeth))[: rng.integers(12, 29)].tolist()
    assert numbers([evidence(teeth[fdi]) for fdi in present]) == present


def test_a_gap_outweighs_a_second_molar_that_looks_like_a_first():
    teeth = mouth()
    del teeth[36]
    seen = [evidence(tooth, believed=6.3 if fdi == 37 else None) for fdi, tooth in teeth.items()]
    assert numbers(seen) == list(teeth)


def test_neighbours_correct_a_misjudged_tooth():
    teeth = mouth()
    assert numbers([evidence(tooth, 5 if fdi == 24 else None) for fdi, tooth in teeth.items()]) == list(teeth)


def test_one_side_of_one_jaw_is_numbered():
    teeth = mouth()
    assert numbers([evidence(teeth[fdi]) for fdi in (47, 45, 46, 44)]) == [47, 45, 46, 44]


def test_a_lone_tooth_is_not_numbered():
    assert numbers([evidence(mouth()[36])]) == [None]


def test_a_primary_tooth_is_not_forced_into_a_place():
    teeth = mouth()
    seen = {fdi: evidence(tooth) for fdi, tooth in teeth.items()}
    seen[35] = Evidence(seen[35].crown, 0.0, 1.0, np.eye(PRIMARY)[-1] * 0.9 + 0.01)
    assert numbers(list(seen.values())) == [None if fdi == 35 else fdi for fdi in teeth]


@pytest.mark.parametrize("seed", range(10))
def test_no_number_is_given_twice_even_with_extra_teeth(seed):
    teeth = list(mouth(seed).values())
    extras = [teeth[index] for index in np.random.default_rng(seed).choice(len(teeth), 3)]
    given = [fdi for fdi in numbers([evidence(tooth) for tooth in teeth + extras]) if fdi]
    assert len(given) == len(set(given)) >= 25
