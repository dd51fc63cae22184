"""Which side of an open sheet faced the air.

Teeth and gums are broad swellings parted by sharp creases. Turned inside out, they are broad hollows between
sharp crests. A sheet is turned only where it shows both signs, since most files are right as they come.
"""

import numpy as np

from toothstudio.geometry.curvature import curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, inside_out
from toothstudio.geometry.repair import SHEET_OPENING
from toothstudio.geometry.vectors import dot

_MOSTLY_HOLLOW = 0.51
_CRESTED = 0.05
"""The skewness of the mean curvature."""
_SHARPEST = 3
"""In 1/mm. A scan's spikes must not outvote its anatomy."""
_LEAST_RELIEF = 0.05
"""The spread of the mean curvature, in 1/mm, below which there are neither creases nor crests."""


def air_side_out(mesh: Mesh) -> Mesh:
    """For a mesh in millimetres whose faces agree with each other. One with an inside stays as it is."""
    vectors = area_vectors(mesh)
    areas = np.sqrt(dot(vectors, vectors))
    if np.linalg.norm(vectors.sum(0)) < SHEET_OPENING * areas.sum():
        return mesh
    bends = curvature(mesh)[mesh.faces[:, 0]].clip(-_SHARPEST, _SHARPEST)
    shares = areas * np.isfinite(bends)
    shares, bends = shares / (shares.sum() + 1e-30), np.nan_to_num(bends)
    off = bends - shares @ bends
    spread = np.sqrt(shares @ (off * off))
    crested = spread > _LEAST_RELIEF and shares @ (off * off * off) > _CRESTED * spread**3
    return inside_out(mesh) if crested and shares @ (bends < 0) > _MOSTLY_HOLLOW else mesh
