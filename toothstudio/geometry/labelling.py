"""Closed meshes as a label volume."""

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.geometry.voxelise import voxelised


def label_volume(solids: dict[int, Mesh], grid: Grid) -> Volume:
    labels = np.zeros(grid.shape, np.uint8, order="F")
    for label, solid in solids.items():
        box, part = grid.part_covering(solid.vertices)
        labels[box][voxelised(solid, part)] = label
    return Volume(labels, grid.affine)
