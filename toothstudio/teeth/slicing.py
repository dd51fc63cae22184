"""Pictures cut from a scan, however its voxels are stored: planes, and the curved sheet along the arch."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import affine_transform, map_coordinates

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.case.record import Point
from toothstudio.geometry.cropping import cross_section, frame_about
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti
from toothstudio.teeth.sizes import Arch

_MOST_PIXELS = 640
_LPS_LETTERS = ("RL", "AP", "IS")
_SLAB_MM = np.linspace(-6, 6, 13)
PANORAMA_PIXEL_MM = 0.25


@dataclass(frozen=True, eq=False)
class Plane:
    name: str
    axes: np.ndarray
    """Unit rows in LPS: rightwards and downwards in the picture, and through it."""

    @property
    def sides(self) -> tuple[str, str, str, str]:
        """The patient's directions at the left, right, top and bottom."""
        return side_letters(self.axes[0], -self.axes[1])

    def flatten(self, points: np.ndarray) -> np.ndarray:
        """LPS points as millimetres rightwards and downwards."""
        return points @ self.axes[:2].T

    def lift(self, flat: np.ndarray, on: Point | np.ndarray) -> np.ndarray:
        """Back to LPS, in the plane through `on`."""
        return flat @ self.axes[:2] + (self.axes[2] @ on) * self.axes[2]


_X, _Y, _Z = np.eye(3)
PLANES = (
    Plane("Axial", np.stack([_X, _Y, _Z])),
    Plane("Coronal", np.stack([_X, -_Z, _Y])),
    Plane("Sagittal", np.stack([_Y, -_Z, _X])),
)


def side_letters(right: np.ndarray, up: np.ndarray) -> tuple[str, str, str, str]:
    def letter(direction: np.ndarray) -> str:
        axis = int(np.abs(direction).argmax())
        return _LPS_LETTERS[axis][int(direction[axis] > 0)]

    return letter(-right), letter(right), letter(up), letter(-up)


def tooth_planes(axis: Point, along_arch: np.ndarray | None) -> tuple[Plane, ...]:
    """One across a tooth and two along it, with the head still upright."""
    up = np.multiply(axis, 1 if axis[2] > 0 else -1)
    along = frame_about(up)[0] if along_arch is None else along_arch
    inwards = np.cross(up, along)
    left = np.cross(_Y, up) / np.linalg.norm(np.cross(_Y, up))
    return (
        Plane("Across the tooth", np.stack([left, np.cross(up, left), up])),
        Plane("Along the tooth" if along_arch is None else "Mesiodistal", np.stack([along, -up, inwards])),
        Plane("Along the tooth" if along_arch is None else "Buccolingual", np.stack([inwards, -up, along])),
    )


@dataclass(frozen=True, eq=False)
class ScanImage:
    volume: Volume
    darkest: float
    brightest: float


@dataclass(frozen=True, eq=False)
class Slice:
    plane: Plane
    grey: np.ndarray
    extent: np.ndarray
    """The top left and bottom right corners of `grey`, in the plane's millimetres."""
    outlines: dict[str, np.ndarray]
    """Where each mesh meets the plane, as n×2×2 line segments."""


def load_scan(case: Case) -> ScanImage:
    volume = read_nifti(case.folder / SCAN_FILE)
    sample = volume.voxels[::4, ::4, ::4]
    inside = sample[sample > sample.min()]  # The lowest value is often padding outside the field of view.
    darkest, brightest = np.percentile(inside if inside.size else sample, [1, 99.9])
    return ScanImage(volume, float(darkest), float(brightest if brightest > darkest else darkest + 1))


def cut(
    scan: ScanImage, plane: Plane, at: Point, field: np.ndarray, aspect: float, meshes: Mapping[str, Mesh]
) -> Slice:
    """The plane through `at`, showing the box `field` in a picture `aspect` times as wide as it is high."""
    middle, size = (
        plane.flatten(field.mean(0)),
        np.linalg.norm(plane.axes[:2] * np.ptp(field, axis=0), axis=1),
    )
    half = np.array([aspect, 1]) * (size / (aspect, 1)).max() / 2
    pixel = max(scan.volume.spacing.min() / 2, 2 * half.max() / _MOST_PIXELS)
    columns, rows = np.round(2 * half / pixel).astype(int) + 1

    to_patient = np.eye(4)
    to_patient[:3] = np.c_[
        pixel * plane.axes[1], pixel * plane.axes[0], np.zeros(3), plane.lift(middle - half, at)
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
        name: plane.flatten(segments)
        for name, mesh in meshes.items()
        if len(segments := cross_section(mesh, np.array(at), plane.axes[2]))
    }
    corners = pixel * np.array([(-0.5, -0.5), (columns - 0.5, rows - 0.5)])
    return Slice(plane, grey, middle - half + corners, outlines)


def panorama(scan: ScanImage, arch: Arch, heights: np.ndarray) -> np.ndarray:
    """Heights × the arch's points. Half mean and half maximum of a slab, which shows roots and bone alike."""
    outwards = np.cross(arch.tangents, _Z)
    sheet = arch.points * (1, 1, 0) + heights[:, None, None] * _Z
    layers = [
        map_coordinates(
            scan.volume.voxels,
            np.moveaxis(scan.volume.grid.indices_of(sheet + mm * outwards), -1, 0),
            output=np.float32,
            order=1,
            cval=scan.darkest,
        )
        for mm in _SLAB_MM
    ]
    return (np.mean(layers, axis=0) + np.max(layers, axis=0)) / 2
