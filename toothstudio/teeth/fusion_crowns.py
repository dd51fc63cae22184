"""Cutting one tooth's crown out of an intra-oral scan that lies on the CBCT."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from toothstudio.case.record import Tooth
from toothstudio.case.teeth import METAL
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import linked_groups, with_faces
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot
from toothstudio.teeth.fusion_match import CAP_DEPTH, crown_depths, in_box

PER_MM2 = 40
_LINK_MM = 0.35
_AROUND_MM = 1.5
_FOREIGN_MM = 0.45
_GUM_EDGE_MM = 0.07
_GUM_EDGE_COSINE = 0.9
_GUM_EDGE_REACH_MM = 2.0
_SPARE_MM = 0.35


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray
    normals: np.ndarray

    @classmethod
    def on(cls, mesh: Mesh) -> "Cloud":
        surface = Surface(mesh)
        return cls(*surface.sample(int(PER_MM2 * surface.area) + 1))

    def __getitem__(self, chosen: np.ndarray) -> "Cloud":
        return Cloud(self.points[chosen], self.normals[chosen])


class CbctTooth:
    def __init__(self, mesh: Mesh, tooth: Tooth) -> None:
        self.mesh, self.tooth, self.cloud = mesh, tooth, Cloud.on(mesh)
        self._tree = KDTree(self.cloud.points, balanced_tree=False, compact_nodes=False)

    def depths(self, points: np.ndarray) -> np.ndarray:
        return crown_depths(points, self.mesh, self.tooth)

    def offsets(self, points: np.ndarray, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """How far each point lies outside the tooth, infinite beyond the reach, and the tooth's normal."""
        apart, nearest = self._tree.query(points, distance_upper_bound=reach_mm)
        foot = self.cloud[nearest % len(self.cloud.points)]
        return np.where(np.isinf(apart), np.inf, dot(points - foot.points, foot.normals)), foot.normals


def cut_crown(scan: Mesh, own: CbctTooth, neighbours: list[CbctTooth]) -> Cloud:
    """Gum and neighbours are found where they stand well off the tooth, and followed to their thin edges."""
    crown = own.mesh.vertices[own.depths(own.mesh.vertices) < 1.3]
    boxed = in_box(scan.vertices, crown, _AROUND_MM)
    cloud = Cloud.on(with_faces(scan, scan.faces[boxed[scan.faces].any(1)]))
    outside, normals = own.offsets(cloud.points, _AROUND_MM)
    close = np.isfinite(outside)
    cloud, outside, normals = cloud[close], outside[close], normals[close]
    links = KDTree(cloud.points).query_pairs(_LINK_MM, output_type="ndarray")
    depths = own.depths(cloud.points)

    def patches(marked: np.ndarray) -> np.ndarray:
        return linked_groups(len(marked), links[marked[links].all(1)])

    def around(marked: np.ndarray, mm: float) -> np.ndarray:
        return np.isfinite(KDTree(cloud.points[marked]).query(cloud.points, distance_upper_bound=mm)[0])

    def smoothed(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(links.ravel(), values[links[:, ::-1]].ravel(), len(values))
        return (values + sums) / (1 + np.bincount(links.ravel(), minlength=len(values)))

    # Metal swells a neck in the CBCT by more than a gum is thick, which would hide the gum.
    elsewhere = depths > (0.8 if METAL in own.tooth.flags else 1.1)
    for other in neighbours:
        elsewhere |= np.abs(other.offsets(cloud.points, 0.6)[0]) < np.abs(outside)
    outside = outside - np.median(outside[~elsewhere & (depths < CAP_DEPTH)])
    # What stands off the tooth and is not joined to gum or neighbour is a cusp that the CBCT missed.
    groups = patches(elsewhere | (outside > _FOREIGN_MM))
    foreign = np.isin(groups, groups[elsewhere | (outside > _FOREIGN_MM) & (depths > CAP_DEPTH)])
    leaving = (outside > _GUM_EDGE_MM) | (smoothed(dot(cloud.normals, normals)) < _GUM_EDGE_COSINE)
    groups = patches(foreign | leaving & (depths > 0.3) & around(foreign, _GUM_EDGE_REACH_MM))
    kept = ~around(np.isin(groups, groups[foreign]), _SPARE_MM)
    groups = patches(kept)
    return cloud[kept & (groups == np.bincount(groups, kept & (depths < CAP_DEPTH)).argmax())]
