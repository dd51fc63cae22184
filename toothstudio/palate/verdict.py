"""Whether a clip measured the gum ridges well enough for a plate, and if not, how to film it again."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.case.folder import Case
from toothstudio.case.stage import Findings
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.origin import SEEN
from toothstudio.geometry.pieces import directed_edges, linked_groups, with_faces
from toothstudio.palate import advice
from toothstudio.palate.anatomy import PARTS, UNSURE, Anatomy, read_anatomy

_REACH = 1.0
"""How far from seen surface the expected crest may lie, in the scene's units, which are near millimetres."""
_MOST_UNSEEN = 0.15
_TURN_IN = ((0, 8), (3, 0))
"""Distances from a crest's back end, and how far inside the expected crest the true one may lie there."""
_SHORTEST_SEGMENT = 20
_WORST_ERROR = 0.2
"""Expected on the ridges. The limit that it guards is a true mean error of 0.3 mm."""
_WORST_FLATTENING = 0.08


def judge(case: Case, mesh: Mesh, cleft: str | None = None, flattening: float = 0) -> Findings:
    """`cleft` is the type that the user stated, and `flattening` how far smoothing moved the ridges.

    A surface made without the prior is not "judged".
    """
    if "anatomy" not in case.record.stages:
        return {"judged": False, "passed": False, "unseen": [], "cleft": UNSURE, "text": advice.NOT_JUDGED}
    anatomy = read_anatomy(case)
    unseen = _unseen_parts(anatomy, mesh) if anatomy.aligned else []
    error = _expected_error(mesh) if anatomy.aligned else None
    faults = {
        advice.RIDGES_NOT_FOUND: not anatomy.aligned,
        advice.wrong_side(anatomy.side, cleft): anatomy.contradicts(cleft),
        advice.film_unseen(unseen): bool(unseen),
        advice.TOO_ROUGH: error is not None and error > _WORST_ERROR,
        advice.TOO_SMOOTH: flattening > _WORST_FLATTENING,
    }
    text = " ".join(text for text, fault in faults.items() if fault)
    return {
        "judged": True,
        "passed": not text,
        "unseen": unseen,
        "expected_error_mm": error,
        "cleft": anatomy.cleft,
        "text": text or advice.PASSED,
    }


def _expected_error(mesh: Mesh) -> float:
    errors = mesh.attributes["error"][mesh.attributes["ridge"] > 0]
    return round(float(np.median(errors)), 3)


def _unseen_parts(anatomy: Anatomy, mesh: Mesh) -> list[str]:
    """A tuberosity may turn inwards more than the prior expects, but must be seen as far back and as high."""
    crest, left = anatomy.crest, anatomy.frame[0]
    from_end = np.linalg.norm(crest[:, None] - crest[[0, -1]], axis=2).min(1)
    inwards = np.outer(np.interp(from_end, *_TURN_IN) * np.sign((crest.mean(0) - crest) @ left), left)
    places = crest + np.linspace(0, 1, 7)[:, None, None] * inwards
    seen = with_faces(mesh, mesh.faces[(mesh.attributes["origin"] == SEEN)[mesh.faces].all(1)])
    distances, nearest = KDTree(seen.vertices).query(places)
    at_the_back = np.isin(anatomy.crest_part, (PARTS[0], PARTS[-1]))
    gaps = np.where(at_the_back & _on_islands(seen, anatomy.frame[1])[nearest], np.inf, distances).min(0)
    parts = {part: gaps[anatomy.crest_part == part] for part in PARTS}
    return [part for part, own in parts.items() if np.sum(own > _REACH) > _MOST_UNSEEN * len(own)]


def _on_islands(seen: Mesh, forward: np.ndarray) -> np.ndarray:
    """A still, pink fingertip is measured as well as gum, but joins no seen surface and is too short."""
    pieces, along = linked_groups(len(seen.vertices), directed_edges(seen.faces)), seen.vertices @ forward
    backs, fronts, *_ = ndimage.extrema(along, pieces, np.arange(pieces.max() + 1))
    return (fronts - backs < _SHORTEST_SEGMENT)[pieces]
