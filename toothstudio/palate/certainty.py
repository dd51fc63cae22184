"""How far each vertex of the refined surface is likely to lie from the true one. Loads torch."""

import numpy as np

from toothstudio.palate.evidence import Evidence
from toothstudio.palate.sheet import Sheet

_SCALE = 0.36
_POWERS = np.array([-0.32, -0.22, 0.85])
"""Of firmness, agreement and misfit. With the scale, they were fitted to the errors on simulated clips."""


def expected_errors(sheet: Sheet, evidence: Evidence) -> np.ndarray:
    """Large where the pattern is faint or slides from view to view, and where brightness fits no surface.

    The last gives away a wrong cleft floor, whose walls pass in front of it in some views and not in others.
    """
    pattern, views = evidence.pattern, evidence.views
    x, y = pattern.slopes(0.02)
    misfit = np.minimum(np.sqrt((evidence.shading.scatter + 1e-3) / (views + 0.3)), 0.05)
    sums = np.c_[views * pattern.mean**2, x * pattern.x_signal + y * pattern.y_signal, misfit]
    steady, sliding, misfit = sheet.blurred(sums, 1.0).T
    signs = (
        sheet.blurred(evidence.firmness, 0.4) + 0.3,
        steady / (np.abs(sliding) + 0.02) + 0.3,
        misfit / np.quantile(misfit, 0.25),
    )
    return (_SCALE * np.exp(_POWERS @ np.log(signs))).astype(np.float32)
