"""Ridge error, verdict and marker error on 20 hard simulated clips, with default settings.

python benchmarks/simulated_clips.py SHARED CLIPS CASES [NUMBER ...]

Clips that CLIPS lacks are rendered, and results that CASES holds are reused, so a stopped run resumes.
After a change to the pipeline, give a new CASES folder.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from clip_truth import true_cameras
from measuring import scored

from toothstudio import Case, InputError, JobError, current_meshes, read_mesh, reconstruct_palate
from toothstudio.case.meshes import mesh_path, mm_per_unit
from toothstudio.geometry.alignment import Aligner, rms_radius, scale_of
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.palate.keyframes import read_film
from toothstudio.palate.scene import final_scene
from toothstudio.training.mouth_trials import FACTS_FILE, write_trial

COUNT = 20
GOOD_MM, WRONG_MM = 0.2, 0.3


def size_errors(case: Case, clip: Path) -> dict[str, float]:
    """The error of the size, two ways, and of the ridges after rigid alignment alone.

    One lays the ridges on the truth with their size free. The other compares the spread of the tracked points
    with what the true cameras make of the same tracks, so the dense surface has no part in it.
    """
    scene = final_scene(case)
    true_points = true_cameras(clip, read_film(case)).triangulated(scene.tracks).points
    spread = mm_per_unit(case) * rms_radius(scene.points) / rms_radius(true_points)
    truth, ours = Surface(read_mesh(clip / "truth.ply")), Surface(current_meshes(case)["palate"])
    ridge = np.random.default_rng(0).permutation(np.load(clip / "truth.npz")["ridge"].astype(float))
    normals = truth.closest(ridge).normals
    aligner = Aligner(ours, ours.area / 4, rms_radius(ridge))
    rigid, similar = (aligner.fit(ridge, normals, scales).transform for scales in ([], [1]))
    return {
        "size_percent": round(100 * (float(scale_of(similar)) - 1), 2),
        "points_size_percent": round(100 * (spread - 1), 2),
        "rigid_mm": round(float(np.abs(ours.closest(transform_points(rigid, ridge)).signed).mean()), 3),
    }


def trial(shared: Path, clip: Path, folder: Path) -> dict:
    facts = json.loads((clip / FACTS_FILE).read_text())
    result = {"marker": "slid" if facts["marker_slide_mm"] else "still" if facts["marker"] else "none"}
    start = sum(os.times()[:4])
    try:
        case = reconstruct_palate(clip / "video.mp4", folder, mirror=facts["mirror"], cleft=facts["cleft"])
    except (InputError, JobError) as error:
        return result | {
            "outcome": "refused" if isinstance(error, InputError) else "crashed",
            "why": str(error),
        }
    verdict = case.findings("surface")["verdict"]
    result |= {
        "outcome": "passed" if verdict["passed"] else "failed",
        "cpu_seconds": round(sum(os.times()[:4]) - start),
        "expected_mm": verdict.get("expected_error_mm"),
        **scored(shared, "palate", mesh_path(case, "palate"), clip),
    }
    if case.scale:
        result |= size_errors(case, clip) | {"stated_percent": round(100 * case.scale.uncertainty, 2)}
    elif facts["marker"]:
        result["marker_unused"] = case.findings("marker")["reason"].split(".")[0]
    return result if verdict["passed"] else result | {"why": verdict["text"]}


def summary(results: list[dict]) -> str:
    passed = [result["ridge_mm"] for result in results if result["outcome"] == "passed"]
    still, slid = ([result for result in results if result["marker"] == kind] for kind in ("still", "slid"))
    sized = [result for result in still if "size_percent" in result]
    crashed = sum(result["outcome"] == "crashed" for result in results)
    return (
        f"{len(results)} clips: {len(passed)} passed, {len(results) - len(passed) - crashed} were refused or "
        f"failed the verdict, {crashed} crashed.\n"
        f"Passed: {sum(mm <= GOOD_MM for mm in passed)} within {GOOD_MM} mm, "
        f"{sum(mm > WRONG_MM for mm in passed)} over {WRONG_MM} mm, worst {max(passed, default=np.nan)} mm.\n"
        f"Still markers: {len(sized)} of {len(still)} used, "
        f"worst size {max((abs(result['size_percent']) for result in sized), default=np.nan)} %, worst ridge "
        f"error after rigid alignment {max((result['rigid_mm'] for result in sized), default=np.nan)} mm.\n"
        f"Markers that slid: {sum('size_percent' in result for result in slid)} of {len(slid)} used."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "clips", "cases"):
        parser.add_argument(name, type=Path)
    parser.add_argument("numbers", type=int, nargs="*")
    parser.add_argument("--series", type=int, default=1, help="another number renders other clips")
    parser.add_argument("--flawed", action="store_true", help="render badly filmed ones, to try the verdict")
    options = parser.parse_args()
    options.cases.mkdir(parents=True, exist_ok=True)
    results = []
    for number in options.numbers or range(COUNT):
        name = f"{number:02}"
        clip, saved = options.clips / name, options.cases / f"{name}.json"
        if not (clip / FACTS_FILE).exists():
            write_trial(options.series, number, clip, options.shared / "data/train/mucosa", options.flawed)
        if not saved.exists():
            saved.write_text(json.dumps(trial(options.shared, clip, options.cases / name)))
        results.append(json.loads(saved.read_text()))
        print(name, json.dumps(results[-1]), flush=True)
    print(summary(results))


if __name__ == "__main__":
    main()
