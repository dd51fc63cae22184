"""A cleft palate in a mouth: the colours of its tissues, and lips that move on their own."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import merge_meshes
from toothstudio.training.cleft import Cleft
from toothstudio.training.mouth_camera import Filming
from toothstudio.training.mouth_props import Prop, finger, mirror_surround, resting_finger, ring_faces, saliva
from toothstudio.training.mouth_spatula import Spatula, rested_spatula

_GUM, _VAULT, _NASAL = (232, 160, 156), (218, 134, 132), (186, 78, 84)
# Across the lips, from the sulcus to the face: mm outside the crests, z, RGB, wetness, share of the motion.
_LIP_PROFILE = np.array(
    [
        [4.5, -26, 170, 70, 76, 1, 0],
        [6.0, -11, 190, 88, 94, 1, 0.2],
        [7.5, -4, 205, 104, 108, 1, 0.7],
        [9.5, 2, 204, 110, 112, 1, 1],
        [11.5, 5.5, 194, 108, 108, 0.5, 1],
        [14.5, 6.3, 194, 118, 112, 0.25, 1],
        [16.5, 5.8, 220, 166, 146, 0.1, 1],
        [30, 2, 226, 178, 156, 0.05, 0.8],
        [120, -30, 226, 178, 156, 0.05, 0.5],
    ]
)
_AROUND, _ACROSS = 72, 25
_GLOVES = [(226, 150, 150), (214, 138, 140), (110, 140, 215)]


@dataclass(frozen=True, eq=False)
class Mouth:
    """`mesh` is at rest, with the attributes "colour", "wetness" and "mobility" (0 on the palate)."""

    mesh: Mesh
    pearls: np.ndarray
    lip_phases: np.ndarray
    props: tuple[Prop, ...] = ()
    spatula: Spatula | None = None

    def vertices_at(self, seconds: float) -> np.ndarray:
        """The lips slide and stretch by a millimetre or two, as the baby breathes and the fingers shift."""
        rest = self.mesh.vertices
        swing = np.sin(2 * np.pi * seconds * np.array([0.45, 0.7, 0.55, 0.3, 0.8, 0.6]) + self.lip_phases)
        motion = swing[:3] * [0.9, 0.9, 1.2] + rest * swing[3:] * 0.03
        return rest + self.mesh.attributes["mobility"][:, None] * motion


def make_mouth(cleft: Cleft, rng: np.random.Generator, filming: Filming | None = None) -> Mouth:
    """With whatever else `filming` puts in the picture."""
    filming = filming or Filming(mirror=False)
    mesh = merge_meshes([_coloured_tissue(cleft), _lips(cleft, pink=filming.cluttered)])
    phases, props = rng.uniform(0, 2 * np.pi, 6), []
    bearings = np.array([np.pi / 2, *rng.permutation([0.35, np.pi - 0.35])]) + rng.uniform(-0.35, 0.35, 3)
    spatula = rested_spatula(cleft, filming, bearings[2], rng) if filming.marker else None
    if filming.cluttered:
        slips = rng.uniform(0.15, 0.5 if filming.marker else 0.9, filming.occlusions) * filming.seconds
        glove = _GLOVES[rng.integers(len(_GLOVES))]
        props += [finger(cleft.crest_line, bearings[n], glove, slips[n::2], rng) for n in range(2)]
        props.append(saliva(cleft.palate, rng))
        if filming.mirror:
            props.append(mirror_surround(cleft.crest_line, rng))
    if filming.hidden_at is not None:
        crest = np.concatenate(cleft.crests)
        props.append(resting_finger(crest[round(filming.hidden_at * (len(crest) - 1))], _GLOVES[0], rng))
    return Mouth(mesh, cleft.pearls, phases, tuple(props), spatula)


def _coloured_tissue(cleft: Cleft) -> Mesh:
    """Pale on the gum pads, and deep red in the nose."""
    points = cleft.tissue.vertices
    on_gum = np.exp(-((KDTree(cleft.ridge[::4]).query(points, distance_upper_bound=9)[0] / 3) ** 2))
    in_nose = np.clip((-points[:, 2] - cleft.sizes.vault + 0.5) / 3, 0, 1)
    colour = _VAULT + np.outer(on_gum, np.subtract(_GUM, _VAULT))
    colour += in_nose[:, None] * (_NASAL - colour)
    ones = np.ones(len(points))
    return cleft.tissue.with_attributes(colour=colour.astype(np.uint8), wetness=ones, mobility=0 * ones)


def _lips(cleft: Cleft, pink: bool) -> Mesh:
    """A ring of cheek, lip and face that follows the arch inside, and is oval outside."""
    angles = np.linspace(0, 2 * np.pi, _AROUND, endpoint=False)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    # The arch's convex hull: in each direction, the crest's farthest point.
    hull = cleft.crest_line[(outward @ cleft.crest_line.T).argmax(1)]
    ring = gaussian_filter1d(hull, 3.5, axis=0, mode="wrap")
    knots = np.arange(len(_LIP_PROFILE))
    profile = PchipInterpolator(knots, _LIP_PROFILE)(np.linspace(0, knots[-1], _ACROSS))
    if pink:
        profile[:, 2:5] = np.where(profile[:, :1] < 16, _VAULT, _GUM)
        profile[:, 5] = np.maximum(profile[:, 5], 0.7)
    oval = (ring.min(0) + ring.max(0)) / 2 + outward * (np.ptp(ring, axis=0) / 2 + [6, 2])
    to_oval = np.clip((profile[:, :1] - 6.5) / 9, 0, 1)
    places = ring[:, None] + to_oval * (oval - ring)[:, None] + outward[:, None] * (profile[:, :1] + 0.8)
    profiles = np.tile(profile, (_AROUND, 1))
    return Mesh(
        np.column_stack([places.reshape(-1, 2), profiles[:, 1]]),
        ring_faces(_AROUND, _ACROSS),
        {"colour": profiles[:, 2:5].astype(np.uint8), "wetness": profiles[:, 5], "mobility": profiles[:, 6]},
    )
