"""The three anatomical planes through a scan, as radiologists view them, however its voxels are stored."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import affine_transform

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.case.record import Point
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti

from .scene import Surface

_MOST_PIXELS = 640


@dataclass(frozen=True)
class Plane:
    """Which LPS axes run across and down the picture, and through it."""

    name: str
    across: int
    down: int
    through: int
    sides: tuple[str, str, str, str]
    """The patient's directions at the left, right, top and bottom."""

    def flatten(self, points: np.ndarray) -> np.ndarray:
        """LPS points as millimetres rightwards and downwards."""
        return points[..., [self.across, self.down]] * self._signs

    def lift(self, flat: np.ndarray, depth: float) -> np.ndarray:
        point = np.full(3, depth, float)
        point[[self.across, self.down]] = flat * self._signs
        return point

    @property
    def _signs(self) -> tuple[int, int]:
        return 1, -1 if self.down == 2 else 1


PLANES = (
    Plane("Axial", 0, 1, 2, ("R", "L", "A", "P")),
    Plane("Coronal", 0, 2, 1, ("R", "L", "S", "I")),
    Plane("Sagittal", 1, 2, 0, ("A", "P", "S", "I")),
)


@dataclass(frozen=True, eq=False)
class ScanImage:
    volume: Volume
    darkest: float
    brightest: float


@dataclass(frozen=True, eq=False)
class Slice:
    grey: np.ndarray
    extent: np.ndarray
    """The top left and bottom right corners of `grey`, in the plane's millimetres."""
    outlines: dict[str, np.ndarray]
    """Where each surface meets the plane, as n×2×2 line segments."""


def load_scan(case: Case) -> ScanImage:
    volume = read_nifti(case.folder / SCAN_FILE)
    sample = volume.voxels[::4, ::4, ::4]
    inside = sample[sample > sample.min()]  # The lowest value is often padding outside the field of view.
    darkest, brightest = np.percentile(inside if inside.size else sample, [1, 99.9])
    return ScanImage(volume, float(darkest), float(brightest if brightest > darkest else darkest + 1))


def cut(
    scan: ScanImage, plane: Plane, at: Point, field: np.ndarray, aspect: float, surfaces: Iterable[Surface]
) -> Slice:
    """The plane through `at`, showing the box `field` in a picture `aspect` times as wide as it is high."""
    depth = at[plane.through]
    corners = plane.flatten(field)
    half = np.array([aspect, 1]) * (np.ptp(corners, axis=0) / (aspect, 1)).max() / 2
    first, last = corners.mean(0) - half, corners.mean(0) + half
    pixel = max(scan.volume.spacing.min(), (last - first).max() / _MOST_PIXELS)
    columns, rows = np.round((last - first) / pixel).astype(int) + 1

    to_patient = np.eye(4)
    to_patient[:3] = np.c_[
        plane.lift(np.array([0, pixel]), 0),
        plane.lift(np.array([pixel, 0]), 0),
        np.zeros(3),
        plane.lift(first, depth),
    ]
    to_voxels = np.linalg.solve(scan.volume.affine, to_patient)
    grey = affine_transform(
        scan.volume.voxels,
        to_voxels[:3],
        output_shape=(rows, columns, 1),
        output=np.float32,
        order=1,
        cval=np.nan,
    )[..., 0]

    outlines = {
        surface.name: plane.flatten(_segments(surface.mesh, plane.through, depth))
        for surface in surfaces
        if surface.bounds[0, plane.through] < depth < surface.bounds[1, plane.through]
    }
    return Slice(grey, first + pixel * np.array([(-0.5, -0.5), (columns - 0.5, rows - 0.5)]), outlines)


def _segments(mesh: Mesh, axis: int, depth: float) -> np.ndarray:
    """A line for each face that the plane crosses. trimesh has this, but takes half a second to load."""
    above = (mesh.vertices[:, axis] > depth)[mesh.faces]
    face, corner = np.nonzero(above != np.roll(above, -1, axis=1))
    start, end = mesh.vertices[mesh.faces[face, corner]], mesh.vertices[mesh.faces[face, (corner + 1) % 3]]
    share = (depth - start[:, axis]) / (end[:, axis] - start[:, axis])
    return (start + share[:, None] * (end - start)).reshape(-1, 2, 3)
