"""Making one or two teeth again after a correction. Runs in a worker that may serve many corrections."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from toothstudio.case.folder import Case
from toothstudio.case.record import Tooth
from toothstudio.case.teeth import FIRST_UNNUMBERED
from toothstudio.devices import on_best_device, side_by_side
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.geometry.voxelise import voxelised
from toothstudio.progress import Report
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.given_labels import outline_of
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.meshing import tooth_mesh
from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.teeth.numbering import Number
from toothstudio.teeth.outlines import LEAST_TOOTH_MM3, Outline, consensus, first_look
from toothstudio.teeth.resample import resample
from toothstudio.teeth.review import describe_tooth
from toothstudio.teeth.solids import FAR_OUTSIDE_MM, volume_inside
from toothstudio.teeth.stages import case_network, searched_scan
from toothstudio.teeth.surfaces import ImplicitTooth
from toothstudio.teeth.votes import Ballot, poll

_CONTEXT_MM = 22
_MASK_VOXEL_MM = 0.3
_BRIDGE_VOXELS = 3
_MOST_SHRINKING_MM = 0.6
_CLICK_REACH_MM = 1.5

Made = list[tuple[Mesh, Tooth]]
_scans: dict[tuple[Path, str], tuple[Volume, GreyScale]] = {}


def prepare(case: Case, report: Report) -> None:
    """Read the scan now, so that the first correction is as quick as the rest."""
    _scan(case)


def from_solids(case: Case, solids: list[list[Mesh]], report: Report) -> Made:
    """A tooth for each list of rough pieces. Its surface follows the scan, but keeps what the user gave."""

    def work(device: torch.device) -> Made:
        masks = [_mask(pieces) for pieces in solids]
        ballot = _ballot(case, device, np.mean([mask.bounds for mask in masks], axis=(0, 1)))
        outlines = [outline_of(mask, ballot)[0] for mask in masks]
        if not all(len(outline.points) for outline in outlines):
            raise InputError("One of the parts is too small to be a tooth.")
        examiner = Examiner(*_scan(case), case_network(case, Delineator, device))
        return list(side_by_side(partial(_shaped, case, examiner, outlines), outlines))

    return on_best_device(work)


def from_click(case: Case, point: np.ndarray, report: Report) -> Made:
    def work(device: torch.device) -> Made:
        ballot = _ballot(case, device, point)
        voted = ballot.tally(np.flatnonzero(np.linalg.norm(ballot.places - point, axis=1) < 2))
        examiner = Examiner(*_scan(case), case_network(case, Delineator, device))
        # The detector missed this tooth, so its votes may point at a neighbour.
        for centre in (voted.centre, *(point + along * voted.crownward for along in (0, -4, 4))):
            first = first_look(examiner, replace(voted, centre=centre))
            if _holds(first, point) and _holds(outline := consensus(examiner, first), point):
                return [_shaped(case, examiner, [], outline)]
        raise InputError(
            "No tooth could be outlined there. Click in the middle of it, where crown meets root."
        )

    return on_best_device(work)


def _scan(case: Case) -> tuple[Volume, GreyScale]:
    key = case.folder.resolve(), case.record.salt + case.record.stages["outline"].key
    if key not in _scans:
        _scans.clear()
        _scans[key] = searched_scan(case)
    return _scans[key]


def _ballot(case: Case, device: torch.device, centre: np.ndarray) -> Ballot:
    bounds = centre + np.array([[-_CONTEXT_MM], [_CONTEXT_MM]])
    return poll(*_scan(case), case_network(case, Detector, device), bounds, least_chance=0, twice=False)


def _holds(outline: Outline, point: np.ndarray) -> bool:
    near = len(outline.points) and np.linalg.norm(outline.points - point, axis=1).min() < _CLICK_REACH_MM
    return bool(near) and volume_inside(outline.depth) >= LEAST_TOOTH_MM3


def _mask(pieces: list[Mesh]) -> Volume:
    """The pieces, with narrow gaps between them closed."""
    corners = np.concatenate([piece.bounds for piece in pieces])
    shape = np.ptp(corners, axis=0) / _MASK_VOXEL_MM + 4 * _BRIDGE_VOXELS
    middle = (corners.min(0) + corners.max(0)) / 2
    grid = Grid.around(middle, tuple(shape.astype(int).tolist()), np.eye(3) * _MASK_VOXEL_MM)
    inside = np.any([voxelised(piece, grid) for piece in pieces], axis=0)
    if len(pieces) > 1:
        inside = ndimage.binary_closing(inside, iterations=_BRIDGE_VOXELS)
    return Volume(inside, grid.affine)


def _shaped(case: Case, examiner: Examiner, together: list[Outline], own: Outline) -> tuple[Mesh, Tooth]:
    tooth = ImplicitTooth.of(examiner, own, [other for other in together if other is not own])
    detail = case.record.stages["surface"].settings
    depth = tooth.sampled(tooth.grid(detail["resolution_mm"], detail["grid"]))
    least = resample(own.depth, depth.grid, FAR_OUTSIDE_MM, average=False).numpy() - _MOST_SHRINKING_MM
    mesh = tooth_mesh(Volume(np.maximum(depth.voxels, least), depth.affine))
    return mesh, describe_tooth(examiner, own, mesh, FIRST_UNNUMBERED, Number(None, 0.0))
