"""The plan of an infant's cleft upper jaw: where its segments, the cleft and the vomer lie.

Millimetres. +x is the patient's left, +y anterior and +z occlusal: LPS turned half a turn about x.
Seen from the tongue with the front teeth's place at the top, the patient's left is on the right.
Crests lie near z = 0. One-sided clefts are planned on the left.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

CleftKind = Literal["left", "right", "bilateral", "palate"]

_TUBEROSITY = -8  # degrees along the arch, where 0 is the patient's left and 90 the midline in front
_FAR_BACK = -60.0


@dataclass(frozen=True)
class CleftSizes:
    width: float  # between the crests, at the back
    depth: float  # from the tuberosities to the front of the arch
    vault: float  # of the shelves, below the crests
    cleft_width: float  # between the shelves, at the back
    gap: float  # in the alveolar ridge
    ridge_radius: float


@dataclass(frozen=True)
class CleftForm:
    """How a cleft departs from the textbook's complete one, which the defaults describe."""

    open_palate: bool = True  # otherwise only the alveolar ridge is cleft
    greater_end: float = 68  # degrees along the arch
    droop: float = 0  # of the segments' ends at the cleft, and of the premaxilla
    aside: float = 0  # of a one-sided cleft from the midline, at the back
    vomer_lift: float = 0
    vomer_girth: float = 1
    vomer_bend: float = 0
    front_floor: float = 13  # of the nose, below the crests
    back_floor: float = 10  # of the nose, below the shelves
    shoulder: float = 2.6  # where the shelves leave the ridge, below the crests
    sulcus: float = 10
    cheek: float = 0  # how far the lip and cheek rise again beyond the sulcus
    lumps: float = 0


TEXTBOOK = CleftForm()


@dataclass(frozen=True, eq=False)
class ArchPlan:
    """Each part is a tube: rows of x, y, z and radius along its axis."""

    segments: list[np.ndarray]  # in order from the left tuberosity to the right one
    openings: list[np.ndarray]  # seen from the tongue, so z is unused
    vomer: np.ndarray

    @property
    def crest_line(self) -> np.ndarray:
        return np.concatenate(self.segments)[:, :2]


def draw_sizes(rng: np.random.Generator, months: float = 0) -> CleftSizes:
    """A newborn's sizes. By 14 months the arch has grown by a quarter, and the cleft has narrowed."""
    growth, narrowing = 1 + 0.25 * np.sqrt(months / 14), 1 - 0.4 * months / 14
    width = rng.uniform(28, 36)
    return CleftSizes(
        width=width * growth,
        depth=rng.uniform(21, 31) * growth,
        vault=rng.uniform(6, 15) * growth,
        cleft_width=rng.uniform(11, min(19, width - 15)) * narrowing,
        gap=rng.uniform(2, 12) * narrowing,
        ridge_radius=rng.uniform(3.2, 4.0) * growth,
    )


def draw_variant(rng: np.random.Generator, months: float = 0) -> tuple[CleftSizes, CleftForm]:
    """Far more varied than `draw_sizes`: broad gum pads, narrow or incomplete clefts, shallow impressions."""
    usual, open_palate = draw_sizes(rng, months), bool(rng.random() < 0.78)
    sizes = replace(
        usual,
        vault=usual.vault * rng.uniform(0.6, 1),
        cleft_width=usual.cleft_width * min(rng.uniform(0.35, 1.9), 1.15),
        gap=usual.gap * (rng.uniform(0.2, 1.4) if open_palate else rng.uniform(0.1, 0.7)),
        ridge_radius=usual.ridge_radius * rng.uniform(0.9, 1.45),
    )
    sulcus = rng.uniform(3, 11)
    return sizes, CleftForm(
        open_palate=open_palate,
        greater_end=rng.uniform(58, 80 + 2 * sizes.gap),
        droop=max(rng.uniform(-2, 4), 0),
        aside=rng.uniform(0, 0.55) * max(16 - sizes.cleft_width, 0),
        vomer_lift=rng.uniform(-3.5, 3),
        vomer_girth=rng.uniform(0.7, 1.6),
        vomer_bend=rng.normal(0, 1.5),
        front_floor=rng.uniform(5, 16),
        back_floor=rng.uniform(4, 12),
        shoulder=rng.uniform(0.8, 3.5),
        sulcus=sulcus,
        cheek=max(rng.uniform(-0.5, 1), 0) * sulcus,
        lumps=rng.uniform(0, 0.4),
    )


def plan_arch(
    kind: CleftKind, sizes: CleftSizes, rng: np.random.Generator, form: CleftForm = TEXTBOOK
) -> ArchPlan:
    if kind == "palate":
        plan = _palate_only(sizes, rng)
    else:
        plan = (_bilateral if kind == "bilateral" else _one_sided)(sizes, form, rng)
    vomer, openings = plan.vomer * [1, 1, 1, form.vomer_girth], plan.openings
    along = np.linspace(0, 1, len(vomer))
    vomer[:, 0] += form.vomer_bend * np.sin(np.pi * along**0.7)
    vomer[:, 2] = np.minimum(vomer[:, 2] + form.vomer_lift, -vomer[:, 3] - 2)
    if kind != "palate" and not form.open_palate:
        vomer[:, 2] -= 20
        openings = [_through_the_ridge(opening) for opening in openings]
    return ArchPlan(plan.segments, openings, vomer)


def _through_the_ridge(opening: np.ndarray) -> np.ndarray:
    """Only the front of an opening, tapering to a point behind the ridge."""
    from_front = np.linalg.norm(opening[:, :2] - opening[-1, :2], axis=1)
    radius = np.minimum(opening[:, 3], 0.45 * (20 - from_front))
    return np.column_stack([opening[:, :3], radius])[radius > 0]


def _drooping(segment: np.ndarray, droop: float) -> np.ndarray:
    """With its last end sunk towards the nose."""
    from_end = np.linalg.norm(segment[:, :2] - segment[-1, :2], axis=1)
    return segment - np.outer(droop * np.exp(-((from_end / 9) ** 2)), [0, 0, 1, 0])


def _one_sided(sizes: CleftSizes, form: CleftForm, rng: np.random.Generator) -> ArchPlan:
    """The tongue and the divided lip swing the greater segment forwards and away from the cleft."""
    greater = _ridge(sizes, 180 - _TUBEROSITY, form.greater_end, rng)
    greater = _turned(greater, rng.uniform(0.7, 1.3) * sizes.gap + 2)
    lesser = _short_of(_turned(_ridge(sizes, _TUBEROSITY, 70, rng), rng.uniform(-3, 7)), greater, sizes.gap)
    back, half = -sizes.depth / 2, sizes.cleft_width / 2
    exit_ = _exit(lesser[-1], greater[-1], sizes.gap)
    middle = [
        0.4 * exit_[0][0] + form.aside / 2,
        0.5 * (back + exit_[0][1]),
        0,
        0.6 * half + 0.3 * exit_[0][3],
    ]
    opening = _tube([[form.aside, _FAR_BACK, 0, half], [form.aside, back, 0, half], middle, *exit_])
    # The septum is joined to the greater segment's shelf, and bulges into the cleft.
    top = -sizes.vault - 3
    vomer = _tube(
        [
            [form.aside - 0.1 * half, back - 12, top - 6, 1.2],
            [form.aside - 0.2 * half, back, top - 1, 2],
            [middle[0] - 0.6 * middle[3], middle[1], top, 2.8],
            [greater[-1, 0] - 1, greater[-1, 1] - 3, -9, 2.8],
        ]
    )
    segments = [_drooping(lesser, form.droop / 2), _drooping(greater, form.droop)[::-1]]
    return ArchPlan(segments, [opening], vomer)


def _bilateral(sizes: CleftSizes, form: CleftForm, rng: np.random.Generator) -> ArchPlan:
    """The premaxilla juts forwards on the vomer, often twisted."""
    radius, back, half = sizes.ridge_radius, -sizes.depth / 2, sizes.cleft_width / 2
    x, y = rng.uniform(-3, 3), sizes.depth / 2 + rng.uniform(0, 4)
    bow = _tube([[4, -1, -radius, radius], [0, 0, -radius, 1.3 * radius], [-4, -1, -radius, radius]])
    premaxilla = _turned(bow, rng.uniform(-20, 20))
    premaxilla[:, :2] += [x, y] - premaxilla[:, :2].mean(0)
    gaps = sizes.gap * rng.uniform(0.5, 1, 2)
    left = _turned(_ridge(sizes, _TUBEROSITY, 58, rng), rng.uniform(-3, 7))
    right = _turned(_ridge(sizes, 180 - _TUBEROSITY, 122, rng), rng.uniform(-7, 3))
    left, right = _short_of(left, premaxilla, gaps[0]), _short_of(right, premaxilla, gaps[1])
    trunk = [[0, _FAR_BACK, 0, half], [0, back, 0, half], [x / 2, 0, 0, 0.85 * half]]
    openings = [
        _tube([*trunk, *_exit(left[-1], premaxilla[0], gaps[0])]),
        _tube([*trunk, *_exit(premaxilla[-1], right[-1], gaps[1])]),
    ]
    top = -sizes.vault - 1
    vomer = _tube(
        [
            [0, back - 12, top - 7, 1],
            [0, back, top - 1, 1.6],
            [x / 2, y / 3, 0.8 * top, 2.3],
            [x, y - 2, -7, 3.2],
        ]
    )
    premaxilla[:, 2] -= form.droop / 2
    segments = [_drooping(left, form.droop), premaxilla, _drooping(right, form.droop)[::-1]]
    return ArchPlan(segments, openings, vomer)


def _palate_only(sizes: CleftSizes, rng: np.random.Generator) -> ArchPlan:
    """A whole ridge, and a U-shaped cleft that ends behind the incisive papilla."""
    back, half = -sizes.depth / 2, sizes.cleft_width / 2
    front = back + rng.uniform(0.15, 0.5) * sizes.depth
    opening = _tube([[0, _FAR_BACK, 0, half], [0, back - 3, 0, half], [0, front, 0, 0.55 * half]])
    top = -sizes.vault - 4
    vomer = _tube([[0, back - 12, top - 5, 1], [0, back, top - 1, 1.3], [0, front + 3, top, 1.6]])
    return ArchPlan([_ridge(sizes, _TUBEROSITY, 180 - _TUBEROSITY, rng)], [opening], vomer)


def _ridge(sizes: CleftSizes, start: float, end: float, rng: np.random.Generator) -> np.ndarray:
    """Part of the alveolar ridge, between two angles along the arch."""
    degrees = np.linspace(start, end, round(abs(end - start)))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    from_back = 90 - abs(degrees - 90)
    # The gum pad swells over each tooth germ, and dips at the lateral sulcus behind the canine.
    swelling = 0.05 * np.sin(degrees / rng.uniform(3, 4.5) + rng.uniform(0, 7))
    sulcus = rng.uniform(0.06, 0.16) * np.exp(-(((from_back - rng.uniform(34, 42)) / 3) ** 2))
    radius = sizes.ridge_radius * (1 + swelling - sulcus + 0.12 * np.exp(-(((from_back - 15) / 15) ** 2)))
    z = -sizes.ridge_radius - rng.uniform(2, 3.5) * np.exp(-(from_back - _TUBEROSITY) / 12)
    x = sizes.width / 2 * np.sign(cos) * abs(cos) ** rng.uniform(0.8, 1)
    return np.column_stack([x, sizes.depth * (sin - 0.5), z, radius])


def _turned(tube: np.ndarray, degrees: float) -> np.ndarray:
    """Turned about its first point, anticlockwise as seen from the tongue."""
    place = tube[:, 0] + 1j * tube[:, 1]
    place = place[0] + (place - place[0]) * np.exp(1j * np.radians(degrees))
    return np.column_stack([place.real, place.imag, tube[:, 2:]])


def _short_of(segment: np.ndarray, other: np.ndarray, gap: float) -> np.ndarray:
    """The segment up to where it comes within `gap` of the other, but at least its back half."""
    between = np.linalg.norm(segment[:, None, :2] - other[:, :2], axis=2) - segment[:, 3:] - other[:, 3]
    return segment[: max(np.count_nonzero(between.min(1) >= gap), len(segment) // 2)]


def _exit(first: np.ndarray, second: np.ndarray, gap: float) -> list[list[float]]:
    """The opening's way out of the arch, between two segments' ends that are given in the arch's order."""
    middle, along = (first[:2] + second[:2]) / 2, second[:2] - first[:2]
    outward = np.array([along[1], -along[0]]) / np.linalg.norm(along)
    return [[*middle, 0, gap / 2 + 1.5], [*(middle + 12 * outward), 0, gap / 2 + 2.5]]


def _tube(knots: list[list[float]]) -> np.ndarray:
    """A smooth tube guided by the knots (Chaikin's corner cutting)."""
    tube = np.array(knots, float)
    for _ in range(6):
        cuts = np.stack([0.75 * tube[:-1] + 0.25 * tube[1:], 0.25 * tube[:-1] + 0.75 * tube[1:]], axis=1)
        tube = np.concatenate([tube[:1], cuts.reshape(-1, 4), tube[-1:]])
    return tube
