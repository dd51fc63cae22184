"""What the shape prior found in the dense cloud, readable without torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toothstudio.case.folder import Case

PARTS = ("left back", "left middle", "front", "right middle", "right back")
"""The stretches of the gum ridge, by the patient's own left and right."""
UNSURE = "unsure"
_ANATOMY_FILE = "anatomy.npz"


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

    @property
    def aligned(self) -> bool:
        return len(self.crest) > 0

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / _ANATOMY_FILE, **vars(self))


def read_anatomy(case: Case) -> Anatomy:
    with np.load(case.stage_folder("anatomy") / _ANATOMY_FILE) as saved:
        kept, frame, crest, parts = (saved[name] for name in ("kept", "frame", "crest", "crest_part"))
        return Anatomy(kept, frame, crest, parts, str(saved["cleft"]), float(saved["misfit"]))
