"""Surfaces as heights above a grid.

A plate that lifts off along one axis touches only what is seen along it, so heights say all there is.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.vectors import repeated

NOTHING = np.float32(-1000)
"""The height where there is no surface."""

DRAFT = 6.0
"""The steepest slope of the fitting side: 9.5° from the insertion axis."""

_FACES_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Heights:
    """`z[i, j]` belongs to the place `corner + step * (i, j)`."""

    z: np.ndarray
    corner: np.ndarray
    step: float

    @classmethod
    def round_about(cls, points: np.ndarray, margin: float, step: float) -> "Heights":
        """An empty grid that covers the points as seen along z."""
        first = np.floor((points[:, :2].min(0) - margin) / step)
        shape = np.ceil((points[:, :2].max(0) + margin) / step) - first + 1
        return cls(np.full(shape.astype(int), NOTHING), first * step, step)

    @property
    def known(self) -> np.ndarray:
        return self.z > NOTHING / 2

    @property
    def places(self) -> np.ndarray:
        return self.corner + self.step * np.moveaxis(np.indices(self.z.shape), 0, -1)

    def holding(self, z: np.ndarray) -> "Heights":
        return replace(self, z=z.astype(np.float32))

    def at(self, places: np.ndarray, order: int = 1) -> np.ndarray:
        indices = np.moveaxis((places[..., :2] - self.corner) / self.step, -1, 0)
        return ndimage.map_coordinates(self.z, indices, order=order, mode="nearest")

    def marks(self, mask: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A mask on this grid, read at any places."""
        return self.holding(mask).at(places) > 0.5

    def inside(self, polygon: np.ndarray) -> np.ndarray:
        corners = np.rint(16 * (polygon[:, :2] - self.corner) / self.step)[:, ::-1].astype(np.int32)
        return cv2.fillPoly(np.zeros(self.z.shape, np.uint8), [corners], 1, shift=4) > 0

    def depth_in(self, mask: np.ndarray) -> np.ndarray:
        """How far each place is from the nearest one outside the mask."""
        return self.step * cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)

    def disc(self, radius: float) -> np.ndarray:
        return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius / self.step) + 1,) * 2)

    def blurred(self, sigma: float) -> "Heights":
        blur = cv2.GaussianBlur(self.z, (0, 0), sigma / self.step, borderType=cv2.BORDER_REPLICATE)
        return self.holding(blur)

    def with_mesh(self, mesh: Mesh) -> "Heights":
        """Raised to the mesh wherever that lies higher."""
        z = self.z.copy()
        vertices = np.c_[(mesh.vertices[:, :2] - self.corner) / self.step, mesh.vertices[:, 2]]
        for start in range(0, len(mesh.faces), _FACES_AT_ONCE):
            _draw(z, vertices[mesh.faces[start : start + _FACES_AT_ONCE]])
        return self.holding(z)

    def with_skirts(self, slope: float) -> "Heights":
        """Nowhere steeper than `slope`: cliffs, holes and the surroundings become hillsides."""
        return self.holding(skirted(self.z, slope * self.step))

    def raised_by_ball(self, radius: float, sideways: float = 0) -> "Heights":
        """The centre of a ball that rests on the surface. `sideways` widens the ball."""
        reach = int((radius + sideways) / self.step)
        padded, z = np.pad(self.z, reach, mode="edge"), self.z + np.float32(radius)
        rows, columns = z.shape
        for i in range(reach + 1):
            pair = np.maximum(padded[reach - i : reach - i + rows], padded[reach + i : reach + i + rows])
            for j in range(reach + 1):
                if (i or j) and (share := np.hypot(i, j) * self.step / (radius + sideways)) < 1:
                    left, right = (pair[:, start : start + columns] for start in (reach - j, reach + j))
                    np.maximum(z, np.maximum(left, right) + np.float32(radius * np.sqrt(1 - share**2)), out=z)
        return self.holding(z)


def skirted(z: np.ndarray, drop: float) -> np.ndarray:
    """The lowest heights above `z` that fall by at most `drop` a cell, along its last two axes."""
    z = z.copy()
    for turned in (z, z.swapaxes(-1, -2)):
        for rows in (turned, turned[..., ::-1, :]):
            for i in range(1, rows.shape[-2]):
                row, before = rows[..., i, :], rows[..., i - 1, :]
                np.maximum(row, before - drop, out=row)
                slanted = before - drop * 2**0.5
                np.maximum(row[..., 1:], slanted[..., :-1], out=row[..., 1:])
                np.maximum(row[..., :-1], slanted[..., 1:], out=row[..., :-1])
    return z


def _draw(z: np.ndarray, triangles: np.ndarray) -> None:
    """A z-buffer, filled row by row. x and y are in cells."""
    triangles = np.take_along_axis(triangles, triangles[:, :, :1].argsort(1), axis=1)
    face, i = _whole_numbers(triangles[:, 0, 0], triangles[:, 2, 0], z.shape[0])
    a, b, c = triangles[face].transpose(1, 0, 2)

    def crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        share = (i - start[:, 0]) / np.maximum(end[:, 0] - start[:, 0], 1e-12)
        return start[:, 1:] + share[:, None] * (end - start)[:, 1:]

    early = (i < b[:, 0])[:, None]
    one, other = crossing(a, c), crossing(np.where(early, a, b), np.where(early, b, c))
    row, j = _whole_numbers(np.minimum(one, other)[:, 0], np.maximum(one, other)[:, 0], z.shape[1])
    run, rise = (other - one).T
    slope = rise / np.where(run == 0, 1, run)
    heights = one[row, 1] + (j - one[row, 0]) * slope[row]
    np.maximum.at(z.reshape(-1), i[row] * z.shape[1] + j, heights.astype(np.float32))


def _whole_numbers(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each index from `low` up to but without `high`, with the number of its range."""
    first, stop = (np.clip(np.ceil(end), 0, size).astype(np.int64) for end in (low, high))
    items, steps = repeated(stop - first)
    return items, first[items] + steps
