"""A first, rough surface: depth maps by trying many depths at each pixel, merged in a volume. Loads torch."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy.ndimage import map_coordinates
from skimage.measure import marching_cubes

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import with_faces
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.flow import spread
from toothstudio.palate.pictures import Pictures, stacked
from toothstudio.palate.scene import View
from toothstudio.palate.texture import STRIDE, blur

_LAYERS = np.arange(-2.4, 6.1, 0.4, dtype=np.float32)
"""Behind the surface through the sparse points, which miss the floor of a cleft more often than a crest."""
_VOXEL = 0.42
_BAND = 1.5
"""How far behind a depth map the tissue is taken to be solid."""


def swept_depth(own: View, patterns: Pictures, depth: np.ndarray) -> np.ndarray:
    """On a view's grid: the depth at which the patterns agree best, its slant's cosine, and its weight."""
    inside = own.keyframe.inner_nodes
    start = patterns.tensor(own.lift(depth)[inside])
    rays = patterns.tensor(own.lift(depth + 1)[inside]) - start
    sums = []
    for offset in _LAYERS.tolist():
        (pattern,) = patterns.at(patterns.project(start + offset * rays)[0])
        sums.append(torch.stack([pattern.sum(0).square(), pattern.square().sum(0)], 1))
    maps = np.zeros((len(_LAYERS), *inside.shape, 2), np.float32)
    maps[:, inside] = torch.stack(sums).cpu().numpy()
    together, apart = np.moveaxis(np.array([blur(each, 2.0) for each in maps]), 3, 0) / len(patterns.layers)
    # Where no layer stands out, the nearest to the given depth wins.
    merit = (together - apart) / len(patterns.layers) / (apart + 0.1) - 0.007 * np.abs(_LAYERS)[:, None, None]
    best, agreement = cv2.medianBlur(_LAYERS[merit.argmax(0)], 5), np.maximum(merit.max(0), 0.01)
    depth = spread(depth + best, agreement**2 * inside, 1.0)
    facing = np.maximum((own.normals(depth) * unit_vectors(own.centre - own.lift(depth))).sum(2), 0.1)
    return np.dstack([depth, facing, agreement * facing**2 * inside])


def merged(views: Sequence[View], maps: Sequence[np.ndarray], device: torch.device) -> Mesh:
    """The surface that lies, on average, as far before the depth maps as behind them."""
    points = np.concatenate([v.lift(m[..., 0])[m[..., 2] > 0] for v, m in zip(views, maps, strict=True)])
    low, high = np.quantile(points[::7], [0.001, 0.999], axis=0) + np.array([[-_BAND], [_BAND]])
    depths = stacked(views, lambda place: cv2.split(maps[place]), STRIDE, device)
    axes = [depths.tensor(np.arange(start, end, _VOXEL)) for start, end in zip(low, high, strict=True)]
    sums = []
    for voxels in torch.cartesian_prod(*axes).split(20_000):
        places, depth = depths.project(voxels)
        surface, facing, weight = depths.at(places)
        ahead = (surface - depth) * facing
        weight = weight * (ahead > -_BAND * facing.sqrt())
        sums.append(torch.stack([(weight * ahead.clamp(max=_BAND)).sum(0), weight.sum(0)]))
    total, mass = torch.cat(sums, 1).unflatten(1, [len(axis) for axis in axes]).cpu().numpy()
    known = mass > 1e-3
    vertices, faces, _, _ = marching_cubes(np.where(known, total / (mass + 1e-9), -_BAND), 0)
    between_known = map_coordinates(known.astype(np.float32), vertices.T, order=1) > 0.999
    return with_faces(Mesh(low + _VOXEL * vertices, faces), faces[between_known[faces].all(1)])
