"""Moving least squares: each point goes onto a polynomial that is fitted to the cloud around it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.folder import Case
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import vertex_normals
from toothstudio.geometry.vectors import cube_numbers, dot, frames_about, unit_vectors
from toothstudio.io.meshes import read_own_mesh
from toothstudio.palate.cloud import kept_cloud

LARGEST_RADIUS = 4.0
_SMALLEST_RADIUS = 0.3
"""Below it, a point has no neighbours."""
_NEIGHBOURS = 40
_SAMPLES_IN_RADIUS = 3.0
_BLENDED = 3
_FINEST_PREVIEW = 0.6
"""Poisson's method smooths about this much by itself."""


@dataclass(frozen=True)
class Smoothing:
    """`radius` is in the units of the unscaled mesh, which are near millimetres; 0 smooths nothing.

    A lower `order` smooths more, and flattens crests.
    """

    radius: float = 1.0
    order: int = 3

    def __post_init__(self) -> None:
        if not 0 <= self.radius <= LARGEST_RADIUS:
            raise InputError(f"The smoothing's radius must be between 0 and {LARGEST_RADIUS:g}.")
        if self.order not in (1, 2, 3):
            raise InputError("The smoothing's order must be 1, 2 or 3.")


def preview_smoothing(case: Case, smoothing: Smoothing) -> Mesh:
    """The surface stage's mesh, moved to about where that stage would put it with this smoothing."""
    mesh, cloud = read_own_mesh(case.stage_folder("surface") / "palate.ply"), kept_cloud(case)
    least = replace(smoothing, radius=max(smoothing.radius, _FINEST_PREVIEW))
    return replace(
        mesh, vertices=smoothed(cloud.points, cloud.normals, mesh.vertices, vertex_normals(mesh), least)[0]
    )


def smoothed(
    cloud: np.ndarray,
    cloud_normals: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    smoothing: Smoothing,
) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals on the cloud's smooth surface. Those beyond the radius from it stay as they are."""
    radius = smoothing.radius
    if radius < _SMALLEST_RADIUS:
        return points, normals
    sites, up = _pooled(cloud, cloud_normals, radius / _SAMPLES_IN_RADIUS)
    tree = KDTree(sites)
    frames, coefficients = _patches(tree, up, smoothing)
    distances, near = tree.query(points, range(1, _BLENDED + 1), eps=0.3)
    x, y, height = np.einsum(
        "pkab,pkb->apk", frames[near], np.float32((points[:, None] - sites[near]) / radius)
    )
    weights = np.exp(-((4 * distances / radius) ** 2)) * np.maximum(dot(up[near], normals[:, None]), 0) ** 2
    rest = 1e-4 / (weights.sum(1, keepdims=True) + 1e-4)
    weights = weights * rest * 1e4
    own = np.moveaxis(coefficients[near], 2, 0)
    value, along, across = (
        sum(term * each for term, each in zip(_terms(x + dx, y + dy, smoothing.order), own, strict=True))
        for dx, dy in ((0, 0), (0.01, 0), (0, 0.01))
    )
    tilted = unit_vectors(np.stack([value - along, value - across, np.full_like(value, 0.01)], 2))
    moves = np.einsum("pk,pkb->pb", weights * (value - height) * radius, up[near])
    turned = np.einsum("pka,pkab->pb", weights[..., None] * tilted, frames[near])
    return points + moves, unit_vectors(turned + rest * normals)


def _pooled(points: np.ndarray, normals: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each cube's points, so that a wide radius takes no longer than a narrow one."""
    cubes = cube_numbers(points / size)
    _, cube, counts = np.unique(cubes, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(cube, column) / counts for column in (*points.T, *normals.T)], 1)
    return means[:, :3], unit_vectors(means[:, 3:]).astype(np.float32)


def _patches(tree: KDTree, normals: np.ndarray, smoothing: Smoothing) -> tuple[np.ndarray, np.ndarray]:
    """For each site, its axes, and the coefficients of the height above their plane, in radii."""
    sites, radius = tree.data, smoothing.radius
    distances, near = tree.query(sites, range(1, min(_NEIGHBOURS, len(sites)) + 1), eps=0.3)
    # The far wall of a narrow cleft is near, but faces the other way.
    weights = np.float32(np.maximum(1 - (distances / radius) ** 2, 0)) * (
        dot(normals[near], normals[:, None]) > 0
    )
    frames = frames_about(normals)
    x, y, height = (frames @ np.float32((sites[near] - sites[:, None]) / radius).mT).swapaxes(0, 1)
    terms = np.stack(_terms(x, y, smoothing.order), 1)
    weighted = terms * weights[:, None]
    gram = weighted @ terms.mT + np.float32(1e-3) * np.eye(terms.shape[1], dtype=np.float32)
    return frames, np.linalg.solve(gram, weighted @ height[..., None])[..., 0]


def _terms(x: np.ndarray, y: np.ndarray, order: int) -> list[np.ndarray]:
    terms = [np.ones_like(x)]
    for degree in range(1, order + 1):
        terms += [x * term for term in terms[-degree:]] + [y * terms[-1]]
    return terms
