"""The dense points, readable without torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toothstudio.case.folder import Case
from toothstudio.palate.anatomy import read_anatomy

SEEN_ERROR = 0.24
"""The expected error up to which a point counts as seen. Its confidence is then a half."""
_CLOUD_FILE = "points.npz"


@dataclass(frozen=True, eq=False)
class Cloud:
    """In the scene's coordinates. Normals point out of the tissue."""

    points: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    confidence: np.ndarray
    error: np.ndarray
    """The expected distance from the true surface, were the cameras exact."""
    views: np.ndarray
    """How many keyframes agree on the point."""

    def __getitem__(self, which: np.ndarray) -> "Cloud":
        return Cloud(*(values[which] for values in vars(self).values()))

    def save(self, folder: Path) -> None:
        np.savez(folder / _CLOUD_FILE, **vars(self))


def read_cloud(case: Case) -> Cloud:
    with np.load(case.stage_folder("dense") / _CLOUD_FILE) as arrays:
        return Cloud(**arrays)


def kept_cloud(case: Case) -> Cloud:
    """Without the points that the shape prior rejected."""
    cloud = read_cloud(case)
    return cloud[read_anatomy(case).kept] if "anatomy" in case.record.stages else cloud
