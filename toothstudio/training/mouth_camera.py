"""How a clip is filmed, and the path that the hand-held phone takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

_DISTANCE_MM = 100
_TARGET = np.array([0, 0, -5.0])


@dataclass(frozen=True)
class Filming:
    """`motion` "jerk" throws the phone aside in mid-clip; "still" holds it in one place."""

    mirror: bool
    seconds: float = 6
    frame_rate: int = 25
    width: int = 960
    height: int = 720
    motion: Literal["orbit", "jerk", "still"] = "orbit"
    contrast: float = 0.022  # of the mucosa, see `mucosa_pattern`

    @property
    def focal(self) -> float:
        """In pixels."""
        return 1.75 * min(self.width, self.height)

    @property
    def times(self) -> np.ndarray:
        return np.arange(round(self.seconds * self.frame_rate)) / self.frame_rate


@dataclass(frozen=True, eq=False)
class Pose:
    """Of the unmirrored view. `rotation` maps the camera's right, down and forward to the world."""

    rotation: np.ndarray
    centre: np.ndarray


def phone_pose(filming: Filming, seed: int, seconds: float) -> Pose:
    """One slow ellipse over the palate in the clip's time, with a hand's drift and tremor."""
    rng = np.random.default_rng(seed)
    hertz = rng.uniform(0.7, 1.3, (3, 7)) * [[0.25], [0.9], [4]]
    shake = [1, 0.3, 0.04] @ np.sin(2 * np.pi * (hertz * seconds + rng.random((3, 7))))
    turn = rng.uniform(0, 2 * np.pi)
    if filming.motion == "still":
        shake *= 0.1
    else:
        turn += 2 * np.pi * seconds / filming.seconds
    if filming.motion == "jerk":
        after = (seconds - filming.seconds / 2) / 0.03
        turn += 1.2 * expit(after)
        shake[3] += 14 * np.exp(-((after / 4) ** 2))

    way = np.array([0.34 * np.cos(turn) + 0.01 * shake[0], 0.25 * np.sin(turn) + 0.01 * shake[1], 1])
    centre = _TARGET + (_DISTANCE_MM + 3 * shake[2]) * way / np.linalg.norm(way)
    forward = _TARGET + np.array([1.2 * shake[3], 1.2 * shake[4], 0]) - centre
    right = np.cross(forward, [0.04 * shake[5], 1, 0])
    axes = np.column_stack([right, np.cross(forward, right), forward])
    return Pose(axes / np.linalg.norm(axes, axis=0), centre)


def project(points: np.ndarray, pose: Pose, filming: Filming) -> np.ndarray:
    """Where points appear in the frame as filmed. Whole numbers are the pixels' centres."""
    local = (points - pose.centre) @ pose.rotation
    offsets = filming.focal * local[:, :2] / local[:, 2:] * [-1 if filming.mirror else 1, 1]
    return offsets + (np.array([filming.width, filming.height]) - 1) / 2


def pixel_rays(filming: Filming) -> np.ndarray:
    """The inverse of `project`: each pixel's unit direction from the camera, height×width×3."""
    x, y = (np.arange(size) - (size - 1) / 2 for size in (filming.width, filming.height))
    rays = np.stack(np.broadcast_arrays(-x if filming.mirror else x, y[:, None], filming.focal), axis=-1)
    return (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).astype(np.float32)
