"""Ten minutes of fine-tuning for a simulated scanner that the bundled models handle badly.

    python benchmarks/fine_tuning.py FOLDER

Writes that scanner's patients to FOLDER/scans in nnU-Net's layout, and runs the manual's command on them.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import write_nifti
from toothstudio.training.fields import blurred, smooth_noise
from toothstudio.training.scan_simulator import simulate_scan
from toothstudio.training.teeth_recipes import as_labelled
from toothstudio.training.tooth_forms import random_form
from toothstudio.training.tooth_library import load_library

FIRST_SEED, TO_LEARN_FROM, HELD_OUT = 7000, 12, 4
VOXEL_MM, MARGIN_MM = 0.35, 16
COMMAND = "train tooth-delineator -o models --data scans --minutes 10 --overwrite"


def worn_out(image: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """An old low-dose unit: rings from its uneven detector, thick slices, and coarse, drawn-out noise."""
    x, y = (torch.arange(size) - size * rng.uniform(0.4, 0.6) for size in image.shape[:2])
    gains = smooth_noise((400, 1, image.shape[2] // 6 + 1), 3.0)[:, 0].repeat_interleave(6, 1)
    rings = gains[torch.hypot(x[:, None], y).long()][..., : image.shape[2]]
    noise = blurred(torch.randn(image.shape), (0.6, 0.6, 2.0))
    return blurred(image, (0.6, 0.6, 1.6)) + 0.3 * rings + 0.2 * noise / noise.std()


def write_patient(folder: Path, number: int) -> None:
    part = "Tr" if number < TO_LEARN_FROM else "Ts"
    image, labels = (
        folder / f"images{part}/p{number:02}_0000.nii.gz",
        folder / f"labels{part}/p{number:02}.nii.gz",
    )
    if not labels.exists():
        known = simulate_scan(partial(random_form, load_library()), FIRST_SEED + number, VOXEL_MM)
        corners = np.concatenate([tooth.distance.bounds for tooth in known.teeth] or [known.scan.bounds])
        box, grid = known.scan.grid.part_covering(corners, round(MARGIN_MM / VOXEL_MM))
        greys = worn_out(torch.from_numpy(known.scan.voxels[box]), np.random.default_rng(number))
        truth = as_labelled(known).labels[box]
        for path, voxels in ((image, (1000 * greys).short().numpy()), (labels, truth)):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_nifti(Volume(voxels, grid.affine), path)


def main(folder: Path) -> None:
    for number in range(TO_LEARN_FROM + HELD_OUT):
        write_patient(folder / "scans", number)
    subprocess.run([sys.executable, "-m", "toothstudio", *COMMAND.split()], cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
