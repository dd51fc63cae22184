"""The shape prior fitted to a cloud or a mesh of an infant's palate, in any pose and of any size."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import softmax

from toothstudio.errors import InputError
from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import largest_piece, with_faces
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import dot, interpolated, lengths_along, unit_vectors
from toothstudio.palate.anatomy import PARTS, UNSURE, Landmarks
from toothstudio.palate.arch import inside_arch
from toothstudio.palate.prior_bending import EDGE, Patches, bent, distances_to, gaps_to
from toothstudio.palate.prior_network import CODE_SIZE, KINDS, ShapePrior, load_prior, similarity
from toothstudio.palate.prior_pose import Samples, automatic_pose, landmark_pose, second_look
from toothstudio.palate.prior_sheets import on_sheets

_FEWEST_POINTS, _FITTED_POINTS, _BENDING_POINTS = 200, 2500, 30_000
_TOLERANCES = np.geomspace(2, 0.5, 14)
"""At each step of the fit, the distance at which a point's pull fades."""
_EVIDENCE = 500
"""Neighbouring points miss alike, so a cloud counts as this many independent ones."""
_LIFT = 0.8
_RIDGE_WIDTH = 5
_STEEPEST = -0.4
_RECOGNISED = 2
_WORST_MISFIT = 1.2
_MOVE_SPREAD = np.array([0.02, 0.02, 0.02, 0.015, 0.5, 0.5, 0.5])
_PART_ENDS = (0.19, 0.38, 0.62, 0.81)
_THRESHOLD = 0.5
"""The paper's threshold in mm, which the prior's units are for a newborn."""


class NotAlignedError(InputError):
    def __init__(self) -> None:
        super().__init__("This was not recognised as a palate. Mark the landmarks on its gum ridges.")


@dataclass(frozen=True, eq=False)
class PriorFit:
    """All in the input's coordinates. `Anatomy` explains the fields that it shares."""

    pose: np.ndarray
    """The similarity into the prior's frame."""
    code: np.ndarray
    unbent: Mesh
    surface: Mesh
    crest: np.ndarray
    crest_part: np.ndarray
    cleft: str
    side: str
    """Given that the cleft is one-sided: "left", "right" or "unsure"."""
    misfit: float
    noise: float
    """The points' median distance from the bent surface, in the prior's frame."""

    @property
    def frame(self) -> np.ndarray:
        return unit_vectors(self.pose[:3, :3])

    def explains(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies on the bent surface, within the cloud's own noise."""
        distances = distances_to(self.surface.transformed(self.pose), transform_points(self.pose, points))
        return distances < max(_THRESHOLD, 5 * self.noise)

    def tissue(self, cloud: np.ndarray) -> np.ndarray:
        """Which points of a whole cloud lie on the bent surface, or carry on from it without a break."""
        return on_sheets(transform_points(self.pose, cloud), self.explains(cloud))


def fit_prior(
    shape: Mesh | np.ndarray,
    normals: np.ndarray | None = None,
    landmarks: Landmarks | None = None,
    models: Path | None = None,
) -> PriorFit:
    """Align the prior, fit its code and bend it. Raises `NotAlignedError` if the shape is no palate to it.

    `shape` is a mesh, with or without a base, or n × 3 points. Their `normals` help, and need only face
    away from the tissue. `landmarks`, a point for each of `LANDMARKS`, replace the automatic alignment.
    """
    points, normals = (
        Surface(shape).sample(2 * _BENDING_POINTS) if isinstance(shape, Mesh) else (shape, normals)
    )
    if len(points) < _FEWEST_POINTS:
        raise NotAlignedError
    order = np.random.default_rng(0).permutation(len(points))
    cloud = Samples(points[order], np.zeros_like(points) if normals is None else normals[order])
    prior = load_prior(models)
    pose = landmark_pose(prior, cloud, landmarks) if landmarks else automatic_pose(prior, cloud)
    upright, kinds, code = second_look(prior, cloud, pose)
    recognised, shown = upright > _RECOGNISED, cloud.facing(pose, _STEEPEST, _BENDING_POINTS)
    if not (recognised or landmarks) or len(shown) < _FEWEST_POINTS:
        raise NotAlignedError
    patches = Patches.of(shown)
    move, code = _fitted(prior, patches, code)
    pose, patches = move @ pose, replace(patches, points=transform_points(move, patches.points))
    line, on_ridge = (each.numpy() for each in prior.crest(torch.tensor(code, dtype=torch.float32)))
    unbent = _surface(prior, code, line)
    some = patches.points[:_FITTED_POINTS]
    some = some[inside_arch(line[:, :2], some[:, :2]) > -_RIDGE_WIDTH]
    if len(some) < _FEWEST_POINTS / 2 or not len(unbent.faces):
        raise NotAlignedError
    surface = bent(unbent, patches)
    misfit, noise = (float(np.median(distances_to(mesh, some))) for mesh in (unbent, surface))
    if misfit > _WORST_MISFIT:
        raise NotAlignedError
    crest, parts = _crest(surface, line, on_ridge)
    back = np.linalg.inv(pose)
    cleft, side = _cleft_and_side(kinds) if recognised else (UNSURE, UNSURE)
    return PriorFit(
        pose,
        code,
        unbent.transformed(back),
        surface.transformed(back),
        transform_points(back, crest),
        parts,
        cleft,
        side,
        misfit,
        noise,
    )


def _fitted(prior: ShapePrior, patches: Patches, first_code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Robust Gauss-Newton steps on pose and code together. Gives the move into the frame, and the code."""
    points, normals, trust = (
        each[:_FITTED_POINTS] for each in (patches.points, patches.normals, patches.trust)
    )
    line = prior.crest(torch.from_numpy(first_code))[0].numpy()
    inside = inside_arch(line[:, :2], points[:, :2])
    # The ridges matter most. Far outside them lie lips or a cast's base, which the prior does not know.
    worth = trust * (0.3 + np.exp(-((inside / _RIDGE_WIDTH) ** 2))) * np.clip((inside + 8) / 3, 0, 1)
    worth *= np.where(inside > 0, 1, abs(normals[:, 2]))
    worth *= _EVIDENCE / max(worth.sum(), _EVIDENCE)
    # Samples lie off the surface, or a field that is near zero everywhere would fit. Air is towards +z.
    lifts = _LIFT * np.resize([1, -1, 0.5, -0.5], len(points)) * normals[:, 2]
    points, heights = points + lifts[:, None] * normals, lifts * np.sign(normals[:, 2])
    firmness = np.diag(np.append(_MOVE_SPREAD**-2, np.ones(CODE_SIZE)))
    change = np.zeros(7 + CODE_SIZE)
    for tolerance in _TOLERANCES:
        moved = transform_points(similarity(change[:7]), points)
        distances, slopes, by_code = _distances(prior, moved, first_code + change[7:])
        errors = distances - heights
        # Errors count at the cloud's first size, or it would gain by shrinking.
        growth = dot(moved, slopes) - distances
        rates = np.column_stack([np.cross(moved, slopes), growth, slopes, by_code])
        weighted = rates.T * worth / (tolerance**2 + errors**2)
        normal = weighted @ rates + firmness
        change -= np.linalg.solve(normal + 2 * firmness, weighted @ errors + firmness @ change)
    return similarity(change[:7]), first_code + change[7:]


def _distances(prior: ShapePrior, points: np.ndarray, code: np.ndarray) -> list[np.ndarray]:
    """Each point's distance, and its gradients by the point and by the code."""
    inputs = [
        torch.tensor(each, dtype=torch.float32, requires_grad=True)
        for each in (points, np.tile(code, (len(points), 1)))
    ]
    distances = prior.distance(*inputs)
    return [each.detach().numpy() for each in (distances, *torch.autograd.grad(distances.sum(), inputs))]


def _surface(prior: ShapePrior, code: np.ndarray, line: np.ndarray) -> Mesh:
    """The open surface round the crests' line, as far as the prior was taught it."""
    lower, upper = np.append(line.min(0)[:2] - 10, -26), np.append(line.max(0)[:2] + 10, 7)
    axes = [np.arange(low, high + 2 * EDGE, 2 * EDGE) for low, high in zip(lower, upper, strict=True)]
    nodes = torch.tensor(np.stack(np.meshgrid(*axes, indexing="ij"), -1), dtype=torch.float32)
    latent = torch.tensor(code, dtype=torch.float32)
    coarse = torch.stack([prior.distance(plane, latent) for plane in nodes]).numpy()
    field = ndimage.zoom(coarse, 2 - 1 / np.array(coarse.shape), mode="nearest")
    mesh = isosurface(field, similarity(np.array([0, 0, 0, np.log(EDGE), *lower])))
    within = ((mesh.vertices > lower) & (mesh.vertices < upper)).all(1)
    within &= inside_arch(line[::2, :2], mesh.vertices[:, :2]) > -10
    return largest_piece(with_faces(mesh, mesh.faces[within[mesh.faces].all(1)]))


def _crest(surface: Mesh, line: np.ndarray, on_ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The code's crest line, moved to the top of the bent surface, and each point's part."""
    along = lengths_along(line)
    places = np.arange(0, along[-1], 0.5)
    rows = interpolated(np.column_stack([line, on_ridge]), along, places)
    line, expected = rows[:, :3], rows[:, 3] > 0
    near = surface.vertices[KDTree(surface.vertices).query(line, 60)[1]]
    merit = near[..., 2] - 0.15 * np.square(near - line[:, None])[..., :2].sum(2)
    tops = ndimage.gaussian_filter1d((softmax(4 * merit, axis=1)[..., None] * near).sum(1) - line, 2, axis=0)
    # The bent surface has the last word on where the ridge has a gap.
    beneath = np.linalg.norm((near - (line + tops)[:, None])[..., :2], axis=2) < EDGE
    present = line[:, 2] - near[..., 2].max(1, initial=-np.inf, where=beneath) < np.where(expected, 3, 1)
    crest = (line + tops)[present]
    parts = np.array(PARTS)[np.searchsorted(_PART_ENDS, places[present] / along[-1])]
    return crest - gaps_to(surface, crest)[1], parts


def _cleft_and_side(kinds: np.ndarray) -> tuple[str, str]:
    chances = softmax(kinds, axis=1).mean(0)
    leaning = kinds[:, 0] - kinds[:, 1]
    side = KINDS[int(leaning.mean() < 0)] if abs(leaning.mean()) > 2 else UNSURE
    return KINDS[chances.argmax()] if chances.max() > 0.97 else UNSURE, side
