"""The shapes that the palate prior learns from, as points in its frame."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from toothstudio.geometry.pieces import area_vectors
from toothstudio.geometry.vectors import dot, interpolated, lengths_along, unit_vectors
from toothstudio.palate.arch import inside_arch
from toothstudio.palate.prior_network import ARCH_RADIUS, CREST_POINTS, KINDS, RELIEF_POINTS
from toothstudio.training.cleft import make_cleft, waves
from toothstudio.training.cleft_arch import TEXTBOOK, CleftKind, draw_sizes, draw_variant
from toothstudio.training.palate_data import Palate

TRAINING_SHAPES = 840
"""Seeds from here up are never trained on."""
_KIND_CYCLE: tuple[CleftKind, ...] = ("left", "bilateral", "right", "palate", "left", "bilateral", "right")
_SAMPLES = 4000
_MARGIN = 10

Example = dict[str, np.ndarray]


def varied_cleft(seed: int, voxel_mm: float = 0.7) -> Palate:
    """A cleft of any form, from birth to 14 months, smoothly distorted."""
    rng = np.random.default_rng([seed, 1])
    kind = _KIND_CYCLE[seed % len(_KIND_CYCLE)]
    months = 14 * rng.random() ** 2
    sizes, form = draw_variant(rng, months) if rng.random() < 0.88 else (draw_sizes(rng, months), TEXTBOOK)
    cleft = make_cleft(kind, seed, sizes, voxel_mm, form)
    points = np.concatenate([cleft.tissue.vertices, *cleft.crests])
    x, y, z = points.T
    # Arches are oval to triangular, short or long, and their tuberosities often turn inwards.
    taper, curl, arching = rng.uniform([-0.004, -0.1, -0.002], [0.01, 0.25, 0.006])
    narrowing = taper * y + max(curl, 0) * np.tanh(np.minimum(y + 2, 0) ** 2 / 300)
    length, height = rng.uniform([0.75, 0.75], [1.05, 1.15])
    bent = np.column_stack([x * (1 - narrowing), length * y, height * z - arching * y**2])
    bent += np.column_stack([waves(points, 45, rng) for _ in range(3)]) * rng.random() * [1.2, 1.2, 0.7]
    vertices, crest = np.split(bent, [len(cleft.tissue.vertices)])
    return Palate(replace(cleft.tissue, vertices=vertices), crest, kind)


def example(palate: Palate, rng: np.random.Generator) -> Example:
    """What training needs of one shape. Its mesh may be open, and of any size.

    Rows of "seen" are x, y, z and the distance inside the arch; of "samples", x, y, z and the signed
    distance; of "crest", x, y, z and 1 on a ridge or 0 in a gap. "kind" is -1 if it is not known.
    """
    mesh, line = palate.mesh, palate.crest
    along = lengths_along(line)
    crest = interpolated(line, along, np.linspace(0, along[-1], CREST_POINTS))
    on_ridge = KDTree(line).query(crest)[0] < 0.015 * along[-1]
    middle, factor = crest.mean(0), ARCH_RADIUS / np.sqrt(crest[:, :2].var(0).sum())
    crest = (crest - middle) * factor
    centres, vectors = (mesh.vertices[mesh.faces].mean(1) - middle) * factor, area_vectors(mesh)
    normals, areas = unit_vectors(vectors), np.linalg.norm(vectors, axis=1)

    upper = np.flatnonzero((normals[:, 2] > -0.6) & (centres[:, 1] > crest[:, 1].min() - _MARGIN))
    inside = inside_arch(crest[::2, :2], centres[upper, :2])
    upper, inside = upper[inside > -_MARGIN], inside[inside > -_MARGIN]
    cells = np.unique(np.floor(centres[upper, :2]) @ [1, 1000], return_inverse=True)[1]
    tops = np.full(cells.max() + 1, -np.inf)
    np.maximum.at(tops, cells, centres[upper, 2])
    showing = np.maximum(normals[upper, 2] + 0.2, 0) * (centres[upper, 2] > tops[cells] - 3)

    def drawn(count: int, weights: np.ndarray) -> np.ndarray:
        return rng.choice(len(upper), count, p=weights * areas[upper] / (weights @ areas[upper]))

    seen = drawn(RELIEF_POINTS, showing)
    on_gum = np.exp(-((inside / 6) ** 2)) * (centres[upper, 2] > -6)
    # Samples crowded closer than the decoder can place the surface would teach it a flat field there.
    spread = rng.choice([1.2, 3], (_SAMPLES, 1), p=[0.8, 0.2])
    places = centres[upper[drawn(_SAMPLES, 0.4 + showing + on_gum)]] + spread * rng.normal(size=(_SAMPLES, 3))
    reach, nearest = KDTree(centres, balanced_tree=False, compact_nodes=False).query(places)
    height = dot(places - centres[nearest], normals[nearest])
    distance = np.copysign(np.maximum(abs(height), reach - 0.4), height)
    return {
        "seen": np.column_stack([centres[upper[seen]], inside[seen]]),
        "samples": np.column_stack([places, distance]),
        "crest": np.column_stack([crest, on_ridge]),
        "kind": np.array(KINDS.index(palate.kind) if palate.kind in KINDS else -1),
    }
