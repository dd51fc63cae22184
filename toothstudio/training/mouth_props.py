"""What moves in front of a palate: gloved fingers, a mirror's surroundings and saliva."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import Mesh
from toothstudio.training.mouth_camera import Pose

_MIRROR_MM = 28
"""In front of the palate, along the line of sight."""
# From the mirror's edge outwards: mm beyond the edge, mm towards the camera, RGB, wetness.
_SURROUND_PROFILE = np.array(
    [
        [0.0, 0, 90, 85, 85, 1],
        [0.6, 1, 190, 185, 185, 1],
        [1.4, 0, 110, 100, 100, 1],
        [1.6, -2, 160, 84, 86, 1],
        [6, -1, 190, 112, 112, 1],
        [12, -4, 198, 122, 120, 1],
        [60, -8, 198, 122, 120, 1],
    ]
)


@dataclass(frozen=True, eq=False)
class Prop:
    """`mesh` is at rest, with "colour" and "wetness". `placed` gives its vertices at a time and view."""

    mesh: Mesh
    placed: Callable[[float, Pose], np.ndarray]


def painted(shape: trimesh.Trimesh, colour: tuple[int, int, int], wetness: float) -> Mesh:
    ones = np.ones(len(shape.vertices))
    attributes: dict[str, np.ndarray] = {
        "colour": np.outer(ones, colour).astype(np.uint8),
        "wetness": wetness * ones,
    }
    return Mesh(np.array(shape.vertices), np.array(shape.faces), attributes)


def ring_faces(around: int, across: int) -> np.ndarray:
    """Of a ring whose vertices run outwards, then anticlockwise."""
    number = np.arange(around * across).reshape(around, across)
    following = np.roll(number, -1, axis=0)
    quads = np.stack([number[:, :-1], number[:, 1:], following[:, 1:], following[:, :-1]], axis=-1)
    return quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def finger(
    crest_line: np.ndarray,
    angle: float,
    colour: tuple[int, int, int],
    slips: np.ndarray,
    rng: np.random.Generator,
) -> Prop:
    """It holds the lip aside, and at each time in `slips` slides across the palate for about a second."""
    radius = rng.uniform(6.5, 8)
    outward = np.array([np.cos(angle), np.sin(angle), 0])
    shape = _finger_shape(radius, np.append(outward[:2], 0.2))
    tip = (crest_line @ outward[:2]).max() + 9
    shape.apply_translation(outward * (tip + radius + 35) + [0, 0, 17])
    sway, lasting = _sway(rng, 1.0), rng.uniform(0.35, 0.6, len(slips))

    def placed(seconds: float, _: Pose) -> np.ndarray:
        slipped = np.exp(-(((seconds - slips) / lasting) ** 4)).sum()
        return shape.vertices + sway(seconds) + slipped * (-outward * (tip + 14) + [0, 0, 9])

    return Prop(painted(shape, colour, 0.5), placed)


def resting_finger(crest_point: np.ndarray, colour: tuple[int, int, int], rng: np.random.Generator) -> Prop:
    """It presses on the ridge throughout, nearly still, so that it can be mistaken for gum."""
    way = np.append(crest_point[:2] / np.linalg.norm(crest_point[:2]), 0.6)
    shape = _finger_shape(6, way)
    shape.apply_translation(crest_point + [0, 0, 2] + 35 * way / np.linalg.norm(way))
    sway = _sway(rng, 0.15)
    return Prop(painted(shape, colour, 0.5), lambda seconds, _: shape.vertices + sway(seconds))


def _finger_shape(radius: float, way: np.ndarray) -> trimesh.Trimesh:
    shape = trimesh.creation.capsule(70, radius, count=[12, 20])
    return shape.apply_transform(trimesh.geometry.align_vectors([0, 0, 1], way))


def mirror_surround(crest_line: np.ndarray, rng: np.random.Generator) -> Prop:
    """A steel rim and the tongue and lip around it, which keep facing the phone as the reflection turns."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    half = 0.75 * (np.ptp(crest_line, axis=0) / 2 + rng.uniform(12, 16, 2))
    edge = outward * half / (outward**4).sum(1, keepdims=True) ** 0.25
    profile = np.tile(_SURROUND_PROFILE, (len(angles), 1))
    places = (edge[:, None] + outward[:, None] * _SURROUND_PROFILE[:, :1]).reshape(-1, 2)
    rest = np.column_stack([places, profile[:, 1]])
    attributes = {"colour": profile[:, 2:5].astype(np.uint8), "wetness": profile[:, 5]}
    sway, own_sway, behind = _sway(rng, 1.5), _sway(rng, 1.5), np.clip(profile[:, :1] / 6 - 0.3, 0, 1)

    def placed(seconds: float, pose: Pose) -> np.ndarray:
        line = pose.centre / np.linalg.norm(pose.centre)
        facing = Rotation.align_vectors(line, [0, 0, 1])[0]
        return facing.apply(rest + sway(seconds) + behind * own_sway(seconds) + [0, 0, _MIRROR_MM])

    return Prop(Mesh(rest, ring_faces(len(angles), len(_SURROUND_PROFILE)), attributes), placed)


def saliva(palate: Mesh, rng: np.random.Generator) -> Prop:
    """Clusters of bubbles that creep about in the hollows, and a strand that sags across the cleft."""
    points = palate.vertices
    low = points[(points[:, 2] < -5) & (np.hypot(*points[:, :2].T) < 13)]
    pools = low[rng.integers(len(low), size=3)]
    parts = [
        trimesh.creation.icosphere(1, rng.uniform(0.25, 0.7)).apply_translation(pool + rng.normal(0, 0.7, 3))
        for pool in np.repeat(pools, 5, axis=0)
    ]
    shape = sum(parts, trimesh.creation.cylinder(0.15, sections=6, segment=pools[:2]))
    sway = _sway(rng, 0.4)
    return Prop(painted(shape, (226, 178, 176), 1.5), lambda seconds, _: shape.vertices + sway(seconds / 3))


def _sway(rng: np.random.Generator, mm: float) -> Callable[[float], np.ndarray]:
    hertz, phases = rng.uniform(0.2, 0.7, 3), rng.random(3)
    return lambda seconds: mm * np.sin(2 * np.pi * (hertz * seconds + phases))
