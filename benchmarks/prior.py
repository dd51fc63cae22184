"""The palate's shape prior: its fit, its denoising, its alignment, and the check on left and right.

python benchmarks/prior.py SHARED [fit] [denoise] [generated] [mirror]
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import toothstudio
from toothstudio.geometry.alignment import scale_of
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.io.meshes import read_mesh
from toothstudio.palate.anatomy import UNSURE
from toothstudio.palate.prior_fit import NotAlignedError, fit_prior
from toothstudio.palate.prior_network import KINDS, similarity
from toothstudio.training.prior_shapes import TRAINING_SHAPES, example, varied_cleft

Rows = Iterator[tuple[str, dict]]

OCCLUSAL = np.array([0, 1, 0])
TRUE_POINTS, NOISE_MM = 20_000, 0.1
STRAYS, CLUMPS = 2000, 12
NEAREST_OUTLIER_MM = 0.75
GENERATED = 70
ONE_SIDED_CLIPS = {"left-mirror": "left", "faint-mirror": "right"}


def any_pose(rng: np.random.Generator) -> np.ndarray:
    return similarity(np.r_[Rotation.random(rng=rng).as_rotvec(), rng.normal(0, 1), rng.normal(0, 50, 3)])


def casts(shared: Path) -> Iterator[tuple[str, Mesh, np.random.Generator]]:
    for seed, path in enumerate(sorted((shared / "data/check/cleft-casts").glob("*.ply")), start=10):
        yield path.stem, read_mesh(path), np.random.default_rng(seed)


def fit(shared: Path) -> Rows:
    """The whole cast with its base, in a random pose and size. Ridges are its top 5 mm, without the rim."""
    for name, cast, rng in casts(shared):
        points, normals = Surface(cast).sample(20_000)
        outward = np.linalg.norm(
            ((points - cast.bounds.mean(0)) / np.ptp(cast.bounds, axis=0))[:, ::2], axis=1
        )
        ridge = points[(points[:, 1] > points[:, 1].max() - 5) & (normals[:, 1] > 0.3) & (outward < 0.43)]
        pose = any_pose(rng)
        found, back = fit_prior(cast.transformed(pose)), np.linalg.inv(pose)
        errors = {
            key: abs(Surface(mesh.transformed(back)).closest(ridge).signed).mean()
            for key, mesh in (("ridge_mm", found.surface), ("before_bending_mm", found.unbent))
        }
        yield name, errors | {"cleft": found.cleft, "side": found.side}


def spoiled(cast: Mesh, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The side that faces the tongue, with lone outliers, balls of them, and loose copies of its surface."""
    surface = Surface(cast)
    points, normals = surface.sample(4 * TRUE_POINTS)
    points = points[normals @ OCCLUSAL > 0][:TRUE_POINTS]
    lone = points[:STRAYS] + unit_vectors(rng.normal(size=(STRAYS, 3))) * rng.uniform(1, 6, (STRAYS, 1))
    clumps = []
    for number, centre in enumerate(rng.choice(points, CLUMPS)):
        patch = points[np.linalg.norm(points - centre, axis=1).argsort()[: rng.integers(80, 300)]]
        shape = patch if number % 2 else centre + rng.normal(0, rng.uniform(0.3, 0.9), patch.shape)
        clumps.append(shape + (OCCLUSAL + rng.normal(0, 0.2, 3)) * rng.uniform(1.5, 5) * rng.choice([-1, 1]))
    groups = {"true": points, "lone": lone, "clumps": np.concatenate(clumps)}
    groups = {name: each + rng.normal(0, NOISE_MM, each.shape) for name, each in groups.items()}
    return {
        name: each if name == "true" else each[abs(surface.closest(each).signed) > NEAREST_OUTLIER_MM]
        for name, each in groups.items()
    }


def tuned_outlier_removal(points: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Statistical outlier removal, with the neighbours, threshold and passes that suit the truth best."""
    best, distances = np.ones(len(points), bool), KDTree(points).query(points, 129)[0][:, 1:]
    for count in (2, 4, 8, 16, 32, 64, 128):
        spacing = distances[:, :count].mean(1)
        for spreads in np.arange(-0.5, 4, 0.1):
            kept = np.ones(len(points), bool)
            for _ in range(3):
                kept = kept & (spacing < spacing[kept].mean() + spreads * spacing[kept].std())
                best = max(best, kept, key=lambda each: each[true].mean() - each[~true].mean())
    return best


def denoise(shared: Path) -> Rows:
    """Bare points, without normals, in a random pose and size."""
    for name, cast, rng in casts(shared):
        groups = spoiled(cast, rng)
        group = np.repeat(list(groups), [len(each) for each in groups.values()])
        points, true = transform_points(any_pose(rng), np.concatenate(list(groups.values()))), group == "true"
        filters = {"prior": fit_prior(points).tissue(points), "SOR": tuned_outlier_removal(points, true)}
        for method, kept in filters.items():
            removed = {f"{kind}_removed": 1 - kept[group == kind].mean() for kind in ("lone", "clumps")}
            yield (
                f"{name} {method}",
                {"kept": kept[true].mean(), "removed": 1 - kept[~true].mean(), **removed},
            )


def generated(_: Path) -> Rows:
    """Clefts that were not trained on, as sparse, trimmed and noisy clouds in a random pose and size."""
    counts: Counter[str] = Counter()
    crest_errors = []
    for seed in range(TRAINING_SHAPES, TRAINING_SHAPES + GENERATED):
        rng = np.random.default_rng(seed)
        shape, pose = example(varied_cleft(seed), rng), any_pose(rng)
        seen, crest, kind = shape["seen"], shape["crest"], KINDS[shape["kind"]]
        shown = (seen[:, 3] > -rng.uniform(3, 8)) & (seen[:, 1] > crest[:, 1].min() - rng.uniform(1, 6))
        points = transform_points(pose, seen[shown, :3] + rng.normal(0, 0.15, (shown.sum(), 3)))
        try:
            found = fit_prior(points, np.tile(unit_vectors(pose[:3, 2]), (len(points), 1)))
        except NotAlignedError:
            counts["not_aligned"] += 1
            continue
        off = KDTree(found.crest).query(transform_points(pose, crest[crest[:, 3] > 0, :3]))[0]
        crest_errors.append(off.mean() / scale_of(pose))
        counts["aligned" if crest_errors[-1] < 2 else "misaligned"] += 1
        for what, answer in [("cleft", found.cleft)] + [("side", found.side)] * (kind in KINDS[:2]):
            counts[f"{what}_{'right' if answer == kind else UNSURE if answer == UNSURE else 'wrong'}"] += 1
    yield f"{GENERATED} clefts", dict(sorted(counts.items())) | {"crest_mm": np.mean(crest_errors)}


def mirror(shared: Path) -> Rows:
    """Whole jobs on the one-sided clips, told their true side. Both were filmed through a mirror."""
    for name, side in ONE_SIDED_CLIPS.items():
        for flag in (True, False):
            with tempfile.TemporaryDirectory() as scratch:
                video = shared / "data/check/palate-clips" / name / "video.mp4"
                case = toothstudio.reconstruct_palate(video, Path(scratch) / "case", mirror=flag, cleft=side)
            verdict = case.findings("surface")["verdict"]
            figures = {"side": case.findings("anatomy")["side"], "passed": verdict["passed"]}
            yield f"{name} {'--mirror' if flag else '--direct'}", figures | {"text": verdict["text"]}


def main() -> None:
    parts = {part.__name__: part for part in (fit, denoise, generated, mirror)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*")
    options = parser.parse_args()
    for part in options.parts or parts:
        for name, figures in parts[part](options.shared):
            rounded = {key: round(v, 3) if isinstance(v, float) else v for key, v in figures.items()}
            print(part, name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
