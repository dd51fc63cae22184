"""Rough poses of a part on a whole, from the votes of point pairs (after Drost et al. 2010).

Two points with their normals look the same in any pose. Each pair on the part that resembles a pair
on the whole votes for a place and a turn about the normal. This needs no landmarks, and is not
misled by what only one of the surfaces has.
"""

import numpy as np
from scipy.spatial.distance import cdist

from toothstudio.geometry.vectors import frames_about, repeated

_PARTNERS = 300
_TURNS = 24
_STEPS = 12
_MOST_ALIKE = 200
_PEAKS = 4


class PairTable:
    """The pairs of points, up to `reach` apart, on the whole."""

    def __init__(self, points: np.ndarray, normals: np.ndarray, reach: float) -> None:
        self._points, self._frames, self._reach = points, frames_about(normals), reach
        partners = int(_PARTNERS / np.mean(cdist(points[:100], points) < reach))
        keys, anchors, turns = self._pairs(points, self._frames, points[:partners], normals[:partners])
        shuffled = np.random.default_rng(0).permutation(len(keys))
        order = shuffled[np.argsort(keys[shuffled], kind="stable")]
        self._keys, self._anchors, self._turns = keys[order], anchors[order], turns[order]

    def poses(self, points: np.ndarray, normals: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Rigid 4×4 maps of the part onto the whole: a few for each of the points that `anchors` lists."""
        frames = frames_about(normals[anchors])
        keys, voters, turns = self._pairs(points[anchors], frames, points[:_PARTNERS], normals[:_PARTNERS])
        first = np.searchsorted(self._keys, keys)
        counts = np.minimum(np.searchsorted(self._keys, keys, "right") - first, _MOST_ALIKE)
        pair, step = repeated(counts)
        alike = first[pair] + step
        turn = np.rint(self._turns[alike] - turns[pair]).astype(np.int64) % _TURNS
        size = len(self._points) * _TURNS
        ballots = voters[pair] * size + self._anchors[alike] * _TURNS + turn
        # A common pair, such as any on a flat base, says less than a rare one.
        votes = np.bincount(ballots, counts[pair] ** -0.5, len(anchors) * size).reshape(-1, size)
        place, turn = np.divmod(np.argpartition(-votes, _PEAKS, axis=1)[:, :_PEAKS], _TURNS)

        angle = turn * (2 * np.pi / _TURNS)
        spin = np.tile(np.eye(3), (*angle.shape, 1, 1))
        spin[..., 0, 0] = spin[..., 1, 1] = np.cos(angle)
        spin[..., 1, 0], spin[..., 0, 1] = np.sin(angle), -np.sin(angle)
        poses = np.tile(np.eye(4), (*angle.shape, 1, 1))
        poses[..., :3, :3] = self._frames[place].mT @ spin @ frames[:, None]
        poses[..., :3, 3] = self._points[place] - np.einsum(
            "apij,aj->api", poses[..., :3, :3], points[anchors]
        )
        return poses.reshape(-1, 4, 4)

    def _pairs(
        self, anchors: np.ndarray, frames: np.ndarray, points: np.ndarray, normals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair within reach: its look as a number, its anchor, and its bearing round the anchor."""
        step = self._reach / _STEPS
        anchor, partner = np.nonzero(
            np.abs(cdist(anchors, points) - self._reach / 2 - step / 2) < step * (_STEPS - 1) / 2
        )
        axes = frames.astype(np.float32)[anchor]
        x, y, height = np.einsum("nij,nj->in", axes, (points[partner] - anchors[anchor]).astype(np.float32))
        nx, ny, up = np.einsum("nij,nj->in", axes, normals.astype(np.float32)[partner])
        radius = np.hypot(x, y) + 1e-9
        lean = np.array([(nx * x + ny * y) / radius, (ny * x - nx * y) / radius, up])
        digits = np.rint([radius / step, height / step + _STEPS, *(2.4 * lean + 2)]).astype(np.int64)
        keys = np.ravel_multi_index(tuple(digits), (_STEPS + 1, 2 * _STEPS + 1, 5, 5, 5)).astype(np.uint16)
        return keys, anchor, np.arctan2(y, x) * (_TURNS / 2 / np.pi)
