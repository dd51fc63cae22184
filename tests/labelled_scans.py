"""Small labelled scans, cut from the demo case, in nnU-Net's layout."""

from functools import cache

import numpy as np

from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti, write_nifti
from toothstudio.teeth.solids import label_masks


@cache
def demo(case):
    return read_nifti(case / "scan.nii.gz"), read_nifti(case / "labels.nii.gz")


def round_tooth(case, number):
    """The scan and its labels: one whole tooth, and parts of its neighbours."""
    scan, labels = demo(case)
    box, grid = scan.grid.part_covering(label_masks(labels, 6)[number].bounds)
    return Volume(scan.voxels[box], grid.affine), Volume(labels.voxels[box], grid.affine)


def save_pair(folder, name, scan, labels, part="Tr"):
    for volume, path in ((scan, f"images{part}/{name}_0000.nii.gz"), (labels, f"labels{part}/{name}.nii.gz")):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_nifti(volume, folder / path)
    return folder


def renumbered(labels, numbers):
    return Volume(np.array([numbers.get(n, n) for n in range(256)], np.uint8)[labels.voxels], labels.affine)
