"""Giving a palate from a video its size."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from toothstudio.case.folder import Case, changing
from toothstudio.case.meshes import mm_per_unit, original_meshes, publish
from toothstudio.case.record import Length, Scale
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import principal_extents
from toothstudio.geometry.sizing import size_from_scan
from toothstudio.geometry.surface import Surface
from toothstudio.io.meshes import LARGEST_MM, Unit
from toothstudio.jobs.compare import read_measurable

LENGTH_ERROR_MM = 0.5
"""The standard error of one length, from reading the caliper and picking its two ends."""

_SHORTEST_MM = 5.0
_SMALLEST_PALATE_MM = 15.0
_OFF_MESH_SHARE = 0.02


def scale_by_lengths(folder: str | PathLike[str], lengths: Sequence[Length]) -> Case:
    """Set the size from distances measured on the patient, between points of the current mesh."""
    with changing(Path(folder)) as case:
        palate, current = _palate(case), mm_per_unit(case)
        lengths = list(dict.fromkeys(_checked(length) for length in lengths))  # A repeat is no new evidence.
        if not lengths:
            raise InputError("Give at least one measured length.")
        ends = np.array([(length.start, length.end) for length in lengths])
        width = principal_extents(palate.vertices)[0]
        spans = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
        off = np.abs(Surface(palate).closest(ends.reshape(-1, 3)).signed) > _OFF_MESH_SHARE * width
        if off.any():
            point = ", ".join(f"{value:g}" for value in ends.reshape(-1, 3)[off.argmax()])
            raise InputError(f"The point ({point}) is not on the palate. Pick it on the mesh as it is now.")
        if spans.min() < _OFF_MESH_SHARE * width:
            raise InputError("Both ends of a length are in the same place. Pick points that are far apart.")
        factor, uncertainty = _least_squares(spans, np.array([length.mm for length in lengths]))
        if not _SMALLEST_PALATE_MM <= width * factor <= LARGEST_MM:
            raise InputError(
                f"That would make the palate {width * factor:.0f} mm across. "
                "Check the points, and that the lengths are in millimetres."
            )
        stored = tuple(
            Length(tuple(start), tuple(end), length.mm)
            for (start, end), length in zip((ends / current).tolist(), lengths, strict=True)
        )
        return _scaled(case, Scale(factor * current, uncertainty, "lengths", stored, basis=case.basis))


def scale_like(folder: str | PathLike[str], scan: str | PathLike[str], *, unit: Unit | None = None) -> Case:
    """Set the size from a scan or cast of the same palate, made on the same day. It may lie in any pose."""
    with changing(Path(folder)) as case:
        factor, uncertainty = size_from_scan(_palate(case), *read_measurable([scan], unit))
        return _scaled(case, Scale(factor * mm_per_unit(case), uncertainty, "scan", basis=case.basis))


def _palate(case: Case) -> Mesh:
    if case.kind != "palate":
        raise CaseError("Teeth take their size from the scan. Only a palate from a video needs a scale.")
    if not case.finished:
        raise CaseError("This case has no palate yet, as its job did not finish. Run it again to resume.")
    return original_meshes(case)["palate"]


def _scaled(case: Case, scale: Scale) -> Case:
    case.record.edits.append(scale)
    publish(case)
    return case


def _checked(length: Length) -> Length:
    """The length in plain floats, as it will be stored."""
    if len(length.start) != 3 or len(length.end) != 3 or not np.isfinite([length.start, length.end]).all():
        raise InputError("Each end of a length needs three numbers.")
    if not _SHORTEST_MM <= length.mm < np.inf:
        raise InputError(
            f"A length of {length.mm:g} mm cannot set the size. Measure at least {_SHORTEST_MM:g} mm, "
            "best from ridge to ridge, and give it in millimetres."
        )
    start, end = np.array([length.start, length.end], float).tolist()
    return Length(tuple(start), tuple(end), float(length.mm))


def _least_squares(spans: np.ndarray, measured: np.ndarray) -> tuple[float, float]:
    """The factor from spans on the mesh to millimetres, and its relative standard error."""
    factor = spans @ measured / (spans @ spans)
    misfits, disagreement = measured - factor * spans, 0.0
    if len(spans) > 1:
        # A long length pulls the fit towards itself, which hides some of its own error.
        errors = np.abs(misfits) / np.sqrt(1 - spans**2 / (spans @ spans))
        if errors.max() > 3 * LENGTH_ERROR_MM:
            apart = np.ptp(measured / spans) / factor
            raise InputError(
                f"The lengths disagree: the sizes that they give differ by {apart:.0%}. "
                "Measure them again, and check that each point is where the caliper was."
            )
        disagreement = np.sqrt(misfits @ misfits / (len(spans) - 1))
    return float(factor), float(np.hypot(LENGTH_ERROR_MM, disagreement) / np.linalg.norm(measured))
