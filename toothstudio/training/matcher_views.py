"""What the matcher's pairs are drawn on: depth maps of a palate from many sides."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import Mesh
from toothstudio.plate.heights import NOTHING, Heights
from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import CleftKind

MAP_PIXELS, MAP_MM = 192, 0.32
_KINDS: tuple[CleftKind, ...] = ("left", "bilateral", "right", "bilateral", "palate")
_VIEWS_EACH = 14
_TILT_DEGREES = 27
_FARTHEST_MM = 30
_MIDDLE = np.array([0, 0, -5])


@dataclass(frozen=True, eq=False)
class Views:
    depths: np.ndarray
    rotations: np.ndarray


def generated_views(seed: int) -> Views:
    return views_of_shape(make_cleft(_KINDS[seed % len(_KINDS)], seed, voxel_mm=0.5).tissue, seed)


def views_of_shape(tissue: Mesh, seed: int) -> Views:
    """The mesh lies as `cleft_arch` describes."""
    rng = np.random.default_rng(seed)
    turns, tilts = rng.uniform(0, 360, _VIEWS_EACH), _TILT_DEGREES * rng.random(_VIEWS_EACH) ** 0.4
    rotations = Rotation.from_euler("zxz", np.c_[turns, 180 + tilts, turns], degrees=True).as_matrix()
    blank = Heights(np.full((MAP_PIXELS,) * 2, NOTHING), np.full(2, -(MAP_PIXELS - 1) / 2 * MAP_MM), MAP_MM)
    depths = []
    for rotation in rotations:
        across, down, away = rotation @ (tissue.vertices - _MIDDLE).T
        depths.append(-blank.with_mesh(Mesh(np.c_[down, across, -away], tissue.faces)).z)
    return Views(np.minimum(depths, _FARTHEST_MM), rotations.astype(np.float32))
