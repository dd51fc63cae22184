"""The triangle mesh that every part of the app passes around."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles wound so that normals point out. Operations return new meshes.

    `attributes` holds one row for each vertex. "colour" is uint8 RGB; all others are scalars.
    """

    vertices: np.ndarray
    faces: np.ndarray
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def bounds(self) -> np.ndarray:
        """The lower and the upper corner, 2×3."""
        return np.stack([self.vertices.min(0), self.vertices.max(0)])

    def transformed(self, matrix: np.ndarray) -> "Mesh":
        """The mesh under a 4×4 affine map. Normals still point out after a reflection."""
        faces = self.faces if np.linalg.det(matrix[:3, :3]) > 0 else self.faces[:, ::-1]
        return replace(self, vertices=transform_points(matrix, self.vertices), faces=faces)

    def with_attributes(self, **attributes: np.ndarray) -> "Mesh":
        return replace(self, attributes={**self.attributes, **attributes})


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]
