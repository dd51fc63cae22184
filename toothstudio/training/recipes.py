"""How each bundled model is trained."""

from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.training.delineator_lesson import delineator_loss
from toothstudio.training.detector_lesson import detector_loss
from toothstudio.training.loop import LEARNING_RATE, train
from toothstudio.training.scan_store import ScanStore

TRAINING_SCANS = 200
"""Seeds from here up are never trained on."""
_FINE_TUNING_RATE = 2e-3
_CURVATURE_SHARE = 0.15


def train_model(
    name: str, library: Path, folder: Path, steps: int, start: Path | None = None, curvature: bool = True
) -> None:
    """`start` gives weights to go on from. The curvature branch joins last, so an ablation can fork there."""
    torch.manual_seed(0)
    store = ScanStore(library, folder / "scans", TRAINING_SCANS)
    network: Detector | Delineator
    if name == Detector.NAME:
        network = Detector()
        losses = partial(detector_loss, network, store)
    else:
        network = Delineator()
        joining = round(steps * (1 - _CURVATURE_SHARE)) if curvature else steps
        losses = partial(delineator_loss, network, store, curvature_from=joining)
    if start:
        network.eval().load_state_dict(load_file(start))
    train(
        network, losses, steps, folder / f"{name}.safetensors", _FINE_TUNING_RATE if start else LEARNING_RATE
    )
