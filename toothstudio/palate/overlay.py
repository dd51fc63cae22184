"""Where the phone was and what it tracked, for drawing beside the palate."""

import numpy as np

from toothstudio.case.folder import Case
from toothstudio.case.meshes import mm_per_unit
from toothstudio.palate.scene import final_scene

_PYRAMID = np.array([(0, 0, 0), (-1, -0.75, 2), (1, -0.75, 2), (1, 0.75, 2), (-1, 0.75, 2)]) * 1.5
_EDGES = np.array([(0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (2, 3), (3, 4), (4, 1)])


def cameras_and_points(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Line segments that draw a pyramid for each camera, and the sparse points, as the current mesh lies."""
    scene = final_scene(case)
    corners = scene.centres[scene.posed, None] + _PYRAMID @ scene.poses[scene.posed, :, :3]
    return corners[:, _EDGES].reshape(-1, 2, 3) * mm_per_unit(case), scene.points * mm_per_unit(case)
