"""What all the views together say about each vertex of a surface. Loads torch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from toothstudio.devices import side_by_side
from toothstudio.geometry.vectors import frames_about, unit_vectors
from toothstudio.palate.lighting import Lighting, centred, cosines_to, inlier_weights, shares_of, torches
from toothstudio.palate.pictures import Pictures

_MIN_COSINE = 0.15
_AT_ONCE = 1500
_VIEWS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Regression:
    """For each vertex, weighted sums over the views of a signal and of two causes, all about their means."""

    mean: np.ndarray
    scatter: np.ndarray
    x_signal: np.ndarray
    y_signal: np.ndarray
    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray

    def slopes(self, damping: float) -> np.ndarray:
        xx, yy = self.xx + damping, self.yy + damping
        x, y = yy * self.x_signal - self.xy * self.y_signal, xx * self.y_signal - self.xy * self.x_signal
        return np.array([x, y]) / (xx * yy - self.xy**2)

    def definiteness(self, damping: float) -> np.ndarray:
        """From 0, where the slopes along some direction are unknown, to 1."""
        undamped = self.xx * self.yy - self.xy**2
        return np.maximum(undamped, 0) / (undamped + damping * (self.xx + self.yy + damping))


@dataclass(frozen=True, eq=False)
class Evidence:
    """x and y are along each vertex's two `tangents`."""

    tangents: np.ndarray
    views: np.ndarray
    """How many, each counted by its weight."""
    brightness: np.ndarray
    sight: np.ndarray
    """The direction to the middle of those views."""
    pattern: Regression
    """On how far each view's ray slides over the surface as the surface rises."""
    gradient: np.ndarray
    """Of the mean pattern."""
    shading: Regression
    """Brightness on what a tilt of the normal would do to it."""

    @property
    def firmness(self) -> np.ndarray:
        """How well the pattern fixes the height. It asks for a rise of `pull / firmness`."""
        (x, y), sums = self.gradient, self.pattern
        return x * x * sums.xx + 2 * x * y * sums.xy + y * y * sums.yy

    @property
    def pull(self) -> np.ndarray:
        return self.gradient[0] * self.pattern.x_signal + self.gradient[1] * self.pattern.y_signal


def exposure_of(pictures: Pictures, points: np.ndarray, normals: np.ndarray, spacing: float) -> Tensor:
    """How openly each view sees each point: 0 where it is turned away or lies behind others."""
    where, ways = pictures.tensor(points), pictures.tensor(normals)[None]
    rows = pictures.projections[:, :, :3]
    per_unit = torch.linalg.cross(rows[:, :2], rows[:, 2:]).norm(dim=2)
    distances = pictures.project(where.mean(0, keepdim=True))[1]
    counts = (2 * (distances / per_unit).mean(0) / (1.2 * spacing)).ceil()
    columns, lines = (int(count) for count in counts)

    def exposure(views: slice) -> Tensor:
        own = pictures[views]
        x, y, depth = own.coordinates(where)
        facing = cosines_to(own.centres, where, ways)[0]
        x, y = (each.clamp_(-1, 0.9999).add_(1).mul_(count / 2) for each, count in ((x, columns), (y, lines)))
        cells = x.floor_().add_(y.floor_(), alpha=columns).long()
        nearest = depth.new_full((len(depth), columns * lines), torch.inf)
        behind = (depth - nearest.scatter_reduce_(1, cells, depth, "amin").gather(1, cells)) * facing
        return ((facing - _MIN_COSINE) / 0.4).clamp_(0, 1) * (2 - behind / spacing).clamp_(0, 1)

    groups = (slice(start, start + _VIEWS_AT_ONCE) for start in range(0, len(rows), _VIEWS_AT_ONCE))
    return torch.cat(list(side_by_side(exposure, groups)))


def gather(
    pictures: Pictures, lighting: Lighting, points: np.ndarray, normals: np.ndarray, exposure: Tensor
) -> Evidence:
    tangents = frames_about(normals).swapaxes(0, 1)[:2]
    lamps, per_unit = torches(pictures, lighting.torch_place), pictures.pixels_per_unit

    def sums(where: Tensor, axes: Tensor, weights: Tensor) -> Tensor:
        places, depth = pictures.project(where)
        brightness, pattern, trusted, *gradient = pictures.at(places)
        sight, light = (cosines_to(each, where, axes) for each in (pictures.centres, lamps))
        shade, gain = lighting.shade(light[2].clamp(min=0))
        colour = brightness - lighting.broad(where) - shade
        weights = weights * (trusted > 0.99)
        weights *= inlier_weights(centred(colour, shares_of(weights)))
        shares = shares_of(weights)
        near = shares / depth
        in_space = per_unit[:, 0].T @ (gradient[0] * near) + per_unit[:, 1].T @ (gradient[1] * near)
        return torch.stack(
            [
                weights.sum(0),
                (brightness * shares).sum(0),
                *(shares.T @ pictures.centres - where).T,
                *_regression(pattern, sight[:2] / sight[2].clamp(min=0.2), weights, shares),
                *(axes[:2] * in_space.T).sum(2),
                *_regression(colour, light[:2] * gain, weights, shares),
            ]
        )

    arrays = pictures.tensor(points), pictures.tensor(np.array([*tangents, normals])), exposure
    parts = (each.split(_AT_ONCE, axis) for each, axis in zip(arrays, (0, 1, 1), strict=True))
    rows = torch.cat(list(side_by_side(lambda part: sums(*part), zip(*parts, strict=True))), 1).cpu().numpy()
    pattern, shading = Regression(*rows[5:12]), Regression(*rows[14:])
    return Evidence(tangents, rows[0], rows[1], unit_vectors(rows[2:5].T), pattern, rows[12:14], shading)


def _regression(signal: Tensor, causes: Tensor, weights: Tensor, shares: Tensor) -> list[Tensor]:
    mean = (signal * shares).sum(0)
    rest, (x, y) = signal - mean, centred(causes, shares)
    wx, wy = x * weights, y * weights
    pairs = (rest * weights, rest), (wx, rest), (wy, rest), (wx, x), (wx, y), (wy, y)
    return [mean, *((one * other).sum(0) for one, other in pairs)]
