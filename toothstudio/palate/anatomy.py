"""What the shape prior found in the dense cloud, readable without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.folder import Case
from toothstudio.errors import InputError

PARTS = ("left back", "left middle", "front", "right middle", "right back")
"""The stretches of the gum ridge, by the patient's own left and right."""
LANDMARKS = ("left back", "front", "right back")
"""For aligning the prior by hand: the back end of each ridge's crest, and the front of the arch."""
UNSURE = "unsure"
_ANATOMY_FILE = "anatomy.npz"
_RIDGE_REACH = 3.5
_LEAST_SPREAD = 0.2
"""Of the landmarks' triangle: its height over its longest side."""

Landmarks = Mapping[str, Sequence[float]]
"""A point for each of `LANDMARKS`, or none at all for the automatic alignment."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """In the scene's coordinates. If the prior could not be aligned, every point is kept, `crest` is empty
    and `frame` means nothing."""

    kept: np.ndarray
    """One bool for each dense point."""
    frame: np.ndarray
    """Unit rows: the patient's left, anterior and occlusal."""
    crest: np.ndarray
    """Points along the whole expected crests, seen or not, from the left tuberosity to the right one."""
    crest_part: np.ndarray
    """Which of `PARTS` each of them lies on."""
    cleft: str
    """What the shape shows: "left", "right", "bilateral", "palate" or "unsure"."""
    misfit: float
    """The points' median distance from the prior before it is bent, in about a newborn's millimetres."""
    side: str = UNSURE
    """Given that the cleft is one-sided: "left", "right" or "unsure". It is sure more often than `cleft`."""

    @classmethod
    def unknown(cls, points: int) -> "Anatomy":
        return cls(np.ones(points, bool), np.eye(3), np.empty((0, 3)), np.empty(0, str), UNSURE, np.inf)

    @property
    def aligned(self) -> bool:
        return len(self.crest) > 0

    def on_ridge(self, points: np.ndarray) -> np.ndarray:
        return KDTree(self.crest).query(points, distance_upper_bound=_RIDGE_REACH)[0] < _RIDGE_REACH

    def contradicts(self, stated: str | None) -> bool:
        """Whether a one-sided cleft lies on the other side, as it does after a wrong word on the mirror."""
        return {stated, self.side} == {"left", "right"}

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / _ANATOMY_FILE, **vars(self))


def read_anatomy(case: Case) -> Anatomy:
    with np.load(case.stage_folder("anatomy") / _ANATOMY_FILE) as saved:
        return Anatomy(**{name: value if value.ndim else value.item() for name, value in saved.items()})


def checked_landmarks(landmarks: Landmarks | None) -> dict[str, list[float]]:
    """The user's landmarks as a stage's setting."""
    if not landmarks:
        return {}
    try:
        points = np.array([landmarks[name] for name in LANDMARKS], float)
    except (KeyError, TypeError, ValueError):
        points = np.empty(0)
    if points.shape != (3, 3) or not np.isfinite(points).all():
        raise InputError(f"Give three landmarks, each with three numbers: {', '.join(LANDMARKS)}.")
    sides = points - np.roll(points, 1, axis=0)
    if np.linalg.norm(np.cross(*sides[:2])) <= _LEAST_SPREAD * np.square(sides).sum(1).max():
        raise InputError(
            "The landmarks lie nearly on one line. Mark the back end of each gum ridge, and the arch's front."
        )
    return dict(zip(LANDMARKS, points.tolist(), strict=True))
