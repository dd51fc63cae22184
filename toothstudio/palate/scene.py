"""Cameras and tracked points as plain arrays, so that stages without pycolmap can use them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.case.folder import Case
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.flow import grid, spread
from toothstudio.palate.keyframes import Keyframe
from toothstudio.palate.texture import STRIDE

SCENE_FILE = "scene.npz"
_NEAR_DEGREES = 12
_WIDEST_DEGREES = 45


@dataclass(frozen=True, eq=False)
class Scene:
    """`lens` is the 3×3 matrix of the working frame. `poses` holds a 3×4 world-to-camera map for each
    keyframe, NaN where it has none. `tracks` is points × keyframes × 2, NaN where a point was not seen.
    `shears` is how far a rolling shutter moved each keyframe's rows in x and y, for each pixel down."""

    lens: np.ndarray
    poses: np.ndarray
    points: np.ndarray
    tracks: np.ndarray
    shears: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))

    @property
    def lenses(self) -> np.ndarray:
        """The lens with each keyframe's shear."""
        sheared = np.tile(np.eye(3), (len(self.poses), 1, 1))
        sheared[:, :2, 1] += self.shears
        return self.lens @ sheared

    @property
    def projections(self) -> np.ndarray:
        """For each keyframe, the 3×4 map from the world to the working frame's pixels."""
        return self.lenses @ self.poses

    @property
    def unsheared_tracks(self) -> np.ndarray:
        """As a sensor that is read all at once would have seen them."""
        return _each_view((self.lens @ np.linalg.inv(self.lenses))[:, :2], homogeneous(self.tracks))

    @property
    def posed(self) -> np.ndarray:
        """The numbers of the keyframes that have a camera."""
        return np.flatnonzero(np.isfinite(self.poses[:, 0, 0]))

    @property
    def seen(self) -> np.ndarray:
        return np.isfinite(self.tracks[..., 0])

    @property
    def centres(self) -> np.ndarray:
        return -np.einsum("kij,ki->kj", self.poses[..., :3], self.poses[..., 3])

    @property
    def directions(self) -> np.ndarray:
        """Unit vectors from the middle of the points to each camera."""
        return unit_vectors(self.centres - np.median(self.points, axis=0))

    def angles_from(self, view: int) -> np.ndarray:
        """Degrees between one keyframe's line of sight and each other's."""
        directions = self.directions
        return np.degrees(np.arccos(np.clip(directions @ directions[view], -1, 1)))

    def points_near(self, view: int) -> np.ndarray:
        """The numbers of the points seen from about one keyframe's direction, or of all if those are few."""
        near = np.flatnonzero(self.seen[:, self.angles_from(view) < _NEAR_DEGREES].any(1))
        return near if len(near) > 20 else np.arange(len(self.points))

    def errors(self) -> np.ndarray:
        """Pixels between each observation and its point's image."""
        image = np.einsum("kij,pj->pki", self.projections, homogeneous(self.points), optimize=True)
        depth = np.where(image[..., 2:] > 0, image[..., 2:], 1e-9)
        return np.linalg.norm(image[..., :2] / depth - self.tracks, axis=2)

    def keeping(self, observations: np.ndarray) -> "Scene":
        """With only these observations, and the points that three of them still see."""
        kept = observations & self.seen & np.isfinite(self.poses[:, 0, 0])
        alive = kept.sum(1) >= 3
        tracks = np.where(kept[..., None], self.tracks, np.nan)
        return replace(self, points=self.points[alive], tracks=tracks[alive])

    def with_views(self, views: np.ndarray) -> "Scene":
        poses = np.full_like(self.poses, np.nan)
        poses[views] = self.poses[views]
        return replace(self, poses=poses).keeping(self.seen)

    def with_tracks(self, tracks: np.ndarray) -> "Scene":
        """The same cameras with new points, for those tracks that three of them see."""
        scene = self.triangulated(tracks)
        return scene.keeping(scene.seen)

    def triangulated(self, tracks: np.ndarray) -> "Scene":
        """With a point for every track, nearest to its rays. One without two rays is meaningless."""
        scene = replace(
            self, tracks=np.where(np.isfinite(self.poses[:, :1, 0]), tracks.astype(float), np.nan)
        )
        to_world = np.nan_to_num(self.poses[..., :3]).transpose(0, 2, 1) @ np.linalg.inv(self.lenses)
        rays = np.nan_to_num(unit_vectors(_each_view(to_world, homogeneous(scene.tracks))))
        centres = np.nan_to_num(self.centres)
        matrix = scene.seen.sum(1)[:, None, None] * np.eye(3) - rays.transpose(0, 2, 1) @ rays
        target = scene.seen @ centres - (rays * (rays * centres).sum(2, keepdims=True)).sum(1)
        return replace(scene, points=np.linalg.solve(matrix + 1e-9 * np.eye(3), target[..., None])[..., 0])

    def moved(self, factor: float, rotation: np.ndarray, origin: np.ndarray) -> "Scene":
        """In other coordinates, where a point p lies at factor × rotation × (p - origin)."""
        turns, shifts = self.poses[..., :3], self.poses[..., 3]
        poses = np.dstack([turns @ rotation.T, factor * (turns @ origin + shifts)])
        return replace(self, poses=poses, points=factor * (self.points - origin) @ rotation.T)

    def moved_onto(self, other: "Scene") -> "Scene":
        """In the coordinates of a scene with the same points, which an adjustment leaves free to drift."""
        ours, theirs = (each.points - each.points.mean(0) for each in (self, other))
        rotation = Rotation.align_vectors(theirs, ours)[0].as_matrix()
        factor = float(np.linalg.norm(theirs) / np.linalg.norm(ours))
        return self.moved(factor, rotation, self.points.mean(0) - other.points.mean(0) @ rotation / factor)

    def save(self, folder: Path) -> None:
        np.savez(folder / SCENE_FILE, **vars(self))


def read_scene(folder: Path) -> Scene:
    with np.load(folder / SCENE_FILE) as arrays:
        return Scene(**arrays)


def final_scene(case: Case) -> Scene:
    """The cameras as solved again after the shape prior's rejections, or as first solved without one."""
    return read_scene(case.stage_folder("adjusted" if "adjusted" in case.record.stages else "cameras"))


@dataclass(frozen=True, eq=False)
class View:
    """A keyframe with its camera. `projection` takes the world to the keyframe's own pixels."""

    keyframe: Keyframe
    projection: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        return -np.linalg.solve(self.projection[:, :3], self.projection[:, 3])

    @property
    def axes(self) -> np.ndarray:
        """The camera's right, down and forward, as rows."""
        return cv2.RQDecomp3x3(self.projection[:, :3])[2]

    def normals(self, depth: np.ndarray) -> np.ndarray:
        """Of a depth map, towards the camera."""
        down, along = np.gradient(self.lift(depth), axis=(0, 1))
        return unit_vectors(np.cross(down, along))

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's pixel and depth."""
        image = homogeneous(points) @ self.projection.T
        return image[..., :2] / image[..., 2:], image[..., 2]

    def lift(self, depth: np.ndarray) -> np.ndarray:
        """The points of a depth map on this keyframe's grid."""
        rays = homogeneous(grid(self.keyframe.mask.shape)) @ np.linalg.inv(self.projection[:, :3]).T
        return self.centre + rays * depth[..., None]

    def match_with(self, other: "View", depth: np.ndarray) -> np.ndarray:
        """Where the other keyframe shows each node of this one's depth map."""
        mapping = other.projection[:, :3] @ np.linalg.inv(self.projection[:, :3])
        offset = other.projection @ np.append(self.centre, 1)
        nodes = np.dstack([grid(self.keyframe.mask.shape), 1 / depth]).astype(np.float32)
        image = cv2.transform(nodes, np.c_[mapping[:, :2], offset, mapping[:, 2]])
        return image[..., :2] / image[..., 2:]

    def rough_depth(self, points: np.ndarray) -> np.ndarray:
        """A smooth depth map through points that this view sees, deaf to a few wrong ones."""
        pixels, depths = self.project(points)
        shape = grid(self.keyframe.mask.shape).shape[:2]
        columns, rows = np.clip(pixels // STRIDE, 0, np.array(shape[::-1]) - 1).astype(int).T
        depth, trust = np.zeros(shape, np.float32), np.ones(len(points))
        for _ in range(3):
            total, weight = np.zeros((2, *shape), np.float32)
            np.add.at(total, (rows, columns), depths * trust)
            np.add.at(weight, (rows, columns), trust)
            depth = spread(total / (weight + 1e-12), weight, sigma=1.5)
            misfit = np.abs(depth[rows, columns] - depths)
            trust = 1 / (1 + (misfit / (3 * np.median(misfit) + 1e-12)) ** 2)
        return depth


def views_of(scene: Scene, keyframes: list[Keyframe]) -> dict[int, View]:
    lenses = scene.lenses
    lenses[:, :2, 2] -= [keyframe.origin for keyframe in keyframes]
    return {view: View(keyframes[view], lenses[view] @ scene.poses[view]) for view in scene.posed.tolist()}


def spread_views(scene: Scene, count: int) -> list[int]:
    """`count` keyframes whose lines of sight differ most, or as many more as leave no side unseen.

    Those in which many points were found are favoured, since they are sharp.
    """
    posed, found = scene.posed, scene.seen.sum(0)[scene.posed]
    merit = np.minimum(found / np.quantile(found, 0.75), 1) ** 2
    chosen: list[int] = []
    gap = np.full(len(posed), 180.0)
    while len(chosen) < min(count, len(posed)) or gap.max() > _WIDEST_DEGREES / 2:
        chosen.append(int(posed[(gap * (merit + 0.05)).argmax()]))
        gap = np.minimum(gap, scene.angles_from(chosen[-1])[posed])
    return sorted(set(chosen))


def neighbours(scene: Scene, view: int) -> list[int]:
    """The keyframes, this one among them, that look from near enough to show the same tissue."""
    return np.flatnonzero(scene.angles_from(view) < _WIDEST_DEGREES).tolist()


def thinned(numbers: list[int], count: int, start: int = 0) -> list[int]:
    """At most `count`, evenly picked. Different starts pick different ones."""
    step = max(len(numbers) / count, 1)
    return [numbers[(start + int(i * step)) % len(numbers)] for i in range(min(count, len(numbers)))]


def first_depth(scene: Scene, view: View, number: int) -> np.ndarray:
    return view.rough_depth(scene.points[scene.points_near(number)])


def _each_view(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (vectors.swapaxes(0, 1) @ matrices.mT).swapaxes(0, 1)


def homogeneous(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)
