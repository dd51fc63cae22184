"""Growing a sound set of cameras to the rest of the clip, through the tracks that they share with it."""

from dataclasses import replace

import numpy as np

from toothstudio.palate.colmap import adjusted, located
from toothstudio.palate.keyframes import Film
from toothstudio.palate.scene import Scene
from toothstudio.palate.soundness import widest_angles

_MIN_POINTS = 25
_MIN_FITTING = 0.5
_MAX_ERROR_PIXELS = 3.0
_MIN_DEGREES = 4
_ADJUSTED_TRACKS = 1500


def rejoined(scene: Scene, tracks: np.ndarray, film: Film) -> Scene:
    """With every keyframe that can be placed. Each round's cameras give new points for the next."""
    seen = np.isfinite(tracks[..., 0])
    for _ in range(len(scene.poses)):
        points, firm = _firm_points(scene, tracks)
        poses = scene.poses.copy()
        for view in np.setdiff1d(np.arange(len(poses)), scene.posed).tolist():
            rows = np.flatnonzero(firm & seen[:, view])
            if len(rows) >= _MIN_POINTS:
                pose, fits = located(scene, film, points[rows], tracks[rows, view], _MAX_ERROR_PIXELS)
                if fits.sum() >= max(_MIN_POINTS, _MIN_FITTING * len(rows)):
                    poses[view] = pose
        grown = replace(scene, poses=poses)
        if len(grown.posed) == len(scene.posed):
            break
        grown = grown.with_tracks(some(tracks, _ADJUSTED_TRACKS))
        grown = grown.keeping(grown.errors() < 2 * _MAX_ERROR_PIXELS)
        scene = adjusted(grown, film, iterations=8, pixels=1.0)
    return scene


def some(tracks: np.ndarray, count: int) -> np.ndarray:
    return tracks[:: len(tracks) // count + 1]


def _firm_points(scene: Scene, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point for each track, and whether the cameras so far agree on it from far enough apart."""
    known = scene.triangulated(tracks)
    fitting = (known.errors() < _MAX_ERROR_PIXELS).sum(1)
    agreed = fitting >= np.maximum(2, 0.8 * known.seen.sum(1))
    return known.points, agreed & (widest_angles(known) > _MIN_DEGREES)
