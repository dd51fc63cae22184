"""Moving a rough surface until all the views agree with it. Loads torch.

The mucosa's pattern fixes the broad shape, but is too faint for fine relief. The torch's shading gives that,
but drifts over long distances and cannot measure a step. One least-squares problem holds both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from toothstudio.geometry.vectors import dot, unit_vectors
from toothstudio.palate.evidence import Evidence, exposure_of, gather
from toothstudio.palate.lighting import Lighting, fit_lighting
from toothstudio.palate.pictures import Pictures
from toothstudio.palate.sheet import Sheet
from toothstudio.progress import Report

_SCATTER = 0.4
"""How far light spreads under the mucosa, in the scene's units. Shading shows the normals blurred by it."""
_OVERSHOOT = 1.5
"""Noise in the pattern's gradient makes a plain Gauss-Newton step too short."""
_SHADING = 50.0
_TILT_DAMPING = 0.01
_SLIP = 0.15
"""The misfit of slope beyond which shading lets go."""
_EDGE = 0.08
"""The change of log brightness in one unit that suggests a step."""
_EXPLAINED = (0.15, 0.5)
"""Shares of the change in brightness that the shape must explain for shading to count at all, and in full."""
_STIFFNESS, _UNSHADED_STIFFNESS = 3.0, 100.0
_CREASE = 0.5
"""The curvature above which the surface is taken to have a crease."""
_FADE = 0.05
"""Of relief finer than shading shows, at each step, so that noise does not build up."""
_FOLD = 0.6
"""The cosine between a normal and those around it, below which the surface has folded."""
_LIGHTING_POINTS = 2500


@dataclass(frozen=True, eq=False)
class _Term:
    """Normal equations for each vertex's move."""

    matrix: csr_array
    right: np.ndarray


def refine(
    sheet: Sheet, pictures: Pictures, steps: int, lighting: Lighting | None, report: Report
) -> Lighting:
    """Moves the sheet. The lighting is fitted on from an earlier one, if there is one."""
    few = slice(0, None, len(sheet.points) // _LIGHTING_POINTS + 1)
    for number in range(steps):
        soft = soft_normals(sheet)
        if number % 3 == 0:
            exposure = exposure_of(pictures, sheet.points, soft, sheet.spacing)
            fitted = lighting = fit_lighting(
                pictures, sheet.points[few], soft[few], exposure[:, few], lighting
            )
        say = float(np.interp(fitted.explained, _EXPLAINED, (0, 1)))
        _step(sheet, gather(pictures, fitted, sheet.points, soft, exposure), soft, say)
        report((number + 1) / steps)
    return fitted


def soft_normals(sheet: Sheet) -> np.ndarray:
    return unit_vectors(sheet.blurred(sheet.normals, _SCATTER))


def _step(sheet: Sheet, evidence: Evidence, soft: np.ndarray, say: float) -> None:
    """Vertices move along the `soft` normals, which cross less often than the true ones."""
    bonds = _bonds(sheet, evidence)
    bonded = sheet.blurred(sheet.edge_means(bonds), 0.2)
    trust = say * evidence.shading.definiteness(_TILT_DAMPING)
    terms = (
        _pattern_term(evidence, bonded**0.3),
        _shading_term(sheet, evidence, soft, bonds * np.minimum(trust[sheet.starts], trust[sheet.ends])),
        _bending_term(sheet, _STIFFNESS * bonded + _UNSHADED_STIFFNESS * (1 - say)),
    )
    moves = sheet.solve(sum(term.matrix for term in terms), np.sum([term.right for term in terms], axis=0))
    sheet.place(sheet.points + soft * np.clip(moves, -0.8 * sheet.spacing, 0.8 * sheet.spacing)[:, None])
    # Where the walls of a groove meet, they would pass through each other and swell into a blister.
    folded = (3 * (_FOLD - dot(sheet.normals, soft))).clip(0, 1)
    sheet.relax(np.minimum(2 * sheet.blurred(folded, sheet.spacing), 1))


def _bonds(sheet: Sheet, evidence: Evidence) -> np.ndarray:
    """For each edge, 1 on even ground, and little where it runs steeply or from light to dark: a step."""
    start, end = sheet.starts, sheet.ends
    sight = unit_vectors(evidence.sight.take(start, 0) + evidence.sight.take(end, 0))
    level = np.maximum(1 - dot(sight, sheet.spans) ** 2 / (sheet.squares + 1e-6), 0.1)
    contrast = (evidence.brightness[start] - evidence.brightness[end]) / (sheet.spacing * _EDGE)
    return level / (1 + np.minimum(contrast**2, 30))


def _pattern_term(evidence: Evidence, weights: np.ndarray) -> _Term:
    """A little damping is added, which holds what no view sees."""
    matrix = diags_array(weights * evidence.firmness / _OVERSHOOT + np.float32(0.5), format="csr")
    return _Term(matrix, weights * evidence.pull)


def _shading_term(sheet: Sheet, evidence: Evidence, ways: np.ndarray, weights: np.ndarray) -> _Term:
    """Each edge should lie square to the normals that would explain the brightness at its ends."""
    slopes = evidence.shading.slopes(_TILT_DAMPING)
    tilts = np.einsum("ap,apc->pc", slopes / np.hypot(1, 2 * np.hypot(*slopes)), evidence.tangents)
    wanted = unit_vectors(sheet.normals + tilts + _FADE * (ways - sheet.normals))
    normals = unit_vectors(wanted.take(sheet.starts, 0) + wanted.take(sheet.ends, 0))
    rise, square = dot(normals, sheet.spans), sheet.spacing**2
    weights = weights * (_SHADING / square) / (1 + rise**2 / (sheet.squares + 0.1 * square) / _SLIP**2)
    own, other = (dot(normals, ways.take(each, 0)) for each in (sheet.starts, sheet.ends))
    diagonal, right = (sheet.on_edges(weights * own * each).sum(1) for each in (own, rise))
    return _Term(diags_array(diagonal) - sheet.on_edges(weights * own * other), right)


def _bending_term(sheet: Sheet, stiffness: np.ndarray) -> _Term:
    bends = dot(sheet.umbrella(), sheet.normals)
    curvature = 4 * sheet.blurred(bends, 0.3) / sheet.spacing**2
    weights = stiffness * sheet.inner / sheet.spacing**4 / np.hypot(1, curvature / _CREASE)
    weighted = sheet.laplacian.T @ diags_array(weights)
    return _Term(csr_array(weighted @ sheet.laplacian), -(weighted @ bends))
