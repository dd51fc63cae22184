"""What is recorded of a finished tooth, with the reasons for a clinician to look closely at it."""

import numpy as np
from scipy import ndimage

from toothstudio.case.record import Tooth
from toothstudio.case.teeth import CUT_BY_SCAN, METAL, UNCERTAIN_NUMBER
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.geometry.volume import Volume
from toothstudio.teeth.anatomy import CROWN_HEIGHT_MM
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.numbering import Number
from toothstudio.teeth.outlines import Outline
from toothstudio.teeth.solids import long_axis, points_inside

_METAL_GREY = 2.6
_LEAST_METAL_MM3 = 8.0
_SURE_NUMBER = 0.9


def describe_tooth(examiner: Examiner, outline: Outline, mesh: Mesh, label: int, number: Number) -> Tooth:
    found = outline.detection
    return Tooth(
        label,
        tuple(outline.points.mean(0).round(2).tolist()),
        tuple(long_axis(outline.points, found.crownward).tolist()),
        round(float(found.position @ CROWN_HEIGHT_MM["upper" if found.upper > 0.5 else "lower"]), 1),
        round(mesh_volume(mesh), 1),
        round(number.confidence, 3),
        tuple(review_flags(examiner, outline, number)),
    )


def review_flags(examiner: Examiner, outline: Outline, number: Number) -> list[str]:
    inside = outline.depth.voxels > 0
    image = examiner.image(outline.depth.grid).numpy()
    rim = ndimage.binary_dilation(inside) & ~inside
    doubts = {
        CUT_BY_SCAN: np.isnan(image[rim]).any()
        or _in_padding(examiner.scan, points_inside(Volume(rim, outline.depth.affine))),
        METAL: (image[inside] > _METAL_GREY).sum() * Delineator.VOXEL_MM**3 > _LEAST_METAL_MM3,
        "uncertain outline": not outline.is_sure or inside.sum() > inside[1:-1, 1:-1, 1:-1].sum(),
        UNCERTAIN_NUMBER: number.fdi and number.confidence < _SURE_NUMBER,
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
