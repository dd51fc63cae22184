"""Frames of a mouth, as a phone with its torch on would film it. Loads Open3D.

Shape and shading are found on a coarse grid of rays, which is still finer than the meshes. The
pattern, the glints and the marker are then drawn at full size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import open3d as o3d
import trimesh
from open3d.core import Tensor
from scipy.sparse import csr_array

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import merge_meshes
from toothstudio.training.mouth_camera import Filming, Pose, phone_pose, pixel_rays, project
from toothstudio.training.mouth_scene import Mouth
from toothstudio.training.mouth_texture import TEXEL_MM, mucosa_pattern, ripples

_RAYS_ACROSS = 240
_TORCH_BESIDE_LENS_MM = np.array([11.0, -7, 0])
_PEARL_MM, _PEARL_COLOUR = 0.6, np.array([0.95, 0.83, 0.55], np.float32)
# Blood absorbs green most and red least, so the pattern and the shadows are reddish.
_PATTERN_BY_CHANNEL = np.array([0.5, 1, 0.9], np.float32)
_SHADOW_BY_CHANNEL = np.array([0.82, 1.18, 1.18])
_NOISE_MARGIN = 64


@dataclass(frozen=True, eq=False)
class Shot:
    """An RGB uint8 `image`. Where `on_palate`, `place` is the point that each pixel shows."""

    image: np.ndarray
    coordinates: list[np.ndarray]
    on_palate: np.ndarray

    @property
    def place(self) -> np.ndarray:
        return np.dstack(self.coordinates)


def film(mouth: Mouth, filming: Filming, seed: int, mucosa_folder: Path | None) -> Iterator[np.ndarray]:
    """RGB uint8 frames, taken from the poses that `phone_pose` gives for the same seed."""
    studio = Studio(mouth, filming, seed, mucosa_folder)
    return (studio.shoot(seconds).image for seconds in filming.times)


class Studio:
    """A mouth made ready to be filmed. Light is linear, and the square of what the image stores."""

    def __init__(self, mouth: Mouth, filming: Filming, seed: int, mucosa_folder: Path | None) -> None:
        self._mouth, self._filming, self._seed = mouth, filming, seed
        self._rng = rng = np.random.default_rng(seed)
        self._size = (filming.width, filming.height)
        self._pattern = (mucosa_pattern(mucosa_folder, filming.contrast, rng) ** 2 - 1).astype(np.float32)
        self._ripples = 0.045 * ripples(rng)
        noise = 1.3 * rng.standard_normal(np.add(self._size[::-1], _NOISE_MARGIN), np.float32)
        self._noise = cv2.merge([noise] * 3)
        self._rays = pixel_rays(filming, max(min(self._size) / _RAYS_ACROSS, 1))
        self._props = [*mouth.props, *([mouth.spatula.prop()] if mouth.spatula else [])]
        whole = merge_meshes([mouth.mesh, *(prop.mesh for prop in self._props)])
        self._table = _vertex_table(whole, _openness(mouth.mesh, rng))
        self._faces = whole.faces.astype(np.int32)
        self._fixed_faces = int(np.argmax(mouth.mesh.attributes["mobility"][mouth.mesh.faces].any(1)))
        self._fixed = ray_scene(whole.vertices, whole.faces[: self._fixed_faces])

    def shoot(self, seconds: float, pose: Pose | None = None) -> Shot:
        """From the phone's own path, or from a given pose held still."""

        def pose_at(delay: float) -> Pose:
            return pose or phone_pose(self._filming, self._seed, seconds + delay)

        filming, middle = self._filming, pose_at(0)
        starts, directions = self._swept_rays(
            *(pose_at(filming.readout_seconds * end) for end in (-0.5, 0.5))
        )
        distance, face, surface = self._look(seconds, middle, rays_from(starts, directions))
        light, coordinates = self._shade(surface, distance, directions, middle)
        if (spatula := self._mouth.spatula) and (own := face >= len(self._faces) - 12).any():
            share = self._full(own)
            light *= cv2.merge(
                [1 + share * (spatula.print_seen(seconds, starts, directions, self._size) - 1)] * 3
            )
        later, now = (
            project(self._mouth.pearls, at, filming) for at in (pose_at(filming.shutter_seconds), middle)
        )
        hunting_focus = filming.defocus * (0.55 + 0.7 * np.sin(2.3 * seconds) ** 8)
        image = self._expose(light, (later - now).mean(0), hunting_focus * filming.height / 720)
        return Shot(image, coordinates, self._full(face < self._fixed_faces) > 0.99)

    def _full(self, coarse: np.ndarray) -> np.ndarray:
        return cv2.resize(np.ascontiguousarray(coarse, np.float32), self._size)

    def _swept_rays(self, top: Pose, bottom: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Each row of a rolling shutter has a pose of its own."""
        down = np.linspace(0, 1, len(self._rays), dtype=np.float32)[:, None, None]
        rotations = top.rotation + down * (bottom.rotation - top.rotation)
        return top.centre + down * (bottom.centre - top.centre), self._rays @ np.float32(rotations.mT)

    def _look(self, seconds: float, pose: Pose, rays: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each ray's distance (very far where it meets nothing), its face, and the vertex table there."""
        vertices = self._mouth.vertices_at(seconds)
        if self._mouth.spatula:
            lips = self._mouth.mesh.attributes["mobility"] > 0
            vertices[lips] = self._mouth.spatula.pressing(vertices[lips], seconds)
        vertices = np.concatenate([vertices, *(prop.placed(seconds, pose) for prop in self._props)])
        fixed = self._fixed.cast_rays(rays)
        moving = ray_scene(vertices, self._faces[self._fixed_faces :]).cast_rays(rays)
        distances = fixed["t_hit"].numpy(), moving["t_hit"].numpy()
        behind = distances[0] < distances[1]
        face = np.where(
            behind, fixed["primitive_ids"].numpy(), moving["primitive_ids"].numpy() + self._fixed_faces
        )
        uv = moving["primitive_uvs"].numpy()
        np.copyto(uv, fixed["primitive_uvs"].numpy(), where=behind[..., None])
        weights = np.dstack([1 - uv[..., 0] - uv[..., 1], uv]).ravel()
        corners = self._faces.take(face, axis=0, mode="clip").ravel()
        rows = np.arange(0, len(corners) + 1, 3, dtype=np.int32)
        surface = csr_array((weights, corners, rows), (face.size, len(self._table))) @ self._table
        return np.minimum(np.minimum(*distances), 1e4), face, surface.reshape(*face.shape, -1)

    def _shade(
        self, surface: np.ndarray, distance: np.ndarray, directions: np.ndarray, pose: Pose
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Soft diffuse shading under the torch and its glints on the wet surface, and each pixel's place."""
        place, normal, colour = (surface[..., start : start + 3].copy() for start in (0, 3, 6))
        normal, wetness = _unit(normal), surface[..., 9]
        falloff = (self._filming.distance_mm / distance) ** 2  # The phone exposes for the palate.
        for pearl in self._mouth.pearls:
            near = cv2.inRange(place, pearl - 3 * _PEARL_MM, pearl + 3 * _PEARL_MM) > 0
            share = np.exp(-((np.linalg.norm(place[near] - pearl, axis=1, keepdims=True) / _PEARL_MM) ** 4))
            colour[near] += share * (_PEARL_COLOUR - colour[near])
        torch = (pose.rotation @ _TORCH_BESIDE_LENS_MM).astype(np.float32)
        to_torch = _unit(torch - _times(directions, distance))
        diffuse = _times(colour, falloff * (0.3 + 0.7 * np.maximum(_dot(normal, to_torch), 0)))
        weights = cv2.split(_unit(np.square(np.square(normal))))
        facing = _dot(
            _unit(normal + _wrap(self._ripples, cv2.split(place), weights)), _unit(to_torch - directions)
        )
        off_mirror, shine = np.minimum(1 - facing, 0.08), wetness * falloff
        sheen = cv2.merge([0.05 * shine * np.exp(-50 * off_mirror)] * 3)
        glints = cv2.exp(self._full(np.log(1.6 * shine + 1e-3) - 700 * off_mirror))

        coordinates = [self._full(each) for each in cv2.split(place)]
        pattern = _wrap(
            self._pattern, coordinates, [self._full(each * (0.3 + 0.7 * wetness)) for each in weights]
        )
        light = self._full(diffuse + sheen)
        light *= cv2.transform(
            cv2.merge([pattern, np.ones_like(pattern)]), np.c_[_PATTERN_BY_CHANNEL, np.ones(3)]
        )
        light += cv2.merge([glints] * 3)
        return light, coordinates

    def _expose(self, light: np.ndarray, smear: np.ndarray, defocus: float) -> np.ndarray:
        """Motion blur of `smear` pixels, defocus, the sensor's gamma and its noise."""
        reach = int(abs(smear).max() / 2 + 2.5 * defocus) + 1
        grid = np.moveaxis(np.mgrid[-reach : reach + 1, -reach : reach + 1][::-1], 0, -1)
        trail = np.linspace(-smear / 2, smear / 2, 2 * reach)
        kernel = np.exp(-np.square(grid[:, :, None] - trail).sum(-1) / (2 * max(defocus, 0.3) ** 2)).sum(-1)
        kernel[kernel < 0.02 * kernel.max()] = 0
        light = cv2.filter2D(light, -1, kernel / kernel.sum())
        top, left = self._rng.integers(_NOISE_MARGIN, size=2)
        noise = self._noise[top : top + self._size[1], left : left + self._size[0]]
        return cv2.addWeighted(
            np.sqrt(np.abs(light, out=light), out=light), 255, noise, 1, 0, dtype=cv2.CV_8U
        )


def ray_scene(vertices: np.ndarray, faces: np.ndarray) -> o3d.t.geometry.RaycastingScene:
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(
        Tensor.from_numpy(vertices.astype(np.float32)), Tensor.from_numpy(faces.astype(np.uint32))
    )
    return scene


def rays_from(starts: np.ndarray, directions: np.ndarray) -> Tensor:
    return Tensor.from_numpy(
        np.concatenate(np.broadcast_arrays(starts, directions), axis=-1, dtype=np.float32)
    )


def _normals(mesh: Mesh) -> np.ndarray:
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).vertex_normals


def _openness(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """How much of the room each vertex sees."""
    normals = _normals(mesh)
    scene, starts = ray_scene(mesh.vertices, mesh.faces), mesh.vertices + 0.3 * normals
    ways = rng.normal(0, 0.6, (24, 3)) + np.array([0, 0, 0.5])
    blocked = [scene.test_occlusions(rays_from(starts, normals + way)) for way in ways]
    openness = 1 - np.mean([hits.numpy() for hits in blocked], axis=0)
    for _ in range(6):
        around = np.repeat(openness[mesh.faces].mean(1), 3)
        openness = np.bincount(mesh.faces.ravel(), around) / np.bincount(mesh.faces.ravel())
    return openness


def _vertex_table(mesh: Mesh, openness: np.ndarray) -> np.ndarray:
    """For each vertex: its place at rest, its normal, its linear colour dimmed in hollows, its wetness."""
    openness = np.pad(openness, (0, len(mesh.vertices) - len(openness)), constant_values=0.75)
    colour = (mesh.attributes["colour"] / 255) ** 2 * (0.22 + 0.78 * openness[:, None]) ** _SHADOW_BY_CHANNEL
    table = [mesh.vertices, _normals(mesh), colour, mesh.attributes["wetness"]]
    return np.column_stack(table).astype(np.float32)


def _wrap(
    texture: np.ndarray, coordinates: Sequence[np.ndarray], weights: Sequence[np.ndarray]
) -> np.ndarray:
    """The texture projected along the three axes and blended, so that walls are not streaked."""
    # The shift keeps the palate off the texture's seams, where wrapping is slow.
    x, y, z = (each / TEXEL_MM + 512 for each in coordinates)
    detail = np.zeros((*x.shape, *texture.shape[2:]), np.float32)
    for weight, (u, v) in zip(weights, [(y, z + 300), (x, z), (x, y)], strict=True):
        layer = cv2.remap(texture, u, v, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        detail += layer * weight if layer.ndim == 2 else _times(layer, weight)
    return detail


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.transform(first * second, np.ones((1, 3)))


def _times(vectors: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return vectors * cv2.merge([factors] * 3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return _times(vectors, 1 / np.sqrt(_dot(vectors, vectors) + 1e-12))
