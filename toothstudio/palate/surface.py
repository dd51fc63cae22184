"""The last stage: one surface through the dense points, trimmed to what was seen."""

import numpy as np
import open3d as o3d
from scipy.spatial import KDTree

from toothstudio.case.stage import Findings, StageContext
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import directed_edges, linked_groups, piece_numbers, with_faces
from toothstudio.io.meshes import write_mesh
from toothstudio.palate.advice import film_again
from toothstudio.palate.dense import CLOUD_FILE
from toothstudio.palate.verdict import judge

SEEN, FILLED_IN = 1, 2
_SPACING = 0.2
_REACH = 0.5
"""How far from a measured point the surface still counts as seen. The palate is 45 units across."""
_LARGEST_HOLE = 0.05
_SMALLEST_PIECE = 0.05
_MIN_RELIEF = 0.025
"""The least spread about the best plane, over the spread along it."""


def build_surface(context: StageContext, *, prior: bool, cleft: str | None) -> Findings:
    """`cleft` is the type that the user stated."""
    with np.load(context.case.stage_folder("dense") / CLOUD_FILE) as arrays:
        cloud = dict(arrays)
    vertices, faces = _poisson(cloud["points"], cloud["normals"])
    context.report(0.7)
    distances, nearest = KDTree(cloud["points"]).query(vertices, k=6, eps=0.5)
    seen = distances[:, 2] < _REACH
    whole = Mesh(vertices, faces).with_attributes(
        colour=cloud["colours"][nearest].mean(1).round().astype(np.uint8),
        confidence=(cloud["confidence"][nearest].mean(1) * seen).astype(np.float32),
        origin=np.where(seen, SEEN, FILLED_IN).astype(np.uint8),
    )
    mesh = _trimmed(whole, seen)
    if prior:
        _require_relief(mesh.vertices)
    write_mesh(mesh, context.output / "palate.ply")
    return {
        "vertices": len(mesh.vertices),
        "filled_in_share": round(float((mesh.attributes["origin"] == FILLED_IN).mean()), 3),
        "mean_confidence": round(float(mesh.attributes["confidence"].mean()), 3),
        "verdict": judge(context.case, mesh, cleft),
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


def _trimmed(mesh: Mesh, seen: np.ndarray) -> Mesh:
    """What was seen, with the small holes in it, and without loose specks."""
    edges = directed_edges(mesh.faces)
    holes = linked_groups(len(seen), edges[~seen[edges].any(1)])
    kept = seen | (np.bincount(holes)[holes] < _LARGEST_HOLE * seen.sum())
    mesh = with_faces(mesh, mesh.faces[kept[mesh.faces].all(1)])
    pieces = piece_numbers(mesh)
    sizes = np.bincount(pieces)
    return with_faces(mesh, mesh.faces[sizes[pieces] > _SMALLEST_PIECE * sizes.max()])


def _require_relief(vertices: np.ndarray) -> None:
    thinnest, _, widest = np.sqrt(np.linalg.eigvalsh(np.cov(vertices.T)))
    if thinnest < _MIN_RELIEF * widest:
        raise film_again(
            "What was marked is too flat to be a palate. Check that the palate itself is marked."
        )
