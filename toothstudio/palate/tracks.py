"""The second stage: follow points of the mucosa from anchor keyframes into their neighbours."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.palate.flow import (
    MIN_CORRELATION,
    chained,
    grid,
    holds,
    inverted,
    mended,
    refined,
    rough_match,
)
from toothstudio.palate.keyframes import Keyframe, read_keyframes
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.texture import STRIDE
from toothstudio.progress import portion

TRACKS_FILE = "tracks.npy"
_ANCHOR_EVERY = 4
_REACH = 5
_LONGEST_GAP = 8
_TRACKS_EACH = 150

Matches = dict[int, tuple[np.ndarray, np.ndarray]]
"""By keyframe: an anchor's match, and each node's margin, which is above 0 where it was found."""


def track_points(context: StageContext) -> Findings:
    """Writes tracks × keyframes × 2 pixels of the working frame, NaN where a point was not seen."""
    film, keyframes = read_keyframes(context.case)
    in_parallel(lambda keyframe: keyframe.texture, keyframes)

    @cache
    def step(start: int, end: int) -> np.ndarray | None:
        pair = keyframes[start], keyframes[end]
        # Photos lie so far apart that each may show much that the other hides.
        if start > end and not film.is_photos and (forward := step(end, start)) is not None:
            return inverted(forward, pair[0].mask.shape)
        match, correlation = refined(pair[0].texture.level, pair[1], rough_match(*pair), (2, 2, 1, 1))
        return mended(match, correlation) if holds(pair[0], correlation > MIN_CORRELATION) else None

    def walk(anchor: int, others: Iterable[int]) -> Matches:
        """Chained steps only give a first guess. Each match is made with the anchor, so no drift adds up."""
        matches: Matches = {}
        last, guess = anchor, grid(keyframes[anchor].mask.shape)
        for other in others:
            if len(matches) == _REACH or abs(other - last) > _LONGEST_GAP:
                break
            if (onward := step(last, other)) is None:
                continue
            match, correlation = refined(
                keyframes[anchor].texture.level, keyframes[other], chained(guess, onward), (1, 1, 1)
            )
            if holds(keyframes[anchor], correlation > MIN_CORRELATION):
                matches[other] = match, correlation - MIN_CORRELATION
                last, guess = other, mended(match, correlation)
            elif abs(other - last) > 2:
                break
        return matches

    def tracks_from(anchor: int) -> np.ndarray:
        matches = walk(anchor, range(anchor + 1, len(keyframes))) | walk(anchor, range(anchor - 1, -1, -1))
        return anchored_tracks(keyframes, anchor, matches, _TRACKS_EACH)

    in_parallel(lambda end: step(end - 1, end), range(1, len(keyframes)), portion(context.report, 0, 0.6))
    every = 1 if film.is_photos or len(keyframes) < 20 else _ANCHOR_EVERY
    anchors = range(0, len(keyframes), every)
    tracks = np.concatenate(in_parallel(tracks_from, anchors, portion(context.report, 0.6, 1)))
    np.save(context.output / TRACKS_FILE, tracks)
    return {"tracks": len(tracks)}


def anchored_tracks(keyframes: Sequence[Keyframe], anchor: int, matches: Matches, count: int) -> np.ndarray:
    """`best_tracks`, with the anchor's own nodes as one more sighting."""
    own = keyframes[anchor]
    itself = grid(own.mask.shape), np.isfinite(own.texture.level(2)) - 0.5
    return best_tracks(keyframes, anchor, matches | {anchor: itself}, count)


def best_tracks(keyframes: Sequence[Keyframe], anchor: int, matches: Matches, count: int) -> np.ndarray:
    """About `count` tracks, spread evenly: of each part of the anchor, the node that matched best."""
    own = keyframes[anchor]
    nodes = grid(own.mask.shape)
    merit: np.ndarray = np.zeros(nodes.shape[:2])
    for _, margin in matches.values():
        merit += np.maximum(margin, 0)
    cell = max(2, round(np.sqrt(own.mask.sum() / count) / STRIDE))
    rows, columns = np.nonzero(merit)
    order = np.argsort(-merit[rows, columns])
    cells = rows // cell * nodes.shape[1] + columns // cell
    best = np.unique_all(cells[order]).indices
    chosen = rows[order[best]], columns[order[best]]
    tracks = np.full((len(best), len(keyframes), 2), np.nan, np.float32)
    for other, (match, margin) in matches.items():
        found = margin[chosen] > 0
        tracks[found, other] = match[chosen][found] + keyframes[other].origin
    return tracks[np.isfinite(tracks[..., 0]).sum(1) >= 3]
