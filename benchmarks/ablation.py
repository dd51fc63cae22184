"""Error and time with and without LoFTR and the prior, beside pycolmap's own SIFT pipeline.

python benchmarks/ablation.py SHARED [CLIP ...] [--whole-only]

CLIP names a folder of palate-clips, or is the full path of one with video.mp4, truth.ply and truth.npz. All
variants share one case, so SIFT is given the same keyframes and masks, and a shared stage is timed once.
"""

import argparse
import json
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pycolmap
from measuring import scored
from sift_baseline import sift_baseline, sparse_error

from toothstudio import Case, InputError, reconstruct_palate
from toothstudio.case.meshes import mesh_path
from toothstudio.case.stage import Stage
from toothstudio.jobs.runner import run_stages
from toothstudio.progress import OnProgress, Progress

LOFTR, PRIOR = {"matches"}, {"prior", "adjusted", "anatomy"}
LEFT_OUT = {"whole": set(), "no prior": PRIOR, "no LoFTR": LOFTR, "neither": LOFTR | PRIOR}
THRESHOLDS = {"SIFT, low threshold": True, "SIFT as it comes": False}


class TimedRunner:
    """Stands in for the job's stage runner. It leaves stages out, and keeps wall seconds by title."""

    def __init__(self) -> None:
        self.left_out: set[str] = set()
        self.by_title: dict[str, float] = {}
        self.total = 0.0

    def __call__(
        self, case: Case, stages: Sequence[Stage], _: OnProgress, cancel: threading.Event | None
    ) -> None:
        stages = [stage for stage in stages if stage.name not in self.left_out]
        title, start = "", time.perf_counter()

        def note(progress: Progress) -> None:
            nonlocal title, start
            if progress.step != title:
                self.by_title[title] = time.perf_counter() - start
                title, start = progress.step, time.perf_counter()

        run_stages(case, stages, note, cancel)
        self.total = sum(self.by_title[stage.title] for stage in stages)


def our_figures(shared: Path, clip: Path, folder: Path, runner: TimedRunner) -> dict:
    facts = clip / "clip.json"
    mirror = json.loads(facts.read_text())["mirror"] if facts.exists() else clip.name.endswith("mirror")
    try:
        with patch("toothstudio.jobs.palate.run_stages", runner):
            case = reconstruct_palate(clip / "video.mp4", folder, mirror=mirror)
    except InputError as error:
        return {"refused": str(error).split(".")[0]}
    return {
        "seconds": round(runner.total, 1),
        **scored(shared, "palate", mesh_path(case, "palate"), clip),
        **sparse_error(pycolmap.Reconstruction(folder / "sparse"), clip),
    }


def compare(shared: Path, clip: Path, folder: Path, whole_only: bool) -> None:
    runner, rows, count = TimedRunner(), {}, 1 if whole_only else None
    for name in list(LEFT_OUT)[:count]:
        runner.left_out = LEFT_OUT[name]
        rows[name] = our_figures(shared, clip, folder, runner)
        if name == "whole":
            rows[name]["stages"] = {title: round(own, 1) for title, own in runner.by_title.items() if title}
        print(f"{clip.name}, {name}:", json.dumps(rows[name]), flush=True)
    for name in list(THRESHOLDS)[:count] if folder.exists() else []:
        sift = sift_baseline(folder, clip, THRESHOLDS[name])
        sift["whole_over_sift"] = round(rows["whole"].get("seconds", np.nan) / sift["seconds"], 2)
        print(f"{clip.name}, {name}:", json.dumps(sift), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("clips", nargs="*")
    parser.add_argument("--whole-only", action="store_true", help="the whole pipeline and tuned SIFT alone")
    options = parser.parse_args()
    pycolmap.logging.minloglevel = 2
    clips = options.shared / "data/check/palate-clips"
    for clip in [clips / name for name in options.clips] or sorted(clips.iterdir()):
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.shared, clip, Path(scratch, "case"), options.whole_only)


if __name__ == "__main__":
    main()
