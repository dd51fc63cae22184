"""How a clip is filmed, and the path that the hand-held phone takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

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
    sweep: float = 1  # of the usual ellipse, which is 38° by 28°
    distance_mm: float = 100
    jerks: int = 0  # at random times, besides any of `motion`
    shutter_seconds: float = 1 / 120
    readout_seconds: float = 0  # of the rolling shutter, from the top row to the bottom one
    defocus: float = 1  # of the usual
    compression: int = 18  # x264's CRF
    cluttered: bool = False  # lips and gloves as pink as the palate, saliva, and a mirror's surroundings
    occlusions: int = 0  # times that a finger slips across the palate, if `cluttered`
    hidden_at: float | None = None  # a fingertip stays on the crest there: 0 is the left end, 1 the right
    marker: bool = False
    marker_slide_mm: float = 0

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

    for when, jump, aim in rng.uniform([[0.1], [0.3], [0.0]], [[0.9], [0.9], [7.0]], (3, filming.jerks)).T:
        after = (seconds - when * filming.seconds) / 0.03
        turn += jump * expit(after)
        shake[3:5] += 12 * np.exp(-((after / 4) ** 2)) * np.array([np.cos(aim), np.sin(aim)])

    aside = filming.sweep * np.array([0.34 * np.cos(turn), 0.25 * np.sin(turn)]) + 0.01 * shake[:2]
    way = np.append(aside, 1)
    centre = _TARGET + (filming.distance_mm + 3 * shake[2]) * way / np.linalg.norm(way)
    forward = _TARGET + np.array([1.2 * shake[3], 1.2 * shake[4], 0]) - centre
    right = np.cross(forward, [0.04 * shake[5], 1, 0])
    axes = np.column_stack([right, np.cross(forward, right), forward])
    return Pose(axes / np.linalg.norm(axes, axis=0), centre)


def project(points: np.ndarray, pose: Pose, filming: Filming) -> np.ndarray:
    """Where points appear in the frame as filmed. Whole numbers are the pixels' centres."""
    local = (points - pose.centre) @ pose.rotation
    offsets = filming.focal * local[:, :2] / local[:, 2:] * [-1 if filming.mirror else 1, 1]
    return offsets + (np.array([filming.width, filming.height]) - 1) / 2


def pixel_rays(filming: Filming, step: float = 1) -> np.ndarray:
    """The inverse of `project`: each pixel's unit direction from the camera, height×width×3.

    With a `step`, they are those of a picture that many times smaller.
    """
    counts = {size: round(size / step) for size in (filming.width, filming.height)}
    x, y = (
        (np.arange(counts[size]) + 0.5) * size / counts[size] - size / 2
        for size in (filming.width, filming.height)
    )
    rays = np.stack(np.broadcast_arrays(-x if filming.mirror else x, y[:, None], filming.focal), axis=-1)
    return (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).astype(np.float32)
