"""Seeded three-dimensional cleft palates, in the frame that `cleft_arch` describes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import largest_piece, with_faces
from toothstudio.training.cleft_arch import ArchPlan, CleftKind, CleftSizes, draw_sizes, plan_arch

_MARGIN_MM = 15
_PALATE_MARGIN_MM = 7
_SULCUS_Z = -10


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


def demo_cleft() -> Cleft:
    """The true shape behind the bundled demo clip."""
    sizes = CleftSizes(width=33, depth=26, vault=9, cleft_width=13, gap=7, ridge_radius=3.7)
    return make_cleft("left", seed=1, sizes=sizes)


def make_cleft(kind: CleftKind, seed: int, sizes: CleftSizes | None = None, voxel_mm: float = 0.4) -> Cleft:
    """A cleft of the given sizes, by default a random newborn's."""
    rng = np.random.default_rng(seed)
    sizes = sizes or draw_sizes(rng)
    plan = plan_arch(kind, sizes, rng)
    lower = np.append(plan.crest_line.min(0) - _MARGIN_MM, -sizes.vault - 15)
    upper = np.append(plan.crest_line.max(0) + _MARGIN_MM, 4)
    x, y, z = (np.arange(low, high, voxel_mm) for low, high in zip(lower, upper, strict=True))
    ground = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)

    field = _tissue_field(plan, sizes, ground, z.astype(np.float32), rng)
    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1])
    affine[:3, 3] = lower
    tissue = largest_piece(isosurface(ndimage.gaussian_filter(field, 0.3 / voxel_mm), affine))

    points = tissue.vertices
    wanted = (
        (_inside_arch(plan, points[:, :2]) > -_PALATE_MARGIN_MM)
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
    return Cleft(kind, sizes, tissue, palate, ridge * side, plan.crest_line * side[:2], pearls)


def _tissue_field(
    plan: ArchPlan, sizes: CleftSizes, ground: np.ndarray, z: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Approximate signed distance, negative in tissue, above each point of `ground` at each `z`."""
    voxel_mm = float(z[1] - z[0])
    height = _uncleft_height(plan, sizes, ground, voxel_mm, rng)
    slope = np.sqrt(1 + np.square(np.gradient(height, voxel_mm)).sum(0))
    below = _column(height) - z
    field = -below / _column(slope)

    # The nasal cavity widens behind the shelves, so their edges overhang.
    openings = [_beside(opening, ground) for opening in plan.openings]
    edge = np.min([distance - radius for distance, _, radius in openings], axis=0)
    edge += 0.45 * _waves(ground, 9, rng)
    behind = _column(_smoothstep(-ground[..., 1] / 10 + 0.8))
    cavity = _column(edge) - rng.uniform(1.5, 3) * behind * _smoothstep((below - 3) / 4)
    floor = -13 - behind * (sizes.vault - 3) + _column(0.5 * _waves(ground, 10, rng))
    field = -_blend(-field, -_blend(-cavity, z - floor, 3), 3)

    turbinate = plan.openings[0] + [0.75 * sizes.cleft_width / 2, 0, -sizes.vault - 8, 0]
    turbinate = turbinate[turbinate[:, 1] < -2]
    turbinate[:, 3] = 2.8
    turbinates = [turbinate] if len(plan.segments) == 2 else [turbinate, turbinate * [-1, 1, 1, 1]]
    for tube in [plan.vomer, *turbinates]:
        field = _blend(field, _wall(tube, ground, z, undercut=0.2), 1.5)
    for segment in plan.segments:
        field = _blend(field, _wall(segment, ground, z, undercut=rng.uniform(0.3, 0.9)), 2.4)
    return field + _column(0.12 * _waves(ground, 6, rng))


def _uncleft_height(
    plan: ArchPlan, sizes: CleftSizes, ground: np.ndarray, voxel_mm: float, rng: np.random.Generator
) -> np.ndarray:
    """The vault with its rugae inside the arch, and the sulcus outside it."""
    inside = ndimage.gaussian_filter(_inside_arch(plan, ground), 1 / voxel_mm)
    x, y = ground[..., 0], ground[..., 1]
    soft_palate = _smoothstep((plan.crest_line[:, 1].min() - y + 2) / 8)
    rim = -2.6 - 3 * soft_palate
    vault = _smoothstep(inside / (0.38 * sizes.width)) * (-sizes.vault - rim)
    sulcus = _smoothstep(-inside / 5) * (_SULCUS_Z - rim)
    folds = np.sin((y + 0.35 * abs(x) + 0.9 * _waves(ground, 7, rng)) * 2 * np.pi / rng.uniform(2.8, 3.6))
    rugae = 0.4 * folds * _smoothstep((inside - 3) / 2) * _smoothstep((y + 5) / 6)
    groove = 0.5 * np.exp(-(((inside - sizes.ridge_radius - 0.4) / 0.8) ** 2)) * (1 - soft_palate)
    return rim + vault + sulcus + rugae - groove


def _inside_arch(plan: ArchPlan, places: np.ndarray) -> np.ndarray:
    """How far each x, y lies inside the line of the crests, which is open at the back."""
    line = plan.crest_line
    corners = np.concatenate([line[:1] - [0, 40], line, line[-1:] - [0, 40]])
    along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    outline = np.column_stack([np.interp(np.arange(0, along[-1], 0.5), along, axis) for axis in corners.T])
    inside = points_in_poly(places.reshape(-1, 2), corners).reshape(places.shape[:-1])
    return np.where(inside, 1, -1) * KDTree(outline).query(places)[0]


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


def _waves(ground: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit size that does not depend on the grid."""
    phases = ground @ rng.normal(0, 4.5 / wavelength, (2, 12)) + rng.uniform(0, 2 * np.pi, 12)
    return np.sin(phases).sum(-1) / np.sqrt(6)


def _blend(first: np.ndarray, second: np.ndarray, fillet: float) -> np.ndarray:
    """The union of two signed distances, with a rounded seam."""
    return np.minimum(first, second) - np.maximum(fillet - abs(first - second), 0) ** 2 / (4 * fillet)


def _smoothstep(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[..., None]
