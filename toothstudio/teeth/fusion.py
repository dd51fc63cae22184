"""An intra-oral scan's crowns on a case's roots. Runs in a worker that has Open3D and not torch."""

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.folder import Case
from toothstudio.case.meshes import cbct_meshes
from toothstudio.case.teeth import current_teeth
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.progress import OnProgress, Progress
from toothstudio.teeth.contacts import near
from toothstudio.teeth.fusion_crowns import CbctTooth, Cloud, cut_crown
from toothstudio.teeth.fusion_join import joined_tooth
from toothstudio.teeth.fusion_match import CAP_DEPTH, NOT_SCANNED, cbct_jaws
from toothstudio.teeth.fusion_pose import place_by_pairs, place_scan

_NOT_JOINED = "its crown and its root did not join into one closed surface"
_MAP_REACH_MM = 2.0


def fuse_crowns(case: Case, scan: Mesh, pairs: np.ndarray | None, report: OnProgress) -> dict:
    report(Progress("Aligning the scan", 0.05))
    meshes, teeth = cbct_meshes(case), current_teeth(case)
    jaws = cbct_jaws(meshes, teeth)
    placing = place_scan(scan, jaws) if pairs is None else place_by_pairs(scan, jaws, pairs)
    transform = np.linalg.inv(placing.to_scan)
    scan = placing.scan.mesh.transformed(transform)
    reasons = {n: m.left_because for n, m in placing.matches.items() if m.left_because != NOT_SCANNED}
    cbct = {name: CbctTooth(meshes[name], teeth[name]) for name in placing.matches}
    crowns, fused = {}, {}
    for done, name in enumerate(chosen := [name for name, reason in reasons.items() if not reason]):
        report(Progress("Joining crowns to roots", 0.3 + 0.55 * done / len(chosen)))
        neighbours = [cbct[n] for n in near(meshes, meshes[name].bounds) if n in cbct and n != name]
        crown = cut_crown(scan, cbct[name], neighbours)
        if mesh := joined_tooth(crown, cbct[name]):
            crowns[name], fused[name] = crown, mesh
        else:
            reasons[name] = _NOT_JOINED
    if not fused:
        why = "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
        raise InputError(f"The scan matches this patient, but no tooth could be fused. {why}.")
    gaps = np.abs(np.concatenate([cbct[n].offsets(crown.points, np.inf)[0] for n, crown in crowns.items()]))
    return {
        "jaw": placing.jaw,
        "transform": transform,
        "meshes": fused,
        "reasons": reasons,
        "gaps": (float(gaps.mean()), float(np.quantile(gaps, 0.95))),
        "error_map": _error_map(scan, {name: cbct[name] for name in reasons}, crowns),
    }


def _error_map(scan: Mesh, cbct: dict[str, CbctTooth], crowns: dict[str, Cloud]) -> Mesh:
    """The scan, with how far it lies outside the CBCT's teeth. The gum has no value."""
    signed = np.full(len(scan.vertices), np.inf)
    for name, tooth in cbct.items():
        low, high = tooth.mesh.bounds
        boxed = np.flatnonzero(
            ((scan.vertices > low - _MAP_REACH_MM) & (scan.vertices < high + _MAP_REACH_MM)).all(1)
        )
        points = scan.vertices[boxed]
        if name in crowns:
            counted = np.isfinite(KDTree(crowns[name].points).query(points, distance_upper_bound=0.35)[0])
        else:
            counted = tooth.depths(points) < CAP_DEPTH + 0.15
        rows = boxed[counted]
        outside = tooth.offsets(points[counted], _MAP_REACH_MM)[0]
        signed[rows] = np.where(np.abs(outside) < np.abs(signed[rows]), outside, signed[rows])
    return scan.with_attributes(signed_mm=np.where(np.isinf(signed), np.nan, signed))
