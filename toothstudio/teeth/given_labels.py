"""Outlines and numbers from a label volume that another program made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.errors import InputError
from toothstudio.geometry.pieces import principal_extents
from toothstudio.geometry.volume import Volume
from toothstudio.teeth.anatomy import FDI_NUMBERS, FDI_OF_UNIVERSAL
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.numbering import Number
from toothstudio.teeth.outlines import LEAST_TOOTH_MM3, Outline
from toothstudio.teeth.resample import resample
from toothstudio.teeth.solids import (
    FAR_OUTSIDE_MM,
    label_masks,
    largest_part,
    one_solid,
    points_inside,
    volume_inside,
)
from toothstudio.teeth.votes import Ballot

_MOST_LABELS = 255
_LARGEST_TOOTH_MM3 = 2200
_LONGEST_TOOTH_MM = 34
_LEAST_TOOTH_LIKENESS = 0.25
_LEAST_AGREEING_SHARE = 0.5


def tooth_masks(labels: Volume) -> dict[int, Volume]:
    """The labels of a tooth's size, each cut out. Jaws, canals and specks are left."""
    values = np.unique(np.concatenate([np.unique(plane) for plane in labels.voxels.T]))
    if len(values) > _MOST_LABELS or (values != values.round()).any() or values[0] < 0:
        raise InputError(
            "The label file holds grey values. Choose the segmentation, with one number for each tooth."
        )
    values = np.union1d(values, [0])
    ranks = np.empty_like(labels.voxels, np.uint8)
    for plane, source in zip(ranks.T, labels.voxels.T, strict=True):
        plane[...] = np.searchsorted(values, source)
    masks = {}
    for rank, whole in label_masks(Volume(ranks, labels.affine)).items():
        if volume_inside(whole) <= _LARGEST_TOOTH_MM3:
            mask = Volume(largest_part(whole.voxels), whole.affine)
            if (
                volume_inside(mask) >= LEAST_TOOTH_MM3
                and principal_extents(points_inside(mask))[0] <= _LONGEST_TOOTH_MM
            ):
                masks[int(values[rank])] = mask
    if not masks:
        raise InputError(
            "No label in the file has the size of one tooth. Give each tooth its own number, "
            "or leave the labels out to have the teeth found."
        )
    return masks


def outline_of(mask: Volume, ballot: Ballot) -> tuple[Outline, float]:
    """With the detector's mean chance that it is a tooth. `ballot` has every cell's vote."""
    points = points_inside(mask)
    voters = KDTree(ballot.places).query(points[:: max(1, len(points) // 2000)])[1]
    detection = replace(ballot.tally(voters), centre=points.mean(0))
    inside, outside = (ndimage.distance_transform_edt(m, mask.spacing) for m in (mask.voxels, ~mask.voxels))
    depth = inside - outside - np.where(mask.voxels, 0.5, -0.5) * mask.spacing.min()
    grid = Delineator.close_up(detection.centre, detection.crownward)
    near = resample(Volume(depth, mask.affine), grid, FAR_OUTSIDE_MM).clamp(FAR_OUTSIDE_MM, -FAR_OUTSIDE_MM)
    return Outline(detection, one_solid(Volume(near.numpy(), grid.affine))), ballot.rows[voters, 0].mean()


def given_outlines(masks: dict[int, Volume], ballot: Ballot) -> dict[int, Outline]:
    outlines, likeness = zip(*(outline_of(mask, ballot) for mask in masks.values()), strict=True)
    if np.median(likeness) < _LEAST_TOOTH_LIKENESS:
        raise InputError(
            "The labels do not lie on this scan's teeth. Check that they were made from it, and not moved."
        )
    return {value: outline for value, outline in zip(masks, outlines, strict=True) if len(outline.points)}


def given_numbers(values: Sequence[int], ours: Sequence[Number]) -> tuple[str, list[Number]]:
    """The file's numbering system, and its numbers as FDI; ours where it follows none.

    Most values are valid in both systems, so the one that agrees with the anatomy is taken.
    """
    systems = {"FDI": {number: number for number in FDI_NUMBERS}, "Universal": FDI_OF_UNIVERSAL}
    for name, to_fdi in systems.items():
        pairs = [(to_fdi.get(value), number) for value, number in zip(values, ours, strict=True)]
        agreeing = [fdi == number.fdi for fdi, number in pairs if number.fdi]
        if agreeing and np.mean(agreeing) > _LEAST_AGREEING_SHARE:
            return name, [Number(fdi, number.confidence * (fdi == number.fdi)) for fdi, number in pairs]
    return "arbitrary", list(ours)
