"""The size of a reconstructed palate, from a scan of the same mouth."""

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.alignment import Aligner, rms_radius, scale_of
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.origin import FILLED_IN
from toothstudio.geometry.pieces import principal_extents, with_faces
from toothstudio.geometry.repair import SHEET_OPENING
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot

# The palate's width as a share of the scan's, whose base may be much wider than the ridges.
_WIDTH_SHARES = np.geomspace(0.45, 1.25, 8)
# The same mouth: half of the palate lies within this share of its radius, about 0.4 mm in a newborn.
_WORST_MISFIT = 0.025
_LEAST_UNCERTAINTY = 0.005
_LEAST_RELIEF = 0.15


def size_from_scan(palate: Mesh, scan: Mesh) -> tuple[float, float]:
    """The factor that gives the palate the scan's size, and its relative standard error."""
    if "origin" in palate.attributes:
        seen = (palate.attributes["origin"] != FILLED_IN)[palate.faces].all(1)
        palate = with_faces(palate, palate.faces[seen]) if seen.any() else palate
    part, whole = Surface(palate), Surface(scan)
    points, normals = part.sample(3000)
    radius, relief = rms_radius(points), _relief(points, normals)
    if relief < _LEAST_RELIEF:
        raise InputError("This surface is too flat to take its size from a scan. Measure lengths instead.")
    scales = (
        _WIDTH_SHARES * principal_extents(scan.vertices)[0] / principal_extents(palate.vertices)[0]
    ).tolist()
    typical = scales[len(scales) // 2]
    aligner = Aligner(whole, part.area * typical**2, radius * typical)

    def best_fit(points: np.ndarray, normals: np.ndarray) -> tuple[float, float]:
        sides = (1, -1) if whole.opening >= SHEET_OPENING else (1,)
        fit = max((aligner.fit(points, normals * side, scales) for side in sides), key=lambda fit: fit.score)
        factor = float(scale_of(fit.transform))
        distances = np.abs(whole.closest(transform_points(fit.transform, points)).signed)
        return float(np.median(distances)) / (factor * radius), factor

    misfit, factor = best_fit(points, normals)
    mirror_misfit, _ = best_fit(points * (-1, 1, 1), normals * (-1, 1, 1))
    if mirror_misfit < min(_WORST_MISFIT, 0.8 * misfit):
        raise InputError(
            "The palate is a mirror image of the scan. Check whether the video was filmed through a mirror, "
            "and reconstruct it again with the other setting."
        )
    if misfit > _WORST_MISFIT:
        raise InputError(
            "The scan does not match this palate closely enough to set its size. It may be of another "
            "patient or another day, or the video may be poor. Choose another scan, or measure lengths."
        )
    # A reconstruction's errors are smooth, so they do not average out over its many points.
    return factor, max(0.5 * misfit / relief, _LEAST_UNCERTAINTY)


def _relief(points: np.ndarray, normals: np.ndarray) -> float:
    """How plainly the shape shows a change of size: 0 for a plane or a cone, 1 for a sphere."""
    arms = (points - points.mean(0)) / rms_radius(points)
    rigid, growth = np.c_[np.cross(arms, normals), normals], dot(arms, normals)
    return float(np.sqrt(np.mean((growth - rigid @ np.linalg.lstsq(rigid, growth)[0]) ** 2)))
