"""Slices of simulated scans beside real ones, on one grey scale, to judge the simulator by."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.scans import read_scan
from toothstudio.progress import ignore
from toothstudio.teeth.detection import detect_teeth
from toothstudio.teeth.greys import AIR, GreyScale
from toothstudio.teeth.networks import Detector, load_network
from toothstudio.teeth.resample import resample
from toothstudio.training.scan_simulator import simulate_scan
from toothstudio.training.tooth_forms import random_form
from toothstudio.training.tooth_library import load_library

_SIMULATED = 4
_PIXEL_MM, _PIXELS = 0.3, 300
# Each view's offset from the middle of the teeth, and its down and right directions.
_AXIAL, _SAGITTAL, _CORONAL = [[0, 1, 0], [1, 0, 0]], [[0, 0, -1], [0, 1, 0]], [[0, 0, -1], [1, 0, 0]]
_VIEWS = [
    ([0, 10, -14], _AXIAL),
    ([0, 10, 4], _AXIAL),
    ([0, 10, 14], _AXIAL),
    ([3, 10, 0], _SAGITTAL),
    ([23, 10, 0], _SAGITTAL),
    ([0, 12, 0], _CORONAL),
]


def make_contact_sheet(picture: Path, scans: list[Path]) -> None:
    """One row for each scan, real ones first."""
    make_form = partial(random_form, load_library())
    rows = [_row(read_scan(path).volume) for path in scans]
    rows += [_row(simulate_scan(make_form, seed).scan) for seed in range(_SIMULATED)]
    Image.fromarray((np.clip((np.vstack(rows) - AIR) / 2.6, 0, 1) * 255).astype(np.uint8)).save(picture)


def _row(scan: Volume) -> np.ndarray:
    greys = GreyScale.of(scan)
    teeth = detect_teeth(scan, greys, load_network(Detector, torch.device("cpu")), ignore)
    middle = np.mean([tooth.centre for tooth in teeth] or scan.bounds, axis=0)
    grids = (
        Grid.around(
            middle + offset,
            (_PIXELS, _PIXELS, 1),
            np.array([down, right, np.cross(down, right)]).T * _PIXEL_MM,
        )
        for offset, (down, right) in _VIEWS
    )
    return np.hstack([greys.apply(resample(scan, grid, greys.air))[..., 0].numpy() for grid in grids])
