"""Locating the dentition in a scan, then each tooth in it, as knots of votes for a centre."""

from itertools import pairwise, product

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.volume import Volume
from toothstudio.progress import Report
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Detector
from toothstudio.teeth.votes import CELL_MM3, Ballot, Detection, poll

_TILE_MM = 130
_ARCH_REACH_MM = 30.0
_DENTITION_MM = np.array([85.0, 75.0, 50.0])
"""No tooth lies further than this from another, along each axis."""
_CONTEXT_MM = 22.0
_VOTE_RADIUS_MM = 1.8
_LEAST_SEPARATION_MM = 3.0
_LEAST_SUPPORT_MM3 = 35.0


def detect_teeth(scan: Volume, greys: GreyScale, detector: Detector, report: Report) -> list[Detection]:
    """Surest first. Some may be false, or a second find of one tooth."""
    bounds = _locate(scan, greys, detector, report)
    return [] if bounds is None else _knots(poll(scan, greys, detector, bounds))


def _locate(scan: Volume, greys: GreyScale, detector: Detector, report: Report) -> np.ndarray | None:
    """The box round the teeth, from one quick pass, so that spine and skull are not looked at again."""
    cuts = [np.linspace(low, high, int((high - low) / _TILE_MM) + 2) for low, high in scan.bounds.T]
    tiles = list(product(*map(pairwise, cuts)))
    knots = []
    for done, tile in enumerate(tiles):
        report(done / (len(tiles) + 1))
        knots += _knots(poll(scan, greys, detector, np.array(tile).T, twice=False))
    if not knots:
        return None
    centres = np.array([found.centre for found in knots])
    support = np.array([found.support_mm3 for found in knots])
    apart = np.abs(centres[:, None] - centres)
    heart = ((np.linalg.norm(apart, axis=-1) < _ARCH_REACH_MM) @ support**2).argmax()
    teeth = centres[(apart[heart] < _DENTITION_MM).all(1)]
    return np.clip([teeth.min(0) - _CONTEXT_MM, teeth.max(0) + _CONTEXT_MM], *scan.bounds)


def _knots(ballot: Ballot) -> list[Detection]:
    tree = KDTree(ballot.centres)
    support = tree.query_ball_point(ballot.centres, _VOTE_RADIUS_MM, return_length=True) * CELL_MM3
    free = support >= _LEAST_SUPPORT_MM3
    knots = []
    for seed in np.argsort(-support, kind="stable"):
        if free[seed]:
            found = ballot.tally(tree.query_ball_point(ballot.centres[seed], _VOTE_RADIUS_MM))
            free[tree.query_ball_point(found.centre, _LEAST_SEPARATION_MM)] = False
            knots.append(found)
    return knots
