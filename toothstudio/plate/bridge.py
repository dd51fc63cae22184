"""The membrane that spans the cleft, stretched from the shelves' edges and the segments' ends."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import empty_mesh, with_faces
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.heights import Heights

RAMP_MM = 2.5
"""The relief grows from nothing at the cleft's edge to its full depth this far in."""

_STRIDE = 2
_BEYOND_RIM_MM = 2.0
_STIFFNESS_MM = 1.5


def span_cleft(palate: Analysis, rim: np.ndarray, relief_mm: float) -> Mesh:
    """A sheet over the cleft and any holes, at least `relief_mm` clear of what lies in the cleft."""
    fine, some = palate.heights, np.s_[::_STRIDE, ::_STRIDE]
    grid = Heights(fine.z[some], fine.corner, fine.step * _STRIDE)
    within = grid.inside(rim)
    domain = grid.depth_in(~within) <= _BEYOND_RIM_MM
    open_ground = palate.cleft[some] | (~grid.known & within)
    # Beyond the rim the sheet's edge hangs free, or the sulcus would drag it into the cleft.
    free = domain & np.where(within, open_ground, grid.depth_in(~open_ground) <= _BEYOND_RIM_MM)
    domain &= free | grid.known
    pieces = ndimage.label(domain)[0]
    domain &= np.isin(pieces, pieces[domain & ~free])
    free &= domain
    if not free.any():
        return empty_mesh()
    ramp = np.minimum(fine.depth_in(palate.cleft) / RAMP_MM, 1)
    lowest = (fine.z + relief_mm * ramp**2 * (3 - 2 * ramp))[some]
    z = grid.z.astype(float)
    z[domain] = _stretched(_energy(domain, grid.step), z[domain], free[domain], lowest[domain])
    return _sheet(np.dstack([grid.places, z]), domain & ndimage.binary_dilation(free, np.ones((3, 3))))


def _energy(domain: np.ndarray, step: float) -> sparse.csr_array:
    """Of stretching and bending, as a quadratic form of the heights in the domain."""
    number = np.cumsum(domain).reshape(domain.shape) - 1
    along, across = domain[1:] & domain[:-1], domain[:, 1:] & domain[:, :-1]
    pairs = np.r_[number[1:][along], number[:, 1:][across]], np.r_[number[:-1][along], number[:, :-1][across]]
    links = sparse.coo_array((np.ones(len(pairs[0])), pairs), shape=(domain.sum(),) * 2)
    laplacian = sparse.csr_array(sparse.csgraph.laplacian(links + links.T))
    return laplacian + (_STIFFNESS_MM / step) ** 2 * (laplacian @ laplacian)


def _stretched(energy: sparse.csr_array, z: np.ndarray, free: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """The free heights at least energy, none below `lowest`."""
    resting = np.zeros_like(free)
    for _ in range(12):
        loose = free & ~resting
        z = np.where(resting, lowest, z)
        z[loose] = spsolve(energy[loose][:, loose].tocsc(), -(energy @ np.where(loose, 0, z))[loose])
        before, resting = resting, (resting & (energy @ z > 0)) | (loose & (z < lowest - 0.01))
        if (before == resting).all():
            break
    return np.where(free, np.maximum(z, lowest), z)


def _sheet(points: np.ndarray, wanted: np.ndarray) -> Mesh:
    number = np.arange(wanted.size).reshape(wanted.shape)
    a, b, c, d = (
        part.ravel() for part in (number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:])
    )
    faces = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    return with_faces(Mesh(points.reshape(-1, 3), faces), faces[wanted.ravel()[faces].all(1)])
