"""The scans that the lessons draw from, kept on disk: making one takes as long as several training steps."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from toothstudio.geometry.volume import Volume
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.resample import resample
from toothstudio.teeth.votes import overview_grid
from toothstudio.training.scan_simulator import FormMaker, simulate_scan
from toothstudio.training.tooth_forms import random_form
from toothstudio.training.tooth_library import load_library
from toothstudio.training.tooth_truth import KnownScan, TrueTooth

_TRAINING_SCANS = 200
"""Seeds from here up are never trained on."""
_FIRST_SCANS = 16
_STEPS_PER_NEW_SCAN = 22
_BRIGHTEST = 100


@dataclass(frozen=True)
class StoredScan:
    """On the common grey scale."""

    known: KnownScan
    overview: Volume


class ScanStore:
    """The user's stored scans, mixed with a share of simulated ones, which are made on first use."""

    def __init__(self, folder: Path, own: Sequence[Path] = (), simulated: float = 1.0) -> None:
        self._folder, self._own, self._share = folder, own, simulated
        self._open: dict[Path, StoredScan] = {}

    @cached_property
    def _make_form(self) -> FormMaker:
        return partial(random_form, load_library())

    def draw(self, rng: np.random.Generator, step: int) -> StoredScan:
        """The choice of simulated ones widens as training goes on, so that it can start at once."""
        if self._own and rng.random() >= self._share:
            return self._read(self._own[int(rng.integers(len(self._own)))])
        choice = np.ceil(self._share * (_FIRST_SCANS + step // _STEPS_PER_NEW_SCAN))
        return self.simulated(int(rng.integers(min(_TRAINING_SCANS, int(choice)))))

    def simulated(self, seed: int) -> StoredScan:
        if not (path := self._folder / f"simulated-{seed}.pt").exists():
            known = simulate_scan(self._make_form, seed)
            store_scan(known, known.scan, path)
        return self._read(path)

    def _read(self, path: Path) -> StoredScan:
        if path not in self._open:
            self._open[path] = read_stored(path)
        return self._open[path]


def store_scan(known: KnownScan, whole: Volume, path: Path) -> None:
    """`known.scan` may be only the part of `whole` that holds the teeth."""

    def volume(voxels: torch.Tensor, affine: np.ndarray) -> list:
        return [voxels.clamp(-_BRIGHTEST, _BRIGHTEST).half(), affine.tolist()]

    greys, grid = GreyScale.of(whole), overview_grid(whole.bounds)
    packed = {
        "scan": volume(
            greys.apply(torch.from_numpy(known.scan.voxels.astype(np.float32))), known.scan.affine
        ),
        "overview": volume(greys.apply(resample(whole, grid, greys.air)), grid.affine),
        "labels": torch.from_numpy(known.labels),
        "decoys": torch.from_numpy(known.decoys),
        "teeth": [
            [
                [t.upper, t.left, t.position],
                [torch.from_numpy(np.array(a)) for a in (t.centre, t.crownward, t.queries, t.curvatures)],
                volume(torch.from_numpy(t.distance.voxels), t.distance.affine),
            ]
            for t in known.teeth
        ],
    }
    torch.save(packed, draft := path.with_name(uuid.uuid4().hex))  # Two runs may share the folder.
    draft.replace(path)


def read_stored(path: Path) -> StoredScan:
    def volume(stored: list) -> Volume:
        return Volume(stored[0].numpy(), np.array(stored[1]))

    def tooth(place: tuple[bool, bool, int], arrays: list[torch.Tensor], distance: list) -> TrueTooth:
        centre, crownward, queries, curvatures = (array.numpy() for array in arrays)
        return TrueTooth(*place, centre, crownward, volume(distance), queries, curvatures)

    packed = torch.load(path, mmap=True, weights_only=True)
    teeth = [tooth(*parts) for parts in packed["teeth"]]
    known = KnownScan(volume(packed["scan"]), packed["labels"].numpy(), teeth, packed["decoys"].numpy())
    return StoredScan(known, volume(packed["overview"]))
