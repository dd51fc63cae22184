"""A spatula with the size marker on its tip, which is brought in, rested on the ridge and taken away."""

from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from toothstudio.palate.marker_pattern import LENGTH_MM, WIDTH_MM, white_cells
from toothstudio.training.cleft import Cleft
from toothstudio.training.mouth_camera import Filming
from toothstudio.training.mouth_props import Prop, painted

_HALF_WIDTH_MM, _TIP_MM, _THICKNESS_MM = 7.5, 9.5, 1.6
_TEXELS_PER_MM = 20
_ARRIVAL_SECONDS = 0.5
_INK = 0.04


@dataclass(frozen=True, eq=False)
class Spatula:
    """`axes` has as columns the marker's x, its y (along the handle) and the direction that it faces."""

    axes: np.ndarray
    rest: np.ndarray
    period: tuple[float, float]
    slide: np.ndarray
    """In mm, over the whole period."""
    slide_seconds: float

    def middle_at(self, seconds: float) -> np.ndarray:
        start, end = self.period
        away = max(start - seconds, seconds - end, 0) / _ARRIVAL_SECONDS
        slid = np.clip((seconds - (start + end) / 2) / self.slide_seconds, -0.5, 0.5)
        return self.rest + slid * self.slide + self.axes @ [0, 50 * away**2, 8 * min(away, 1)]

    def prop(self) -> Prop:
        lower, upper = [-_HALF_WIDTH_MM, -_TIP_MM, -_THICKNESS_MM], [_HALF_WIDTH_MM, 120, 0]
        box = trimesh.creation.box(bounds=[lower, upper])
        box.unmerge_vertices()
        turned = painted(box, (225, 215, 195), 0.1).transformed(block_diag(self.axes, 1))
        return Prop(turned, lambda seconds, _: turned.vertices + self.middle_at(seconds))

    def pressing(self, lips: np.ndarray, seconds: float) -> np.ndarray:
        """The lips' vertices, pushed down where the spatula lies on them."""
        x, y, height = ((lips - self.middle_at(seconds)) @ self.axes).T
        beside = np.maximum(np.maximum(abs(x) - _HALF_WIDTH_MM, -y - _TIP_MM) - 2, 0)
        return lips - np.outer(np.maximum(height + _THICKNESS_MM - beside, 0), self.axes[:, 2])

    def print_seen(
        self, seconds: float, starts: np.ndarray, directions: np.ndarray, size: tuple[int, int]
    ) -> np.ndarray:
        """The share of light that the print returns at each pixel, were nothing in front of it."""
        local = ((starts - self.middle_at(seconds)) @ self.axes).astype(np.float32)
        ways = cv2.transform(directions, self.axes.T)
        place = local[..., :2] - ways[..., :2] * (local[..., 2:] / ways[..., 2:])
        texels = (place + np.array([WIDTH_MM, LENGTH_MM], np.float32) / 2) * _TEXELS_PER_MM + 3.5
        return cv2.remap(_PRINT, cv2.resize(texels, size), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def rested_spatula(cleft: Cleft, filming: Filming, angle: float, rng: np.random.Generator) -> Spatula:
    """`angle` is that of its handle, from the patient's left towards the front."""
    tilt = Rotation.from_euler("xyz", [rng.uniform(0.05, 0.25), rng.uniform(-0.1, 0.1), angle - np.pi / 2])
    axes = tilt.as_matrix() * [-1, 1, 1]  # The page's y runs down, so its x and y turn the other way.
    bearings = np.arctan2(cleft.ridge[:, 1], cleft.ridge[:, 0])
    over = cleft.ridge[abs(bearings - angle).argmin()] - rng.uniform(0, 3) * axes[:, 1]
    x, y, height = ((cleft.tissue.vertices - over) @ axes).T
    touch = height[(abs(x) < _HALF_WIDTH_MM) & (y > -_TIP_MM)].max()
    start = filming.seconds * rng.uniform(0.55, 0.62)
    lasting = filming.seconds * rng.uniform(0.26, 0.32)
    way = rng.uniform(0, 2 * np.pi)
    slide = filming.marker_slide_mm * axes @ [np.cos(way), np.sin(way), 0]
    rest = over + (touch + _THICKNESS_MM) * axes[:, 2]
    return Spatula(axes, rest, (start, start + lasting), slide, lasting * rng.choice([1, 0.15]))


_PRINT = cv2.GaussianBlur(
    np.pad(np.kron(np.where(white_cells(), 1, _INK), np.ones((_TEXELS_PER_MM,) * 2)), 4, constant_values=1),
    (0, 0),
    0.7,
).astype(np.float32)
