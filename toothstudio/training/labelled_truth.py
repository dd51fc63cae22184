"""The truth that the lessons need, made from a user's labels or from a case's meshes."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.geometry.curvature import curvature
from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.geometry.voxelise import voxelised
from toothstudio.teeth.anatomy import FDI_NUMBERS, PRIMARY, place_of
from toothstudio.teeth.labelled import CROWN
from toothstudio.teeth.labelled_reading import Labelled
from toothstudio.teeth.solids import label_masks, long_axis, points_inside, skew, volume_inside
from toothstudio.training.tooth_shapes import REACH_MM
from toothstudio.training.tooth_truth import (
    CURVATURE_POINTS,
    LEAST_TOOTH_MM3,
    QUERY_SPREADS_MM,
    SURFACE_POINTS,
    KnownScan,
    TrueTooth,
)

_MIDDLE = np.array([0, 20, 0])
"""Of a simulated dentition, which the detector's lesson draws its patches round."""
_MARGIN_MM = 14
_FIELD_VOXEL_MM = 0.3
_SMOOTHING_VOXELS = 0.7
_SAMPLES = 25_000
_ELONGATED = 1.6
_LYING_DOWN = 0.35


def known_scan(labelled: Labelled) -> tuple[KnownScan, Volume]:
    """The part round the teeth with their truth, and the whole scan. Both lie where simulated ones do."""
    labels = _with_crowns(Volume(labelled.labels, labelled.scan.affine))
    masks = {n: mask for n, mask in label_masks(labels).items() if volume_inside(mask) > LEAST_TOOTH_MM3}
    masks.pop(CROWN, None)
    meshes = {n: labelled.meshes.get(n) or _smooth_surface(mask) for n, mask in masks.items()}
    corners = np.concatenate(
        [mesh.vertices[::20] for mesh in meshes.values()] or [labels.bounds.mean(0)[None]]
    )
    shift = np.eye(4)
    shift[:3, 3] = _MIDDLE - (corners.min(0) + corners.max(0)) / 2
    box, part = labels.grid.part_covering(corners, round(_MARGIN_MM / labels.spacing.min()))
    rng, ranks = np.random.default_rng(0), np.zeros(256, np.uint8)
    ranks[list(meshes)] = np.arange(len(meshes)) + 1
    teeth = [_true_tooth(rng, number, mesh.transformed(shift)) for number, mesh in meshes.items()]
    near = Volume(labelled.scan.voxels[box], shift @ part.affine)
    whole = Volume(labelled.scan.voxels, shift @ labels.affine)
    return KnownScan(near, ranks[labels.voxels[box]], teeth, np.empty((0, 2, 3))), whole


def _with_crowns(labels: Volume) -> Volume:
    """ToothStudio counts an artificial crown as part of the tooth that it sits on."""
    voxels = labels.voxels.copy("K")
    if (crowns := voxels == CROWN).any():
        box = labels.grid.part_covering(points_inside(Volume(crowns, labels.affine)), margin=2)[0]
        parts, count = ndimage.label(crowns[box])
        for part in (parts == number for number in range(1, count + 1)):
            seats = ndimage.binary_dilation(part) & (voxels[box] > CROWN)
            if seats.any():
                voxels[box][part] = voxels[box][seats][KDTree(np.argwhere(seats)).query(np.argwhere(part))[1]]
    return Volume(voxels, labels.affine)


def _smooth_surface(mask: Volume) -> Mesh:
    """A label's steps are no part of the tooth. The level is that which keeps its volume."""
    blurred = ndimage.gaussian_filter(mask.voxels.astype(np.float32), _SMOOTHING_VOXELS)
    level = min(np.quantile(blurred, 1 - mask.voxels.mean()), 0.5)
    return largest_piece(isosurface(level - blurred, mask.affine))


def _true_tooth(rng: np.random.Generator, number: int, mesh: Mesh) -> TrueTooth:
    points, normals = Surface(mesh).sample(_SAMPLES)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def distances(places: np.ndarray) -> np.ndarray:
        nearest = tree.query(places, eps=0.3)[1]
        return dot(places - points[nearest], normals[nearest])

    sides = (np.ptp(mesh.bounds, axis=0) + 2 * REACH_MM) / _FIELD_VOXEL_MM
    grid = Grid.around(mesh.bounds.mean(0), tuple(sides.astype(int).tolist()), np.eye(3) * _FIELD_VOXEL_MM)
    solid = voxelised(mesh, grid)
    edge = ndimage.binary_dilation(solid) & ~ndimage.binary_erosion(solid)
    field = (ndimage.distance_transform_edt(~edge) + 0.35) * _FIELD_VOXEL_MM
    near = field < 2 * _FIELD_VOXEL_MM
    field[near] = np.abs(distances(transform_points(grid.affine, np.argwhere(near))))
    field = np.where(solid, -field, field.clip(max=REACH_MM)).astype(np.float32)
    on_surface = points[:SURFACE_POINTS]
    queries = np.concatenate([rng.normal(on_surface, spread) for spread in QUERY_SPREADS_MM])
    some = rng.integers(len(mesh.vertices), size=CURVATURE_POINTS)
    inside = points_inside(Volume(solid, grid.affine))
    upper, left, position = place_of(number) if number in FDI_NUMBERS else (None, False, 0)
    crownward = _crownward(inside, upper)
    return TrueTooth(
        bool(crownward[2] < 0) if upper is None else upper,
        left,
        PRIMARY if position and number > 50 else position,
        inside.mean(0),
        crownward,
        Volume(field, grid.affine),
        np.c_[queries, distances(queries)].astype(np.float32),
        np.c_[mesh.vertices[some], curvature(mesh)[some].clip(-3, 3)].astype(np.float32),
    )


def _crownward(inside: np.ndarray, upper: bool | None) -> np.ndarray:
    """Towards the other jaw, unless the tooth lies down or has no number: then towards its thick end."""
    variances, axes = np.linalg.eigh(np.cov(inside.T))
    axis = axes[:, 2] if variances[2] > _ELONGATED * variances[1] else np.array([0.0, 0.0, 1.0])
    by_jaw = upper is not None and abs(axis[2]) > _LYING_DOWN
    rootward = axis[2] * (1 if upper else -1) if by_jaw else skew(inside @ axis)
    return long_axis(inside, -axis if rootward > 0 else axis)
