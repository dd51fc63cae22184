"""Frames of a mouth, as a phone with its torch on would film it. Loads Open3D."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import open3d as o3d
import trimesh
from open3d.core import Tensor

from toothstudio.geometry.mesh import Mesh
from toothstudio.training.mouth_camera import Filming, Pose, phone_pose, pixel_rays, project
from toothstudio.training.mouth_scene import Mouth
from toothstudio.training.mouth_texture import TEXEL_MM, mucosa_pattern, ripples

_GAMMA = 2.2
_TORCH_BESIDE_LENS_MM = np.array([11.0, -7, 0])
_SHUTTER_SECONDS = 1 / 120
_PEARL_MM, _PEARL_COLOUR = 0.6, np.array([0.95, 0.82, 0.52], np.float32)
# Blood absorbs green most and red least, so the pattern and the shadows are reddish.
_PATTERN_BY_CHANNEL = np.array([0.5, 1, 0.9], np.float32)
_SHADOW_BY_CHANNEL = np.array([0.9, 1.3, 1.3])


def film(mouth: Mouth, filming: Filming, seed: int, mucosa_folder: Path | None) -> Iterator[np.ndarray]:
    """RGB uint8 frames, taken from the poses that `phone_pose` gives for the same seed."""
    rng = np.random.default_rng(seed)
    texture = np.dstack([mucosa_pattern(mucosa_folder, filming.contrast, rng) ** _GAMMA - 1, ripples(rng)])
    table = _vertex_table(mouth.mesh, rng)
    rays = pixel_rays(filming)
    for seconds in filming.times:
        pose = phone_pose(filming, seed, seconds)
        directions = cv2.transform(rays, pose.rotation)
        scene = _scene(mouth.vertices_at(seconds), mouth.mesh.faces)
        distance, surface = _look(scene, mouth.mesh.faces, table, pose.centre, directions)
        light = _shade(surface, distance, directions, pose, texture, mouth.pearls)
        later = phone_pose(filming, seed, seconds + _SHUTTER_SECONDS)
        smear = (project(mouth.pearls, later, filming) - project(mouth.pearls, pose, filming)).mean(0)
        hunting_focus = 0.55 + 0.7 * np.sin(2.3 * seconds) ** 8
        yield _expose(light, smear, hunting_focus * filming.height / 720, rng)


def _scene(vertices: np.ndarray, faces: np.ndarray) -> o3d.t.geometry.RaycastingScene:
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(
        Tensor.from_numpy(vertices.astype(np.float32)), Tensor.from_numpy(faces.astype(np.uint32))
    )
    return scene


def _rays(starts: np.ndarray, directions: np.ndarray) -> Tensor:
    return Tensor.from_numpy(
        np.concatenate(np.broadcast_arrays(starts, directions), axis=-1, dtype=np.float32)
    )


def _vertex_table(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """For each vertex: its place at rest, its normal, its linear colour dimmed in hollows, its wetness."""
    normals = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).vertex_normals
    scene, starts = _scene(mesh.vertices, mesh.faces), mesh.vertices + 0.3 * normals
    ways = rng.normal(0, 0.6, (32, 3)) + np.array([0, 0, 0.5])
    blocked = [scene.test_occlusions(_rays(starts, normals + way)) for way in ways]
    openness = 1 - np.mean([hits.numpy() for hits in blocked], axis=0)
    for _ in range(6):
        around = np.repeat(openness[mesh.faces].mean(1), 3)
        openness = np.bincount(mesh.faces.ravel(), around) / np.bincount(mesh.faces.ravel())
    dimming = (0.22 + 0.78 * openness[:, None]) ** _SHADOW_BY_CHANNEL
    colour = (mesh.attributes["colour"] / 255) ** _GAMMA * dimming
    return np.column_stack([mesh.vertices, normals, colour, mesh.attributes["wetness"]]).astype(np.float32)


def _look(
    scene: o3d.t.geometry.RaycastingScene,
    faces: np.ndarray,
    table: np.ndarray,
    centre: np.ndarray,
    directions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance (very far where it meets nothing), and the vertex table interpolated there."""
    hits = scene.cast_rays(_rays(centre, directions))
    corners = faces.take(hits["primitive_ids"].numpy(), axis=0, mode="clip")
    uv = hits["primitive_uvs"].numpy()
    weights = np.dstack([1 - uv[..., 0] - uv[..., 1], uv])
    surface = np.einsum("yxc,yxca->yxa", weights, table.take(corners, axis=0))
    return np.minimum(hits["t_hit"].numpy(), 1e4), surface


def _shade(
    surface: np.ndarray,
    distance: np.ndarray,
    directions: np.ndarray,
    pose: Pose,
    texture: np.ndarray,
    pearls: np.ndarray,
) -> np.ndarray:
    """Linear light: soft diffuse shading under the torch, and its glints on the wet surface."""
    place, normal, colour, wetness = (part.copy() for part in np.split(surface, [3, 6, 9], axis=-1))
    normal = _unit(normal)
    detail = _wrap(texture, place, normal)
    colour *= 1 + detail[..., :1] * (0.3 + 0.7 * wetness) * _PATTERN_BY_CHANNEL
    for pearl in pearls:
        near = cv2.inRange(place, pearl - 3 * _PEARL_MM, pearl + 3 * _PEARL_MM) > 0
        share = np.exp(-((np.linalg.norm(place[near] - pearl, axis=1, keepdims=True) / _PEARL_MM) ** 4))
        colour[near] += share * (_PEARL_COLOUR - colour[near])

    torch = (pose.rotation @ _TORCH_BESIDE_LENS_MM).astype(np.float32)
    to_torch = _unit(torch - distance[..., None] * directions)
    diffuse = 0.3 + 0.7 * np.maximum(_dot(normal, to_torch), 0)
    facing = _dot(_unit(normal + 0.045 * detail[..., 1:]), _unit(to_torch - directions))
    off_mirror = np.minimum(1 - facing, 0.08)
    glints = wetness * (1.6 * np.exp(-700 * off_mirror) + 0.05 * np.exp(-50 * off_mirror))
    return (colour * diffuse + glints) * (100 / distance[..., None]) ** 2


def _wrap(texture: np.ndarray, place: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The texture projected along the three axes and blended, so that walls are not streaked."""
    weights = _unit(np.square(np.square(normal)))
    x, y, z = cv2.split(place / TEXEL_MM)
    detail = np.zeros((*x.shape, texture.shape[2]), np.float32)
    for axis, (u, v) in enumerate([(y, z + 500), (x, z), (x, y)]):
        detail += weights[..., axis, None] * cv2.remap(texture, u, v, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    return detail


def _expose(light: np.ndarray, smear: np.ndarray, defocus: float, rng: np.random.Generator) -> np.ndarray:
    """Motion blur of `smear` pixels, defocus, the sensor's noise and its gamma."""
    reach = int(abs(smear).max() / 2 + 3 * defocus) + 1
    grid = np.moveaxis(np.mgrid[-reach : reach + 1, -reach : reach + 1][::-1], 0, -1)
    trail = np.linspace(-smear / 2, smear / 2, 2 * reach)
    kernel = np.exp(-np.square(grid[:, :, None] - trail).sum(-1) / (2 * max(defocus, 0.3) ** 2)).sum(-1)
    image = 255 * cv2.pow(np.clip(cv2.filter2D(light, -1, kernel / kernel.sum()), 0, 1), 1 / _GAMMA)
    noise = 1.3 * rng.standard_normal((*light.shape[:2], 1), np.float32)
    return np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("yxc,yxc->yx", first, second)[..., None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors) + 1e-12)
