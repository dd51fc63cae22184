"""Reading a labelled scan: its teeth by FDI number, the right way up."""

from dataclasses import dataclass, field

import numpy as np

from toothstudio.case.folder import read_case
from toothstudio.case.meshes import original_meshes
from toothstudio.case.teeth import current_teeth
from toothstudio.errors import InputError
from toothstudio.geometry.labelling import label_volume
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import read_scan
from toothstudio.teeth.anatomy import CROWN_WIDTH_MM, FDI_NUMBERS, arch_curve, place_of
from toothstudio.teeth.field import searched_field
from toothstudio.teeth.labelled import CROWN, Example
from toothstudio.teeth.solids import label_masks, points_inside, skew

_BETWEEN_QUADRANTS = (19, 20, 29, 30)
_LEAST_SPREAD_MM = 4.0
_LEAST_SKEW = 0.1


@dataclass(frozen=True)
class Labelled:
    scan: Volume
    labels: np.ndarray
    """On the scan's grid: FDI numbers, `CROWN`, and from 101 up for teeth without a number."""
    meshes: dict[int, Mesh] = field(default_factory=dict)
    """A case's teeth, which are finer than their labels."""
    turned: bool = False
    """Whether the file's orientation contradicted its labels, and was set right."""


def read_example(example: Example) -> Labelled:
    if example.case:
        case = read_case(example.case)
        scan, teeth = searched_field(case), current_teeth(case)
        meshes = {teeth[name].label: mesh for name, mesh in original_meshes(case).items()}
        labels = label_volume(meshes, scan.grid).voxels
    else:
        try:
            scan, meshes = read_scan(example.image).volume, {}
            labels = _as_fdi(labels_on(scan, read_scan(example.labels).volume), example.named)
        except InputError as error:
            raise InputError(f"{example.name} cannot be used. {error}") from error
    flips = np.diag([*_flips(Volume(labels, scan.affine)), 1.0])
    meshes = {label: mesh.transformed(flips) for label, mesh in meshes.items()}
    return Labelled(Volume(scan.voxels, flips @ scan.affine), labels, meshes, bool(flips.min() < 0))


def labels_on(scan: Volume, labels: Volume) -> np.ndarray:
    if labels.voxels.shape != scan.voxels.shape or np.abs(labels.affine - scan.affine).max() > 0.01:
        raise InputError("Its labels do not lie on the scan's own grid. Save them with the scan's geometry.")
    values = labels.voxels.astype(np.uint8)
    if not np.array_equal(values, labels.voxels):
        raise InputError("Its labels must be whole numbers from 0 to 255, one for each tooth.")
    return values


def relabelled(labels: np.ndarray, numbers: dict[int, int]) -> np.ndarray:
    """Other values become 0."""
    return np.array([numbers.get(value, 0) for value in range(256)], np.uint8)[labels]


def _as_fdi(labels: np.ndarray, named: dict[int, int]) -> np.ndarray:
    if not named and np.isin(labels, _BETWEEN_QUADRANTS).any():
        raise InputError(
            "Its labels are not FDI numbers. Renumber them, or name each tooth in dataset.json as "
            'ToothFairy2 does: "Upper Right Canine": 13.'
        )
    return relabelled(labels, named or {number: number for number in (*FDI_NUMBERS, CROWN)})


def _flips(labels: Volume) -> np.ndarray:
    """-1 for each axis along which the numbered teeth lie the wrong way round, and else 1."""
    teeth = {n: points_inside(mask) for n, mask in label_masks(labels).items() if n in FDI_NUMBERS}
    if not teeth:
        return np.ones(3)
    expected = np.array([_textbook_centre(number) for number in teeth])
    centres = np.array([points.mean(0) for points in teeth.values()])
    agreement = ((centres - centres.mean(0)) * (expected - expected.mean(0))).sum(0)
    agreement[expected.std(0) < _LEAST_SPREAD_MM] = 0
    if not agreement[2]:  # One jaw. A tooth tapers towards its apex.
        tapers = np.sign(expected[:, 2]) * [skew(points[:, 2]) for points in teeth.values()]
        agreement[2] = np.median(tapers) + _LEAST_SKEW
    return np.where(agreement < 0, -1.0, 1.0)


def _textbook_centre(number: int) -> list[float]:
    upper, left, position = place_of(number)
    widths = CROWN_WIDTH_MM["upper" if upper else "lower"][:position]
    along = (sum(widths) - widths[-1] / 2) * (1 if left else -1)
    return [*arch_curve(np.array(along), 22.0), 10.0 if upper else -10.0]
