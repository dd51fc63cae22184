"""Simulated scans, made on first use and kept on disk, since one takes as long as several training steps."""

import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from toothstudio.geometry.volume import Volume
from toothstudio.teeth.greys import AIR, GreyScale
from toothstudio.teeth.resample import resample
from toothstudio.teeth.votes import overview_grid
from toothstudio.training.scan_simulator import SimulatedScan, simulate_scan
from toothstudio.training.tooth_forms import random_form
from toothstudio.training.tooth_library import load_library
from toothstudio.training.tooth_truth import TrueTooth

_FIRST_SCANS = 16
_STEPS_PER_NEW_SCAN = 22


@dataclass(frozen=True)
class StoredScan:
    simulated: SimulatedScan
    overview: Volume
    greys: GreyScale


class ScanStore:
    def __init__(self, library: Path, folder: Path, size: int) -> None:
        self._make_form = partial(random_form, load_library(library))
        self._folder = folder
        self._size = size
        self._open: dict[int, StoredScan] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def draw(self, rng: np.random.Generator, step: int) -> StoredScan:
        """The choice widens as training goes on, so that it can start at once."""
        return self.get(int(rng.integers(min(self._size, _FIRST_SCANS + step // _STEPS_PER_NEW_SCAN))))

    def get(self, seed: int) -> StoredScan:
        if seed not in self._open:
            path = self._folder / f"{seed}.pt"
            if not path.exists():
                draft = self._folder / uuid.uuid4().hex  # Two runs may share the folder.
                torch.save(_packed(simulate_scan(self._make_form, seed)), draft)
                draft.replace(path)
            self._open[seed] = _unpacked(torch.load(path, mmap=True, weights_only=True))
        return self._open[seed]


def _packed(simulated: SimulatedScan) -> dict:
    def volume(source: Volume) -> list:
        return [torch.from_numpy(source.voxels).half(), source.affine.tolist()]

    scan = simulated.scan
    grid = overview_grid(scan.bounds)
    greys = GreyScale.of(scan)
    return {
        "scan": volume(scan),
        "overview": volume(Volume(resample(scan, grid, AIR).numpy(), grid.affine)),
        "greys": [greys.soft_tissue, greys.dentin],
        "labels": torch.from_numpy(simulated.labels),
        "decoys": torch.from_numpy(simulated.decoys),
        "teeth": [
            [
                t.upper,
                t.left,
                t.position,
                t.centre.tolist(),
                t.crownward.tolist(),
                volume(t.distance),
                *map(torch.from_numpy, (t.queries, t.curvatures)),
            ]
            for t in simulated.teeth
        ],
    }


def _unpacked(packed: dict) -> StoredScan:
    def volume(stored: list) -> Volume:
        return Volume(stored[0].numpy(), np.array(stored[1]))

    teeth = [
        TrueTooth(
            upper,
            left,
            position,
            np.array(centre),
            np.array(crownward),
            volume(distance),
            queries.numpy(),
            curvatures.numpy(),
        )
        for upper, left, position, centre, crownward, distance, queries, curvatures in packed["teeth"]
    ]
    simulated = SimulatedScan(
        volume(packed["scan"]), packed["labels"].numpy(), teeth, packed["decoys"].numpy()
    )
    return StoredScan(simulated, volume(packed["overview"]), GreyScale(*packed["greys"]))
