"""Checks on cameras. After a jerk or a change of lens, a mapper can place them and be wrong."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.advice import TOO_FEW_FRAMES, TOO_LITTLE_PARALLAX, TOO_SMALL, film_again
from toothstudio.palate.keyframes import MIN_KEYFRAMES
from toothstudio.palate.scene import Scene

_MIN_PARALLAX_DEGREES = 24
_COARSEST_DEPTH = 0.3
_MIN_SHARED = 25
_MIN_AGREEING = 0.75
_MIN_STILL = 0.6
_STRICT = 3
_SMEARED = 2.3
_ERROR_PIXELS = (1.0, 3.5)


def sound_part(scene: Scene) -> Scene:
    """The largest set of cameras that agree with each other, with the observations that they explain.

    Two cameras agree when most of the points followed from one to the other land where both expect them.
    A camera needs to agree with half of its neighbours: a few chance agreements do not hold it in.
    """
    if not len(scene.points):
        raise film_again(TOO_FEW_FRAMES)
    fits = _fitting(scene, _STRICT)
    shared, agreeing = (flags.T.astype(np.float32) @ flags.astype(np.float32) for flags in (scene.seen, fits))
    neighbours = (shared >= _MIN_SHARED) & ~np.eye(len(shared), dtype=bool)
    # Points on a lip fit no cameras, so each pair is held to what the better pairs reach.
    usual = np.quantile(agreeing[neighbours] / shared[neighbours], 0.75) if neighbours.any() else 1
    agree = neighbours & (agreeing >= _MIN_AGREEING * max(usual, _MIN_STILL) * shared)
    sound = (agree.sum(1) >= 2) & ((shared * agree).sum(1) >= 0.5 * (shared * neighbours).sum(1))
    sound &= _sharp(scene)
    _, parts = connected_components(agree & sound & sound[:, None])
    views = np.flatnonzero(parts == np.bincount(parts).argmax())
    if len(views) < MIN_KEYFRAMES:
        raise film_again(TOO_FEW_FRAMES)
    return still_part(scene.with_views(views), _STRICT)


def still_part(scene: Scene, medians: float = 2 * _STRICT) -> Scene:
    """Without stray sightings, and without points that move on their own, of which a few always fit."""
    fits = _fitting(scene, medians)
    return scene.keeping(fits & (fits.sum(1) >= _MIN_STILL * scene.seen.sum(1))[:, None])


def _sharp(scene: Scene) -> np.ndarray:
    """A smeared keyframe still matches, but so loosely that its camera can be degrees out."""
    errors = np.ma.median(np.ma.masked_invalid(scene.errors()), axis=0)
    return np.ma.filled(errors < _SMEARED * np.ma.median(errors), False)


def _fitting(scene: Scene, medians: float) -> np.ndarray:
    errors = scene.errors()
    return errors < np.clip(medians * np.nanmedian(errors), *_ERROR_PIXELS) if len(errors) else scene.seen


def widest_angles(scene: Scene) -> np.ndarray:
    """For each point, about the most degrees between two of its sightings."""
    rays = np.nan_to_num(unit_vectors(scene.centres - scene.points[:, None])) * scene.seen[..., None]
    farthest = rays.sum(1)
    for _ in range(2):  # The ray farthest from the mean, then the ray farthest from that.
        cosines = np.where(scene.seen, np.einsum("pki,pi->pk", rays, unit_vectors(farthest)), 1)
        farthest = rays[np.arange(len(rays)), cosines.argmin(1)]
    return np.degrees(np.arccos(np.clip(cosines.min(1), -1, 1)))


def parallax_degrees(scene: Scene) -> float:
    """The widest angle between two sightings of a point, which a quarter of the points exceed."""
    return float(np.quantile(widest_angles(scene), 0.75))


def require_parallax(scene: Scene, degrees: float = _MIN_PARALLAX_DEGREES) -> None:
    if parallax_degrees(scene) < degrees:
        raise film_again(TOO_LITTLE_PARALLAX)


def depth_resolution(scene: Scene) -> float:
    """The change of depth that moves a point by one pixel between its two farthest views.

    In the scene's units, which are near millimetres. On simulated clips the ridges' error is of this size.
    """
    distance = np.nanmedian(np.linalg.norm(scene.centres - np.median(scene.points, axis=0), axis=1))
    return float(distance / scene.lens[0, 0] / np.sin(np.radians(min(parallax_degrees(scene), 90))))


def require_resolution(scene: Scene) -> None:
    if depth_resolution(scene) > _COARSEST_DEPTH:
        raise film_again(TOO_SMALL)


def turned_inside_out(scene: Scene) -> Scene:
    """The scene with its relief reversed, which a narrow lens shows almost alike. It is a mirror image."""
    middle = np.median(scene.points, axis=0)
    reflection = _reflection(unit_vectors(np.nanmean(scene.directions, axis=0)))
    poses = scene.poses.copy()
    for view in scene.posed:
        rotation, shift = scene.poses[view, :, :3], scene.poses[view, :, 3]
        ahead = rotation @ middle + shift
        turned = _reflection(unit_vectors(ahead)) @ rotation @ reflection
        poses[view] = np.c_[turned, ahead - turned @ middle]
    return replace(scene, poses=poses, points=(scene.points - middle) @ reflection + middle)


def _reflection(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal)
