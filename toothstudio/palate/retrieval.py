"""Which keyframes are worth matching: neighbours in time, and those that look alike."""

from collections.abc import Sequence

import numpy as np

from toothstudio.geometry.vectors import unit_vectors

_WORDS = 24
_ANCHORS = 5
_CANDIDATES = 15
"""Keyframes, at even steps, among which partners are retrieved. Each costs a look by the network."""
_MOST_BREAKS = 12
_MIN_SHARED = 40
_SEQUENTIAL = (-6, -3, -1, 1, 3, 6)
_RETRIEVED = 4
_APART = 4
"""Keyframes between two retrieved partners, so that they are not all of one moment."""


def global_descriptors(cells: Sequence[np.ndarray]) -> np.ndarray:
    """VLAD over each keyframe's local features, with words drawn from this clip. Rows have unit length."""
    pool = np.concatenate(cells)
    words = pool[np.random.default_rng(0).choice(len(pool), _WORDS)]

    def residuals(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest = np.eye(_WORDS, dtype=np.float32)[(features @ words.T - (words**2).sum(1) / 2).argmax(1)]
        counts = nearest.sum(0)[:, None]
        return nearest.T @ features - counts * words, counts

    for _ in range(5):
        total, counts = residuals(pool)
        words = words + total / np.maximum(counts, 1)
    return unit_vectors(np.array([unit_vectors(residuals(each)[0]).ravel() for each in cells]))


def sequential_partners(seen: np.ndarray, is_photos: bool) -> dict[int, list[int]]:
    """Each anchor, with the keyframes round it that flow may have failed to join to it.

    `seen` is tracks × keyframes. Anchors lie at even steps, and on both sides of each break in the tracks.
    """
    count = seen.shape[1]
    broken = np.flatnonzero((seen[:, 1:] & seen[:, :-1]).sum(0) < _MIN_SHARED)
    ends = np.union1d(broken, broken + 1)
    pool = candidates(count, is_photos)
    step = 2 if is_photos else max(len(pool) // _ANCHORS, 2)
    anchors = sorted({*pool[step // 2 :: step], *ends[:: len(ends) // _MOST_BREAKS + 1].tolist()})

    def around(anchor: int) -> list[int]:
        in_doubt = is_photos or (abs(ends - anchor) < max(_SEQUENTIAL)).any()
        return [anchor + away for away in _SEQUENTIAL if in_doubt and 0 <= anchor + away < count]

    return {anchor: around(anchor) for anchor in anchors}


def candidates(count: int, is_photos: bool) -> range:
    return range(0, count, 1 if is_photos else max(count // _CANDIDATES, 1))


def with_retrieved(anchor: int, partners: list[int], descriptors: dict[int, np.ndarray]) -> list[int]:
    """The partners, and the keyframes that look most like the anchor and are not near it or them in time."""
    chosen = [anchor, *partners]
    for other in sorted(descriptors, key=lambda other: -descriptors[other] @ descriptors[anchor]):
        if len(chosen) <= len(partners) + _RETRIEVED and min(abs(other - each) for each in chosen) >= _APART:
            chosen.append(other)
    return chosen[1:]
