"""A simulated CBCT scan with the truth about each tooth in it."""

from dataclasses import dataclass

import numpy as np
import torch

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.training.dentition import random_dentition
from toothstudio.training.head import paint_head
from toothstudio.training.scanner import scan_of
from toothstudio.training.tooth_library import Library
from toothstudio.training.tooth_shapes import REACH_MM, ToothShape, separate, shape_tooth
from toothstudio.training.tooth_tissues import paint_teeth

_VOXEL_BUDGET = 12e6
_LEAST_TOOTH_MM3 = 25


@dataclass(frozen=True)
class TrueTooth:
    upper: bool
    left: bool
    position: int
    centre: np.ndarray
    crownward: np.ndarray
    distance: Volume


@dataclass(frozen=True)
class SimulatedScan:
    scan: Volume
    """Soft tissue is about 0 and dentin about 1."""
    labels: np.ndarray
    """1 + the index into `teeth`, on the scan's grid."""
    teeth: list[TrueTooth]
    decoys: np.ndarray
    """The centre and direction of each implant, pontic and empty socket: n × 2 × 3."""


def simulate_scan(
    library: Library, seed: int, voxel_mm: float | None = None, healthy: bool = False
) -> SimulatedScan:
    """Finer voxels come with a smaller field, as they do on real scanners."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    voxel = voxel_mm or rng.choice([rng.uniform(0.28, 0.4), rng.uniform(0.4, 0.52)], p=[0.7, 0.3])
    shape = tuple(int(part * _VOXEL_BUDGET ** (1 / 3)) for part in (1.1, 1.06, 0.86))
    centre = np.array([0, shape[1] * voxel * 0.5 - 8 - (voxel - 0.28) * 50, -2]) + rng.normal(0, 1.5, 3)
    grid = Grid.around(centre, shape, np.eye(3) * voxel)

    dentition = random_dentition(rng, healthy)
    head = paint_head(rng, dentition, grid)
    shapes = [shape_tooth(rng, library, placement, grid) for placement in dentition.placements]
    separate(shapes, int(np.prod(shape)))
    metals = paint_teeth(rng, head, shapes, voxel, healthy)
    image = scan_of(rng, head.density, metals, voxel)

    labels, teeth, decoys = np.zeros(shape, np.uint8), [], []
    for tooth in shapes:
        inside, placement = tooth.voxels[tooth.distance < 0].numpy(), tooth.placement
        if placement.state != "tooth":
            decoys.append([placement.tip + 9 * placement.frame[:, 2], -placement.frame[:, 2]])
        elif len(inside) * voxel**3 > _LEAST_TOOTH_MM3:
            teeth.append(_truth(tooth, grid))
            labels.flat[inside] = len(teeth)
    return SimulatedScan(Volume(image.numpy(), grid.affine), labels, teeth, np.reshape(decoys, (-1, 2, 3)))


def _truth(tooth: ToothShape, grid: Grid) -> TrueTooth:
    indices = np.stack(np.unravel_index(tooth.voxels.numpy(), grid.shape), 1)
    points = transform_points(grid.affine, indices)
    box, part = grid.part_covering(points)
    distance = np.full(part.shape, REACH_MM, np.float16)
    distance[tuple((indices - [side.start for side in box]).T)] = tooth.distance.numpy()
    placement = tooth.placement
    return TrueTooth(
        placement.jaw == "upper",
        bool(placement.left),
        placement.position,
        points[tooth.distance.numpy() < 0].mean(0),
        -placement.frame[:, 2],
        Volume(distance, part.affine),
    )
