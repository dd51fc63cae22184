"""The surface network on shapes that it was never trained on.

    python benchmarks/surfaces.py SHARED [--without-curvature WEIGHTS]

Prints the table of Fang et al. (2022) for scanned crowns, how well defects are kept, whether grooves
are invented on smooth crowns, and the narrow band against the full 256³ query.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import trimesh
from real_crowns import Crown
from safetensors.torch import load_file
from scipy.spatial import KDTree

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.surface import Surface, dot
from toothstudio.geometry.volume import Volume
from toothstudio.io.meshes import read_mesh
from toothstudio.io.scans import read_scan
from toothstudio.progress import ignore
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.detection import detect_teeth
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.meshing import tooth_mesh
from toothstudio.teeth.networks import Delineator, Detector, load_network
from toothstudio.teeth.outlines import Outline, outline_teeth
from toothstudio.teeth.resample import resample, values_at
from toothstudio.teeth.surfaces import ImplicitTooth
from toothstudio.training.dentition import Placement
from toothstudio.training.scan_simulator import FormMaker, simulate_scan
from toothstudio.training.tooth_forms import Form, ToothFields, random_form
from toothstudio.training.tooth_library import Library, load_library
from toothstudio.training.tooth_shapes import CONTACT_GAP_MM

CPU = torch.device("cpu")
FIRST_SEED = 9000
VOXEL_MM = 0.4
CONTACT_MM = 0.1
"""Nearer to a neighbour than this, no scan shows where one tooth ends."""
BITE_MM = 0.3
"""The phantom's true teeth overlap by this much where they bite. Ours may not, so they are dented there."""
DEFECTS = ("worn by 1.5 mm", "1 mm chip", "resorbed root")

Gap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Segmented:
    examiner: Examiner
    outlines: list[Outline]

    @classmethod
    def of(cls, scan: Volume) -> "Segmented":
        examiner = Examiner(scan, GreyScale.of(scan), load_network(Delineator, CPU))
        detections = detect_teeth(scan, examiner.greys, load_network(Detector, CPU), ignore)
        return cls(examiner, outline_teeth(examiner, detections, ignore))

    def nearest(self, point: np.ndarray) -> Outline:
        return min(self.outlines, key=lambda outline: np.linalg.norm(outline.detection.centre - point))

    def implicit(self, own: Outline, network: Delineator | None = None) -> ImplicitTooth:
        examiner = replace(self.examiner, delineator=network or self.examiner.delineator)
        return ImplicitTooth.of(examiner, own, [other for other in self.outlines if other is not own])

    def depth(self, own: Outline, network: Delineator | None = None) -> Volume:
        tooth = self.implicit(own, network)
        return tooth.sampled(tooth.grid(0.1))


def scanned(make_form: FormMaker, seed: int) -> Iterator[tuple[Segmented, Outline, Placement, Gap]]:
    """Each tooth of a simulated patient, with the distance from any points to its nearest neighbour."""
    placements: list[Placement] = []

    def recording(rng: np.random.Generator, placement: Placement) -> Form:
        placements.append(placement)
        return make_form(rng, placement)

    simulated = simulate_scan(recording, seed, VOXEL_MM, healthy=True)
    segmented = Segmented.of(simulated.scan)
    for placement, truth in zip(placements, simulated.teeth, strict=True):
        others = [tooth.distance for tooth in simulated.teeth if tooth is not truth]
        yield segmented, segmented.nearest(truth.centre), placement, partial(gap_to, others)


def gap_to(others: list[Volume], points: np.ndarray) -> np.ndarray:
    return np.min([values_at(other, points) for other in others], axis=0)


def smoothed(mesh: Mesh) -> Mesh:
    """Taubin's filter, which does not shrink."""
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return Mesh(np.array(trimesh.smoothing.filter_taubin(solid, 0.5, 0.52, 30).vertices), mesh.faces)


def pose_of(placement: Placement) -> np.ndarray:
    return np.r_[np.c_[placement.frame, placement.tip], [[0, 0, 0, 1]]]


def crown_scores(mesh: Mesh, crown: Crown, placement: Placement, gap: Gap) -> list[float]:
    """OccAcc, IoU, Chamfer-L2 in mm² and normal consistency, over the scanned part of the crown.

    Where two crowns would overlap, the simulator cuts each back. The truth is what it then scanned.
    """
    pose, rng = pose_of(placement), np.random.default_rng(0)
    ours = Surface(mesh.transformed(np.linalg.inv(pose)))

    def counted(points: np.ndarray) -> np.ndarray:
        return (crown.below_neck(points) < -0.3) & (gap(transform_points(pose, points)) > CONTACT_MM)

    def to_truth(points: np.ndarray) -> np.ndarray:
        return np.maximum(
            crown.surface.closest(points).signed, CONTACT_GAP_MM - gap(transform_points(pose, points))
        )

    squares, normals = [], []
    for one, other in ((ours, crown.surface), (crown.surface, ours)):
        points, own_normals = one.sample(3000)
        keep = counted(points)
        closest = other.closest(points[keep])
        squares.append(np.mean((to_truth(points[keep]) if one is ours else closest.signed) ** 2))
        normals.append(np.abs(dot(own_normals[keep], closest.normals)).mean())
    near = crown.surface.sample(2000)[0] + rng.normal(0, 1, (2000, 3)) * np.repeat([[0.12], [0.5]], 1000, 0)
    box = rng.uniform(*crown.surface.mesh.bounds + np.array([[-0.5], [0.5]]), (3000, 3))
    (a, b), (c, d) = (
        [s.closest(p[counted(p)]).signed < 0 for s in (ours, crown.surface)] for p in (near, box)
    )
    return [np.mean(a == b), (c & d).sum() / (c | d).sum(), np.mean(squares), np.mean(normals)]


def paper_table(shared: Path, library: Library, ablated: Delineator | None) -> None:
    rows = defaultdict(list)
    for seed, folder in enumerate(sorted((shared / "data/check/crowns").iterdir()), FIRST_SEED):
        crowns: dict[int, Crown] = {}

        def make_form(
            rng: np.random.Generator, placement: Placement, folder: Path = folder, crowns: dict = crowns
        ) -> Form:
            crowns[id(placement)] = Crown.load(folder, placement)
            return crowns[id(placement)].on_root(random_form(library, rng, placement))

        for segmented, own, placement, gap in scanned(make_form, seed):
            depth = segmented.depth(own)
            _, grid = segmented.examiner.scan.grid.part_covering(own.points, margin=5)
            labels = (resample(depth, grid, -1, average=False) > 0).float().numpy()
            meshes = {
                "marching cubes on our labels": (blocky := isosurface(0.5 - labels, grid.affine)),
                "the same, well smoothed": smoothed(blocky),
                "the voxel network's logits": isosurface(-own.depth.voxels, own.depth.affine),
                **(
                    {"implicit, no curvature branch": tooth_mesh(segmented.depth(own, ablated))}
                    if ablated
                    else {}
                ),
                "implicit, as shipped": tooth_mesh(depth),
            }
            for name, mesh in meshes.items():
                rows[name].append(crown_scores(largest_piece(mesh), crowns[id(placement)], placement, gap))
    print(f"{'':32}  OccAcc     IoU  Chamfer-L2 mm²  Normals   ({len(rows[name])} crowns)")
    for name, scores in rows.items():
        print(f"{name:32}" + "{:8.4f}{:8.4f}{:16.5f}{:9.4f}".format(*np.mean(scores, axis=0)), flush=True)


def defects(library: Library) -> None:
    """Each defect is cut out of an intact tooth, and the error is measured on the cut face."""
    faces: dict[int, np.ndarray] = {}
    rng = np.random.default_rng(0)

    def make_form(form_rng: np.random.Generator, placement: Placement) -> Form:
        intact = random_form(library, form_rng, placement)
        points = torch.tensor(rng.uniform([-7, -7, -1], [7, 7, placement.length + 1], (60000, 3))).float()
        inside = points[intact(points).intact_distance < 0]
        kind = DEFECTS[len(faces) % 3]
        cusp = inside[(inside @ torch.tensor([0.5, 0.5, -1])).argmax()]

        def cut(local: torch.Tensor) -> torch.Tensor:
            if kind == "1 mm chip":
                return 1.5 - (local - cusp - torch.tensor([0.2, 0.2, -0.4])).norm(dim=1)
            if kind == "resorbed root":
                return local[:, 2] - inside[:, 2].max() + 4
            return inside[:, 2].min() + 1.5 - local[:, 2]

        def form(local: torch.Tensor) -> ToothFields:
            fields = intact(local)
            return fields._replace(distance=fields.intact_distance.maximum(cut(local)))

        near = inside[cut(inside).abs() < 0.6].repeat(20, 1).requires_grad_()
        near = near + 0.3 * torch.randn(near.shape)
        face = (near - cut(near)[:, None] * torch.autograd.grad(cut(near).sum(), near)[0]).detach()
        faces[id(placement)] = face[intact(face).intact_distance < -0.2].numpy()
        return form

    errors = defaultdict(list)
    for index, (segmented, own, placement, gap) in enumerate(scanned(make_form, FIRST_SEED + 10)):
        face = transform_points(pose_of(placement), faces[id(placement)])
        if (free := gap(face) > CONTACT_MM).any():
            ours = Surface(tooth_mesh(segmented.depth(own)))
            errors[DEFECTS[index % 3]].append(np.abs(ours.closest(face[free][:2000]).signed).mean())
    for kind, values in errors.items():
        print(f"{kind}: mean {np.mean(values):.3f} mm, worst {max(values):.3f} mm ({len(values)} teeth)")


def invented_grooves(phantom: Path, segmented: Segmented) -> None:
    """A groove is a place on the biting surface that is sunk deeper than the 1 mm round it is."""
    truths = {path.stem: Surface(read_mesh(path)) for path in sorted((phantom / "teeth").glob("*.ply"))}
    deepest: dict[str, dict[str, float]] = defaultdict(dict)
    for name in (name for name in truths if name[1] >= "4"):
        points, normals = truths[name].sample(20000)
        own = segmented.nearest(points.mean(0))
        height = points @ own.detection.crownward
        points = points[(height > height.max() - 3.5) & (normals @ own.detection.crownward > 0.5)]
        sunk = Surface(tooth_mesh(segmented.depth(own))).closest(points).signed
        around = [np.median(sunk[near]) for near in KDTree(points).query_ball_point(points, 1.0)]
        grooves = np.minimum(sunk - around, sunk)
        near = (
            s
            for n, s in truths.items()
            if n != name and np.linalg.norm(s.mesh.bounds.mean(0) - points[0]) < 22
        )
        free = np.min([other.closest(points).signed for other in near], axis=0) > BITE_MM
        deepest["anywhere"][name] = round(float(grooves.max()), 3)
        deepest["clear of the bite"][name] = round(float(grooves[free].max()), 3)
    for where, depths in deepest.items():
        print(
            f"deepest groove, {where}: median {np.median(list(depths.values())):.3f} mm", depths, flush=True
        )


def narrow_band(segmented: Segmented) -> None:
    tooth = segmented.implicit(segmented.outlines[0])
    grid = tooth.grid(0.1, 256)
    start = time.process_time()
    band = tooth.sampled(grid)
    middle = time.process_time()
    plane = np.indices((1, *grid.shape[1:])).reshape(3, -1).T
    full = [tooth.depth_at(transform_points(grid.affine, plane + np.array([i, 0, 0]))) for i in range(256)]
    end = time.process_time()
    one, other = (
        largest_piece(isosurface(-v, grid.affine)) for v in (band.voxels, np.reshape(full, grid.shape))
    )
    apart = max(np.abs(Surface(a).closest(b.vertices).signed).max() for a, b in ((one, other), (other, one)))
    print(
        f"narrow band {middle - start:.2f} CPU s, full 256³ {end - middle:.1f} CPU s: "
        f"{(end - middle) / (middle - start):.0f} times faster; surfaces at most {apart:.4f} mm apart"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--without-curvature", type=Path, metavar="WEIGHTS")
    options = parser.parse_args()
    library, ablated = load_library(), None
    if options.without_curvature:
        ablated = Delineator().eval()
        ablated.load_state_dict(load_file(options.without_curvature))
    paper_table(options.shared, library, ablated)
    defects(library)
    phantom = options.shared / "data/check/cbct-phantom"
    segmented = Segmented.of(read_scan(phantom / "scan.nii.gz").volume)
    invented_grooves(phantom, segmented)
    narrow_band(segmented)


if __name__ == "__main__":
    main()
