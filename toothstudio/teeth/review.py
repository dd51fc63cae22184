"""Reasons for a clinician to look closely at a tooth."""

import numpy as np
from scipy import ndimage

from toothstudio.geometry.volume import Volume
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.numbering import Number
from toothstudio.teeth.outlines import Outline
from toothstudio.teeth.solids import points_inside

_METAL = 2.6
_LEAST_METAL_MM3 = 8.0
_SURE_NUMBER = 0.9


def review_flags(examiner: Examiner, outline: Outline, number: Number) -> list[str]:
    inside = outline.depth.voxels > 0
    image = examiner.image(outline.depth.grid).numpy()
    rim = ndimage.binary_dilation(inside) & ~inside
    doubts = {
        "cut by the edge of the scan": np.isnan(image[rim]).any()
        or _in_padding(examiner.scan, points_inside(Volume(rim, outline.depth.affine))),
        "metal blurs its outline": (image[inside] > _METAL).sum() * Delineator.VOXEL_MM**3 > _LEAST_METAL_MM3,
        "uncertain outline": not outline.is_sure or inside.sum() > inside[1:-1, 1:-1, 1:-1].sum(),
        "uncertain number": number.fdi and number.confidence < _SURE_NUMBER,
    }
    return [flag for flag, raised in doubts.items() if raised]


def _in_padding(scan: Volume, points: np.ndarray) -> bool:
    """A scanner sees a cylinder. Round it, each column of voxels holds one value from top to bottom."""
    upright = int(np.abs(scan.affine[2, :3] / scan.spacing).argmax())
    indices = scan.grid.indices_of(points).round().astype(int)
    indices = np.clip(indices, 0, np.array(scan.voxels.shape) - 1)
    across = np.unique(np.delete(indices, upright, axis=1), axis=0)
    columns = np.moveaxis(scan.voxels, upright, -1)[..., ::4][tuple(across.T)]
    return bool((columns == columns[:, :1]).all(1).any())
