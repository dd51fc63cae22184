"""Scanned crowns that no model was trained on, given a simulated root so that they can be scanned."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import area_vectors
from toothstudio.geometry.surface import Surface, unit_vectors
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.meshes import read_mesh
from toothstudio.teeth.anatomy import fdi_number
from toothstudio.teeth.resample import values_at
from toothstudio.training.dentition import Placement
from toothstudio.training.tooth_forms import Form, ToothFields

_SEAM_MM = 2.0
_EXACT_WITHIN_MM = 0.7


@dataclass(frozen=True)
class Crown:
    """In a form's frame, and scaled to fill its place in the arch."""

    surface: Surface
    rough: Volume
    neck: Volume
    """One layer of heights, just above the artificial cap. Down to there the tooth is the scanned crown."""

    def below_neck(self, points: np.ndarray) -> np.ndarray:
        return points[:, 2] - values_at(self.neck, points)

    @classmethod
    def load(cls, folder: Path, placement: Placement) -> "Crown":
        upper = placement.jaw == "upper"

        def mesh_at(position: int) -> Mesh:
            left = placement.left == (position > 0)
            return read_mesh(folder / f"{fdi_number(upper, left, max(position, 1))}.ply")

        mesh = mesh_at(placement.position)
        before, after = (mesh_at(min(placement.position + step, 7)).vertices.mean(0) for step in (-1, 1))
        z = _cap_normal(mesh, np.array([0, 1 if upper else -1, 0]))
        x = unit_vectors(after - before - z * ((after - before) @ z))
        outward = mesh.vertices.mean(0) - [0, 0, -20]
        frame = np.stack([x, np.cross(z, x) * np.sign(np.cross(z, x) @ outward), z])
        local = mesh.vertices @ frame.T
        pose = np.eye(4)
        pose[:3, :3] = frame * (scale := placement.width / np.ptp(local[:, 0]))
        pose[:3, 3] = -scale * np.r_[(local.min(0) + local.max(0))[:2] / 2, local[:, 2].min()]
        surface = Surface(mesh.transformed(pose))
        grid = Grid.around(np.array([0, 0, 4.0]), (31, 31, 25), np.eye(3) * 0.6)
        points = transform_points(grid.affine, np.indices(grid.shape).reshape(3, -1).T)
        rough = Volume(surface.closest(points).signed.reshape(grid.shape), grid.affine)
        return cls(surface, rough, _neck(surface.mesh, grid))

    def on_root(self, root: Form) -> Form:
        def form(local: torch.Tensor) -> ToothFields:
            below = self.below_neck(local.numpy())
            points = local.numpy() - np.outer(below.clip(0), [0, 0, 1])
            crown = values_at(self.rough, points)
            near = (np.abs(crown) < _EXACT_WITHIN_MM) & (below < _SEAM_MM)
            crown[near] = self.surface.closest(points[near]).signed
            fields = root(local)
            share = torch.from_numpy(below / _SEAM_MM).clamp(0, 1)
            distance = torch.from_numpy(crown).lerp(fields.intact_distance, share)
            # The cap is no real surface, and must not be coated with enamel.
            distance = distance.where(distance > -_EXACT_WITHIN_MM, distance.minimum(fields.intact_distance))
            return ToothFields(distance, distance, fields.pulp_distance, fields.below_neck)

        return form


def _cap_normal(mesh: Mesh, rootward: np.ndarray) -> np.ndarray:
    """The flat cap at the neck is the largest area that faces the root."""
    vectors = area_vectors(mesh)
    normals, areas = unit_vectors(vectors), np.linalg.norm(vectors, axis=1)
    tried = normals[normals @ rootward > 0.75][::5]
    best = tried[((tried @ normals.T > 0.97) @ areas).argmax()]
    return unit_vectors(vectors[normals @ best > 0.9].sum(0))


def _neck(mesh: Mesh, grid: Grid) -> Volume:
    cap = mesh.vertices[mesh.faces[unit_vectors(area_vectors(mesh))[:, 2] > 0.5, 0]]
    layer = Grid((*grid.shape[:2], 1), grid.affine)
    columns = transform_points(layer.affine, np.indices(layer.shape).reshape(3, -1).T)
    heights = cap[KDTree(cap[:, :2]).query(columns[:, :2], 6)[1], 2].min(1).reshape(layer.shape)
    return Volume(ndimage.gaussian_filter(heights, 1.5) - 0.9, layer.affine)
