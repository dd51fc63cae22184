"""A simulated intra-oral scan: what a scanner sees of one jaw's teeth, and of a gum drawn round them."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.transform import Rotation

from toothstudio.case.record import Tooth
from toothstudio.geometry.cropping import crop_to_plane, frame_about
from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import area_vectors, directed_edges, largest_piece, with_faces
from toothstudio.geometry.simplify import as_mesh, as_solid, joined
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot, unit_vectors
from toothstudio.geometry.volume import Grid

_VOXEL_MM = 0.35
_GUM_DEPTH_MM = 17.0
"""From the bite to the scan's border."""
_PAPILLA_MM = 2.5
_PIXEL_MM = 0.3
_VIEWS = 24


def simulate_intraoral_scan(
    meshes: Mapping[str, Mesh],
    teeth: Mapping[str, Tooth],
    seed: int,
    *,
    lip_mm: float = 0.3,
    palate: bool = False,
    edge_mm: float = 0.25,
    noise_mm: float = 0.015,
) -> Mesh:
    """One open sheet, in the teeth's coordinates. `lip_mm` is the gum's thickness at its margin.

    `teeth` says where the gum lies. One that has no mesh leaves a gap.
    """
    rng = np.random.default_rng(seed)
    up = unit_vectors(np.mean([teeth[name].axis for name in meshes], axis=0))
    floor = np.median([(mesh.vertices @ up).max() for mesh in meshes.values()]) - _GUM_DEPTH_MM
    gum = _gum(rng, meshes, teeth, up, floor, lip_mm, palate)
    solid = joined(map(as_solid, [gum, *meshes.values()])).trim_by_plane(up, floor)
    mesh = crop_to_plane(as_mesh(solid.refine_to_length(edge_mm)), up * (floor + 1), -up, cap=False)
    return _measured(rng, largest_piece(_visible(mesh, up)), noise_mm)


def random_pose(seed: int) -> np.ndarray:
    rng, pose = np.random.default_rng(seed), np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.random(rng=rng).as_matrix(), rng.uniform(-100, 100, 3)
    return pose


def _gum(
    rng: np.random.Generator,
    meshes: Mapping[str, Mesh],
    teeth: Mapping[str, Tooth],
    up: np.ndarray,
    floor: float,
    lip_mm: float,
    palate: bool,
) -> Mesh:
    """It starts at a scalloped margin, and thickens with the depth below that."""
    samples = {name: Surface(mesh).sample(8000) for name, mesh in meshes.items()}
    points, normals = (np.concatenate(each) for each in zip(*samples.values(), strict=True))
    below = []
    for name, (own, _) in samples.items():
        others = np.concatenate([each for other, (each, _) in samples.items() if other != name])
        papilla = _PAPILLA_MM * np.exp(-KDTree(others[::4]).query(own, distance_upper_bound=8)[0] / 2)
        heights = own @ teeth[name].axis
        below.append(heights.max() - rng.uniform(0.8, 0.95) * teeth[name].crown_mm + papilla - heights)

    frame = frame_about(up)
    low, high = (points @ frame.T).min(0) - 6, (points @ frame.T).max(0) + np.array([6, 6, 0])
    low[2] = floor - 1
    shape = tuple(((high - low) / _VOXEL_MM).astype(int).tolist())
    grid = Grid.around((low + high) / 2 @ frame, shape, frame.T * _VOXEL_MM)
    places = transform_points(grid.affine, np.indices(shape).reshape(3, -1).T)
    held = np.full(shape, -1)
    indices = grid.indices_of(points).round().astype(int)
    within = np.flatnonzero(((indices >= 0) & (indices < shape)).all(1))
    held[tuple(indices[within].T)] = within
    apart, voxels = ndimage.distance_transform_edt(held < 0, _VOXEL_MM, return_indices=True)
    nearest = held[tuple(voxels)].ravel()
    planar = dot(places - points[nearest], normals[nearest])
    outside = np.where(apart.ravel() < 1, planar, np.copysign(apart.ravel(), planar))

    def blurred(values: np.ndarray, mm: float) -> np.ndarray:
        return ndimage.gaussian_filter(values.reshape(shape), mm / _VOXEL_MM, truncate=2.5).ravel()

    depth = blurred(np.concatenate(below)[nearest], 0.5)
    sleeve = np.maximum(outside - lip_mm * (1 + depth.clip(0, 4)), -depth)
    ridge = blurred(outside, 2.0) - 3.2 * np.tanh(blurred(depth, 1.5) * lip_mm)
    field = np.minimum(sleeve, np.maximum(ridge, 0.7 - depth))
    for name in teeth.keys() - meshes.keys():
        field = np.minimum(field, np.linalg.norm(places - teeth[name].centre + 3 * up, axis=1) - 6)
    if palate:
        spanned = Delaunay(points[::20] @ frame[:2].T).find_simplex(places @ frame[:2].T) >= 0
        vault = places @ up - floor - 2 - 6 * np.exp(-blurred(outside, 2.0).clip(0) / 5)
        vault = np.maximum(vault, np.minimum(1.5 - depth, 5 - outside))  # It keeps off the crowns.
        field = np.minimum(field, np.where(spanned, vault, 1))
    return largest_piece(isosurface(field.reshape(shape), grid.affine))


def _visible(mesh: Mesh, up: np.ndarray) -> Mesh:
    """The faces that two of the scanner's views see. It is held over the bite, and tilted either way."""
    centres, normals = mesh.vertices[mesh.faces].mean(1), unit_vectors(area_vectors(mesh))
    views = np.zeros(len(centres), int)
    for index in range(_VIEWS):
        tilt, turn = np.radians(95) * np.sqrt((index + 0.5) / _VIEWS), 2.4 * index
        way = np.array([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)])
        frame = frame_about(way @ frame_about(up))
        *across, heights = frame @ centres.T
        pixels = tuple(((values - values.min()) / _PIXEL_MM).astype(int) for values in across)
        nearest = np.full([values.max() + 1 for values in pixels], -np.inf)
        np.maximum.at(nearest, pixels, heights)
        views += (heights > nearest[pixels] - 3 * _PIXEL_MM) & (normals @ frame[2] > 0.25)
    seen = np.zeros(len(mesh.vertices), bool)
    seen[mesh.faces[views >= 2]] = True
    return with_faces(mesh, mesh.faces[seen[mesh.faces].all(1)])


def _measured(rng: np.random.Generator, mesh: Mesh, noise_mm: float) -> Mesh:
    """With creases a little rounded, and noise that neighbouring vertices share."""
    edges, size = directed_edges(mesh.faces), len(mesh.vertices)
    links = csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(size, size))
    links = csr_array(links / links.sum(1)[:, None])
    vertices = mesh.vertices
    for step in (0.5, -0.5):
        vertices = vertices + step * (links @ vertices - vertices)
    noise = links @ (links @ rng.normal(size=(size, 3)))
    return Mesh(vertices + noise * noise_mm / noise.std(), mesh.faces)
