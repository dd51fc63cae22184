"""A seeded series of hard clips: each has jerks, occlusions and lips as pink as the palate. Loads Open3D."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import CleftKind, draw_variant
from toothstudio.training.mouth_camera import Filming
from toothstudio.training.mouth_clip import write_clip

FACTS_FILE = "clip.json"
FLAWS: list[dict[str, Any]] = [
    {"seconds": 2.5},
    {"sweep": 0.65},
    {"contrast": 0.004, "compression": 27},
    {"defocus": 4, "shutter_seconds": 1 / 25},
    {"hidden_at": 0.25},
    {"width": 560, "height": 420, "compression": 26},
    {"hidden_at": 0.95},
    {"readout_seconds": 0.033, "jerks": 7},
]
"""Ways to film badly, on which the verdict is tried."""
_MOST_OF_FRAME = 0.8


def trial_filming(number: int, rng: np.random.Generator) -> Filming:
    """Two in three are filmed in a mirror. Two in five have the marker, and a quarter of those slide."""
    return Filming(
        mirror=number % 3 != 0,
        seconds=10,
        frame_rate=20,
        contrast=rng.uniform(0.01, 0.03),
        sweep=rng.uniform(0.8, 1.15),
        jerks=int(rng.integers(1, 4)),
        shutter_seconds=1 / rng.uniform(80, 200),
        readout_seconds=rng.uniform(0.008, 0.025),
        defocus=rng.uniform(0.9, 1.4),
        compression=int(rng.integers(16, 21)),
        cluttered=True,
        occlusions=int(rng.integers(1, 3)),
        marker=number % 5 in (1, 3),
        marker_slide_mm=rng.uniform(0.3, 1.5) if number % 10 == 8 else 0,
    )


def write_trial(
    series: int, number: int, folder: Path, mucosa_folder: Path | None, flawed: bool = False
) -> None:
    """What `write_clip` writes and, last, clip.json with the cleft's type and how it was filmed.

    Four textbook newborn clefts, one of each type, take turns with four of varied form and age. The phone
    is held further off where the ridges would not fit the picture. `flawed` clips take `FLAWS` in turn.
    """
    seed = 1000 * series + number
    kind = get_args(CleftKind)[number % 4]
    rng = np.random.default_rng([series, number])
    filming = trial_filming(number, rng)
    if number // 4 % 2:
        sizes, form = draw_variant(rng, months=rng.uniform(0, 6))
        cleft = make_cleft(kind, seed, sizes, form=form)
    else:
        cleft = make_cleft(kind, seed)
    fitting = 2 * abs(cleft.ridge[:, 1]).max() * filming.focal / filming.height / _MOST_OF_FRAME
    filming = replace(filming, distance_mm=max(filming.distance_mm, float(fitting)))
    if flawed:
        filming = replace(filming, **FLAWS[number % len(FLAWS)])
    write_clip(cleft, filming, folder, seed, mucosa_folder)
    facts = {"cleft": kind, "seed": seed, **asdict(filming)}
    (folder / FACTS_FILE).write_text(json.dumps(facts, indent=1), encoding="utf-8")
