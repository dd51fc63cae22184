"""The last stage: one surface through the dense points, trimmed to what was seen."""

import numpy as np
import open3d as o3d
from scipy.spatial import KDTree

from toothstudio.case.stage import Findings, StageContext
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.origin import FILLED_IN, SEEN
from toothstudio.geometry.pieces import with_faces
from toothstudio.io.meshes import write_mesh
from toothstudio.palate.advice import film_again
from toothstudio.palate.anatomy import read_anatomy
from toothstudio.palate.cloud import SEEN_ERROR, kept_cloud
from toothstudio.palate.smoothing import Smoothing, smoothed
from toothstudio.palate.trimming import large_pieces, with_holes
from toothstudio.palate.verdict import judge

_SPACING = 0.2
_REACH = 0.35
"""How far from a measured point the surface still counts as measured. The palate is 45 units across."""
_UNSEEN_ERROR = 1.0
_MIN_RELIEF = 0.025
"""The least spread about the best plane, over the spread along it."""


def build_surface(
    context: StageContext, *, prior: bool, cleft: str | None, radius: float, order: int
) -> Findings:
    """`cleft` is the type that the user stated. `radius` and `order` are those of a `Smoothing`."""
    cloud = kept_cloud(context.case)
    points, normals = smoothed(
        cloud.points, cloud.normals, cloud.points, cloud.normals, Smoothing(radius, order)
    )
    context.report(0.2)
    vertices, faces = _poisson(points, normals)
    context.report(0.7)
    distances, nearest = KDTree(points).query(vertices, k=3, eps=0.5)
    near, errors = distances[:, 2] < _REACH, cloud.error[nearest].mean(1)
    seen = near & (errors < SEEN_ERROR)
    whole = Mesh(vertices, faces).with_attributes(
        colour=cloud.colours[nearest].mean(1).round().astype(np.uint8),
        confidence=(cloud.confidence[nearest].mean(1) * seen).astype(np.float32),
        error=np.where(near, errors, _UNSEEN_ERROR).astype(np.float32),
        origin=np.where(seen, SEEN, FILLED_IN).astype(np.uint8),
    )
    mesh = large_pieces(with_faces(whole, faces[with_holes(whole, near)[faces].all(1)]))
    flattening = 0.0
    if "anatomy" in context.case.record.stages and (anatomy := read_anatomy(context.case)).aligned:
        mesh = mesh.with_attributes(ridge=anatomy.on_ridge(mesh.vertices).astype(np.uint8))
        flattening = float(np.linalg.norm(points - cloud.points, axis=1)[anatomy.on_ridge(points)].mean())
    if prior:
        _require_relief(mesh.vertices)
    write_mesh(mesh, context.output / "palate.ply")
    return {
        "vertices": len(mesh.vertices),
        "filled_in_share": round(float((mesh.attributes["origin"] == FILLED_IN).mean()), 3),
        "mean_confidence": round(float(mesh.attributes["confidence"].mean()), 3),
        "verdict": judge(context.case, mesh, cleft, flattening),
    }


def _poisson(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(float)))
    cloud.normals = o3d.utility.Vector3dVector(normals.astype(float))
    cloud = cloud.voxel_down_sample(_SPACING).normalize_normals()
    # With several threads, Open3D's Poisson gives a different mesh each time and now and then aborts.
    mesh, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, depth=8, scale=1.25, n_threads=1
    )
    mesh = mesh.remove_duplicated_vertices().remove_degenerate_triangles()
    return np.array(mesh.vertices), np.array(mesh.triangles)


def _require_relief(vertices: np.ndarray) -> None:
    thinnest, _, widest = np.sqrt(np.linalg.eigvalsh(np.cov(vertices.T)))
    if thinnest < _MIN_RELIEF * widest:
        raise film_again(
            "What was marked is too flat to be a palate. Check that the palate itself is marked."
        )
