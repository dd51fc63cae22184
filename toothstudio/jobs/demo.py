"""The bundled samples, which are simulated, through the real pipelines."""

import json
import threading
from os import PathLike
from pathlib import Path

from toothstudio.case.folder import Case
from toothstudio.case.record import Kind
from toothstudio.jobs.palate import reconstruct_palate
from toothstudio.jobs.teeth import segment_teeth
from toothstudio.progress import OnProgress, ignore
from toothstudio.resources import asset_path


def demo_input(kind: Kind) -> Path:
    return asset_path({"teeth": "demo/teeth.nii.gz", "palate": "demo/palate.mp4"}[kind])


def run_demo(
    kind: Kind,
    folder: str | PathLike[str],
    *,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Make a case from a bundled sample. Needs no network: the clip comes with its palate outlined."""
    if kind == "teeth":
        return segment_teeth(demo_input(kind), folder, on_progress=on_progress, cancel=cancel)
    filmed = json.loads(asset_path("demo/palate.json").read_bytes())
    return reconstruct_palate(
        demo_input(kind),
        folder,
        mirror=filmed["mirror"],
        cleft=filmed["cleft"],
        outline=filmed["outline"],
        on_progress=on_progress,
        cancel=cancel,
    )
