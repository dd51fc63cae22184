"""Which keyframes are worth matching: neighbours in time, and those that look alike."""

from collections.abc import Sequence

import numpy as np

from toothstudio.palate.scene import unit

_WORDS = 24
_ANCHORS = 8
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
    return unit(np.array([unit(residuals(each)[0]).ravel() for each in cells]))


def choose_anchors(seen: np.ndarray, every: int | None = None) -> list[int]:
    """Keyframes at even steps, and on both sides of each break in the tracks that flow found."""
    count = seen.shape[1]
    broken = np.flatnonzero((seen[:, 1:] & seen[:, :-1]).sum(0) < _MIN_SHARED)
    ends = np.union1d(broken, broken + 1)
    step = every or max(count // _ANCHORS, 2)
    return sorted({*range(step // 2, count, step), *ends[:: len(ends) // _MOST_BREAKS + 1].tolist()})


def choose_partners(anchor: int, descriptors: np.ndarray) -> list[int]:
    partners = [anchor + step for step in _SEQUENTIAL if 0 <= anchor + step < len(descriptors)]
    most = len(partners) + _RETRIEVED
    for other in np.argsort(-descriptors @ descriptors[anchor]).tolist():
        if len(partners) < most and min(abs(other - each) for each in [anchor, *partners]) >= _APART:
            partners.append(other)
    return partners
