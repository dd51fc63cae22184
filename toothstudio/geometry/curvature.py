"""Curvature at a stated scale.

Round each point, the normals are regressed on the positions; the slope is the shape operator. The
fit is exact on a sphere of any size, and does not care how the surface is cut into triangles.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Literal

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array
from scipy.spatial import KDTree

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges, linked_groups
from toothstudio.geometry.vectors import cube_numbers, dot, frames_about, unit_vectors

CurvatureKind = Literal["mean", "gaussian", "maximum", "minimum"]

_CELLS_PER_REACH = 3
_AT_ONCE = 20_000
"""Faces or pairs whose sums stay in the processor's cache."""


def curvature(mesh: Mesh, kind: CurvatureKind = "mean", scale_mm: float = 0.5) -> np.ndarray:
    """Curvature at each vertex, in 1/mm (Gaussian: 1/mm²), positive where the surface is convex.

    Surface `scale_mm` away counts about half, and none counts beyond twice that. Within `scale_mm`
    of an open border the result is NaN.
    """
    if not 0 < scale_mm < np.inf:
        raise InputError("The curvature's scale must be a length above 0 mm.")
    if not len(mesh.faces):
        return np.full(len(mesh.vertices), np.nan)
    reach, points = 2 * scale_mm, mesh.vertices - mesh.vertices.mean(0)
    with ThreadPoolExecutor(4) as pool:
        bordering = pool.submit(border_edges, mesh.faces)
        areas, normals, squares = _at_vertices(points, mesh.faces, 0.4 * scale_mm, pool)
        border, used = bordering.result()[:, 0], areas > 0
        areas[border] *= 1e-6  # Their normals lean inwards.
        starts, ends = mesh.faces.ravel(), mesh.faces[:, [1, 2, 0]].ravel()
        short = squares.ravel() < scale_mm**2
        neighbours = pool.submit(csr_array, (np.float32(short), (starts, ends)), (len(points),) * 2)
        cell_of = _cells(points * (_CELLS_PER_REACH / reach), starts, ends)
        moments = _moments(points, normals, areas + 1e-30, cell_of)
        mean, spread = _principal(_in_patches(moments, cell_of[[starts[~short], ends[~short]]], reach, pool))
    values = {
        "mean": mean,
        "gaussian": mean**2 - spread**2,
        "maximum": mean + spread,
        "minimum": mean - spread,
    }[kind][cell_of]
    values = _without_steps(values, neighbours.result(), rounds=min(len(points) // len(moments) + 1, 50))
    values[~used] = np.nan
    if len(border):
        distance, _ = KDTree(points[border]).query(points, distance_upper_bound=scale_mm, workers=-1)
        values[np.isfinite(distance)] = np.nan
    return values


def _parts(count: int) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE)]


def _at_vertices(
    points: np.ndarray, faces: np.ndarray, fine_mm: float, pool: Executor
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex's area and normal, and the squares of each face's sides.

    Coarse faces get Max's weights, which are exact on a sphere. Fine ones and slivers count by area.
    """
    columns = np.ascontiguousarray(points.T, np.float32)
    vectors, weights, squares = np.empty((3, len(faces), 3), np.float32)

    def measure(part: slice) -> None:
        corners = columns.take(faces[part].T, 1)
        x, y, z = corners[:, [1, 2, 0]] - corners
        own = x * x + y * y + z * z
        squares[part] = own.T
        own += fine_mm**2
        weights[part] = (1 / (own * own[[2, 0, 1]])).T
        for axis, (one, other) in enumerate(((y, z), (z, x), (x, y))):
            vectors[part, axis] = one[0] * other[1] - other[0] * one[1]

    list(pool.map(measure, _parts(len(faces))))
    sums = csc_array(
        (weights.ravel(), faces.ravel(), np.arange(0, faces.size + 1, 3)), (len(points), len(faces))
    )
    normals = unit_vectors(sums @ vectors)
    sums.data[:] = 1 / 6
    return sums @ np.sqrt(dot(vectors, vectors)), normals, squares


def _cells(places: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Vertices are pooled by connected pieces of unit cubes, so the work goes by area and not by fineness."""
    cubes = cube_numbers(places)
    within = np.flatnonzero((cubes.take(starts) == cubes.take(ends)) & (starts < ends))
    return linked_groups(len(places), np.array([starts.take(within), ends.take(within)]).T)


def _moments(points: np.ndarray, normals: np.ndarray, areas: np.ndarray, cell_of: np.ndarray) -> np.ndarray:
    """For each cell, the area-weighted sums of (1, position) ⊗ (1, position, normal), in 28 columns."""
    terms = np.column_stack([np.ones(len(points)), points, normals])
    layout = cell_of, np.arange(len(points) + 1)
    return np.hstack([csc_array((areas * factor, *layout)) @ terms for factor in terms.T[:4]])


def _in_patches(moments: np.ndarray, long_edges: np.ndarray, reach: float, pool: Executor) -> np.ndarray:
    """The moments of the surface within reach of each cell, which counts less the further off it is."""
    means = moments[:, 1:7] / moments[:, :1]
    pairs = (
        KDTree(means[:, :3], balanced_tree=False, compact_nodes=False)
        .query_pairs(reach, output_type="ndarray")
        .T
    )
    columns = np.ascontiguousarray(means.T, np.float32)

    def weigh(part: slice) -> np.ndarray:
        one, other = (columns.take(cells[part], 1) for cells in pairs)
        nearness = (1 - np.square(one[:3] - other[:3]).sum(0) / reach**2) ** 2
        # The far side of a thin wall, or a neighbouring tooth, is close by but is another surface.
        return nearness * np.clip(1 + 3 * (one[3:] * other[3:]).sum(0), 0, 1)

    # Where triangles are larger than the scale, a vertex's own neighbours are all there is to fit.
    entries = np.concatenate([*pool.map(weigh, _parts(pairs.shape[1])), np.full(long_edges.shape[1], 0.01)])
    weights = coo_array((entries, np.hstack([pairs, long_edges])), (len(moments),) * 2)
    return sum(pool.map(lambda half: half @ moments, (weights, weights.T)), moments)


def _principal(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the two principal curvatures, and half their difference."""
    means = (moments / moments[:, :1]).reshape(-1, 4, 7)
    covariance = means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:]
    tangents = frames_about(unit_vectors(means[:, 0, 4:]))[:, :2]
    projected = tangents @ covariance
    (a, b), (_, c) = (projected[..., :3] @ tangents.mT).transpose(1, 2, 0)
    (p, q), (r, s) = (projected[..., 3:] @ tangents.mT).transpose(1, 2, 0)
    twice_determinant = 2 * np.where(a * c - b * b > 1e-9 * (a + c) ** 2, a * c - b * b, np.nan)
    xx, xy, yx, yy = c * p - b * r, c * q - b * s, a * r - b * p, a * s - b * q
    return (xx + yy) / twice_determinant, np.hypot(xx - yy, xy + yx) / twice_determinant


def _without_steps(values: np.ndarray, neighbours: csr_array, rounds: int) -> np.ndarray:
    """Values that are constant in each cell, blended across the cells' outlines."""
    neighbours.eliminate_zeros()
    values = values.astype(np.float32)
    shares = 1 / (1 + neighbours @ np.ones_like(values))
    for _ in range(rounds):
        values = (values + neighbours @ values) * shares
    return values.astype(float)
