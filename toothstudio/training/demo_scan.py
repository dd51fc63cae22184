"""The demo scan: a simulated patient whom the models were not trained on."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import write_nifti
from toothstudio.training.dentition import Placement
from toothstudio.training.scan_simulator import simulate_scan
from toothstudio.training.tooth_forms import Form, random_form
from toothstudio.training.tooth_library import Library, load_library

_SEED = 5002
_VOXEL_MM = 0.36
_MARGIN_MM = 7


def _undamaged_form(library: Library, rng: np.random.Generator, placement: Placement) -> Form:
    form = random_form(library, rng, placement)
    return lambda local: (fields := form(local))._replace(distance=fields.intact_distance)


def make_demo_scan(destination: Path) -> None:
    """Writes teeth.nii.gz, and teeth.json with each tooth's true centre and volume."""
    simulated = simulate_scan(partial(_undamaged_form, load_library()), _SEED, _VOXEL_MM, healthy=True)
    corners = np.concatenate([tooth.distance.bounds for tooth in simulated.teeth])
    box, grid = simulated.scan.grid.part_covering(corners, margin=round(_MARGIN_MM / _VOXEL_MM))
    # Few grey levels, still finer than the noise, keep the file small.
    voxels = np.clip((simulated.scan.voxels[box] + 1) * 40, 0, 255).round().astype(np.uint8)
    write_nifti(Volume(voxels, grid.affine), destination / "teeth.nii.gz")
    truth = {
        tooth.number: {
            "centre": tooth.centre.round(2).tolist(),
            "volume_mm3": round(float((tooth.distance.voxels < 0).sum()) * _VOXEL_MM**3),
        }
        for tooth in simulated.teeth
    }
    (destination / "teeth.json").write_text(json.dumps(truth, sort_keys=True) + "\n")
