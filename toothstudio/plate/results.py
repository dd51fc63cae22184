"""A palate that is ready for a plate, and a plate on it. Both are in the palate's own coordinates."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from toothstudio.case.folder import Case
from toothstudio.geometry.mesh import Mesh
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.checks import Check
from toothstudio.plate.design import Design
from toothstudio.plate.outline import closed_curve
from toothstudio.plate.ridges import Side


@dataclass(frozen=True, eq=False)
class PlateSite:
    mesh: Mesh
    analysis: Analysis
    case: Case | None
    design: Design
    """The one saved in the case, or the defaults."""
    note: str
    """Why part of a saved design was dropped."""

    @property
    def label(self) -> str:
        """The case's. A mesh has none, as its file's name may be the patient's."""
        return self.case.label if self.case else ""

    @property
    def axes(self) -> np.ndarray:
        """Rows: the patient's left, anterior and occlusal."""
        return self.analysis.frame[:3, :3]

    @property
    def centre(self) -> np.ndarray:
        return self.analysis.to_mesh(self.analysis.ridges.middle)

    @property
    def crest(self) -> np.ndarray:
        """From the right tuberosity to the left one."""
        return self.analysis.to_mesh(self.analysis.ridges.crest)

    @property
    def cleft(self) -> Side:
        """What the ridge shows. It is "palate" if no cleft crosses the ridge."""
        return self.analysis.side

    @property
    def uncertainty(self) -> float:
        """The relative standard error of a video's size. A scan is taken as exact."""
        return self.case.scale.uncertainty if self.case and self.case.scale else 0.0


@dataclass(frozen=True, eq=False)
class Plate:
    site: PlateSite
    design: Design
    mesh: Mesh
    """With "thickness" at each vertex, and "gap" on the fitting side; NaN on the tongue side."""
    outline: np.ndarray
    """The points that the rim runs through. Moved, they make a design's `outline`."""
    axis: np.ndarray
    checks: tuple[Check, ...]
    is_preview: bool

    @property
    def rim(self) -> np.ndarray:
        loop = closed_curve(self.outline, 0.25)
        return np.vstack([loop, loop[:1]])

    @property
    def passed(self) -> bool:
        return not self.is_preview and all(check.passed for check in self.checks)

    @property
    def captured(self) -> date | None:
        return self.design.captured or (self.site.case.record.captured if self.site.case else None)
