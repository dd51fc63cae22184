"""The stages that turn a case's scan into numbered teeth."""

from dataclasses import asdict
from itertools import count

import numpy as np

from toothstudio.case.folder import LABELS_FILE, SCAN_FILE
from toothstudio.case.stage import Findings, StageContext
from toothstudio.devices import on_best_device
from toothstudio.errors import InputError
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.volumes import read_nifti, write_nifti
from toothstudio.progress import portion
from toothstudio.teeth.detection import Detection, detect_teeth
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.networks import Delineator, Detector, load_network
from toothstudio.teeth.numbering import Evidence, number_teeth
from toothstudio.teeth.outlines import outline_teeth
from toothstudio.teeth.surfaces import label_volume, tooth_surface

_COARSEST_VOXEL_MM = 1.25
_WIDEST_FIELD_MM = 450
_UNNUMBERED_LABELS_AFTER = 100
_SURE = 0.9


def detect(context: StageContext) -> Findings:
    scan = read_nifti(context.case.folder / SCAN_FILE)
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
    greys = GreyScale.of(scan)
    detections = on_best_device(
        lambda device: detect_teeth(scan, greys, load_network(Detector, device), context.report)
    )
    return {
        "greys": asdict(greys),
        "candidates": [
            {k: np.round(np.float64(v), 4).tolist() for k, v in asdict(d).items()} for d in detections
        ],
    }


def surface(context: StageContext) -> Findings:
    scan = read_nifti(context.case.folder / SCAN_FILE)
    found = context.case.findings("detect")
    greys = GreyScale(**found["greys"])
    detections = [Detection(**{k: np.array(v) for k, v in fields.items()}) for fields in found["candidates"]]
    report = portion(context.report, 0.05, 0.75)
    outlines = on_best_device(
        lambda device: outline_teeth(scan, greys, detections, load_network(Delineator, device), report)
    )
    numbers = number_teeth(
        [Evidence(o.crown, o.detection.upper, o.detection.left, o.detection.position) for o in outlines]
    )

    teeth, labelled, unnumbered = {}, {}, count(1)
    for done, (outline, number) in enumerate(zip(outlines, numbers, strict=True)):
        context.report(0.75 + 0.2 * done / len(outlines))
        label = number.fdi or _UNNUMBERED_LABELS_AFTER + next(unnumbered)
        name = str(number.fdi or f"unnumbered-{label - _UNNUMBERED_LABELS_AFTER}")
        mesh = tooth_surface(outline)
        write_mesh(mesh, context.output / f"{name}.ply")
        labelled[label] = outline
        teeth[name] = {
            "label": label,
            "centre": outline.points.mean(0).round(2).tolist(),
            "volume_mm3": round(mesh_volume(mesh), 1),
            "number_confidence": round(number.confidence, 3),
            "flags": [
                *outline.flags,
                *(["uncertain number"] if number.fdi and number.confidence < _SURE else []),
            ],
        }
    write_nifti(label_volume(labelled, scan.grid), context.draft / LABELS_FILE)
    return {"teeth": dict(sorted(teeth.items()))}
