"""Each detected tooth's outline in voxels, from close-ups along its axis."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import ndimage

from toothstudio.devices import side_by_side
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.progress import Report, portion
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.numbering import Evidence
from toothstudio.teeth.resample import resample
from toothstudio.teeth.solids import FAR_OUTSIDE_MM, one_solid, points_inside, volume_inside
from toothstudio.teeth.votes import Detection

LEAST_TOOTH_MM3 = 60.0

_VIEWS = 3
_MOST_SHARED = 0.2
_LEAST_SUPPORT, _SOUND_SUPPORT = 0.2, 0.5
_LEAST_AGREEMENT, _SOUND_AGREEMENT = 0.6, 0.8
_SURE_AGREEMENT = 0.88
_COMPANY_MM = 45.0
_BONE_SHARE = 0.75
_ENAMEL = 1.15


@dataclass(frozen=True, eq=False)
class Outline:
    detection: Detection
    depth: Volume
    """On one of the delineator's close-up grids."""
    agreement: float = 1.0
    """The share of it that every view put inside."""

    @cached_property
    def points(self) -> np.ndarray:
        """The centres of the voxels inside."""
        return points_inside(self.depth)

    @property
    def is_sure(self) -> bool:
        return self.agreement >= _SURE_AGREEMENT

    @property
    def evidence(self) -> Evidence:
        """For numbering. The crown is taken as the 5 mm nearest the bite."""
        found = self.detection
        height = self.points @ found.crownward
        return Evidence(
            self.points[height > height.max() - 5].mean(0), found.upper, found.left, found.position
        )


def outline_teeth(examiner: Examiner, detections: list[Detection], report: Report) -> list[Outline]:
    """Finds that prove to be no tooth, or one that is already outlined, are dropped."""
    looks = side_by_side(partial(first_look, examiner), detections)
    firsts = _distinct_teeth(looks, len(detections), portion(report, 0, 0.3))
    firsts = _without_bone(examiner, firsts)
    refined = side_by_side(partial(consensus, examiner), firsts)
    teeth = _distinct_teeth(refined, len(firsts), portion(report, 0.3, 1))
    # A doubtful outline among sure teeth is worth a clinician's look. One on its own is bone.
    sure = np.reshape([tooth.detection.centre for tooth in teeth if tooth.is_sure], (-1, 3))
    return [t for t in teeth if (np.linalg.norm(sure - t.detection.centre, axis=1) < _COMPANY_MM).any()]


def first_look(examiner: Examiner, found: Detection) -> Outline:
    return Outline(found, one_solid(examiner.look(Delineator.close_up(found.centre, found.crownward)).depth))


def _distinct_teeth(candidates: Iterable[Outline], count: int, report: Report) -> list[Outline]:
    teeth: list[Outline] = []
    for done, outline in enumerate(candidates, 1):
        report(done / count)
        if _is_plausible(outline) and not _is_repeat(outline, teeth):
            teeth.append(outline)
    return teeth


def deepest_of(outlines: list[Outline], grid: Grid) -> np.ndarray:
    """At each voxel, the depth in whichever of the teeth is nearest."""
    deepest = np.full(grid.shape, FAR_OUTSIDE_MM, np.float32)
    for outline in outlines:
        box, part = grid.part_covering(outline.points[::5], margin=4)
        if min(part.shape):
            deepest[box] = np.maximum(deepest[box], resample(outline.depth, part, FAR_OUTSIDE_MM).numpy())
    return deepest


def consensus(examiner: Examiner, first: Outline) -> Outline:
    """Turned views err differently: their mean is better than each, and their spread shows doubt."""
    detection = first.detection
    centre = (first.points.mean(0) + detection.centre) / 2
    turns = 2 * np.pi * (np.arange(_VIEWS) + 0.4) / _VIEWS
    looks = [examiner.look(Delineator.close_up(centre, detection.crownward, turn)) for turn in turns]
    grid = looks[0].depth.grid
    depths = np.stack([resample(look.depth, grid, FAR_OUTSIDE_MM).numpy() for look in looks])
    depth = one_solid(Volume(np.where(np.isnan(looks[0].image), FAR_OUTSIDE_MM, depths.mean(0)), grid.affine))
    inside = depth.voxels > 0
    return Outline(detection, depth, float((depths[:, inside] > 0).all(0).sum() / max(inside.sum(), 1)))


def _is_plausible(outline: Outline) -> bool:
    """Bone can fool either network, but seldom both in the same way."""
    size = volume_inside(outline.depth)
    support = outline.detection.support_mm3 / max(size, 1)
    doubted_by_both = support < _SOUND_SUPPORT and outline.agreement < _SOUND_AGREEMENT
    doubted_by_one = support < _LEAST_SUPPORT or outline.agreement < _LEAST_AGREEMENT
    return size >= LEAST_TOOTH_MM3 and not (doubted_by_both or doubted_by_one)


def _without_bone(examiner: Examiner, outlines: list[Outline]) -> list[Outline]:
    """A knob of bone has marrow inside and no enamel. A tooth germ has enamel; a retained root is solid.

    Both are judged against the other teeth, since a small field can skew the common grey scale.
    """

    def core_and_densest(outline: Outline) -> tuple[float, float]:
        box, grid = outline.depth.grid.part_covering(outline.points)
        image, inside = np.nan_to_num(examiner.image(grid).numpy()), outline.depth.voxels[box] > 0
        core = ndimage.binary_erosion(inside, iterations=3)
        return np.median(image[core if core.any() else inside]), np.quantile(image[inside], 0.97)

    if not outlines:
        return []
    greys = np.array(list(map(core_and_densest, outlines)))
    is_bone = (greys < _BONE_SHARE * np.quantile(greys, 0.25, axis=0)).all(1) & (greys[:, 1] < _ENAMEL)
    return [outline for outline, bone in zip(outlines, is_bone, strict=True) if not bone]


def _is_repeat(outline: Outline, earlier: list[Outline]) -> bool:
    box, part = outline.depth.grid.part_covering(outline.points)
    return bool((deepest_of(earlier, part)[outline.depth.voxels[box] > 0] > 0).mean() > _MOST_SHARED)
