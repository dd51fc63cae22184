"""The stages that turn a case's scan into numbered teeth."""

from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import torch

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.case.stage import Findings, StageContext
from toothstudio.case.teeth import FIRST_UNNUMBERED, tooth_name
from toothstudio.devices import on_best_device
from toothstudio.errors import InputError
from toothstudio.geometry.volume import Volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.scans import read_scan
from toothstudio.io.volumes import read_nifti
from toothstudio.progress import Report, portion
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.detection import detect_teeth
from toothstudio.teeth.field import checked_field, searched_field, within
from toothstudio.teeth.given_labels import given_numbers, given_outlines, tooth_masks
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Delineator, Detector, Network, load_network
from toothstudio.teeth.numbering import Number, number_teeth
from toothstudio.teeth.outline_files import load_outlines, save_outlines
from toothstudio.teeth.outlines import Outline, outline_teeth
from toothstudio.teeth.review import describe_tooth
from toothstudio.teeth.surfaces import tooth_meshes
from toothstudio.teeth.votes import poll
from toothstudio.weights import keep_weights

_LABEL_CONTEXT_MM = 12

_Numbered = tuple[list[Outline], list[Number], str | None]


def outline(
    context: StageContext,
    labels_digest: str,
    labels: Path | None,
    box: list[list[float]] | None,
    models: Path | None,
) -> Findings:
    """Each tooth's voxel outline and number, from the networks or from a label file."""
    scan = checked_field(within(read_nifti(context.case.folder / SCAN_FILE), box))
    greys = GreyScale.of(scan)
    if labels_digest and not labels:
        raise InputError("This case was made from a label file. Give that file again.")
    keep_weights([Detector.NAME, Delineator.NAME], models, context.output)
    work = partial(_given, labels) if labels else partial(found_teeth, context.report)
    outlines, numbers, system = on_best_device(partial(work, scan, greys, models))
    save_outlines(context.output, outlines, numbers)
    return {"greys": asdict(greys), "given_numbering": system}


def searched_scan(case: Case) -> tuple[Volume, GreyScale]:
    """The part of the scan in which teeth were looked for, and its greys."""
    return searched_field(case), GreyScale(**case.findings("outline")["greys"])


def case_network(case: Case, kind: type[Network], device: torch.device) -> Network:
    """With the user's own weights, if the case's teeth were found with them."""
    return load_network(kind, device, case.stage_folder("outline"))


def surface(context: StageContext, resolution_mm: float, grid: int | None) -> Findings:
    """Each tooth's mesh, shown as it is finished."""
    scan, greys = searched_scan(context.case)
    outlines, numbers = load_outlines(context.case.stage_folder("outline"))

    def shape_all(device: torch.device) -> Findings:
        examiner = Examiner(scan, greys, case_network(context.case, Delineator, device))
        teeth, unnumbered = {}, count(FIRST_UNNUMBERED)
        meshes = tooth_meshes(examiner, outlines, resolution_mm, grid)
        for done, (mesh, own, number) in enumerate(zip(meshes, outlines, numbers, strict=True)):
            context.report((done + 2) / (len(outlines) + 2))
            if len(mesh.faces):
                name = tooth_name(label := number.fdi or next(unnumbered))
                write_mesh(mesh, context.output / f"{name}.ply")
                context.show(name, mesh)
                tooth = describe_tooth(examiner, own, mesh, label, number)
                teeth[name] = msgspec.json.decode(msgspec.json.encode(tooth))
        return {"teeth": dict(sorted(teeth.items()))}

    return on_best_device(shape_all)


def found_teeth(
    report: Report, scan: Volume, greys: GreyScale, models: Path | None, device: torch.device
) -> _Numbered:
    detector = load_network(Detector, device, models)
    detections = detect_teeth(scan, greys, detector, portion(report, 0.1, 0.35))
    examiner = Examiner(scan, greys, load_network(Delineator, device, models))
    outlines = outline_teeth(examiner, detections, portion(report, 0.35, 1))
    return outlines, number_teeth([outline.evidence for outline in outlines]), None


def _given(
    labels: Path, scan: Volume, greys: GreyScale, models: Path | None, device: torch.device
) -> _Numbered:
    masks = tooth_masks(read_scan(labels).volume)
    corners = np.concatenate([mask.bounds for mask in masks.values()])
    bounds = np.clip([corners.min(0) - _LABEL_CONTEXT_MM, corners.max(0) + _LABEL_CONTEXT_MM], *scan.bounds)
    outlines = given_outlines(
        masks, poll(scan, greys, load_network(Detector, device, models), bounds, least_chance=0)
    )
    ours = number_teeth([outline.evidence for outline in outlines.values()])
    system, numbers = given_numbers(list(outlines), ours)
    return list(outlines.values()), numbers, system
