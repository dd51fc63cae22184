"""The shape prior's two stages: it rejects noisy sparse points, and later names and filters the dense ones.

The prior knows only generated clefts, so it overrules a measurement only where the views are in doubt.
"""

from pathlib import Path

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.anatomy import Anatomy, Landmarks
from toothstudio.palate.cloud import read_cloud
from toothstudio.palate.prior_fit import NotAlignedError, fit_prior
from toothstudio.palate.prior_network import ShapePrior
from toothstudio.palate.scene import Scene, read_scene
from toothstudio.weights import keep_weights

KEPT_FILE = "kept.npy"
_MANY_VIEWS = 8
_USUAL_ERROR = 1.5
"""A point's error in the pictures, over the median point's, up to which its views agree."""
_CONFIDENT = 0.5


def reject_points(context: StageContext, *, models: Path | None) -> Findings:
    """Marks the sparse points that `cameras.solve_again` keeps."""
    keep_weights([ShapePrior.NAME], models, context.output)
    scene = read_scene(context.case.stage_folder("cameras"))
    viewpoints = scene.seen @ np.nan_to_num(scene.centres) / scene.seen.sum(1, keepdims=True)
    try:
        fit = fit_prior(scene.points, unit_vectors(viewpoints - scene.points), models=models)
        aligned, kept = True, fit.tissue(scene.points) | _agreed_on(scene)
    except NotAlignedError:
        aligned, kept = False, np.ones(len(scene.points), bool)
    np.save(context.output / KEPT_FILE, kept)
    return {"aligned": aligned, "removed_share": round(float(1 - kept.mean()), 4)}


def find_anatomy(context: StageContext, *, landmarks: Landmarks) -> Findings:
    cloud = read_cloud(context.case)
    points, normals, kept = cloud.points, cloud.normals, cloud.confidence > _CONFIDENT
    try:
        fit = fit_prior(points, normals, landmarks, context.case.stage_folder("prior"))
        # The dense stage makes a sheet even where it guesses, so that alone does not vouch for a point.
        doubtful = ~kept & fit.tissue(points)
        kept[doubtful] = fit.explains(points[doubtful])
        anatomy = Anatomy(kept, fit.frame, fit.crest, fit.crest_part, fit.cleft, fit.misfit, fit.side)
    except NotAlignedError:
        anatomy = Anatomy.unknown(len(points))
    anatomy.save(context.output)
    return {
        "aligned": anatomy.aligned,
        "by_landmarks": bool(landmarks),
        "cleft": anatomy.cleft,
        "side": anatomy.side,
        "misfit": round(anatomy.misfit, 3) if anatomy.aligned else None,
        "removed_share": round(float(1 - anatomy.kept.mean()), 4),
    }


def _agreed_on(scene: Scene) -> np.ndarray:
    """The points that many views, from about as many sides as usual, place as sharply as the rest."""
    views, errors = scene.seen.sum(1), np.sqrt(np.nanmean(scene.errors() ** 2, axis=1))
    mean_sight = scene.seen @ np.nan_to_num(scene.directions) / views[:, None]
    sweep = np.sqrt(np.maximum(1 - np.square(mean_sight).sum(1), 0))
    sharp = errors <= _USUAL_ERROR * np.median(errors)
    return sharp & (views >= _MANY_VIEWS) & (sweep >= np.median(sweep) / 2)
