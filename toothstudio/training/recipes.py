"""How each bundled model is trained."""

from functools import partial
from pathlib import Path

import torch

from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.training.delineator_lesson import delineator_loss
from toothstudio.training.detector_lesson import detector_loss
from toothstudio.training.loop import COOLING_SHARE, train
from toothstudio.training.scan_store import ScanStore

TRAINING_SCANS = 200
"""Seeds from here up are never trained on."""


def train_model(name: str, library: Path, folder: Path, steps: int, curvature: bool = True) -> None:
    """The curvature branch joins as the learning rate starts to fall, so an ablation can fork there."""
    torch.manual_seed(0)
    store = ScanStore(library, folder / "scans", TRAINING_SCANS)
    weights = folder / f"{name}.safetensors"
    if name == Detector.NAME:
        detector = Detector()
        train(detector, partial(detector_loss, detector, store), steps, weights)
    else:
        delineator = Delineator()
        start = round(steps * (1 - COOLING_SHARE)) if curvature else steps
        train(delineator, partial(delineator_loss, delineator, store, curvature_from=start), steps, weights)
