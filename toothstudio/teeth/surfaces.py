"""From outlines to meshes and to a label volume."""

from collections.abc import Mapping

import numpy as np
from scipy.interpolate import make_interp_spline

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.outlines import FAR_OUTSIDE_MM, Outline
from toothstudio.teeth.resample import resample

_MESH_VOXEL_MM = 0.25


def tooth_surface(outline: Outline) -> Mesh:
    """Closed and in one piece. Splines through the depths keep the voxels' facets out of it."""
    box, grid = outline.depth.grid.part_covering(outline.points, margin=2)
    depth, steps = outline.depth.voxels[box], _MESH_VOXEL_MM / grid.spacing
    for axis, (size, step) in enumerate(zip(grid.shape, steps, strict=True)):
        spline = make_interp_spline(np.arange(size), depth, k=min(3, size - 1), axis=axis)
        depth = spline(np.arange(0, size - 1, step))
    return largest_piece(isosurface(-depth, grid.affine @ np.diag([*steps, 1])))


def label_volume(outlines: Mapping[int, Outline], grid: Grid) -> Volume:
    labels = np.zeros(grid.shape, np.uint8, order="F")
    for label, outline in outlines.items():
        box, part = grid.part_covering(outline.points, margin=2)
        depth = resample(outline.depth, part, FAR_OUTSIDE_MM)
        labels[box][depth.numpy() > 0] = label
    return Volume(labels, grid.affine)
