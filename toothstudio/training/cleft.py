"""Seeded three-dimensional cleft palates, in the frame that `cleft_arch` describes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import largest_piece, with_faces
from toothstudio.palate.arch import inside_arch
from toothstudio.training.cleft_arch import (
    TEXTBOOK,
    ArchPlan,
    CleftForm,
    CleftKind,
    CleftSizes,
    draw_sizes,
    plan_arch,
)

_MARGIN_MM = 15
_PALATE_MARGIN_MM = 7


@dataclass(frozen=True, eq=False)
class Cleft:
    """`tissue` is a closed block. `palate` is the open part of it that an impression would take."""

    kind: CleftKind
    sizes: CleftSizes
    tissue: Mesh
    palate: Mesh
    ridge: np.ndarray  # the palate's vertices on the upper part of the alveolar ridges
    crest_line: np.ndarray  # x and y along the ridges
    pearls: np.ndarray  # gingival cysts as landmarks: on the back left, front and back right of the ridge
    crests: list[np.ndarray]  # the top of each segment, from the left tuberosity to the right one


def demo_cleft() -> Cleft:
    """The true shape behind the bundled demo clip."""
    sizes = CleftSizes(width=33, depth=26, vault=9, cleft_width=13, gap=7, ridge_radius=3.7)
    return make_cleft("left", seed=1, sizes=sizes)


def make_cleft(
    kind: CleftKind,
    seed: int,
    sizes: CleftSizes | None = None,
    voxel_mm: float = 0.4,
    form: CleftForm = TEXTBOOK,
) -> Cleft:
    """A cleft of the given sizes, by default a random newborn's."""
    rng = np.random.default_rng(seed)
    sizes = sizes or draw_sizes(rng)
    plan = plan_arch(kind, sizes, rng, form)
    lower = np.append(plan.crest_line.min(0) - _MARGIN_MM, -sizes.vault - 15)
    upper = np.append(plan.crest_line.max(0) + _MARGIN_MM, 4)
    x, y, z = (np.arange(low, high, voxel_mm) for low, high in zip(lower, upper, strict=True))
    ground = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)

    field = _tissue_field(plan, sizes, form, ground, z.astype(np.float32), rng)
    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1])
    affine[:3, 3] = lower
    tissue = largest_piece(isosurface(ndimage.gaussian_filter(field, 0.3 / voxel_mm), affine))

    points = tissue.vertices
    wanted = (
        (inside_arch(plan.crest_line, points[:, :2]) > -_PALATE_MARGIN_MM)
        & (points[:, 1] > plan.crest_line[:, 1].min() - _PALATE_MARGIN_MM)
        & (points[:, 2] > lower[2] + 1)
    )
    palate = largest_piece(with_faces(tissue, tissue.faces[wanted[tissue.faces].all(1)]))
    ridge = _ridge_points(plan, palate.vertices)
    pearls = _pearl_sites(plan, ridge)

    side = np.array([-1 if kind == "right" else 1, 1, 1])
    reflection = np.diag([*side, 1])
    tissue, palate = tissue.transformed(reflection), palate.transformed(reflection)
    pearls = (pearls * side)[:: side[0]]
    tops = [np.column_stack([tube[:, :2], tube[:, 2] + tube[:, 3]]) for tube in plan.segments]
    crests = [(top * side)[:: side[0]] for top in tops][:: side[0]]
    return Cleft(kind, sizes, tissue, palate, ridge * side, plan.crest_line * side[:2], pearls, crests)


def _tissue_field(
    plan: ArchPlan,
    sizes: CleftSizes,
    form: CleftForm,
    ground: np.ndarray,
    z: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Approximate signed distance, negative in tissue, above each point of `ground` at each `z`."""
    voxel_mm = float(z[1] - z[0])
    height = _uncleft_height(plan, sizes, form, ground, voxel_mm, rng)
    slope = np.sqrt(1 + np.square(np.gradient(height, voxel_mm)).sum(0))
    below = _column(height) - z
    field = -below / _column(slope)

    # The nasal cavity widens behind the shelves, so their edges overhang.
    openings = [_beside(opening, ground) for opening in plan.openings]
    edge = np.min([distance - radius for distance, _, radius in openings], axis=0)
    edge += 0.45 * waves(ground, 9, rng)
    behind = _column(_smoothstep(-ground[..., 1] / 10 + 0.8))
    cavity = _column(edge) - rng.uniform(1.5, 3) * behind * _smoothstep((below - 3) / 4)
    floor = -form.front_floor - behind * (sizes.vault + form.back_floor - form.front_floor)
    floor += _column(0.5 * waves(ground, 10, rng))
    field = -_blend(-field, -_blend(-cavity, z - floor, 3), 3)

    turbinate = plan.openings[0] + [0.75 * sizes.cleft_width / 2, 0, 2 - sizes.vault - form.back_floor, 0]
    turbinate = turbinate[turbinate[:, 1] < -2]
    turbinate[:, 3] = 2.8
    turbinates = [turbinate] if len(plan.segments) == 2 else [turbinate, turbinate * [-1, 1, 1, 1]]
    for tube in filter(len, [plan.vomer, *turbinates]):
        field = _blend(field, _wall(tube, ground, z, undercut=0.2), 1.5)
    for segment in plan.segments:
        field = _blend(field, _wall(segment, ground, z, undercut=rng.uniform(0.3, 0.9)), 2.4)
    return field + _column(0.12 * waves(ground, 6, rng) + form.lumps * waves(ground, 9, rng))


def _uncleft_height(
    plan: ArchPlan,
    sizes: CleftSizes,
    form: CleftForm,
    ground: np.ndarray,
    voxel_mm: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The vault with its rugae inside the arch, and the sulcus outside it."""
    inside = ndimage.gaussian_filter(inside_arch(plan.crest_line, ground), 1 / voxel_mm)
    x, y = ground[..., 0], ground[..., 1]
    soft_palate = _smoothstep((plan.crest_line[:, 1].min() - y + 2) / 8)
    rim = -form.shoulder - 3 * soft_palate
    vault = _smoothstep(inside / (0.38 * sizes.width)) * (-sizes.vault - rim)
    sulcus = _smoothstep(-inside / 5) * (-form.sulcus - rim)
    sulcus += form.cheek * _smoothstep((-inside - sizes.ridge_radius - 0.5) / 3)
    folds = np.sin((y + 0.35 * abs(x) + 0.9 * waves(ground, 7, rng)) * 2 * np.pi / rng.uniform(2.8, 3.6))
    rugae = 0.4 * folds * _smoothstep((inside - 3) / 2) * _smoothstep((y + 5) / 6)
    groove = 0.5 * np.exp(-(((inside - sizes.ridge_radius - 0.4) / 0.8) ** 2)) * (1 - soft_palate)
    return rim + vault + sulcus + rugae - groove


def _beside(tube: np.ndarray, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distance to the tube's axis as seen from the tongue, and the axis's z and radius there."""
    distance, nearest = KDTree(tube[:, :2]).query(ground)
    return distance, tube[nearest, 2], tube[nearest, 3]


def _wall(tube: np.ndarray, ground: np.ndarray, z: np.ndarray, undercut: float) -> np.ndarray:
    """Signed distance to the tube, standing on a wall that is narrower by `undercut`."""
    distance, axis, radius = map(_column, _beside(tube, ground))
    return np.hypot(distance, np.maximum(z - axis, 0)) - radius + undercut * _smoothstep((axis - z) / 4)


def _ridge_points(plan: ArchPlan, vertices: np.ndarray) -> np.ndarray:
    distance, axis, radius = _beside(np.concatenate(plan.segments), vertices[:, :2])
    return vertices[(distance < radius) & (vertices[:, 2] > axis + radius / 2)]


def _pearl_sites(plan: ArchPlan, ridge: np.ndarray) -> np.ndarray:
    line = plan.crest_line
    sites = line[[15, int(line[:, 1].argmax()) + 6, -16]]
    return ridge[KDTree(ridge[:, :2]).query(sites)[1]]


def waves(ground: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit size that does not depend on the grid."""
    phases = ground @ rng.normal(0, 4.5 / wavelength, (ground.shape[-1], 12)) + rng.uniform(0, 2 * np.pi, 12)
    return np.sin(phases).sum(-1) / np.sqrt(6)


def _blend(first: np.ndarray, second: np.ndarray, fillet: float) -> np.ndarray:
    """The union of two signed distances, with a rounded seam."""
    return np.minimum(first, second) - np.maximum(fillet - abs(first - second), 0) ** 2 / (4 * fillet)


def _smoothstep(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[..., None]
