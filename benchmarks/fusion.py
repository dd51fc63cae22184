"""Fusing simulated intra-oral scans: accuracy, the seam, speed and refusals.

    python benchmarks/fusion.py SHARED LIBRARY WORK [--parts fuse poses rough parts fields strangers changes]

The patients are the phantom, and the two sets of real crowns on simulated roots in simulated CBCTs.
WORK keeps their cases and scans for the next run.
"""

import argparse
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
from manifold3d import Manifold
from measuring import timed
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.case.folder import Case, read_case
from toothstudio.case.meshes import cbct_meshes, original_meshes
from toothstudio.case.record import Tooth
from toothstudio.case.teeth import current_teeth, jaw
from toothstudio.errors import InputError
from toothstudio.geometry.cropping import frame_about
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.origin import SCANNED
from toothstudio.geometry.pieces import border_edges, merge_meshes, mesh_volume, piece_numbers, with_faces
from toothstudio.geometry.simplify import as_mesh, as_solid
from toothstudio.geometry.surface import Surface
from toothstudio.io.meshes import read_mesh, read_own_mesh, write_mesh
from toothstudio.jobs.fuse import fusions
from toothstudio.jobs.teeth import segment_teeth
from toothstudio.teeth.fusion_match import cbct_jaws, crown_depths
from toothstudio.teeth.fusion_pose import Placing, place_scan
from toothstudio.training.intraoral_scan import random_pose, simulate_intraoral_scan

JAWS = ("upper", "lower")
MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass
class Patient:
    folder: Path

    @cached_property
    def case(self) -> Case:
        return read_case(self.folder / "case")

    @cached_property
    def jaws(self) -> dict:
        return cbct_jaws(cbct_meshes(self.case), current_teeth(self.case))

    def teeth(self, side: str) -> dict:
        return {name: tooth for name, tooth in current_teeth(self.case).items() if jaw(tooth) == side}

    def truth(self, side: str) -> dict[str, Mesh]:
        return {name: read_mesh(self.folder / "teeth" / f"{name}.ply") for name in self.teeth(side)}

    def scan(self, side: str) -> Mesh:
        """The upper has a palate, and the lower a gum only 0.15 mm thick at its margin."""
        if not (path := self.folder / f"{side}.ply").exists():
            gum = {"palate": True} if side == "upper" else {"lip_mm": 0.15}
            write_mesh(simulate_intraoral_scan(self.truth(side), self.teeth(side), 1, **gum), path)
        return read_own_mesh(path)

    def part(self, side: str, names: list[str]) -> Mesh:
        """What lies nearer to these teeth than to the others."""
        scan, teeth = self.scan(side), self.teeth(side)
        necks = [np.add(tooth.centre, np.multiply(tooth.axis, 5)) for tooth in teeth.values()]
        apart, nearest = KDTree(necks).query(scan.vertices)
        kept = np.isin(list(teeth), names)[nearest] & (apart < 14)
        return with_faces(scan, scan.faces[kept[scan.faces].all(1)])

    def error_mm(self, side: str, names: list[str], found: np.ndarray, pose: np.ndarray) -> float:
        """The furthest that any point of these crowns is from its true place."""
        points = np.concatenate([self.jaws[side][name].points for name in names])
        return float(np.linalg.norm(transform_points(found @ pose, points) - points, axis=1).max())

    def placed(self, scan: Mesh, seed: int) -> Placing | str:
        try:
            return place_scan(scan.transformed(random_pose(seed)), self.jaws)
        except InputError as error:
            return " ".join(str(error).split()[:6])

    def outcome(self, side: str, scan: Mesh, seed: int) -> float | str:
        return self.judged(side, self.placed(scan, seed), seed)

    def judged(self, side: str, found: Placing | str, seed: int) -> float | str:
        if isinstance(found, str) or found.jaw != side:
            return found if isinstance(found, str) else np.inf
        return self.error_mm(side, found.in_place, np.linalg.inv(found.to_scan), random_pose(seed))


def patients(shared: Path, library: Path, work: Path) -> Iterator[Patient]:
    for number, name in enumerate(("patient-1", "patient-2", "phantom")):
        if not (folder := work / name).exists() and name == "phantom":
            shutil.copytree(shared / "data/check/cbct-phantom", folder)
        elif not folder.exists():
            from fusion_patients import simulate_patient  # Loads torch.

            simulate_patient(shared / "data/check/crowns" / name, library, number, 0.4, folder)
        if not (folder / "case").exists():
            segment_teeth(folder / "scan.nii.gz", folder / "case")
        yield Patient(folder)


def tally(title: str, outcomes: list[float | str]) -> None:
    errors = [each for each in outcomes if not isinstance(each, str)]
    refused = dict(Counter(each for each in outcomes if isinstance(each, str)))
    spread = f", median {np.median(errors):.3f}, worst {max(errors):.3f} mm" if errors else ""
    within = sum(error <= 0.1 for error in errors)
    print(f"{title}: {within} of {len(outcomes)} within 0.1 mm{spread}; refused {refused}", flush=True)


def poses(everyone: list[Patient]) -> None:
    for one in everyone:
        sides = enumerate(JAWS * 10)
        tally(one.folder.name, [one.outcome(side, one.scan(side), seed) for seed, side in sides])


def rough(everyone: list[Patient]) -> None:
    """A real CBCT's teeth are further off than these, so they are swollen by 0.15 mm and rippled by 0.3."""
    outcomes, verdicts = [], Counter()
    for one in everyone:
        worse, meshes = Patient(one.folder), cbct_meshes(one.case)
        for name, mesh in meshes.items():
            lift = 0.15 + 0.3 * np.sin(1.1 * mesh.vertices).prod(1, keepdims=True)
            meshes[name] = Mesh(mesh.vertices + lift * Surface(mesh).index.vertex_normals, mesh.faces)
        worse.jaws = cbct_jaws(meshes, current_teeth(one.case))
        for side in JAWS:
            outcomes.append(worse.judged(side, found := worse.placed(one.scan(side), 0), 0))
            verdicts.update(verdict(found, name) for name in one.teeth(side))
    tally(f"rough CBCTs, {dict(verdicts)}", outcomes)


def verdict(found: Placing | str, name: str) -> str:
    return (found if isinstance(found, str) else found.matches[name].left_because or "fused")[:28]


def stretches(patient: Patient, side: str, length: int) -> list[list[str]]:
    """Near one end of the arch, and in its middle."""
    arch = sorted(patient.teeth(side), key=lambda name: int(name[1]) * (1 if name[0] in "23" else -1))
    spare = len(arch) - length
    return [arch[start : start + length] for start in (1, spare // 2)]


def parts(everyone: list[Patient]) -> None:
    for length in (7, 3, 2):
        cuts = [
            (one, side, names)
            for one, side in product(everyone, JAWS)
            for names in stretches(one, side, length)
        ]
        tally(
            f"{length} teeth",
            [one.outcome(s, one.part(s, names), n) for n, (one, s, names) in enumerate(cuts)],
        )


def fields(everyone: list[Patient]) -> None:
    """A whole jaw's scan on a CBCT that holds only four of its teeth."""
    outcomes = []
    for seed, (one, side) in enumerate(product(everyone, JAWS)):
        small = Patient(one.folder)
        small.jaws = {side: {name: one.jaws[side][name] for name in stretches(one, side, 4)[seed % 3 == 1]}}
        outcomes.append(small.outcome(side, one.scan(side), seed))
    tally("small fields of view", outcomes)


def strangers(everyone: list[Patient]) -> None:
    results: dict[str, list] = {"another patient": [], "part of another": [], "mirrored": [], "both jaws": []}
    for (one, other), side in product(permutations(everyone, 2), JAWS):
        results["another patient"].append(one.outcome(side, other.scan(side), 0))
        results["part of another"] += [
            one.outcome(side, other.part(side, n), 0) for n in stretches(other, side, 4)
        ]
    for one, side in product(everyone, JAWS):
        scans = [one.scan(side), one.part(side, stretches(one, side, 4)[1])]
        results["mirrored"] += [one.outcome(side, scan.transformed(MIRROR), 0) for scan in scans]
    results["both jaws"] = [one.outcome("upper", merge_meshes(map(one.scan, JAWS)), 0) for one in everyone]
    for title, outcomes in results.items():
        tally(title, outcomes)


def changed(mesh: Mesh, tooth: Tooth, how: str) -> Mesh:
    frame, pose = frame_about(np.array(tooth.axis)), np.eye(4)
    if how.startswith("moved"):
        pose[:3, 3] = float(how.split()[1]) * frame[0]
    elif how.startswith("turned"):
        pose[:3, :3] = Rotation.from_rotvec(float(how.split()[1]) * frame[2], degrees=True).as_matrix()
        pose[:3, 3] = tooth.centre - pose[:3, :3] @ tooth.centre
    else:
        depths = crown_depths(mesh.vertices, mesh, tooth)
        outward = mesh.vertices @ ((np.array(tooth.centre) - [0, 20, 0]) * [1, 1, 0])
        place = mesh.vertices[np.where(np.abs(depths - 0.4) < 0.04, outward, -np.inf).argmax()]
        if how == "bracket":
            return as_mesh(as_solid(mesh) + Manifold.cube([3, 3, 3], True).translate(place))
        return as_mesh(as_solid(mesh) - Manifold.sphere(1.8, 32).translate(mesh.vertices[depths.argmin()]))
    return mesh.transformed(pose)


def changes(everyone: list[Patient]) -> None:
    kinds = ("moved 0.3 mm", "moved 0.5 mm", "turned 10 °", "bracket", "cusp lost", "extracted")
    verdicts: dict[str, Counter] = {kind: Counter() for kind in (*kinds, "unchanged")}
    for seed, (one, side) in enumerate(product(everyone, JAWS)):
        truth, teeth = one.truth(side), one.teeth(side)
        chosen = np.random.default_rng(seed).permutation([name for name in teeth if name[1] < "8"])
        hows = dict(zip(chosen.tolist(), kinds, strict=False))
        later = {
            n: changed(m, teeth[n], hows[n]) if n in hows else m
            for n, m in truth.items()
            if hows.get(n) != "extracted"
        }
        found = one.placed(simulate_intraoral_scan(later, teeth, seed), seed)
        for name in teeth:
            verdicts[hows.get(name, "unchanged")][verdict(found, name)] += 1
    for kind, counts in verdicts.items():
        print(f"{kind}: {dict(counts)}", flush=True)


def seam_steps(mesh: Mesh, truth: Surface) -> np.ndarray:
    """How much the error changes over 0.5 mm across the seam, at each of its vertices."""
    scanned = mesh.attributes["origin"] == SCANNED
    seam = mesh.vertices[np.unique(border_edges(mesh.faces[scanned[mesh.faces].all(1)]))]
    points = Surface(mesh).sample(40000)[0]
    points = points[KDTree(seam).query(points, distance_upper_bound=0.3)[0] < 0.3]
    errors = truth.closest(points).signed
    return np.array([np.ptp(errors[near]) for near in KDTree(points).query_ball_point(seam, 0.25) if near])


def fuse(everyone: list[Patient]) -> None:
    for one in everyone:
        shutil.rmtree(folder := one.folder / "fused", ignore_errors=True)
        shutil.copytree(one.case.folder, folder)
        for seed, side in enumerate(JAWS):
            write_mesh(one.scan(side).transformed(random_pose(seed)), file := one.folder / "posed.stl")
            print(one.folder.name, side, timed("fuse", folder, file))
            report(one, side, folder, random_pose(seed))
        solids = map(as_solid, original_meshes(read_case(folder)).values())
        print(f"  largest overlap {max((a ^ b).volume() for a, b in combinations(solids, 2)):.4f} mm³")


def report(one: Patient, side: str, folder: Path, pose: np.ndarray) -> None:
    case = read_case(folder)
    fusion, meshes, cbct = fusions(case)[-1], original_meshes(case), cbct_meshes(case)
    scan, rows, steps, gum = one.scan(side), [], [], 0.0
    placed = scan.transformed(fusion.transform @ pose)
    for name, true_mesh in one.truth(side).items():
        if name not in fusion.fused:
            continue
        mesh, truth = meshes[name], Surface(true_mesh.transformed(fusion.transform @ pose))
        assert not len(border_edges(mesh.faces)) and not piece_numbers(mesh).any() and mesh_volume(mesh) > 0
        boxed = placed.vertices[
            ((scan.vertices > true_mesh.bounds[0]) & (scan.vertices < true_mesh.bounds[1])).all(1)
        ][::4]
        boxed = boxed[np.isfinite(KDTree(truth.mesh.vertices).query(boxed, distance_upper_bound=1)[0])]
        enamel = boxed[np.abs(truth.nearly_closest(boxed).signed) < 0.05]
        after, before = (np.abs(Surface(m).nearly_closest(enamel).signed) for m in (mesh, cbct[name]))
        scanned = mesh.attributes["origin"] == SCANNED
        marked = np.mean(KDTree(mesh.vertices[scanned]).query(enamel)[0] < 0.4)
        rows.append([before.mean(), after.mean(), np.quantile(after, 0.95), marked])
        gum = max(gum, truth.nearly_closest(mesh.vertices[scanned]).signed.max())
        steps.append(seam_steps(mesh, truth))
    (before, after, p95, marked), steps = np.mean(rows, axis=0), np.concatenate(steps)
    print(
        f"  {len(fusion.fused)} fused, left {fusion.left}\n"
        f"  pose {one.error_mm(side, fusion.fused, fusion.transform, pose):.3f} mm; from the visible enamel: "
        f"CBCT {before:.3f}, fused {after:.4f} (worst tooth {np.max(rows, axis=0)[1]:.4f}, "
        f"95 % {p95:.3f}) mm; {marked:.0%} of it scanned\n"
        f"  scanned vertices at most {gum:.3f} mm outside the true tooth; "
        f"seam: median {np.median(steps):.3f}, 99 % {np.quantile(steps, 0.99):.3f} mm",
        flush=True,
    )


def main() -> None:
    studies = {study.__name__: study for study in (fuse, poses, rough, parts, fields, strangers, changes)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "library", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--parts", nargs="+", choices=studies, default=studies)
    options = parser.parse_args()
    everyone = list(patients(options.shared, options.library, options.work))
    for name in options.parts:
        studies[name](everyone)


if __name__ == "__main__":
    main()
