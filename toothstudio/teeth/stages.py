"""The stages that turn a case's scan into numbered teeth."""

from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

from toothstudio.case.folder import LABELS_FILE, SCAN_FILE
from toothstudio.case.stage import Findings, StageContext
from toothstudio.devices import on_best_device, side_by_side
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.geometry.volume import Volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.scans import read_scan
from toothstudio.io.volumes import read_nifti, write_nifti
from toothstudio.progress import Report, portion
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.detection import detect_teeth
from toothstudio.teeth.given_labels import given_numbers, given_outlines, tooth_masks
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Delineator, Detector, load_network
from toothstudio.teeth.numbering import Number, number_teeth
from toothstudio.teeth.outline_files import load_outlines, save_outlines
from toothstudio.teeth.outlines import Outline, outline_teeth
from toothstudio.teeth.review import review_flags
from toothstudio.teeth.surfaces import ImplicitTooth, paint_label, tooth_mesh
from toothstudio.teeth.votes import poll

_COARSEST_VOXEL_MM = 1.25
_WIDEST_FIELD_MM = 450
_LABEL_CONTEXT_MM = 12
_UNNUMBERED_LABELS_AFTER = 100

_Numbered = tuple[list[Outline], list[Number], str | None]


def outline(context: StageContext, labels_digest: str, labels: Path | None) -> Findings:
    """Each tooth's voxel outline and number, from the networks or from a label file."""
    scan = _checked(read_nifti(context.case.folder / SCAN_FILE))
    greys = GreyScale.of(scan)
    if labels_digest and not labels:
        raise InputError("This case was made from a label file. Give that file again.")
    work = partial(_given, scan, greys, labels) if labels else partial(_found, scan, greys, context.report)
    outlines, numbers, system = on_best_device(work)
    save_outlines(context.output, outlines, numbers)
    return {"greys": asdict(greys), "given_numbering": system}


def surface(context: StageContext, resolution_mm: float, grid: int | None) -> Findings:
    """Each tooth's mesh, shown as it is finished, and the label volume."""
    scan = read_nifti(context.case.folder / SCAN_FILE)
    greys = GreyScale(**context.case.findings("outline")["greys"])
    outlines, numbers = load_outlines(context.case.stage_folder("outline"))

    def shape(examiner: Examiner, own: Outline) -> tuple[Volume, Mesh]:
        tooth = ImplicitTooth.of(examiner, own, [other for other in outlines if other is not own])
        depth = tooth.sampled(tooth.grid(resolution_mm, grid))
        return depth, tooth_mesh(depth)

    def shape_all(device: torch.device) -> Findings:
        examiner = Examiner(scan, greys, load_network(Delineator, device))
        labels = Volume(np.zeros(scan.voxels.shape, np.uint8, order="F"), scan.affine)
        teeth, unnumbered = {}, count(1)
        shapes = side_by_side(partial(shape, examiner), outlines)
        for done, ((depth, mesh), own, number) in enumerate(zip(shapes, outlines, numbers, strict=True)):
            context.report((done + 2) / (len(outlines) + 2))
            if not len(mesh.faces):
                continue
            label = number.fdi or _UNNUMBERED_LABELS_AFTER + next(unnumbered)
            name = str(number.fdi or f"unnumbered-{label - _UNNUMBERED_LABELS_AFTER}")
            write_mesh(mesh, context.output / f"{name}.ply")
            context.show(name, mesh)
            paint_label(labels, label, depth, mesh)
            teeth[name] = {
                "label": label,
                "centre": own.points.mean(0).round(2).tolist(),
                "volume_mm3": round(mesh_volume(mesh), 1),
                "number_confidence": round(number.confidence, 3),
                "flags": review_flags(examiner, own, number),
            }
        write_nifti(labels, context.draft / LABELS_FILE)
        return {"teeth": dict(sorted(teeth.items()))}

    return on_best_device(shape_all)


def _found(scan: Volume, greys: GreyScale, report: Report, device: torch.device) -> _Numbered:
    detections = detect_teeth(scan, greys, load_network(Detector, device), portion(report, 0.1, 0.35))
    examiner = Examiner(scan, greys, load_network(Delineator, device))
    outlines = outline_teeth(examiner, detections, portion(report, 0.35, 1))
    return outlines, number_teeth([outline.evidence for outline in outlines]), None


def _given(scan: Volume, greys: GreyScale, labels: Path, device: torch.device) -> _Numbered:
    masks = tooth_masks(read_scan(labels).volume)
    corners = np.concatenate([mask.bounds for mask in masks.values()])
    bounds = np.clip([corners.min(0) - _LABEL_CONTEXT_MM, corners.max(0) + _LABEL_CONTEXT_MM], *scan.bounds)
    outlines = given_outlines(
        masks, poll(scan, greys, load_network(Detector, device), bounds, least_chance=0)
    )
    ours = number_teeth([outline.evidence for outline in outlines.values()])
    system, numbers = given_numbers(list(outlines), ours)
    return list(outlines.values()), numbers, system


def _checked(scan: Volume) -> Volume:
    if scan.spacing.max() > _COARSEST_VOXEL_MM:
        raise InputError(
            f"This scan's slices are {scan.spacing.max():.3g} mm apart, too coarse to outline teeth. "
            f"Export it at full resolution: the limit is {_COARSEST_VOXEL_MM} mm."
        )
    if (field := np.ptp(scan.bounds, axis=0).max()) > _WIDEST_FIELD_MM:
        raise InputError(
            f"This scan is {field:.0f} mm across, more than a head: the limit is {_WIDEST_FIELD_MM} mm. "
            "Check its voxel size, or export the jaws alone."
        )
    return scan
