"""The line of an arch, and each tooth's length and crown width. Needs no network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from toothstudio.case.record import Tooth
from toothstudio.case.teeth import FIRST_UNNUMBERED, jaw
from toothstudio.geometry.cropping import crop_to_plane
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.vectors import interpolated, lengths_along, unit_vectors
from toothstudio.teeth.anatomy import place_of

_LEAST_IN_ARCH = 3
_WIDEST_SHARE = 0.7
"""Of the crown's height. Below that, a molar's roots may already flare."""


@dataclass(frozen=True)
class ToothSize:
    length_mm: float
    """Along its axis, from the highest cusp to the furthest apex."""
    crown_width_mm: float | None
    """Along the arch. None where too few numbered teeth show the arch."""
    volume_mm3: float


@dataclass(frozen=True, eq=False)
class Arch:
    """A smooth line through teeth, from the patient's right to their left."""

    points: np.ndarray
    """Evenly spaced."""
    tangents: np.ndarray

    @classmethod
    def through(
        cls, teeth: Mapping[str, Tooth], beyond_mm: float = 0, step_mm: float = 0.5, flat: bool = False
    ) -> "Arch | None":
        """An upper and a lower tooth at one place count as one. If `flat`, the line lies at z = 0."""
        seats: dict[int, list[Tooth]] = {}
        for tooth in (tooth for tooth in teeth.values() if tooth.label < FIRST_UNNUMBERED):
            _, left, position = place_of(tooth.label)
            seats.setdefault(position if left else -position, []).append(tooth)
        if len(seats) < _LEAST_IN_ARCH:
            return None
        centres = np.array(
            [np.mean([_neck(tooth) for tooth in seats[seat]], axis=0) for seat in sorted(seats)]
        )
        centres[:, 2] *= not flat
        along = lengths_along(centres)
        degree = int(np.clip(len(centres) // 2, 1, 6))
        fits = [Polynomial.fit(along, column, degree) for column in centres.T]
        inner = np.stack([fit(np.linspace(0, along[-1], 200)) for fit in fits], axis=1)
        ends = [inner[end] - inner[end + 20 * step] for end, step in ((0, 1), (-1, -1))]
        first, last = (way * (beyond_mm + step_mm) / np.linalg.norm(way) for way in ends)
        line = np.concatenate([[inner[0] + first], inner, [inner[-1] + last]])
        along = lengths_along(line)
        points = interpolated(line, along, np.arange(0, along[-1], step_mm))
        tangents = np.gradient(points, axis=0)
        return cls(points, unit_vectors(tangents))

    def nearest(self, point: np.ndarray) -> int:
        return int(np.linalg.norm(self.points - point, axis=1).argmin())


def mesiodistal(teeth: Mapping[str, Tooth], name: str) -> np.ndarray | None:
    """The arch's direction at a tooth, square to its axis."""
    tooth = teeth[name]
    arch = Arch.through({other: each for other, each in teeth.items() if jaw(each) == jaw(tooth)})
    if arch is None:
        return None
    way = arch.tangents[arch.nearest(_neck(tooth))]
    way = way - np.multiply(tooth.axis, way @ tooth.axis)
    return way / np.linalg.norm(way)


def size_of(teeth: Mapping[str, Tooth], name: str, mesh: Mesh) -> ToothSize:
    tooth, way = teeth[name], mesiodistal(teeth, name)
    heights = mesh.vertices @ tooth.axis
    level = np.multiply(tooth.axis, heights.max() - _WIDEST_SHARE * tooth.crown_mm)
    crown = crop_to_plane(mesh, level, np.negative(tooth.axis), cap=False).vertices
    width = None if way is None else round(float(np.ptp(crown @ way)), 1)
    return ToothSize(round(float(np.ptp(heights)), 1), width, tooth.volume_mm3)


def _neck(tooth: Tooth) -> np.ndarray:
    """Crowns line up better than roots do."""
    return np.add(tooth.centre, np.multiply(tooth.axis, 3))
