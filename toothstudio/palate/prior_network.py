"""The shape prior's networks. Lengths are in the prior's frame, where every arch is a newborn's in size."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import silu

from toothstudio.weights import model_path

KINDS = ("left", "right", "bilateral", "palate")
CODE_SIZE = 64
CREST_POINTS = 48
ARCH_RADIUS = 15.5
"""The root mean square distance of the crests from their middle, seen from the tongue."""
RELIEF_POINTS = 2500
_CELLS, _CELL = 48, 1.25
_WIDTH = 192
_MOVE_UNITS = (0.2, 0.2, 0.2, 0.15, 3.0, 3.0, 3.0)


class Glance(NamedTuple):
    upright: Tensor
    """The logit that this is a palate, lying roughly in the prior's frame."""
    move: Tensor
    """What takes it into that frame, for `similarity`."""
    kind: Tensor
    code: Tensor


class ShapePrior(nn.Module):
    """A DeepSDF decoder, and an encoder that gives its fit a starting pose and code."""

    NAME = "palate-prior"

    def __init__(self) -> None:
        super().__init__()
        self.waves: Tensor
        self.register_buffer("waves", torch.randn(3, 30) * torch.linspace(0.05, 0.4, 30))
        self.layers = nn.ModuleList(nn.Linear(size, _WIDTH) for size in (64, _WIDTH, _WIDTH, _WIDTH))
        self.shifts = nn.Linear(CODE_SIZE, _WIDTH * len(self.layers))
        self.to_distance = nn.Linear(_WIDTH, 1)
        self.to_crest = nn.Sequential(nn.Linear(CODE_SIZE, 128), nn.SiLU(), nn.Linear(128, 4 * CREST_POINTS))
        stages: list[nn.Module] = []
        for before, after in ((3, 32), (32, 64), (64, 96)):
            stages += [nn.Conv2d(before, after, 3, 2, 1), nn.SiLU(), _Residual(after)]
        stages += [nn.Conv2d(96, 96, 3, 2, 1), nn.SiLU(), nn.Flatten(), nn.Linear(9 * 96, 192), nn.SiLU()]
        self.encoder = nn.Sequential(*stages, nn.Linear(192, 8 + len(KINDS) + CODE_SIZE))

    def distance(self, points: Tensor, code: Tensor) -> Tensor:
        """Signed, and negative in tissue."""
        phases = (points[..., None] * self.waves).sum(-2)  # A matrix product would be cast to bfloat16.
        state = torch.cat([phases.sin(), phases.cos(), points / 10, points[..., :1].abs() / 10], -1)
        for depth, shift in enumerate(self.shifts(code).split(_WIDTH, -1)):
            change = silu(self.layers[depth](state) + shift)
            state = state + change if depth else change
        return self.to_distance(state)[..., 0].float()

    def crest(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """Points evenly along the arch from the left, and the logit that each is on a ridge, not in a gap."""
        rows = self.to_crest(code).float().unflatten(-1, (CREST_POINTS, 4))
        angles = torch.linspace(0, torch.pi, CREST_POINTS, device=code.device)
        usual = torch.stack([16 * angles.cos(), 26 * angles.sin() - 15, 0 * angles], -1)
        return usual + rows[..., :3], rows[..., 3]

    def glance(self, reliefs: Tensor) -> Glance:
        answers = self.encoder(reliefs.permute(0, 3, 1, 2)).float()
        upright, move, kind, code = answers.split([1, 7, len(KINDS), CODE_SIZE], 1)
        return Glance(upright[:, 0], move * move.new_tensor(_MOVE_UNITS), kind, code)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + silu(self.layer(features))


def load_prior(models: Path | None = None) -> ShapePrior:
    """On the CPU: the fit is a chain of steps too small to gain from a GPU."""
    prior, weights = ShapePrior(), load_file(model_path(ShapePrior.NAME, models))
    del weights["codes"]  # Those of the training shapes.
    prior.load_state_dict(weights)
    return prior.eval().requires_grad_(False)


def similarity(move: np.ndarray) -> np.ndarray:
    """The 4×4 map of a rotation vector, the logarithm of a scale, and a shift."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.exp(move[3]) * Rotation.from_rotvec(move[:3]).as_matrix()
    matrix[:3, 3] = move[4:]
    return matrix


def relief(points: np.ndarray) -> np.ndarray:
    """What the encoder sees of a cloud from +z: height, local relief, and where there are points."""
    column, row = np.floor(points[:, :2] / _CELL + _CELLS / 2).astype(int).T
    within = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < _CELLS)
    cells, heights = (row * _CELLS + column)[within], np.clip(points[within, 2], -25, 15)
    counts = np.bincount(cells, minlength=_CELLS**2)
    # Each cell's median, which stray points do not move.
    ordered = np.append(np.sort(100.0 * cells + heights) - 100 * np.repeat(np.arange(_CELLS**2), counts), 0)
    medians = ordered[counts.cumsum() - counts // 2 - (counts > 0)]
    known = np.stack([medians * (counts > 0), counts > 0], -1).astype(np.float32).reshape(_CELLS, _CELLS, 2)
    near, wide = (cv2.GaussianBlur(known, (0, 0), sigma) for sigma in (0.55, 2))
    height, level = (each[..., 0] / (each[..., 1] + 1e-5) for each in (near, wide))
    seen = np.minimum(12 * near[..., 1], 1)
    return np.stack([seen * (height + 4) / 4, seen * np.tanh((height - level) / 2) * 2, seen], -1)
