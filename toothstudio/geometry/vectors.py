"""Small sums on arrays of vectors, which have their components last."""

import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(dot(vectors, vectors))[..., None] + 1e-30)


def frames_about(normals: np.ndarray) -> np.ndarray:
    """For each unit normal, right-handed axes as rows, whose third is the normal."""
    across = unit_vectors(np.cross(np.eye(3, dtype=normals.dtype)[np.abs(normals).argmin(-1)], normals))
    return np.stack([across, np.cross(normals, across), normals], axis=-2)


def cube_numbers(places: np.ndarray) -> np.ndarray:
    """One number for each cube of unit size, within a million of the origin."""
    return np.floor(places).astype(np.int64) @ np.array([1 << 42, 1 << 21, 1])


def repeated(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's number, repeated by its count, and 0, 1, 2, … within each."""
    items = np.repeat(np.arange(len(counts)), counts)
    return items, np.arange(len(items)) - (np.cumsum(counts) - counts)[items]


def lengths_along(line: np.ndarray) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())


def interpolated(rows: np.ndarray, along: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(places, along, column) for column in rows.T])
