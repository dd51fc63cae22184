"""Laying two scans of one patient on each other by the bone of one jaw. Needs no network."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume

_VOXEL_MM = 0.6
_REACH_MM = 18.0
_CLEAR_OF_TEETH_MM = 2.5
_BELOW_CENTRES_MM = 3.0
"""The bone round the roots' upper halves moves with the teeth."""
_BONE_GREYS = (0.15, 1.0)
"""Softer values are levelled, since tongue, lips and airway move on their own."""
_BLURS_MM = (3.0, 1.5, 0.6)
_POINTS = 20_000
_LEAST_POINTS = 1500


@dataclass(frozen=True, eq=False)
class JawView:
    """The scan round one jaw's teeth, on the common grey scale."""

    image: Volume
    seen: np.ndarray
    all_teeth: np.ndarray
    """Points on the teeth of both jaws."""

    @classmethod
    def of(
        cls, scan: Volume, greys: tuple[float, float], centres: np.ndarray, all_teeth: np.ndarray
    ) -> "JawView":
        """`greys` are those of soft tissue and dentin."""
        extent = np.ptp(centres, axis=0) + 2 * (_REACH_MM + 8)
        middle = (centres.min(0) + centres.max(0)) / 2
        grid = Grid.around(middle, tuple((extent / _VOXEL_MM).astype(int).tolist()), np.eye(3) * _VOXEL_MM)
        to_scan = np.linalg.solve(scan.affine, grid.affine)
        values = ndimage.affine_transform(
            scan.voxels, to_scan, output_shape=grid.shape, output=np.float32, order=1, cval=np.nan
        )
        # The lowest value pads the scanner's cylinder, whose edge would pull the fit towards itself.
        seen = ndimage.minimum_filter(values > scan.voxels[::4, ::4, ::4].min(), 5)
        image = np.nan_to_num((values - greys[0]) / (greys[1] - greys[0])).clip(*_BONE_GREYS)
        return cls(Volume(image, grid.affine), seen, all_teeth)

    def blurred(self, blur_mm: float) -> np.ndarray:
        weight, total = (
            ndimage.gaussian_filter(values.astype(np.float32), blur_mm / _VOXEL_MM, truncate=2.5)
            for values in (self.seen, self.image.voxels * self.seen)
        )
        return total / np.maximum(weight, 1e-3)

    def at(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(values, self.image.grid.indices_of(points).T, output=float, order=1)

    def is_clear(self, points: np.ndarray) -> np.ndarray:
        """Scanned, and not near a tooth."""
        near = KDTree(self.all_teeth).query(points, distance_upper_bound=_CLEAR_OF_TEETH_MM)[0]
        return np.isinf(near) & (self.at(self.seen.view(np.uint8), points) > 0.99)


def fit_on_bone(
    earlier: JawView, later: JawView, centres: np.ndarray, bite: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """The rigid map from the earlier scan to the later, and how well the bone then correlates.

    `centres` are those of the jaw's teeth in the earlier scan, and `bite` is the way their crowns point.
    """
    points = _bone_edges(earlier, centres, bite)
    points = points[later.is_clear(transform_points(start, points))]
    if len(points) < _LEAST_POINTS:
        return start, 0.0
    pose = start
    for blur in _BLURS_MM:
        wanted, image = earlier.at(earlier.blurred(blur), points), later.blurred(blur)
        slopes = np.gradient(image, _VOXEL_MM)
        for _ in range(20):
            moved = transform_points(pose, points)
            found, slope = later.at(image, moved), np.stack([later.at(each, moved) for each in slopes], 1)
            step = _step(moved, slope, found, wanted)
            pose = step @ pose
            if np.abs(transform_points(step, moved) - moved).max() < 0.01 * blur:
                break
    return pose, float(np.corrcoef(found, wanted)[0, 1])


def _bone_edges(view: JawView, centres: np.ndarray, bite: np.ndarray) -> np.ndarray:
    strength = np.sum(np.square(np.gradient(view.blurred(1.0))), axis=0) * view.seen
    indices = np.argwhere(strength > np.quantile(strength[::2, ::2, ::2], 0.75))
    points = transform_points(view.image.affine, np.random.default_rng(0).permutation(indices)[: 8 * _POINTS])
    apart, nearest = KDTree(centres - 6 * bite).query(points)
    points = points[(apart < _REACH_MM) & ((centres[nearest] - points) @ bite > _BELOW_CENTRES_MM)]
    return points[view.is_clear(points)][:_POINTS]


def _step(points: np.ndarray, slopes: np.ndarray, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """One robust Gauss-Newton step. The scanners' greys may differ by a gain and an offset."""
    gain = wanted.std() / max(found.std(), 1e-9)
    misfit = wanted - wanted.mean() - gain * (found - found.mean())
    weights = 1 / (1 + (misfit / (3 * np.median(np.abs(misfit)) + 1e-6)) ** 2)
    middle = points.mean(0)
    rates = np.c_[gain * np.cross(points - middle, slopes), gain * slopes, found, np.ones(len(found))]
    move = np.linalg.lstsq(rates * weights[:, None] ** 0.5, misfit * weights**0.5)[0]
    step = np.eye(4)
    step[:3, :3] = Rotation.from_rotvec(move[:3]).as_matrix()
    step[:3, 3] = move[3:6] + middle - step[:3, :3] @ middle
    return step
