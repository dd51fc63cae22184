"""Giving a palate from a video its size."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from toothstudio.case.atomic import replacing
from toothstudio.case.folder import Case, changing, read_case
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
_TYPICAL_WIDTH_MM = 30
_CONFLICT = 3
"""Standard errors between two sizes."""
_SOURCES = {"lengths": "the measured lengths", "scan": "the scan", "marker": "the marker"}


def write_marker_sheet(path: str | PathLike[str]) -> Path:
    """A PDF of size markers, with rulers to check the print, and how to use them safely."""
    from matplotlib.backends.backend_pdf import FigureCanvasPdf

    from toothstudio.palate.marker_sheet import marker_sheet

    path = Path(path)
    if path.suffix.lower() != ".pdf":
        raise InputError("The marker sheet is a PDF, so its name must end in .pdf.")
    try:
        with replacing(path) as draft:
            FigureCanvasPdf(marker_sheet()).print_pdf(draft, metadata={"CreationDate": None})
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    return path


def adopt_marker(case: Case) -> None:
    """Give a held case without a size that of its marker, if one held still."""
    if case.scale is None and (scale := _marker_scale(case)):
        _scaled(case, scale)


def scale_by_marker(folder: str | PathLike[str]) -> Case:
    """Go back to the size that the marker in the video gave."""
    with changing(Path(folder)) as case:
        _palate(case)
        return _scaled(case, _required_marker_scale(case))


def check_marker(folder: str | PathLike[str], lengths: Sequence[Length]) -> str:
    """Whether measured lengths bear out the marker's size, in words. The case is not changed."""
    case = read_case(Path(folder))
    return _comparison(_from_lengths(case, lengths), _required_marker_scale(case))


def describe_size(case: Case) -> str:
    """Where a palate's size comes from and how sure it is, or why it has none."""
    scale, marker = case.scale, _marker_scale(case)
    unused = case.findings("marker").get("reason", "") if case.findings("marker").get("sightings") else ""
    if scale is None:
        return f"It has no size yet. {unused}".strip()
    text = (
        f"Its size is set from {_SOURCES[scale.method]}, to ±{100 * scale.uncertainty:.1f} % (one standard "
        f"error): ±{_TYPICAL_WIDTH_MM * scale.uncertainty:.2f} mm across {_TYPICAL_WIDTH_MM} mm."
    )
    if scale.method == "marker":
        return f"{text} That holds only if the rulers on the printed sheet were right."
    return f"{text} {_comparison(scale, marker)}" if marker else text


def marker_conflict(case: Case) -> str:
    """In words, if the marker contradicts the lengths that set the size. A scan outranks a marker."""
    scale, marker = case.scale, _marker_scale(case)
    in_doubt = scale and marker and scale.method == "lengths" and _in_conflict(scale, marker)
    return describe_size(case) if in_doubt else ""


def scale_by_lengths(folder: str | PathLike[str], lengths: Sequence[Length]) -> Case:
    """Set the size from distances measured on the patient, between points of the current mesh."""
    with changing(Path(folder)) as case:
        return _scaled(case, _from_lengths(case, lengths))


def scale_like(folder: str | PathLike[str], scan: str | PathLike[str], *, unit: Unit | None = None) -> Case:
    """Set the size from a scan or cast of the same palate, made on the same day. It may lie in any pose."""
    with changing(Path(folder)) as case:
        factor, uncertainty = size_from_scan(_palate(case), *read_measurable([scan], unit))
        return _scaled(case, Scale(factor * mm_per_unit(case), uncertainty, "scan", basis=case.basis))


def _from_lengths(case: Case, lengths: Sequence[Length]) -> Scale:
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
    return Scale(factor * current, uncertainty, "lengths", stored, basis=case.basis)


def _marker_scale(case: Case) -> Scale | None:
    found = case.findings("marker")
    if "mm_per_unit" not in found:
        return None
    return Scale(found["mm_per_unit"], found["uncertainty"], "marker", basis=case.basis)


def _required_marker_scale(case: Case) -> Scale:
    if scale := _marker_scale(case):
        return scale
    raise CaseError(case.findings("marker").get("reason", "No marker was looked for in this case."))


def _difference(scale: Scale, marker: Scale) -> float:
    return scale.mm_per_unit / marker.mm_per_unit - 1


def _comparison(scale: Scale, marker: Scale) -> str:
    difference = _difference(scale, marker)
    way = "larger" if difference > 0 else "smaller"
    text = f"That size is {100 * abs(difference):.1f} % {way} than the marker's"
    if _in_conflict(scale, marker):
        return f"{text}, so one of them is wrong. Check the printed sheet's rulers, and measure again."
    return f"{text}, which is within their uncertainty."


def _in_conflict(scale: Scale, marker: Scale) -> bool:
    return abs(_difference(scale, marker)) > _CONFLICT * np.hypot(scale.uncertainty, marker.uncertainty)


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
