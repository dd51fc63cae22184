"""Laying one surface on another, from any pose. A reflection is never used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot
from toothstudio.geometry.voting import PairTable

_ANCHORS = 60
# Each round of the search: poses kept, points used, steps taken, and tolerance as a share of the radius.
_ROUNDS = ((64, 100, 5, 0.08), (12, 300, 10, 0.04), (3, 1000, 8, 0.02))


@dataclass(frozen=True, eq=False)
class Fit:
    transform: np.ndarray
    score: float
    """Roughly the share of the part that lies on the whole, 0 to 1."""


class Aligner:
    """Finds where a part lies on `whole`. Either may have surface that the other lacks."""

    def __init__(self, whole: Surface, part_area: float, part_radius: float) -> None:
        self._whole = whole
        count = int(np.clip(500 * whole.area / part_area, 1500, 5000))
        self._points, self._normals = whole.sample(10 * count)
        self._tree = KDTree(self._points, balanced_tree=False, compact_nodes=False)
        self._table = PairTable(self._points[:count], self._normals[:count], reach=2 * part_radius)

    def fit(self, points: np.ndarray, normals: np.ndarray, scales: Sequence[float] = ()) -> Fit:
        """The best map of a part, given as a few thousand shuffled samples of its surface.

        It is rigid, unless there are `scales` to start from; these should be about 15 % apart.
        """
        centre, radius = points.mean(0), rms_radius(points)
        points = points - centre
        starts = [] if scales else [self._obvious_poses(points, centre)]
        anchors = np.arange(_ANCHORS * (3 if scales else 1))
        for scale, some in zip(scales or [1], np.array_split(anchors, len(scales) or 1), strict=True):
            starts.append(self._table.poses(points * scale, normals, some) @ np.diag([*[scale] * 3, 1]))
        poses = np.concatenate(starts)
        scores = self._match(poses, points[:100], normals[:100], 0.1 * radius)[2].mean(1)
        for kept, count, steps, tolerance in _ROUNDS:
            poses = poses[np.argsort(-scores)[:kept]]
            for _ in range(steps):
                moved, nearest, weights = self._match(
                    poses, points[:count], normals[:count], tolerance * radius
                )
                poses = (
                    _steps(moved, self._points[nearest], self._normals[nearest], weights, bool(scales))
                    @ poses
                )
            scores = weights.mean(1)
        pose = polished(self._whole, poses[scores.argmax()], points, normals, bool(scales))
        pose[:3, 3] -= pose[:3, :3] @ centre
        return Fit(pose, float(scores.max()))

    def _obvious_poses(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Where the part already lies, and the four ways to match the principal axes."""
        poses = np.tile(np.eye(4), (5, 1, 1))
        ours, theirs = (np.linalg.eigh(np.cov(each.T))[1] for each in (points, self._points))
        turns = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) * np.linalg.det(ours @ theirs)
        poses[1:, :3, :3] = theirs * turns[:, None] @ ours.T
        poses[0, :3, 3], poses[1:, :3, 3] = centre, self._points.mean(0)
        return poses

    def _match(
        self, poses: np.ndarray, points: np.ndarray, normals: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under each pose: the moved points, their nearest samples, and how well each matches, 0 to 1."""
        scale = scale_of(poses)[:, None]
        moved = points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        spacing = (self._whole.area / len(self._points)) ** 0.5
        # The tolerance shrinks with the part, so that shrinking gains it nothing.
        tolerances = tolerance * scale
        distances, nearest = self._tree.query(moved, distance_upper_bound=3 * tolerances.max() + 2 * spacing)
        nearest %= len(self._points)
        theirs = self._normals[nearest]
        gaps = np.maximum(np.abs(dot(moved - self._points[nearest], theirs)), distances - spacing)
        agreement = np.clip(2 * dot(normals @ poses[:, :3, :3].mT, theirs) / scale - 0.6, 0, 1)
        return moved, nearest, agreement / (1 + (gaps / tolerances) ** 2)


def polished(
    whole: Surface, pose: np.ndarray, points: np.ndarray, normals: np.ndarray, scaling: bool = False
) -> np.ndarray:
    """A nearly right pose, refined against the triangles themselves. A local defect does not tilt it."""
    for _ in range(15):
        moved = transform_points(pose, points)
        found = whole.closest(moved)
        facing = ~found.beyond_border & (dot(normals @ pose[:3, :3].T, found.normals) > 0)
        if not facing.any():
            break
        spread = 10 * np.quantile(np.abs(found.signed[facing]), 0.25) + 1e-6
        weights = facing / (1 + (found.signed / spread) ** 2) ** 2
        pose = _steps(moved[None], found.points[None], found.normals[None], weights[None], scaling)[0] @ pose
        if np.abs(transform_points(pose, points) - moved).max() < 1e-4 + spread / 200:
            break
    return pose


def rms_radius(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(0).sum()))


def scale_of(transforms: np.ndarray) -> np.ndarray:
    return np.cbrt(np.linalg.det(transforms[..., :3, :3]))


def _steps(
    points: np.ndarray, targets: np.ndarray, normals: np.ndarray, weights: np.ndarray, scaling: bool
) -> np.ndarray:
    """For each set of points, the small move that brings it nearest to the targets' tangent planes."""
    centres = points.mean(1, keepdims=True)
    radius = rms_radius(points[0])
    arms, gaps = (points - centres) / radius, dot(targets - points, normals)
    # Growth is judged on gaps relative to the size, or a poor fit would improve by shrinking.
    growth = (dot(arms, normals) + gaps / radius)[..., None] * scaling
    rates = np.concatenate([np.cross(arms, normals), normals, growth], axis=2)
    weighted = (rates * weights[..., None]).mT
    # The damping holds still what the surface leaves free, such as a slide along a plane.
    moves = np.linalg.solve(weighted @ rates + 0.02 * np.eye(7), weighted @ gaps[..., None])[..., 0]
    steps = np.tile(np.eye(4), (len(points), 1, 1))
    factors = np.exp(np.clip(moves[:, 6, None, None] / radius, -0.04, 0.04))
    steps[:, :3, :3] = factors * Rotation.from_rotvec(moves[:, :3] / radius).as_matrix()
    steps[:, :3, 3] = moves[:, 3:6] + (centres - centres @ steps[:, :3, :3].mT)[:, 0]
    return steps
