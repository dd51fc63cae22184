"""The device that networks run on, and their weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from toothstudio.devices import best_device, fast_precision
from toothstudio.errors import JobError
from toothstudio.palate import matcher_weights
from toothstudio.palate.sam_weights import local_weights, weights_digest
from toothstudio.progress import Report


def device(report: Report) -> str:
    """A GPU that torch sees but cannot use is a fault here, though jobs would fall back to the CPU."""
    best = best_device()
    cube = torch.ones((1, 1, 3, 3, 3), device=best)
    with fast_precision(best):
        if torch.conv3d(cube, cube).item() != cube.numel():
            raise JobError(f"The {best.type} device computes wrongly.")
    if best.type != "cpu":
        name = torch.cuda.get_device_name() if best.type == "cuda" else "Apple's GPU"
        return f"{name}, with torch {torch.__version__}."
    found = f"The CPU, with torch {torch.__version__}. Threads: {torch.get_num_threads()}."
    return found + " No NVIDIA GPU with a recent driver was found." * bool(torch.version.cuda)


def models(report: Report) -> str:
    from toothstudio.palate.matcher_network import load_loftr
    from toothstudio.palate.prior_network import ShapePrior, load_prior
    from toothstudio.teeth.networks import Delineator, Detector, load_network

    cpu = torch.device("cpu")
    loaders: dict[str, Callable[[], object]] = {
        Detector.NAME: lambda: load_network(Detector, cpu),
        Delineator.NAME: lambda: load_network(Delineator, cpu),
        ShapePrior.NAME: load_prior,
        matcher_weights.NAME: lambda: load_loftr(matcher_weights.find_weights(None)[0]),
    }
    for name, load in loaders.items():
        try:
            load()
        except Exception as error:  # safetensors and torch each have errors of their own.
            raise JobError(f"{name} is missing or damaged.") from error
    return f"Loaded {', '.join(loaders)}."


def sam(report: Report, folder: Path | None) -> str:
    """Empty if there is no copy on this computer."""
    weights_digest(folder)
    if not (folder := folder or local_weights()):
        return ""
    from toothstudio.palate.sam import Sam

    square = np.pad(np.ones((64, 64), bool), 32)
    picture = np.where(square[..., None], [220, 120, 120], 20).astype(np.uint8)
    logits, _ = Sam(folder).look_at(picture)(np.array([[64.0, 64.0]]), None)
    if not any(np.mean((logit > 0) == square) > 0.95 for logit in logits):
        raise JobError(f"The copy in {folder} does not find a plain square. Copy or download it again.")
    return "It is on this computer, and found a test shape."
