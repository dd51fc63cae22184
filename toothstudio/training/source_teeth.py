"""Turning the source meshes into the tooth library. Uses Open3D, so it stays apart from torch."""

from pathlib import Path
from typing import Any

import numpy as np
import open3d
from scipy import ndimage

from toothstudio.io.meshes import read_mesh
from toothstudio.training.tooth_library import CROWN_HEIGHT_MM, LOWER_CORNER, SHAPE, STEP_MM, VOXEL_MM

_QUADRANT = {"upper": 2, "lower": 3}


def prepare_library(teeth_folder: Path, destination: Path) -> None:
    """Write the cache that the scan simulator needs, from closed meshes named 21.ply to 38.ply."""
    arrays = {}
    for jaw, quadrant in _QUADRANT.items():
        meshes = [read_mesh(teeth_folder / f"{quadrant}{position}.ply") for position in range(1, 9)]
        centres = np.array([mesh.vertices.mean(0) for mesh in meshes])
        tangents = np.gradient(np.vstack([centres[0] * [-1, 1, 1], centres]), axis=0)[1:]
        for index, mesh in enumerate(meshes):
            frame = _own_frame(mesh.vertices, mesh.faces, tangents[index], jaw)
            vertices = mesh.vertices @ frame
            vertices[:, 2] -= vertices[:, 2].min()
            crown = vertices[vertices[:, 2] < CROWN_HEIGHT_MM[jaw][index]]
            vertices[:, :2] -= (crown.min(0) + crown.max(0))[:2] / 2
            surface = _distance_field(vertices, mesh.faces)
            fields = np.stack([surface, _pulp_distance(surface, CROWN_HEIGHT_MM[jaw][index])])
            arrays[f"{jaw}{index + 1}"] = np.clip(fields / STEP_MM, -127, 127).round().astype(np.int8)
    np.savez_compressed(destination, allow_pickle=False, **arrays)


def _own_frame(vertices: np.ndarray, faces: np.ndarray, distal: np.ndarray, jaw: str) -> np.ndarray:
    corners = vertices[faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    z = np.linalg.eigh(np.cov(corners.mean(1).T, aweights=areas))[1][:, 2]
    z *= np.sign(z[2]) * (1 if jaw == "upper" else -1)
    x = distal - z * (distal @ z)
    x /= np.linalg.norm(x)
    return np.stack([x, np.cross(x, z) * np.sign(z[2]), z], 1)


def _distance_field(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    indices = np.moveaxis(np.indices(SHAPE), 0, -1)
    scene: Any = open3d.t.geometry.RaycastingScene()  # Its stubs do not know that it takes arrays.
    scene.add_triangles(vertices.astype(np.float32), faces.astype(np.uint32))
    points = (indices * VOXEL_MM + LOWER_CORNER).astype(np.float32)
    return scene.compute_signed_distance(points, nsamples=3).numpy()


def _pulp_distance(surface: np.ndarray, crown_height: float) -> np.ndarray:
    """The chamber is the deep part of the crown; canals follow the middle of each root's sections."""
    height = LOWER_CORNER[2] + VOXEL_MM * np.arange(SHAPE[2])
    in_section = ndimage.distance_transform_edt(surface < 0, sampling=(VOXEL_MM, VOXEL_MM, 1000))
    widest = ndimage.maximum_filter(in_section, (13, 13, 1))
    canals = (in_section > 0.3) & (in_section > widest - 0.15) & (height > 0.62 * crown_height)
    chamber = (surface < -2.9) & (height > 0.7 * crown_height)
    return ndimage.gaussian_filter(ndimage.distance_transform_edt(~(canals | chamber), VOXEL_MM), 1.0)
