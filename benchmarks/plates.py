"""Plates on the real casts, on generated clefts and from videos, scored by the independent script.

python benchmarks/plates.py SHARED casts | generated | videos [--cases FOLDER] | speed
"""

import argparse
import json
import runpy
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from shutil import copytree

import numpy as np
import trimesh
from measuring import timed
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import toothstudio
from toothstudio import Mesh, analyse_palate, make_plate
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.pieces import vertex_normals
from toothstudio.geometry.surface import Surface
from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import TEXTBOOK, CleftKind, draw_sizes, draw_variant

KINDS: tuple[CleftKind, ...] = ("left", "bilateral", "right", "palate")
CLIPS = {"left-mirror": ("left-complete", "left"), "bilateral-direct": ("bilateral", "bilateral")}


def random_pose(random: np.random.Generator) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.random(rng=random).as_matrix(), random.uniform(-100, 100, 3)
    return pose


def failures(plate: toothstudio.Plate) -> list[str]:
    return [check.text for check in plate.checks if not check.passed]


def casts(shared: Path, scratch: Path) -> Iterator[dict]:
    """Each in five poses. The plate goes through an STL file, and is turned back for scoring."""
    score, random = runpy.run_path(str(shared / "score.py")), np.random.default_rng(0)
    for path in sorted((shared / "data/check/cleft-casts").glob("*.ply")):
        for _ in range(5):
            pose = random_pose(random)
            plate = make_plate(analyse_palate(toothstudio.read_mesh(path).transformed(pose)))
            toothstudio.write_mesh(plate.mesh, scratch / "plate.stl")
            written = trimesh.load(scratch / "plate.stl").apply_transform(np.linalg.inv(pose))
            fit = {
                name: round(float(v), 4)
                for name, v in score["plate_fit"](written, trimesh.load(path)).items()
            }
            yield {"cast": path.stem, "failed": failures(plate), "solid": bool(score["solid"](written))} | fit


def generated(first_seed: int) -> Iterator[dict]:
    """Newborn to 14 months, half of them in varied forms, a third on a block, all in random poses."""
    for seed in range(first_seed, first_seed + 50):
        random, kind = np.random.default_rng(seed), KINDS[seed % 4]
        months = float(random.choice([0, 0, 3, 8, 14]))
        sizes, form = (
            draw_variant(random, months) if seed // 4 % 2 else (draw_sizes(random, months), TEXTBOOK)
        )
        cleft, pose = make_cleft(kind, seed, sizes, form=form), random_pose(random)
        try:
            plate = make_plate(analyse_palate((cleft.palate if seed % 3 else cleft.tissue).transformed(pose)))
        except toothstudio.InputError as error:
            yield {"seed": seed, "kind": kind, "failed": [str(error)]}
            continue
        # The checks trust the ridges that were found. These figures use the generator's own.
        nearest = KDTree(transform_points(np.linalg.inv(pose), plate.mesh.vertices))
        tuberosities = cleft.crest_line[:, 1].min() - sizes.ridge_radius
        covered = min(np.mean(nearest.query(crest)[0] < 1.5) for crest in cleft.crests)
        turn = np.degrees(Rotation.from_matrix(plate.site.axes @ pose[:3, :3]).magnitude())
        found = {
            "shows": plate.site.cleft,
            "worst_segment_covered": round(covered, 2),
            "behind_tuberosities_mm": round(tuberosities - nearest.mins[1], 1),
            "degrees_off": round(turn),
        }
        yield {"seed": seed, "kind": kind, "failed": failures(plate)} | found


def videos(shared: Path, scratch: Path, cases: Path | None) -> Iterator[dict]:
    """The size comes from the cast, and the two palates, not the plates, are aligned rigidly."""
    for clip, (cast_name, cleft) in CLIPS.items():
        folder, case = shared / "data/check/palate-clips" / clip, scratch / clip
        cast = shared / "data/check/cleft-casts" / f"{cast_name}.ply"
        if cases:
            copytree(cases / clip, case)
        else:
            timed("palate", folder / "video.mp4", "-o", case, f"--{clip.split('-')[1]}", "--cleft", cleft)
        toothstudio.scale_like(case, cast)
        design = toothstudio.Design(cleft=cleft, sides_confirmed=cleft == "bilateral")
        ours, true = make_plate(analyse_palate(case), design), make_plate(analyse_palate(cast))
        moved = ours.mesh.transformed(toothstudio.compare_meshes(ours.site.mesh, cast).transform)
        to_cast = toothstudio.compare_meshes(folder / "truth.ply", cast).transform
        ridge = transform_points(to_cast, np.load(folder / "truth.npz")["ridge"])
        yield {"clip": clip, "failed": failures(ours)} | along_the_ridges(moved, true, ridge)


def along_the_ridges(plate: Mesh, true: toothstudio.Plate, ridge: np.ndarray) -> dict[str, float]:
    """The mean distance from the true plate to the other, where it lies on the ridges and over them."""
    points, normals = true.mesh.vertices[::5], vertex_normals(true.mesh)[::5]
    fitting = normals @ true.axis < 0
    feet = np.where(fitting[:, None], points, points - true.mesh.attributes["thickness"][::5, None] * normals)
    over = KDTree(ridge).query(feet)[0] < 0.5
    distances, fitting = np.abs(Surface(plate).closest(points[over]).signed), fitting[over]
    parts = {
        "fitting_side_mm": distances[fitting],
        "tongue_side_mm": distances[~fitting],
        "both_mm": distances,
    }
    return {name: round(float(part.mean()), 4) for name, part in parts.items()}


def speed(shared: Path, scratch: Path) -> Iterator[dict]:
    for path in sorted((shared / "data/check/cleft-casts").glob("*.ply")):
        command = timed("plate", path, "-o", scratch / f"{path.stem}.stl")
        site, start = analyse_palate(path), time.process_time()
        toothstudio.preview_plate(site)
        yield {"cast": path.stem, "preview_cpu_seconds": round(time.process_time() - start, 2)} | command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("part", choices=("casts", "generated", "videos", "speed"))
    parser.add_argument("--cases", type=Path, help="finished cases, named as the clips are")
    parser.add_argument("--seed", type=int, default=1000, help="of the first generated cleft")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shared, scratch = options.shared, Path(folder)
        parts = {
            "casts": casts(shared, scratch),
            "generated": generated(options.seed),
            "videos": videos(shared, scratch, options.cases),
            "speed": speed(shared, scratch),
        }
        for row in parts[options.part]:
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
