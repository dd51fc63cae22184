"""How each bundled model is trained."""

from functools import partial
from pathlib import Path

import torch

from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.training.loop import train
from toothstudio.training.scan_store import ScanStore
from toothstudio.training.teeth_lessons import delineator_loss, detector_loss

TRAINING_SCANS = 300
"""Seeds from here up are never trained on."""

_RECIPES = {Detector.NAME: (Detector, detector_loss), Delineator.NAME: (Delineator, delineator_loss)}


def train_model(name: str, library: Path, folder: Path, steps: int) -> None:
    kind, loss = _RECIPES[name]
    torch.manual_seed(0)
    network = kind()
    store = ScanStore(library, folder / "scans", TRAINING_SCANS)
    train(network, partial(loss, network, store), steps, folder / f"{name}.safetensors")
