"""Pairs of real pictures from a finished case. Its cameras and surface say which pixels match."""

from dataclasses import dataclass

import cv2
import numpy as np

from toothstudio.case.folder import Case
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import read_own_mesh
from toothstudio.palate.keyframes import read_keyframes
from toothstudio.palate.matcher_input import pattern_of
from toothstudio.palate.scene import View, final_scene, homogeneous, spread_views, views_of
from toothstudio.plate.heights import NOTHING, Heights
from toothstudio.training.matcher_pairs import PALATE_PIXELS, Pair, plane_turn, true_matches

_VIEWS = 16
_WIDEST_DEGREES = 45
_CONFIDENT = 0.5


@dataclass(frozen=True, eq=False)
class _Shot:
    layers: np.ndarray
    """Grey, mask and depth. The depth is NaN where the surface was not well seen."""
    projection: np.ndarray


class Footage:
    def __init__(self, case: Case) -> None:
        scene, keyframes = final_scene(case), read_keyframes(case)[1]
        mesh = read_own_mesh(case.stage_folder("surface") / "palate.ply")
        seen = Mesh(
            mesh.vertices, mesh.faces[(mesh.attributes["confidence"] > _CONFIDENT)[mesh.faces].all(1)]
        )
        scale = PALATE_PIXELS / np.sqrt(np.quantile([each.mask.sum() for each in keyframes], 0.75))
        chosen, views = spread_views(scene, _VIEWS), views_of(scene, keyframes)
        self._shots = [_shot(views[number], seen, scale) for number in chosen]
        self._angles = np.array([scene.angles_from(number)[chosen] for number in chosen])
        self._points = seen.vertices[seen.faces[:, 0]]

    def pair(self, rng: np.random.Generator, size: int, stride: int) -> Pair:
        """As `PairMaker` gives them."""
        first = rng.integers(len(self._shots))
        near = np.argsort(self._angles[first])[1:]
        second = rng.choice(near[: max((self._angles[first, near] < _WIDEST_DEGREES).sum(), 1)])
        middle = self._points.mean(0)
        middle += (rng.choice(self._points) - middle) * max(1.1 - size / PALATE_PIXELS, 0)
        shape = plane_turn(rng.uniform(0, 2 * np.pi)) * np.exp(rng.normal(0, 0.1)) * [rng.choice([-1, 1]), 1]
        pictures, depths, projections = [], [], []
        for shot in (self._shots[first], self._shots[second]):
            centre = shot.projection @ np.append(middle, 1)
            warp = np.c_[shape, size * rng.normal(0.5, 0.05, 2) - shape @ centre[:2] / centre[2]]
            grey, mask, depth = cv2.split(cv2.warpAffine(shot.layers, warp, (size, size)))
            pictures.append(pattern_of(grey, mask > 0.99))
            depths.append(np.where(mask > 0.99, depth, np.float32(np.nan)))
            projections.append(np.r_[np.r_[warp, [[0, 0, 1]]] @ shot.projection, [[0, 0, 0, 1]]])
        pixels = homogeneous(np.mgrid[:size:stride, :size:stride].T)
        there = homogeneous(pixels * depths[0][::stride, ::stride, None])
        there = there @ (projections[1] @ np.linalg.inv(projections[0]))[:3].T
        there[..., :2] /= there[..., 2:]
        return Pair(np.array(pictures), true_matches(there.astype(np.float32), depths[1]))


def _shot(view: View, surface: Mesh, scale: float) -> _Shot:
    grey = cv2.cvtColor(view.keyframe.image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    layers = np.dstack([grey, view.keyframe.mask.astype(np.float32)])
    layers = cv2.resize(layers, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shrinking = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    projection = shrinking @ view.projection
    x, y, depth = projection @ homogeneous(surface.vertices).T
    blank = Heights(np.full(layers.shape[:2], NOTHING), np.zeros(2), 1.0)
    nearest = blank.with_mesh(Mesh(np.c_[y / depth, x / depth, depth.min() - depth], surface.faces))
    depths = np.where(nearest.known, depth.min() - nearest.z, np.nan)
    return _Shot(np.dstack([layers, depths]).astype(np.float32), projection)
