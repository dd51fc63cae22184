"""A tooth's mesh from its depths. Needs no torch, so a helper process loads it quickly."""

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.simplify import simplified
from toothstudio.geometry.volume import Volume
from toothstudio.progress import Report, ignore


def tooth_mesh(depth: Volume, report: Report = ignore) -> Mesh:
    """Closed and in one piece, with small triangles only where it bends."""
    return simplified(largest_piece(isosurface(-depth.voxels, depth.affine)), depth.spacing.min() / 10)
