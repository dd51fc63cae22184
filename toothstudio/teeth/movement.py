"""How each tooth moved between two scans, relative to the bone of its jaw."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.case.folder import SCAN_FILE, Case
from toothstudio.case.meshes import original_meshes
from toothstudio.case.record import Point, Tooth
from toothstudio.case.teeth import CUT_BY_SCAN, current_teeth, jaw
from toothstudio.errors import InputError
from toothstudio.geometry.alignment import polished
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.io.volumes import read_nifti
from toothstudio.progress import Report
from toothstudio.teeth.bone import JawView, fit_on_bone

_LEAST_TEETH = 3
_LEAST_CORRELATION = 0.75
_SAME_SHAPE_MM = 0.2
"""The median distance between two surfaces of one tooth stays under this."""
_TWISTS_DEGREES = (0, -35, 35)


@dataclass(frozen=True)
class Movement:
    """Of a tooth's centre of mass, and its turn about any axis. `shift` is in the earlier scan's LPS."""

    mm: float
    degrees: float
    shift: Point


@dataclass(frozen=True)
class Movements:
    teeth: dict[str, Movement]
    left_out: dict[str, str]
    """Why a numbered tooth has no figure."""


def measure_movement(earlier: Case, later: Case, report: Report) -> Movements:
    before, after = current_teeth(earlier), current_teeth(later)
    numbers = sorted(name for name in before.keys() | after.keys() if name.isdigit())
    left_out = {name: "in only one scan" for name in numbers if name not in before or name not in after}
    paired = [name for name in numbers if name not in left_out]
    meshes = original_meshes(earlier), original_meshes(later)
    fits = {}
    for done, name in enumerate(paired):
        report(0.4 * done / len(paired))
        fits[name] = _fit_tooth(before[name], after[name], *(Surface(each[name]) for each in meshes))
    if not fits:
        raise InputError("The two cases have no tooth number in common.")
    if np.median([misfit for _, misfit in fits.values()]) > _SAME_SHAPE_MM:
        raise InputError(
            "The teeth differ in shape. Check that both cases are of one patient, and their numbers."
        )

    scans = [read_nifti(case.folder / SCAN_FILE) for case in (earlier, later)]
    teeth = {}
    for done, side in enumerate(("upper", "lower")):
        report(0.5 + done / 4)
        names = [name for name in paired if jaw(before[name]) == side]
        if len(names) < _LEAST_TEETH:
            left_out |= dict.fromkeys(names, "too few teeth in its jaw")
            continue
        centres = [np.array([each[name].centre for name in names]) for each in (before, after)]
        one, other = (
            JawView.of(scan, _greys(case), own, np.concatenate([mesh.vertices[::4] for mesh in all.values()]))
            for scan, case, own, all in zip(scans, (earlier, later), centres, meshes, strict=True)
        )
        start = _rigid(*(np.concatenate([_marks(each[name]) for name in names]) for each in (before, after)))
        bite = np.mean([before[name].axis for name in names], axis=0)
        bone, correlation = fit_on_bone(one, other, centres[0], bite / np.linalg.norm(bite), start)
        for name in names:
            pose, misfit = fits[name]
            if not correlation >= _LEAST_CORRELATION:
                left_out[name] = "its jaw's bone could not be matched"
            elif CUT_BY_SCAN in before[name].flags + after[name].flags:
                left_out[name] = CUT_BY_SCAN
            elif misfit > _SAME_SHAPE_MM:
                left_out[name] = "its shape differs; check its number"
            else:
                teeth[name] = _movement(np.linalg.solve(bone, pose), np.array(before[name].centre))
    return Movements(dict(sorted(teeth.items())), dict(sorted(left_out.items())))


def _greys(case: Case) -> tuple[float, float]:
    greys = case.findings("outline")["greys"]
    return greys["soft_tissue"], greys["dentin"]


def _marks(tooth: Tooth) -> np.ndarray:
    return tooth.centre + np.outer((-5, 5), tooth.axis)


def _rigid(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    turn = Rotation.align_vectors(targets - targets.mean(0), points - points.mean(0))[0]
    return _pose(turn, points.mean(0), targets.mean(0))


def _pose(turn: Rotation, centre: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.r_[np.c_[turn.as_matrix(), target - turn.apply(centre)], [[0, 0, 0, 1]]]


def _fit_tooth(before: Tooth, after: Tooth, earlier: Surface, later: Surface) -> tuple[np.ndarray, float]:
    """The rigid map between a tooth's two surfaces, and their median distance under it."""
    points, normals = earlier.sample(600)
    tip = Rotation.align_vectors([after.axis], [before.axis])[0]
    best = np.eye(4), np.inf
    for degrees in _TWISTS_DEGREES:
        turn = Rotation.from_rotvec(np.multiply(after.axis, degrees), degrees=True) * tip
        pose = polished(later, _pose(turn, np.array(before.centre), np.array(after.centre)), points, normals)
        misfit = float(np.median(np.abs(later.closest(transform_points(pose, points)).signed)))
        best = min(best, (pose, misfit), key=lambda fit: fit[1])
        if misfit < _SAME_SHAPE_MM / 2:
            break
    return best


def _movement(pose: np.ndarray, centre: np.ndarray) -> Movement:
    shift = transform_points(pose, centre) - centre
    degrees = np.degrees(Rotation.from_matrix(pose[:3, :3]).magnitude())
    return Movement(
        round(float(np.linalg.norm(shift)), 2), round(float(degrees), 1), tuple(shift.round(2).tolist())
    )
