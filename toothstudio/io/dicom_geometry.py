"""Where the slices of one DICOM volume lie in the patient."""

from dataclasses import dataclass

import numpy as np

from toothstudio.io.dicom_frames import Frame
from toothstudio.io.stored_volume import EXPORT_ADVICE, NO_SPACING, make_affine

# Positions are often rounded, at worst to a tenth of a millimetre. A missing slice moves some other
# slice at least a third of a step off the even grid.
_ROUNDING_MM = 0.101
_ROUNDING_STEPS = 0.3
_USUAL_ORIENTATIONS = ((0, 1, 0, 0, 0, -1), (1, 0, 0, 0, 0, -1), (1, 0, 0, 0, 1, 0))


@dataclass(frozen=True, eq=False)
class Stack:
    """Frames in the order of the third axis. `fault` says why they cannot be used, if so."""

    frames: list[Frame]
    affine: np.ndarray
    orientation_known: bool
    fault: str = ""


def places(frames: list[Frame]) -> list[tuple[float, ...]]:
    """What tells the slices apart: their positions, or their numbers where positions do not."""
    if _positions_differ(frames):
        return [frame.position for frame in frames]
    return [(*frame.instance, frame.index) for frame in frames]


def arrange(frames: list[Frame]) -> Stack:
    """Order frames of one size and orientation, and find their grid."""
    if not frames[0].pixel_spacing:
        return Stack(frames, np.zeros((4, 4)), False, NO_SPACING)
    return _by_position(frames) if _positions_differ(frames) else _by_number(frames)


def _positions_differ(frames: list[Frame]) -> bool:
    return any(frame.position != frames[0].position for frame in frames)


def _by_position(frames: list[Frame]) -> Stack:
    positions = np.array([frame.position for frame in frames])
    orientation = frames[0].orientation or _USUAL_ORIENTATIONS[np.ptp(positions, axis=0).argmax()]
    heights = positions @ _normal(orientation)
    order = heights.argsort(kind="stable")
    frames, positions = [frames[index] for index in order], positions[order]
    # A gantry tilt makes this step lean away from the normal.
    step = (positions[-1] - positions[0]) / (len(frames) - 1)
    strays = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(frames)), axis=1)
    even = strays.max() <= min(_ROUNDING_MM, _ROUNDING_STEPS * float(step @ _normal(orientation)))
    fault = "" if even else _unevenness(np.diff(heights[order]))
    return Stack(frames, _affine(frames[0], orientation, step), bool(frames[0].orientation), fault)


def _by_number(frames: list[Frame]) -> Stack:
    frames = sorted(frames, key=lambda frame: (frame.instance, frame.index))
    first = frames[0]
    orientation = first.orientation or _USUAL_ORIENTATIONS[2]
    distance = next(filter(None, (*first.slice_spacing, *map(abs, first.thickness))), 0.0)
    files = [frame for frame in frames if frame.index == 0]
    gaps = np.diff([frame.instance[0] for frame in files if frame.instance])
    if not distance:
        fault = NO_SPACING
    elif len(gaps) != len(files) - 1 or not gaps.all():
        fault = f"The slices of this scan state neither their position nor their order. {EXPORT_ADVICE}"
    else:
        fault = _unevenness(gaps) if len(set(gaps)) > 1 else ""
    # A thickness has no sign, so it cannot say which way the slices run. A spacing has one.
    placed = len(files) == 1 and first.orientation and any(first.position) and any(first.slice_spacing)
    return Stack(frames, _affine(first, orientation, distance * _normal(orientation)), bool(placed), fault)


def _normal(orientation: tuple[float, ...]) -> np.ndarray:
    return np.cross(orientation[:3], orientation[3:])


def _affine(first: Frame, orientation: tuple[float, ...], step: np.ndarray) -> np.ndarray:
    across, down = np.reshape(orientation, (2, 3))
    between_rows, between_columns = first.pixel_spacing
    steps = np.stack([across * between_columns, down * between_rows, step])
    return make_affine(steps, np.array(first.position or (0, 0, 0)))


def _unevenness(gaps: np.ndarray) -> str:
    if gaps.min() < 1e-3:
        return f"This scan has different slices at the same position. {EXPORT_ADVICE}"
    multiples = gaps / np.quantile(gaps, 0.5, method="lower")
    missing = int(np.sum(multiples.round() - 1))
    if missing > 0 and np.abs(multiples - multiples.round()).max() < _ROUNDING_STEPS:
        count = "1 slice is" if missing == 1 else f"{missing} slices are"
        return f"{count} missing from this scan. Copy or export it again."
    return f"The slices of this scan are unevenly spaced, or some are missing. {EXPORT_ADVICE}"
