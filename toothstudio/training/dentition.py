"""A random patient's teeth: which there are, their sizes, and where they stand.

Coordinates are LPS, with the bite at z = 0 and the lower incisors at y = 0.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from toothstudio.teeth.anatomy import CROWN_WIDTH_MM, PRIMARY, arch_curve

ARC_MM = np.arange(-115.0, 115.5, 1.0)
"""Where an arch is sampled, from the right ramus to the left."""

_LENGTH_MM = {
    "upper": (23.0, 22.0, 26.0, 21.0, 21.0, 20.5, 20.0, 17.5),
    "lower": (20.5, 22.0, 25.0, 22.0, 22.0, 21.0, 20.0, 17.5),
}
# Degrees by which the root leans towards the tongue, and backwards along the arch.
_LINGUAL_LEAN = {"upper": (28, 26, 18, 6, 5, 6, 9, 12), "lower": (24, 21, 13, 2, -6, -13, -18, -22)}
_DISTAL_LEAN = {"upper": (2, 5, 9, 4, 3, 1, -4, -8), "lower": (0, 2, 5, 4, 7, 11, 16, 20)}
_PRIMARY_SHAPE = (1, 2, 3, 7, 6)

State = Literal["tooth", "implant", "pontic", "socket"]


@dataclass(frozen=True)
class Placement:
    """One tooth, or what stands in for one."""

    jaw: str
    left: bool
    position: int
    shape: int
    """The position whose source tooth it is shaped after."""
    tip: np.ndarray
    frame: np.ndarray
    """Columns: distal, buccal, rootward."""
    width: float
    length: float
    state: State = "tooth"
    formed: float = 1.0
    """The share of its length that has grown, or is left after resorption."""
    buried: bool = False


@dataclass(frozen=True)
class Arch:
    """One jaw's course. Each array follows `ARC_MM`."""

    jaw: str
    points: np.ndarray
    bite_height: np.ndarray
    lean: np.ndarray
    """The roots' lingual shift for each mm of depth."""
    crest_depth: np.ndarray
    """From the bite to the bone."""
    end_mm: float
    """Where the last molar's place ends."""

    @property
    def rootward(self) -> int:
        return 1 if self.jaw == "upper" else -1


@dataclass(frozen=True)
class Dentition:
    arches: list[Arch]
    placements: list[Placement]
    size: float


def random_dentition(rng: np.random.Generator, healthy: bool = False) -> Dentition:
    """A `healthy` one has a full, even set of 28 teeth."""
    size = rng.uniform(0.9, 1.1)
    bend, heading = rng.uniform(12, 22) * size, rng.uniform(1.2, 1.45)
    opening = rng.uniform(-0.3, 0.4) if rng.random() < 0.55 else rng.uniform(1, 10)
    spee = rng.uniform(0, 6) * (np.minimum(np.abs(ARC_MM), 70) / 60) ** 3
    front = np.exp(-((ARC_MM / 24) ** 2))
    child = not healthy and rng.random() < 0.1
    arches, placements = [], []
    for jaw in ("upper", "lower"):
        if jaw == "upper":
            overjet = rng.uniform(1.5, 4) if healthy or rng.random() < 0.7 else rng.uniform(-3, 8)
            points = arch_curve(ARC_MM, bend + rng.uniform(3, 6.5), heading + rng.uniform(0.02, 0.12))
            points += [rng.normal(0, 0.8), -overjet]
            height = spee - 0.8 - front * rng.uniform(-0.5, 2.5)
        else:
            points = arch_curve(ARC_MM, bend, heading)
            height = spee + 0.6 - opening * (0.65 + 0.35 * front)
        arch, teeth = _populate(rng, jaw, points, height, size, child, healthy)
        arches.append(arch)
        placements += teeth
    return Dentition(arches, placements, size)


def _populate(
    rng: np.random.Generator,
    jaw: str,
    points: np.ndarray,
    height: np.ndarray,
    size: float,
    child: bool,
    healthy: bool,
) -> tuple[Arch, list[Placement]]:
    widths = np.array(CROWN_WIDTH_MM[jaw]) * size * rng.normal(1, 0.035, 8)
    lengths = np.array(_LENGTH_MM[jaw]) * size**0.5 * rng.normal(1, 0.07) * rng.normal(1, 0.04, 8)
    leans = np.array(_LINGUAL_LEAN[jaw]) + rng.normal(0, 8) * np.linspace(1.2, 0, 8) + rng.normal(0, 3)
    middles = np.cumsum(widths) - widths / 2
    lean = np.tan(np.radians(np.interp(np.abs(ARC_MM), middles, leans)))
    crest = np.interp(np.abs(ARC_MM), [10, 50], [10.0, 7.8]) + rng.uniform(-0.5, 1.5) + rng.exponential(0.6)
    arch = Arch(jaw, points, height, lean, crest, widths.sum())
    disorder = 0.4 if healthy else rng.choice([0.5, 1.0, 2.2], p=[0.4, 0.4, 0.2])
    loss = 0.0 if healthy else rng.choice([0, 0.1, 0.3, 0.65, 1], p=[0.33, 0.35, 0.2, 0.08, 0.04])
    spacing = 0.0 if healthy else rng.choice([-0.15, 0.0, 0.7], p=[0.55, 0.35, 0.1])
    extracted = rng.choice([4, 4, 5]) if not healthy and rng.random() < 0.1 else 0
    placements = []
    for side in (-1, 1):
        arc, drift = rng.uniform(0, 0.2) + max(spacing, 0), 0.0
        last = 7 if healthy else rng.choice([5, 6, 7, 8], p=[0.03, 0.1, 0.42, 0.45])
        for position, width, length in zip(range(1, 9), widths, lengths, strict=True):
            if position == extracted:
                continue
            absent = position > last or rng.random() < loss * (1.3 if position > 3 else 0.6) or loss == 1
            state: State = "tooth"
            if absent and (position > last or rng.random() < 0.7):
                gap = width * (1.0 if rng.random() < 0.5 else rng.uniform(0.25, 1))
                crest += rng.uniform(0.5, 4) * np.exp(-(((ARC_MM - side * (arc + gap / 2)) / 7) ** 2))
                arc, drift = arc + gap, 28 * (1 - gap / width)
                continue
            if absent:
                state = rng.choice(["implant", "pontic", "socket"], p=[0.45, 0.3, 0.25])
            tilt = np.array([leans[position - 1], _DISTAL_LEAN[jaw][position - 1] + drift, 0])
            tilt += disorder * rng.normal(0, [3.5, 3.5, 7])
            shift = disorder * rng.normal(0, [0.6, 0.25])
            tip, frame = _pose(arch, side * (arc + width / 2), tilt, *shift)
            length *= rng.normal(1, 0.03)
            tooth = Placement(jaw, side > 0, position, position, tip, frame, width, length, state)
            placements += [tooth] if healthy or absent else _developed(rng, tooth, child)
            arc, drift = arc + width + spacing + rng.normal(0, 0.1), drift / 2
    return arch, placements


def _pose(
    arch: Arch, arc: float, tilt: np.ndarray, buccal_mm: float, sunk_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    def at(arc: float) -> np.ndarray:
        return np.array([np.interp(arc, ARC_MM, values) for values in (*arch.points.T, arch.bite_height)])

    side = np.sign(arc)
    distal = (at(arc + side) - at(arc - side)) * [1, 1, 0]
    distal /= np.linalg.norm(distal)
    buccal = side * np.array([distal[1], -distal[0], 0])
    upright = np.stack([distal, buccal, [0, 0, arch.rootward]], 1)
    frame = upright @ Rotation.from_euler("XYZ", tilt, degrees=True).as_matrix()
    # Teeth tip about their contact points, so that leaning keeps the crowns in a row.
    tip = at(arc) + upright @ [0, buccal_mm, sunk_mm]
    return tip - 2.5 * distal * (frame[:, 2] @ distal), frame


def _developed(rng: np.random.Generator, tooth: Placement, child: bool) -> list[Placement]:
    """The tooth as it stands at the patient's age, with the primary tooth above it if there is one."""

    def buried(depth: float, formed: float, tilt: np.ndarray) -> Placement:
        frame = tooth.frame @ Rotation.from_euler("XYZ", tilt, degrees=True).as_matrix()
        tip = tooth.tip + (depth + 4) * tooth.frame[:, 2] - 4 * frame[:, 2]
        return replace(tooth, tip=tip, frame=frame, formed=formed, buried=True)

    if child and tooth.position in (3, 4, 5):
        primary = replace(
            tooth,
            position=PRIMARY,
            shape=_PRIMARY_SHAPE[tooth.position - 1],
            width=tooth.width * (0.9, 1.08, 1.25)[tooth.position - 3],
            length=rng.uniform(13, 16),
            formed=rng.uniform(0.6, 0.9),
        )
        depth = primary.length * primary.formed + rng.uniform(-1.5, 1)
        return [primary, buried(depth, rng.uniform(0.4, 0.65), rng.normal(0, 7, 3))]
    if child and tooth.position >= 7:
        germ = buried(rng.uniform(6, 11), rng.uniform(0.35, 0.6), rng.normal(0, 10, 3))
        return [germ] if tooth.position == 7 else []
    if tooth.position == 8 and rng.random() < 0.5:
        tipped = rng.uniform(-15, 70) if tooth.jaw == "lower" else rng.uniform(-35, 25)
        tilt = np.array([rng.normal(0, 14), tipped, rng.normal(0, 20)])
        return [buried(rng.uniform(2, 9), min(1.0, rng.uniform(0.4, 1.6)), tilt)]
    if tooth.position in (3, 5) and rng.random() < 0.02:
        return [buried(rng.uniform(8, 14), 1.0, rng.normal(0, 20, 3))]
    shortened = child or rng.random() < 0.06
    return [replace(tooth, formed=rng.uniform(0.75, 0.95)) if shortened else tooth]
