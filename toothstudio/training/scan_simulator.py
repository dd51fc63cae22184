"""A simulated CBCT scan with the truth about each tooth in it."""

from collections.abc import Callable

import numpy as np
import torch

from toothstudio.geometry.volume import Grid, Volume
from toothstudio.training.dentition import Placement, random_dentition
from toothstudio.training.head import paint_head
from toothstudio.training.scanner import scan_of
from toothstudio.training.tooth_forms import Form
from toothstudio.training.tooth_shapes import shape_teeth
from toothstudio.training.tooth_tissues import paint_teeth
from toothstudio.training.tooth_truth import LEAST_TOOTH_MM3, KnownScan, tooth_truth

FormMaker = Callable[[np.random.Generator, Placement], Form]

_VOXEL_BUDGET = 12e6
_WIDEST_FIELD_MM = 150
_VOXEL_RANGES_MM = {(0.18, 0.28): 0.1, (0.28, 0.42): 0.57, (0.42, 0.55): 0.15, (0.55, 0.8): 0.18}


def simulate_scan(
    make_form: FormMaker, seed: int, voxel_mm: float | None = None, healthy: bool = False
) -> KnownScan:
    """Soft tissue is about 0 and dentin about 1. Finer voxels come with a smaller field."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    voxel = voxel_mm or rng.uniform(*rng.choice(list(_VOXEL_RANGES_MM), p=list(_VOXEL_RANGES_MM.values())))
    side = min(_VOXEL_BUDGET ** (1 / 3), _WIDEST_FIELD_MM / voxel)
    shape = tuple(int(share * side) for share in (1.1, 1.06, 0.86))
    centre = np.array([0, np.interp(voxel, [0.18, 0.28, 0.55], [18, 26, 45]), -2]) + rng.normal(0, 1.5, 3)
    centre[0] += rng.choice([-1, 1]) * np.interp(voxel, [0.18, 0.28], [14, 0])
    grid = Grid.around(centre, shape, np.eye(3) * voxel)

    dentition = random_dentition(rng, healthy)
    head = paint_head(rng, dentition, grid)
    shapes = shape_teeth([(placement, make_form(rng, placement)) for placement in dentition.placements], grid)
    metals = paint_teeth(rng, head, shapes, voxel, healthy)
    image = scan_of(rng, head.density, metals, voxel)

    labels, teeth, decoys = np.zeros(shape, np.uint8), [], []
    for tooth in shapes:
        inside, placement = tooth.voxels[tooth.distance < 0].numpy(), tooth.placement
        if placement.state != "tooth":
            decoys.append([placement.tip + 9 * placement.frame[:, 2], -placement.frame[:, 2]])
        elif len(inside) * voxel**3 > LEAST_TOOTH_MM3:
            teeth.append(tooth_truth(rng, tooth, grid))
            labels.flat[inside] = len(teeth)
    return KnownScan(Volume(image.numpy(), grid.affine), labels, teeth, np.reshape(decoys, (-1, 2, 3)))
