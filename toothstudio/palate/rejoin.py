"""Bringing back keyframes that a jerk or a glove cut off, by finding the known surface in them."""

from dataclasses import replace

import cv2
import numpy as np

from toothstudio.palate.colmap import adjusted, located
from toothstudio.palate.flow import MIN_CORRELATION, refined, rough_match, sample
from toothstudio.palate.keyframes import Film, Keyframe
from toothstudio.palate.scene import Scene, unit, views_of
from toothstudio.palate.texture import STRIDE, blur

_MIN_POINTS = 40
_MAX_ERROR_PIXELS = 2.5
_PARTNERS = 3
_MAX_ROUNDS = 16


def rejoined(scene: Scene, tracks: np.ndarray, keyframes: list[Keyframe], film: Film) -> Scene:
    """With every keyframe that can be placed. `tracks` give new points as the scene grows round a corner."""
    thumbnails = np.array([_thumbnail(keyframe) for keyframe in keyframes])
    numbers = np.arange(len(keyframes))
    # Partners are tried in order of likeness, but the neighbours in time come first.
    likeness = thumbnails @ thumbnails.T + (np.abs(numbers - numbers[:, None]) == 1)
    tried: set[tuple[int, int]] = set()
    links = tracks[:0]
    for _ in range(_MAX_ROUNDS):
        before, poses, sightings = scene.posed, scene.poses.copy(), scene.tracks.copy()
        for number in np.setdiff1d(numbers, before).tolist():
            for partner in before[np.argsort(-likeness[number, before])[:_PARTNERS]].tolist():
                if (partner, number) not in tried:
                    tried.add((partner, number))
                    if found := _place(scene, keyframes, film, partner, number):
                        poses[number], sightings[:, number] = found
                        break
        grown = replace(scene, poses=poses, tracks=sightings)
        if len(grown.posed) == len(before):
            break
        links = np.concatenate([links, _some(sightings[grown.seen.sum(1) > scene.seen.sum(1)], 200)])
        grown = _fitting(
            grown.with_tracks(np.concatenate([links, _some(tracks, 2500)])), 2 * _MAX_ERROR_PIXELS
        )
        scene = _fitting(adjusted(grown, film, iterations=5, pixels=1.0), _MAX_ERROR_PIXELS)
    return scene


def _place(
    scene: Scene, keyframes: list[Keyframe], film: Film, partner: int, number: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """A keyframe's pose and its pixel for each point, if enough of what `partner` shows is found in it."""
    known, new = views_of(scene, keyframes)[partner], keyframes[number]
    rows = scene.points_near(partner)
    match, correlation = refined(
        known.keyframe.texture.levels, new, rough_match(known.keyframe, new), (2, 2, 1, 1, 1)
    )
    where = known.project(scene.points[rows])[0][None]
    found = sample(correlation, where, STRIDE)[0] > MIN_CORRELATION
    rows, pixels = rows[found], sample(match, where, STRIDE)[0][found] + new.origin
    if len(rows) < max(_MIN_POINTS, 0.2 * len(found)):
        return None
    pose, fits = located(scene, film, scene.points[rows], pixels, _MAX_ERROR_PIXELS)
    if fits.sum() < max(_MIN_POINTS, 0.5 * len(rows)):
        return None
    sightings = np.full((len(scene.points), 2), np.nan)
    sightings[rows[fits]] = pixels[fits]
    return pose, sightings


def _fitting(scene: Scene, pixels: float) -> Scene:
    return scene.keeping(scene.errors() < pixels)


def _some(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[:: len(rows) // count + 1]


def _thumbnail(keyframe: Keyframe) -> np.ndarray:
    pattern = blur(keyframe.texture.levels[-1][..., 0], 2)
    return unit(cv2.resize(pattern, (24, 24), interpolation=cv2.INTER_AREA).ravel())
