"""Bringing a cloud of any pose and size roughly into the prior's frame."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from skimage.transform import SimilarityTransform

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.anatomy import LANDMARKS, Landmarks
from toothstudio.palate.prior_network import (
    CODE_SIZE,
    RELIEF_POINTS,
    Glance,
    ShapePrior,
    relief,
    similarity,
)

_USUAL_RADIUS, _USUAL_HEIGHT = 17.0, -4.0
_TURNS = 10
_STARTS_KEPT = (12, 8, 4)
_LOOKS = 12
_JITTER = np.array([0.05, 0.05, 0.07, 0.05, 1, 1, 0.4])
_MIRROR = np.diag([-1.0, 1, 1, 1])


class Samples:
    """Shuffled points, with normals or any directions that face away from the tissue, or else zeros."""

    def __init__(self, points: np.ndarray, normals: np.ndarray) -> None:
        self.points, self.normals = points, normals

    def facing(self, pose: np.ndarray, least: float, count: int) -> np.ndarray:
        """The first points that do not face away from the tongue, as a cast's base does, under the pose."""
        shown = self.normals[: 4 * count] @ unit_vectors(pose[2, :3]) >= least
        return transform_points(pose, self.points[: 4 * count][shown][:count])


def automatic_pose(prior: ShapePrior, cloud: Samples) -> np.ndarray:
    """The encoder corrects each of many starting poses in turn, and the most palate-like one wins."""
    poses = np.array(_starts(cloud) or [np.eye(4)])
    for kept in _STARTS_KEPT:
        glance = _glance(prior, cloud, poses)
        best = glance.upright.argsort(descending=True)[:kept].numpy()
        poses = np.array([similarity(move) for move in glance.move.numpy()[best]]) @ poses[best]
    # At one glance, a cast's hollow base can look more like a palate than its palate does.
    return max(poses, key=lambda pose: second_look(prior, cloud, pose)[0])


def landmark_pose(prior: ShapePrior, cloud: Samples, landmarks: Landmarks) -> np.ndarray:
    left, front, right = (np.array(landmarks[name], float) for name in LANDMARKS)
    # In a wrongly mirrored mesh the patient's left lies on the right. The side that faces out is still up.
    if np.cross(left - right, front - right) @ cloud.normals.sum(0) < 0:
        left, right = right, left
    crest = prior.crest(torch.zeros(CODE_SIZE))[0].numpy()
    usual = np.array([crest[0], crest[len(crest) // 2], crest[-1]])
    return np.array(SimilarityTransform.from_estimate(np.array([left, front, right]), usual).params)


def second_look(prior: ShapePrior, cloud: Samples, pose: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """From poses near this one and their mirror images: the mean logit that it is a palate, each look's
    logits of `KINDS`, and the mean code. A mirrored cloud thus gets the mirrored answer."""
    jitters = np.random.default_rng(0).normal(size=(_LOOKS, 7)) * _JITTER
    poses = np.array([similarity(move) for move in jitters]) @ pose
    direct, mirrored = _glance(prior, cloud, poses), _glance(prior, cloud, _MIRROR @ poses)
    kinds = torch.cat([direct.kind, mirrored.kind[:, [1, 0, 2, 3]]])
    return float((direct.upright + mirrored.upright).mean() / 2), kinds.numpy(), direct.code.mean(0).numpy()


def _glance(prior: ShapePrior, cloud: Samples, poses: np.ndarray) -> Glance:
    reliefs = [relief(cloud.facing(pose, -0.05, RELIEF_POINTS)) for pose in poses]
    return prior.glance(torch.from_numpy(np.array(reliefs)))


def _starts(cloud: Samples) -> list[np.ndarray]:
    """Each way up along the principal axes, since a cast may be taller than wide, and each turn about it."""
    points = cloud.points[: 4 * RELIEF_POINTS]
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    spreads, axes = np.linalg.eigh(np.cov(points[reach <= 2.5 * np.median(reach)].T))
    poses = []
    for axis in axes.T if spreads[0] > 0.3 * spreads[1] else axes.T[:1]:
        for up in (axis, -axis):
            pose = np.eye(4)
            pose[:3, :3] = Rotation.align_vectors([0, 0, 1], up)[0].as_matrix()
            shown = cloud.facing(pose, -0.05, RELIEF_POINTS)
            if len(shown) < min(len(points) / 5, RELIEF_POINTS):
                continue
            middle = np.median(shown, axis=0)
            factor = _USUAL_RADIUS / max(np.median(np.linalg.norm((shown - middle)[:, :2], axis=1)), 1e-12)
            pose[:3, 3] = -middle
            for turn in np.arange(_TURNS) * 2 * np.pi / _TURNS:
                poses.append(similarity(np.array([0, 0, turn, np.log(factor), 0, 0, _USUAL_HEIGHT])) @ pose)
    return poses
