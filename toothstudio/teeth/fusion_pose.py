"""Finding an intra-oral scan's jaw and pose, or the reason to refuse it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.errors import InputError
from toothstudio.geometry.alignment import Aligner, rms_radius
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import inside_out, principal_extents
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot, unit_vectors
from toothstudio.teeth.fusion_match import CbctCrown, Match, Scan, arch_surface, laid_on, match_teeth

Jaws = Mapping[str, Mapping[str, CbctCrown]]

_LEAST_TEETH, _LEAST_TEETH_WITH_PAIRS = 3, 2
_FEW_TEETH = 5
_SEARCH_POINTS = 600
_CLEARLY_BETTER = 1.5
_BULGE_REACH_MM = 3.0
_LEAST_BULGE = 0.12
"""Mean curvature in 1/mm. A crown has more at this reach, and most of the gum has less."""
_WIDEST_SCAN_MM = 110
_OVER_CUSPS_MM = 8.0
_BOTH_JAWS = "This file holds both jaws. Export each jaw to a file of its own, and fuse each."
_MIRROR = np.diag([-1.0, 1, 1, 1])
_BY_HAND = "If it is the right scan, give three pairs of matching points."


@dataclass(frozen=True, eq=False)
class Placing:
    scan: Scan
    jaw: str
    to_scan: np.ndarray
    """From the CBCT. It holds a reflection if the scan fits only when mirrored."""
    matches: dict[str, Match]

    @property
    def in_place(self) -> list[str]:
        return [name for name, match in self.matches.items() if match.in_place]

    @property
    def gap_mm(self) -> float:
        return float(np.mean([self.matches[name].gap_mm for name in self.in_place] or [np.inf]))

    @property
    def merit(self) -> float:
        return len(self.in_place) / (self.gap_mm + 0.02)

    def holds(self, least: int) -> bool:
        """Whether enough teeth agree, and more of them than disagree."""
        return len(self.in_place) >= max(least, 1 + sum(match.contradicts for match in self.matches.values()))


def place_scan(mesh: Mesh, jaws: Jaws) -> Placing:
    scan, points, normals = _facing_out(mesh)
    placings = _search(scan, points, normals, jaws)
    best = max(placings, key=lambda placing: placing.merit)
    if not best.holds(_LEAST_TEETH):
        raise _no_match(best, jaws)
    if len(best.in_place) <= _FEW_TEETH:
        rest = {name: crown for name, crown in jaws[best.jaw].items() if name not in best.in_place}
        placings += _search(scan, points, normals, {best.jaw: rest}) if rest else []
    _refuse_mirrored(best, placings)
    _refuse_bite(best, jaws)
    for rival in (each for each in placings if each is not best and each.holds(_LEAST_TEETH)):
        if rival.jaw != best.jaw and len(rival.in_place) > _FEW_TEETH:
            raise InputError(_BOTH_JAWS)
        if rival.merit * _CLEARLY_BETTER > best.merit:
            raise InputError(
                f"The scan fits teeth {', '.join(rival.in_place)} about as well as "
                f"{', '.join(best.in_place)}. Scan more teeth, or give three pairs of matching points."
            )
    return best


def place_by_pairs(mesh: Mesh, jaws: Jaws, pairs: np.ndarray) -> Placing:
    """`pairs` is n × 2 × 3: a point on the scan, then on the teeth. They say where to look, and no more."""
    scan, points, normals = _facing_out(mesh)
    on_scan, on_teeth = pairs.mean(0)
    start = np.eye(4)
    start[:3, :3] = Rotation.align_vectors(pairs[:, 0] - on_scan, pairs[:, 1] - on_teeth)[0].as_matrix()
    start[:3, 3] = on_scan - start[:3, :3] @ on_teeth
    best = max((_refined(scan, jaw, jaws[jaw], start) for jaw in jaws), key=lambda placing: placing.merit)
    _refuse_mirrored(best, _search(scan, points, normals, jaws, [_MIRROR]))
    if not best.holds(_LEAST_TEETH_WITH_PAIRS):
        raise InputError(
            f"From those points, only {len(best.in_place)} of the CBCT's teeth match the scan. Check that "
            "each pair marks the same place, and that both scans are of the same patient."
        )
    _refuse_bite(best, jaws)
    return best


def _facing_out(mesh: Mesh) -> tuple[Scan, np.ndarray, np.ndarray]:
    """The scan with its right side out, and points with normals where it bulges as a crown does."""
    surface = Surface(mesh)
    points, normals = surface.sample(int(2 * surface.area) + 50)
    a, b = KDTree(points).query_pairs(_BULGE_REACH_MM, output_type="ndarray").T
    ways = points[a] - points[b]
    bends = dot(normals[a] - normals[b], ways) / (dot(ways, ways) + 0.25)
    both, size = np.r_[a, b], len(points)
    bulge = np.bincount(both, np.r_[bends, bends], size) / (np.bincount(both, minlength=size) + 1)
    # Cusps and edges stand out further than any groove or fold sinks in.
    if np.sum(bulge**3) < 0:
        mesh, normals, bulge = inside_out(mesh), -normals, -bulge
    chosen = bulge >= min(_LEAST_BULGE, np.quantile(bulge, 0.85))
    return Scan(mesh), points[chosen], normals[chosen]


def _search(
    scan: Scan, points: np.ndarray, normals: np.ndarray, jaws: Jaws, hands: Iterable[np.ndarray] = ()
) -> list[Placing]:
    """The best pose in each jaw, of the scan as it is and of its mirror image."""
    placings = []
    for jaw, crowns in jaws.items():
        arch, bulging_mm2 = arch_surface(crowns), len(points) / 2
        # The part is sought on the whole, and a CBCT with a small field of view is the part.
        small = bulging_mm2 > arch.area
        whole, (part, facing) = (scan, arch.sample(_SEARCH_POINTS)) if small else (arch, (points, normals))
        aligner = Aligner(whole, arch.area if small else bulging_mm2, min(rms_radius(part), 15))
        for hand in hands or (np.eye(4), _MIRROR):
            found = (
                aligner.fit(*(each[:_SEARCH_POINTS] @ hand[:3, :3] for each in (part, facing))).transform
                @ hand
            )
            placings.append(_refined(scan, jaw, crowns, found if small else np.linalg.inv(found)))
    return placings


def _refined(scan: Scan, jaw: str, crowns: Mapping[str, CbctCrown], to_scan: np.ndarray) -> Placing:
    """ICP from the CBCT's caps, which have no gum on them; then from those alone that are in place."""

    def laid(names: Iterable[str], pose: np.ndarray, reach_mm: float, most: int) -> np.ndarray:
        rows = np.concatenate([np.c_[crowns[n].points, crowns[n].normals][crowns[n].cap] for n in names])
        rows = rows[scan.within(transform_points(pose, rows[:, :3]), reach_mm)]
        rows = rows[:: len(rows) // most + 1]
        return laid_on(scan, pose, rows[:, :3], rows[:, 3:]) if len(rows) > 10 else pose

    to_scan = laid(crowns, to_scan, 2, 800)
    placing = Placing(scan, jaw, to_scan, match_teeth(scan, crowns, to_scan, explain=False))
    if len(placing.in_place) < _LEAST_TEETH_WITH_PAIRS:
        return placing
    to_scan = laid(placing.in_place, to_scan, 1, 5000)
    return Placing(scan, jaw, to_scan, match_teeth(scan, crowns, to_scan, explain=True))


def _refuse_mirrored(best: Placing, placings: list[Placing]) -> None:
    top = max([best, *placings], key=lambda placing: placing.merit)
    if np.linalg.det(top.to_scan) < 0 and top.holds(_LEAST_TEETH):
        raise InputError(
            "The scan fits these teeth as a mirror image, so left and right are swapped in it or in the "
            "CBCT. Find out which against the patient, and export that one again."
        )


def _refuse_bite(best: Placing, jaws: Jaws) -> None:
    """Over a single jaw's cusps there is nothing."""
    crowns = [jaws[best.jaw][name] for name in best.in_place]
    up = unit_vectors(np.concatenate([crown.normals[crown.cap] for crown in crowns]).sum(0))
    over = np.array([crown.points[(crown.points @ up).argmax()] for crown in crowns]) + _OVER_CUSPS_MM * up
    if best.scan.within(transform_points(best.to_scan, over), _OVER_CUSPS_MM - 2).mean() > 0.5:
        raise InputError(_BOTH_JAWS)


def _no_match(best: Placing, jaws: Jaws) -> InputError:
    if (size := principal_extents(best.scan.mesh.vertices)[0]) > _WIDEST_SCAN_MM:
        return InputError(
            f"The scan is {size:.0f} mm across, more than a jaw. Check the file's unit (--unit)."
        )
    if best.holds(1):
        return InputError(
            f"The scan shares fewer than {_LEAST_TEETH} whole teeth with the CBCT, too few to place it "
            f"for certain. Scan more teeth. {_BY_HAND}"
        )
    only = (
        f"The CBCT holds {next(iter(jaws))} teeth only: it may show the other jaw. " if len(jaws) == 1 else ""
    )
    return InputError(
        f"The scan does not match these teeth. {only}It may be of another patient, or most teeth have "
        f"moved since the CBCT. {_BY_HAND}"
    )
