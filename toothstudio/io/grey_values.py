"""From the numbers stored in a scan file to its grey values."""

import numpy as np
from numpy.typing import ArrayLike

_INTEGER_TYPES = (np.uint8, np.int16, np.uint16, np.int32)


def rescale(slices: np.ndarray, slopes: ArrayLike, intercepts: ArrayLike) -> np.ndarray:
    """`slices[k] * slopes[k] + intercepts[k]` in the smallest type that holds it. Overwrites `slices`."""
    lines = np.empty((2, len(slices)))
    lines[0], lines[1] = slopes, intercepts
    dtype = _smallest_type(slices, lines)
    if dtype == slices.dtype and np.all(lines.T == (1, 0)):
        return slices
    scaled = slices.view(dtype) if dtype.itemsize == slices.itemsize else np.empty(slices.shape, dtype)
    for stored, target, (slope, intercept) in zip(slices, scaled, lines.T, strict=True):
        target[:] = stored * slope + intercept
    return scaled


def _smallest_type(slices: np.ndarray, lines: np.ndarray) -> np.dtype:
    if slices.dtype.kind == "f" or np.any(lines % 1):
        return np.result_type(slices.dtype, np.float32)
    ends = np.stack([slices.min((1, 2)), slices.max((1, 2))]) * lines[0] + lines[1]
    for candidate in _INTEGER_TYPES:
        if np.iinfo(candidate).min <= ends.min() and ends.max() <= np.iinfo(candidate).max:
            return np.dtype(candidate)
    return np.dtype(np.float64)


def darken_blanks(slices: np.ndarray) -> None:
    """Give voxels that are not a number, as resampling leaves outside the field, the darkest value."""
    if slices.dtype.kind == "f" and not all(np.isfinite(image).all() for image in slices):
        known = np.isfinite(slices)
        slices[~known] = slices.min(where=known, initial=np.inf) if known.any() else 0
