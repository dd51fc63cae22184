"""The stage that copies a scan into a case, leaving behind all that names the patient."""

import hashlib
from pathlib import Path

import numpy as np

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.case.stage import Findings, StageContext
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import Scan, read_scan
from toothstudio.io.volumes import write_nifti
from toothstudio.progress import Report, portion


def import_scan(context: StageContext, source: Path, series: int | None) -> Findings:
    scan = read_scan(source, series, portion(context.report, 0, 0.7))
    write_nifti(scan.volume, context.draft / SCAN_FILE)
    return {
        "shape": list(scan.volume.voxels.shape),
        "voxel_mm": scan.volume.spacing.round(5).tolist(),
        "orientation_known": scan.orientation_known,
        **_identity(context.case, scan),
    }


def require_same_scan(case: Case, source: Path, series: int | None, report: Report) -> None:
    """Refuse to mix a second scan into a case."""
    held, offered = case.findings("scan"), _identity(case, read_scan(source, series, report))
    if held["patient"] and offered["patient"] and held["patient"] != offered["patient"]:
        raise CaseError(f"{case.folder} holds another patient's scan. Choose a new folder.")
    if held["content"] != offered["content"]:
        raise CaseError(f"{case.folder} holds another scan. Choose a new folder.")


def labels_digest(labels: Path, report: Report) -> str:
    try:
        return _digest(read_scan(labels, report=report).volume)
    except InputError as error:
        raise InputError(f"The labels cannot be used. {error}") from error


def _identity(case: Case, scan: Scan) -> dict[str, str]:
    patient = case.fingerprint(scan.patient_id) if scan.patient_id else ""
    return {"content": _digest(scan.volume), "patient": patient}


def _digest(volume: Volume) -> str:
    content = hashlib.sha256((volume.affine.round(3) + 0.0).tobytes())
    for plane in volume.voxels.T:
        content.update(np.ascontiguousarray(plane).data)
    return content.hexdigest()[:32]
