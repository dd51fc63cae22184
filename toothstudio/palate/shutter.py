"""A phone reads its sensor row by row, so a moving palate comes out sheared and stretched.

Over the palate's small part of a frame that is linear, and two numbers for each keyframe undo it. With the
camera's own turn and distance, they serve for a sensor read from any side.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.palate.scene import Scene, homogeneous

_OUTLIER_PIXELS = (2.0, 0.5)
"""For each step, the error above which a sighting counts for little."""
_RESTRAINT_PIXELS = 10
"""A shear costs as much as the error that it makes this far from the middle: on flat tissue, it is a tilt."""


def with_shutter(scene: Scene) -> Scene:
    """With each camera's pose and shear fitted to the points."""
    poses, shears = scene.poses.copy(), scene.shears + np.zeros((len(scene.poses), 2))
    for view in np.flatnonzero(scene.seen.sum(0) >= 20):
        seen = scene.seen[:, view]
        for pixels in _OUTLIER_PIXELS:
            local = homogeneous(scene.points[seen]) @ poses[view].T
            step = _step(scene.lens, shears[view], local, scene.tracks[seen, view], pixels)
            poses[view] = Rotation.from_rotvec(step[:3]).as_matrix() @ poses[view]
            poses[view, :, 3] += step[3:6]
            shears[view] += step[6:]
    return replace(scene, poses=poses, shears=shears)


def _step(
    lens: np.ndarray, shear: np.ndarray, local: np.ndarray, found: np.ndarray, pixels: float
) -> np.ndarray:
    """A Gauss-Newton step in turn, shift and shear."""
    x, y, nearness = homogeneous(local[:, :2]).T / local[:, 2]
    zero, focal = np.zeros_like(x), lens[0, 0]
    misses = found.T - lens[:2, 2:] - focal * (np.array([x, y]) + np.outer(shear, y))
    slopes = focal * np.array(
        [
            [-x * y, 1 + x * x, -y, nearness, zero, -x * nearness, y, zero],
            [-1 - y * y, x * y, x, zero, nearness, -y * nearness, zero, y],
        ]
    )
    weights = 1 / (1 + (misses**2).sum(0) / pixels**2)
    restraint = np.repeat([0, weights.sum() * _RESTRAINT_PIXELS**2], [6, 2])
    matrix = (slopes * weights @ slopes.mT).sum(0) + np.diag(restraint)
    pull = np.einsum("cip,cp->i", slopes, weights * misses) - restraint * np.r_[np.zeros(6), shear]
    return np.linalg.solve(matrix, pull)
