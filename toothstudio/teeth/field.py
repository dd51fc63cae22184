"""The part of a scan in which teeth are looked for, and how finely."""

from itertools import product

import numpy as np

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.errors import InputError
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti

RESOLUTION_MM = 0.1
"""At which surfaces are sampled by default."""
_COARSEST_VOXEL_MM = 1.25
_WIDEST_FIELD_MM = 450
_LEAST_FIELD_MM = 10


def searched_field(case: Case) -> Volume:
    return within(read_nifti(case.folder / SCAN_FILE), case.record.stages["outline"].settings["box"])


def within(scan: Volume, box: list[list[float]] | None) -> Volume:
    if box is None:
        return scan
    block, grid = scan.grid.part_covering(np.array(list(product(*zip(*box, strict=True)))))
    if (np.array(grid.shape) * grid.spacing).min() < _LEAST_FIELD_MM:
        raise InputError(f"The box holds under {_LEAST_FIELD_MM} mm of the scan. Draw it round whole teeth.")
    return Volume(scan.voxels[block], grid.affine)


def checked_field(scan: Volume) -> Volume:
    if scan.spacing.max() > _COARSEST_VOXEL_MM:
        raise InputError(
            f"This scan's slices are {scan.spacing.max():.3g} mm apart, too coarse to outline teeth. "
            f"Export it at full resolution: the limit is {_COARSEST_VOXEL_MM} mm."
        )
    if (field := np.ptp(scan.bounds, axis=0).max()) > _WIDEST_FIELD_MM:
        raise InputError(
            f"This scan is {field:.0f} mm across, more than a head: the limit is {_WIDEST_FIELD_MM} mm. "
            "Check its voxel size, or export the jaws alone."
        )
    return scan
