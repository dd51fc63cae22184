"""Whether a placed intra-oral scan shows each tooth as the CBCT does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.record import Tooth
from toothstudio.case.teeth import jaw
from toothstudio.geometry.alignment import polished
from toothstudio.geometry.cropping import cut_where
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import border_edges, linked_groups, merge_meshes
from toothstudio.geometry.surface import Closest, Surface
from toothstudio.geometry.vectors import dot

NOT_SCANNED = "it is outside the scan"
PARTLY_SCANNED = "the scan holds too little of it"
UNDER_GUM = "it is under the gum"
GONE = "the scan does not show it: it may have been extracted"
MOVED = "it has moved between the two scans"
OTHER_SHAPE = "its shape differs between the two scans, perhaps by a restoration, a bracket or gum"

CAP_DEPTH = 0.55
"""The share of a crown's height that a scanner sees, however high the gum stands."""
_TIP_DEPTH = 0.3
_PER_MM2, _SCAN_PER_MM2 = 6, 25
_BORDER_MM = 0.3
_CONTACT_MM = 1.0
_SCAN_REACH_MM = 9.0
_LEAST_COVERED = 0.7
_FAR_MM = 1.5
_MOST_BIAS_MM = 0.2
_MOST_GAP_MM = 0.22
"""The median over a cap. A CBCT's own error stays under it."""
_SHIFT_LIMITS_MM = (0.13, 0.2)
_CHANGE_MM, _CHANGE_MM2 = 0.5, 2.5


@dataclass(frozen=True, eq=False)
class CbctCrown:
    """Points spread evenly over a tooth, from the bite to below the gum."""

    points: np.ndarray
    normals: np.ndarray
    depths: np.ndarray
    """Below the highest cusp, as a share of the crown's height."""
    free: np.ndarray
    """Away from the neighbours, between which no scanner sees."""
    biting: np.ndarray
    """Against the other jaw, where a CBCT hardly shows which tooth is which."""
    cap_mesh: Mesh

    @property
    def cap(self) -> np.ndarray:
        return self.free & (self.depths < CAP_DEPTH)


def in_box(points: np.ndarray, round_these: np.ndarray, margin_mm: float) -> np.ndarray:
    return ((points > round_these.min(0) - margin_mm) & (points < round_these.max(0) + margin_mm)).all(1)


def crown_depths(points: np.ndarray, mesh: Mesh, tooth: Tooth) -> np.ndarray:
    return ((mesh.vertices @ tooth.axis).max() - points @ tooth.axis) / tooth.crown_mm


def cbct_jaws(meshes: Mapping[str, Mesh], teeth: Mapping[str, Tooth]) -> dict[str, dict[str, CbctCrown]]:
    """The crowns of each jaw that has any."""
    depths = {name: crown_depths(meshes[name].vertices, meshes[name], teeth[name]) for name in teeth}
    surfaces = {name: Surface(cut_where(meshes[name], depths[name] - 1.1)) for name in teeth}
    samples = {name: each.sample(int(_PER_MM2 * each.area) + 1) for name, each in surfaces.items()}

    def touching(name: str, same_jaw: bool) -> np.ndarray:
        others = (n for n in teeth if n != name and (jaw(teeth[n]) == jaw(teeth[name])) == same_jaw)
        points = np.concatenate([np.empty((0, 3)), *(samples[n][0] for n in others)])
        tree = KDTree(points[in_box(points, samples[name][0], _CONTACT_MM)])
        return np.isfinite(tree.query(samples[name][0], distance_upper_bound=_CONTACT_MM)[0])

    jaws: dict[str, dict[str, CbctCrown]] = {}
    for name, tooth in teeth.items():
        jaws.setdefault(jaw(tooth), {})[name] = CbctCrown(
            *samples[name],
            crown_depths(samples[name][0], meshes[name], tooth),
            ~touching(name, same_jaw=True),
            touching(name, same_jaw=False),
            cut_where(meshes[name], depths[name] - 0.75),
        )
    return jaws


def arch_surface(crowns: Mapping[str, CbctCrown]) -> Surface:
    return Surface(merge_meshes(crown.cap_mesh for crown in crowns.values()))


class Scan(Surface):
    """Answers from the plane of the nearest sample, several times sooner than from the triangles."""

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        self._points, self._normals = self.sample(int(_SCAN_PER_MM2 * self.area) + 1)
        self._tree = KDTree(self._points, balanced_tree=False, compact_nodes=False)
        border = mesh.vertices[border_edges(mesh.faces)]
        rim = KDTree(np.linspace(border[:, 0], border[:, 1], 4, endpoint=False).reshape(-1, 3))
        self._at_border = np.isfinite(rim.query(self._points, distance_upper_bound=_BORDER_MM)[0])

    def closest(self, points: np.ndarray) -> Closest:
        apart, nearest = self._tree.query(points, eps=0.1)
        feet, normals = self._points[nearest], self._normals[nearest]
        planar = dot(points - feet, normals)
        beyond = self._at_border[nearest] & (apart**2 - planar**2 > _BORDER_MM**2)
        signed = np.copysign(np.maximum(np.abs(planar), apart - _BORDER_MM), planar)
        return Closest(feet, normals, signed, beyond)

    def within(self, points: np.ndarray, mm: float) -> np.ndarray:
        return np.isfinite(self._tree.query(points, eps=0.3, distance_upper_bound=mm)[0])


@dataclass(frozen=True)
class Match:
    left_because: str
    """Empty if the tooth can be fused."""
    gap_mm: float = np.inf
    """The median distance between its cap and the scan."""
    shift_mm: float = np.inf
    """How far its surface would move, were it laid on the scan by itself."""
    in_place: bool = False
    """Whether it vouches for the patient and the pose, which a tooth with a bracket still does."""

    @property
    def contradicts(self) -> bool:
        return not self.in_place and self.left_because not in (NOT_SCANNED, PARTLY_SCANNED, UNDER_GUM)


def match_teeth(
    scan: Scan, crowns: Mapping[str, CbctCrown], to_scan: np.ndarray, explain: bool
) -> dict[str, Match]:
    """`to_scan` maps the CBCT onto the scan. It is quicker not to `explain` why a tooth is far off."""
    matches = {name: _match(scan, crown, to_scan, explain) for name, crown in crowns.items()}
    shifts = [match.shift_mm for match in matches.values() if match.in_place]
    # A sharper CBCT lets a smaller movement be told from its own error.
    most = np.clip(2.5 * np.median(shifts or [0]), *_SHIFT_LIMITS_MM)
    return {
        name: replace(match, left_because=MOVED, in_place=False)
        if match.in_place and match.shift_mm > most
        else match
        for name, match in matches.items()
    }


def _match(scan: Scan, crown: CbctCrown, to_scan: np.ndarray, explain: bool) -> Match:
    points, normals, cap = (
        transform_points(to_scan, crown.points),
        crown.normals @ to_scan[:3, :3].T,
        crown.cap,
    )
    if not cap.any() or scan.within(points[cap], _SCAN_REACH_MM).mean() < 0.5:
        return Match(NOT_SCANNED)
    found = scan.closest(points)
    outside, covered = -found.signed, ~found.beyond_border  # How far the scan lies outside the tooth.
    if (share := covered[cap].mean()) < _LEAST_COVERED:
        return Match(PARTLY_SCANNED if share > 0.2 and scan.within(points[cap], 0.5).any() else NOT_SCANNED)
    seen = cap & covered
    bias = _bias(outside[seen])
    outside -= bias
    gap = float(np.median(np.abs(outside[seen])))
    if gap > _FAR_MM:
        return Match(UNDER_GUM if np.median(outside[seen]) > 0 else GONE, gap)
    if gap > _MOST_GAP_MM and not explain:
        return Match(OTHER_SHAPE, gap)
    points, normals = (points + bias * normals)[seen][:250], normals[seen][:250]
    alone = transform_points(polished(scan, np.eye(4), points, normals), points)
    shift = float(np.sqrt(np.mean(dot(alone - points, normals) ** 2)))
    if gap > _MOST_GAP_MM:
        fits_alone = np.median(np.abs(scan.closest(alone).signed)) < _MOST_GAP_MM / 1.5
        return Match(MOVED if fits_alone else OTHER_SHAPE, gap, shift)
    changed = _changed_mm2(crown, outside, covered) > _CHANGE_MM2
    return Match(OTHER_SHAPE if changed else "", gap, shift, in_place=True)


def laid_on(scan: Scan, pose: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """ICP that is not drawn towards the bite, or from it, by teeth that are all a little thick or thin."""
    for _ in range(2):
        bias = _bias(-scan.closest(transform_points(pose, points)).signed)
        pose = polished(scan, pose, points + bias * normals, normals)
    return pose


def _bias(outside: np.ndarray) -> float:
    return float(np.clip(np.median(outside), -_MOST_BIAS_MM, _MOST_BIAS_MM))


def _changed_mm2(crown: CbctCrown, outside: np.ndarray, covered: np.ndarray) -> float:
    """The largest patch that has been taken from the crown, or put on it and is not gum."""
    links = KDTree(crown.points).query_pairs(1.8 / _PER_MM2**0.5, output_type="ndarray")

    def patches(marked: np.ndarray) -> np.ndarray:
        return linked_groups(len(marked), links[marked[links].all(1)])

    least = _CHANGE_MM * np.where(crown.biting, 2, 1)
    visible, thick = crown.free & covered, outside > least
    below = crown.depths > 1
    gum = np.isin(groups := patches(below | thick & (crown.depths > _TIP_DEPTH)), groups[below])
    changed = visible & (thick & ~gum | (outside < -least) & (crown.depths < 0.8))
    return np.bincount(patches(changed), changed).max() / _PER_MM2
