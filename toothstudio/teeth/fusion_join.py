"""Joining a scanned crown to its CBCT root by screened Poisson. Uses Open3D, so it stays apart from torch."""

import numpy as np
import open3d as o3d
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.origin import SCANNED, SEEN
from toothstudio.geometry.pieces import largest_piece, mesh_volume
from toothstudio.geometry.simplify import as_mesh, as_solid
from toothstudio.geometry.vectors import dot
from toothstudio.teeth.fusion_crowns import CbctTooth, Cloud

_DEPTH, _CELL_MM = 7, 0.2
_COVER_MM = 0.2
_BLEND_MM = 2.5
_TOLERANCE_MM = 0.004
_ON_SCAN_MM = 0.05
_MOST_VOLUME_CHANGE = 0.2


def joined_tooth(crown: Cloud, cbct: CbctTooth) -> Mesh | None:
    """Closed and in one piece, or None. Its "origin" attribute marks the scanned vertices."""
    root = _root_meeting(crown, cbct)
    surface = _poisson(np.r_[crown.points, root.points], np.r_[crown.normals, root.normals])
    solid = as_solid(largest_piece(surface))
    if abs(solid.volume() / mesh_volume(cbct.mesh) - 1) > _MOST_VOLUME_CHANGE:  # An open mesh has none.
        return None
    mesh = as_mesh(solid, _TOLERANCE_MM)
    apart, nearest = KDTree(crown.points).query(mesh.vertices, distance_upper_bound=_COVER_MM)
    foot = crown[nearest % len(crown.points)]
    scanned = np.isfinite(apart) & (np.abs(dot(mesh.vertices - foot.points, foot.normals)) < _ON_SCAN_MM)
    return mesh.with_attributes(origin=np.where(scanned, SCANNED, SEEN).astype(np.uint8))


def _root_meeting(crown: Cloud, cbct: CbctTooth) -> Cloud:
    """What the crown does not cover. Near the seam it is bent onto the crown, so that no step is left."""
    outside, normals = cbct.offsets(crown.points, np.inf)
    feet = KDTree(crown.points - outside[:, None] * normals)
    apart = feet.query(cbct.cloud.points, distance_upper_bound=_BLEND_MM)[0]
    # A fissure's walls have their feet either side of it, which leaves a bare strip of the CBCT above it.
    bare = apart > _COVER_MM
    wide = KDTree(cbct.cloud.points[apart > 3 * _COVER_MM])
    bare[bare] = np.isfinite(wide.query(cbct.cloud.points[bare], distance_upper_bound=3 * _COVER_MM)[0])
    root, apart = cbct.cloud[bare], apart[bare]
    collar = np.flatnonzero(np.isfinite(apart))
    distances, nearest = feet.query(root.points[collar], 12)
    fade = (1 + np.cos(np.pi * apart[collar] / _BLEND_MM)) / 2
    lift = np.average(outside[nearest], 1, distances**-2) * fade
    root.points[collar] += lift[:, None] * root.normals[collar]
    return root


def _poisson(points: np.ndarray, normals: np.ndarray) -> Mesh:
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.normals = o3d.utility.Vector3dVector(normals)
    scale = max(1.05, _CELL_MM * 2**_DEPTH / np.ptp(points, axis=0).max())
    # With several threads, Open3D's Poisson gives a different mesh each time and now and then aborts.
    mesh, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, depth=_DEPTH, scale=scale, n_threads=1, full_depth=3
    )
    return Mesh(np.array(mesh.vertices), np.array(mesh.triangles, np.int64))
