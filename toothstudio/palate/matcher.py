"""The "matches" stage: LoFTR joins keyframes that flow cannot, round the loop and across a jerk."""

from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree

from toothstudio.case.stage import Findings, StageContext
from toothstudio.devices import on_best_device, side_by_side
from toothstudio.palate.flow import MIN_CORRELATION, grid, holds, mended, refined
from toothstudio.palate.keyframes import Keyframe, read_keyframes
from toothstudio.palate.matcher_network import Matcher
from toothstudio.palate.retrieval import candidates, global_descriptors, sequential_partners, with_retrieved
from toothstudio.palate.scene import homogeneous
from toothstudio.palate.texture import STRIDE
from toothstudio.palate.tracks import TRACKS_FILE, Matches, anchored_tracks

_MIN_MATCHES = 30
_NEIGHBOURS = 8
_TRACKS_EACH = 200


def match_pairs(context: StageContext, *, weights: Path) -> Findings:
    """Writes tracks in the form of the "tracks" stage's."""
    film, keyframes = read_keyframes(context.case)
    followed = np.isfinite(np.load(context.case.stage_folder("tracks") / TRACKS_FILE)[..., 0])
    around = sequential_partners(followed, film.is_photos)
    anchors = list(around)
    looked_at = sorted({*candidates(len(keyframes), film.is_photos), *anchors}.union(*around.values()))

    def match_on(device: torch.device) -> Findings:
        matcher = Matcher(weights, keyframes, device)
        cells = list(side_by_side(matcher.cells, looked_at))
        descriptors = dict(zip(looked_at, global_descriptors(cells), strict=True))
        partners = {anchor: with_retrieved(anchor, around[anchor], descriptors) for anchor in anchors}

        def laid(pair: tuple[int, int]) -> Matches:
            anchor, other = pair
            pixels = _coherent(matcher.match(anchor, other))
            if len(pixels) < _MIN_MATCHES:
                return {}
            match, correlation = _polished(keyframes[anchor], keyframes[other], pixels)
            believed = holds(keyframes[anchor], correlation > MIN_CORRELATION)
            return {other: (match, correlation - MIN_CORRELATION)} if believed else {}

        pairs = [(anchor, other) for anchor in anchors for other in partners[anchor]]
        matches: dict[int, Matches] = {anchor: {} for anchor in anchors}
        for place, found in enumerate(side_by_side(laid, pairs)):
            matches[pairs[place][0]] |= found
            context.report(0.3 + 0.7 * (place + 1) / len(pairs))
        tracks = np.concatenate([anchored_tracks(keyframes, *each, _TRACKS_EACH) for each in matches.items()])
        np.save(context.output / TRACKS_FILE, tracks)
        return {"pairs": len(pairs), "joined": sum(map(len, matches.values())), "tracks": len(tracks)}

    return on_best_device(match_on)


def _coherent(pixels: np.ndarray) -> np.ndarray:
    """The matches that move as those beside them do, to within the gap between two of them."""
    if len(pixels) < _MIN_MATCHES:
        return pixels
    starts = homogeneous(pixels[:, 0])
    motion = pixels[:, 1] - starts @ np.linalg.lstsq(starts, pixels[:, 1], rcond=None)[0]
    gaps, near = KDTree(pixels[:, 0]).query(pixels[:, 0], _NEIGHBOURS + 1)
    stray = np.linalg.norm(motion - np.median(motion[near[:, 1:]], axis=1), axis=1)
    return pixels[stray < gaps[:, 1].min() / 2]


def _polished(first: Keyframe, second: Keyframe, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LoFTR saw small pictures. From its matches, the full ones are laid over each other and correlated."""
    nodes = grid(first.mask.shape)
    columns, rows = np.clip(pixels[:, 0] // STRIDE, 0, np.array(nodes.shape[1::-1]) - 1).astype(int).T
    match, known = np.zeros_like(nodes), np.zeros(nodes.shape[:2], np.float32)
    match[rows, columns] = nodes[rows, columns] + pixels[:, 1] - pixels[:, 0]
    known[rows, columns] = 1
    return refined(first.texture.level, second, mended(match, known, sigma=2.5), (2, 1, 1))
