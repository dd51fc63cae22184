"""An intra-oral scan's crowns on a case's roots. Runs in a worker that has Open3D and not torch."""

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.folder import Case
from toothstudio.case.meshes import cbct_meshes
from toothstudio.case.record import Tooth
from toothstudio.case.teeth import METAL, current_teeth
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.progress import OnProgress, Progress
from toothstudio.teeth.contacts import near
from toothstudio.teeth.fusion_crowns import CbctTooth, Cloud, cut_crown
from toothstudio.teeth.fusion_join import joined_tooth
from toothstudio.teeth.fusion_match import CAP_DEPTH, MOVED, NOT_SCANNED, OTHER_SHAPE, cbct_jaws, in_box
from toothstudio.teeth.fusion_pose import place_by_pairs, place_scan
from toothstudio.teeth.fusion_result import FusedJaw

_NOT_JOINED = "its crown and its root did not join into one closed surface"
_METAL_OR_CHANGED = "the two scans disagree, perhaps only because metal blurs it in the CBCT"
_MAP_REACH_MM = 2.0
_ON_CROWN_MM = 0.35


def fuse_crowns(case: Case, scan: Mesh, pairs: np.ndarray | None, report: OnProgress) -> FusedJaw:
    report(Progress("Aligning the scan", 0.1))
    meshes, teeth = cbct_meshes(case), current_teeth(case)
    jaws = cbct_jaws(meshes, teeth)
    placing = place_scan(scan, jaws) if pairs is None else place_by_pairs(scan, jaws, pairs)
    transform = np.linalg.inv(placing.to_scan)
    scan = placing.scan.mesh.transformed(transform)
    reasons = {
        name: _reason(match.left_because, teeth[name])
        for name, match in placing.matches.items()
        if match.left_because != NOT_SCANNED
    }
    cbct = {name: CbctTooth(meshes[name], teeth[name]) for name in placing.matches}
    crowns, fused = {}, {}
    for done, name in enumerate(chosen := [name for name, reason in reasons.items() if not reason]):
        report(Progress("Joining crowns to roots", 0.35 + 0.5 * done / len(chosen)))
        neighbours = [cbct[n] for n in near(meshes, meshes[name].bounds) if n in cbct and n != name]
        crown = cut_crown(scan, cbct[name], neighbours)
        if mesh := joined_tooth(crown, cbct[name]):
            crowns[name], fused[name] = crown, mesh
        else:
            reasons[name] = _NOT_JOINED
    if not fused:
        raise InputError(
            "The scan matches this patient, but no tooth could be fused. For most of them, "
            f"{max(reasons.values(), key=[*reasons.values()].count)}. Use a scan from the day of the CBCT."
        )
    gaps = np.abs(np.concatenate([cbct[n].offsets(crown.points, np.inf)[0] for n, crown in crowns.items()]))
    error_map = _error_map(scan, {name: cbct[name] for name in reasons}, crowns)
    return FusedJaw(placing.jaw, transform, fused, reasons, gaps, error_map)


def _reason(found: str, tooth: Tooth) -> str:
    return _METAL_OR_CHANGED if found in (MOVED, OTHER_SHAPE) and METAL in tooth.flags else found


def _error_map(scan: Mesh, cbct: dict[str, CbctTooth], crowns: dict[str, Cloud]) -> Mesh:
    """The scan, with how far it lies outside the CBCT's teeth. The gum has no value."""
    signed = np.full(len(scan.vertices), np.inf)
    for name, tooth in cbct.items():
        rows = np.flatnonzero(in_box(scan.vertices, tooth.mesh.vertices, _MAP_REACH_MM))
        if name in crowns:
            apart = KDTree(crowns[name].points).query(scan.vertices[rows], distance_upper_bound=_ON_CROWN_MM)[
                0
            ]
            rows = rows[np.isfinite(apart)]
        else:
            rows = rows[tooth.depths(scan.vertices[rows]) < CAP_DEPTH]
        outside = tooth.offsets(scan.vertices[rows], _MAP_REACH_MM)[0]
        signed[rows] = np.where(np.abs(outside) < np.abs(signed[rows]), outside, signed[rows])
    return scan.with_attributes(signed_mm=np.where(np.isinf(signed), np.nan, signed))
