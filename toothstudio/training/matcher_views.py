"""The matcher's prepared data: depth maps of simulated clefts from many sides. Loads Open3D."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import CleftKind
from toothstudio.training.matcher_pairs import MAP_MM, MAP_PIXELS, TEXTURE_MM
from toothstudio.training.mouth_render import ray_scene, rays_from
from toothstudio.training.mouth_texture import TEXEL_MM, mucosa_pattern

_KINDS: tuple[CleftKind, ...] = ("left", "bilateral", "right", "bilateral", "palate")
_CLEFTS = 30
_VIEWS_EACH = 14
_TILT_DEGREES = 27
_TEXTURES = 4
_FAR = 100
_MIDDLE = np.array([0, 0, -5])


def prepare_views(mucosa_folder: Path, destination: Path) -> None:
    """Writes an .npz of `depths` and `rotations`, by cleft and view, and of `textures` of unit contrast."""
    rng = np.random.default_rng(0)
    depths, rotations = [], []
    across = (np.arange(MAP_PIXELS) - (MAP_PIXELS - 1) / 2) * MAP_MM
    starts = np.dstack(np.broadcast_arrays(across, across[:, None], -_FAR))
    for seed in range(_CLEFTS):
        tissue = make_cleft(_KINDS[seed % len(_KINDS)], seed, voxel_mm=0.5).tissue
        scene = ray_scene(tissue.vertices - _MIDDLE, tissue.faces)
        for _ in range(_VIEWS_EACH):
            turn, tilt = rng.uniform(0, 360), _TILT_DEGREES * rng.random() ** 0.4
            rotation = Rotation.from_euler("zxz", [turn, 180 + tilt, turn], degrees=True).as_matrix()
            rays = rays_from(starts @ rotation, rotation[2])
            depths.append(np.minimum(scene.cast_rays(rays)["t_hit"].numpy() - _FAR, 30))
            rotations.append(rotation)
    factor = TEXEL_MM / TEXTURE_MM
    textures = [
        cv2.resize(
            np.log(mucosa_pattern(folder, 0.01, rng)) / 0.01,
            None,
            fx=factor,
            fy=factor,
            interpolation=cv2.INTER_AREA,
        )
        for folder in [mucosa_folder] * _TEXTURES + [None]
    ]
    np.savez(
        destination,
        depths=np.array(depths, np.float16).reshape(_CLEFTS, _VIEWS_EACH, MAP_PIXELS, MAP_PIXELS),
        rotations=np.array(rotations, np.float32).reshape(_CLEFTS, _VIEWS_EACH, 3, 3),
        textures=np.array(textures, np.float16),
    )
