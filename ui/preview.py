"""What a running job has to show: its finished stages, and each tooth as soon as it is made."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from toothstudio.case.folder import is_case, read_case
from toothstudio.progress import Progress

from .documents import CaseDocument
from .notation import jaw_of, side_of
from .scene import Scene, Surface, build_surface

_LIGHT_CELL_MM = 0.8
# An adult's arches, in LPS: half their size with some room to spare, and where each position lies in them.
_HALF_DENTITION_MM = np.array([40, 38, 30])
_OUTWARDS_MM = (4, 9, 15, 19, 23, 25, 28, 30)
_BACKWARDS_MM = (-20, -18, -13, -7, -1, 8, 17, 25)
_FROM_BITE_MM = 10


class Preview:
    """Lives on the job's background thread."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._step = folder, ""
        self._scene: Scene | None = None

    def after(self, progress: Progress) -> Scene | None:
        """A new scene, if `progress` brings something to look at."""
        before, new_step, self._step = self._scene, progress.step != self._step, progress.step
        if new_step and is_case(self._folder) and (case := read_case(self._folder)).record.stages:
            document = CaseDocument(case)
            self._scene = replace(before, document=document) if before else Scene(document, {})
        if progress.finished_mesh and (scene := self._scene):
            tooth = build_surface(*progress.finished_mesh, _LIGHT_CELL_MM)
            bounds = scene.bounds if scene.is_preview else _dentition_round(tooth)
            self._scene = Scene(scene.document, {**scene.surfaces, tooth.name: tooth}, bounds)
        return None if self._scene is before else self._scene


def _dentition_round(tooth: Surface) -> np.ndarray:
    """A box that should hold all the teeth, judged from one."""
    if not tooth.name.isdigit():
        return tooth.centre + np.outer((-1.6, 1.6), _HALF_DENTITION_MM)
    index = int(tooth.name[1]) - 1
    offset = (
        _OUTWARDS_MM[index] * (1 if side_of(tooth.name) == "left" else -1),
        _BACKWARDS_MM[index],
        _FROM_BITE_MM * (1 if jaw_of(tooth.name) == "upper" else -1),
    )
    return tooth.centre - offset + np.outer((-1, 1), _HALF_DENTITION_MM)
