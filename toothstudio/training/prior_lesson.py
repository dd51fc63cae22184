"""Teaching the palate prior: distances from each shape's code, and pose and kind from a poor scan."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss, pad, smooth_l1_loss

from toothstudio.devices import fast_precision
from toothstudio.palate.prior_network import CODE_SIZE, RELIEF_POINTS, ShapePrior, relief, similarity
from toothstudio.training.loop import Moment
from toothstudio.training.prior_shapes import Example

_SHAPES_EACH_STEP, _SAMPLES_EACH = 48, 128
_UPRIGHT, _ASTRAY = 50, 14
_WIDEST_MOVE = np.array([0.25, 0.25, 0.33, 0.2, 4, 4, 2.5])
"""One standard deviation of the hardest starting poses."""
_MIRRORED_KIND = np.array([1, 0, 2, 3, -1])


class PriorLesson:
    def __init__(self, examples: list[Example], chances: np.ndarray, start: Path | None = None) -> None:
        """Each example is drawn by its chance, as it is or mirrored."""
        self.seen, self.samples, self.crests = (
            np.array([each[name] * [side, 1, 1, 1] for side in (1, -1) for each in examples], np.float32)
            for name in ("seen", "samples", "crest")
        )
        kinds = np.array([each["kind"] for each in examples])
        self.crests[len(kinds) :] = self.crests[len(kinds) :, ::-1]
        self.kinds = np.concatenate([kinds, _MIRRORED_KIND[kinds]])
        self.chances = np.tile(chances, 2) / (2 * chances.sum())
        self.prior = ShapePrior()
        if start:  # Without the codes of the shapes that it learned from before.
            self.prior.load_state_dict(load_file(start), strict=False)
        codes = _guessed_codes(self.prior, self.seen) if start else _first_codes(self.seen)
        self.prior.codes = self.codes = nn.Parameter(codes)

    def losses(self, rng: np.random.Generator, _: Moment) -> dict[str, Tensor]:
        with fast_precision(self.codes.device):
            return self._decoder_losses(rng) | self._encoder_losses(rng)

    def _decoder_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        shapes = rng.choice(len(self.kinds), _SHAPES_EACH_STEP, p=self.chances)
        picks = rng.integers(self.samples.shape[1], size=(len(shapes), _SAMPLES_EACH))
        samples, codes = self._tensor(self.samples[shapes[:, None], picks]), self.codes[shapes]
        noisy = codes + 0.1 * torch.randn_like(codes)
        errors = self.prior.distance(samples[..., :3], noisy[:, None]) - samples[..., 3]
        return {
            "distance": 3 * (errors.abs() / (1 + samples[..., 3].abs() / 2)).mean(),
            "code_size": 0.02 * codes.square().mean(),
            "crest": 0.5 * self._crest_loss(noisy, shapes),
        }

    def _encoder_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        shapes = rng.choice(len(self.kinds), _UPRIGHT + _ASTRAY, p=self.chances)
        moves = rng.normal(size=(len(shapes), 7)).clip(-2, 2) * _WIDEST_MOVE
        moves *= rng.uniform(0.15, 1, (len(shapes), 1))
        reliefs = []
        for number, (shape, move) in enumerate(zip(shapes, moves, strict=True)):
            points, matrix = poor_scan(self.seen[shape], rng), similarity(move)
            points = points if number < _UPRIGHT else _astray(points, rng)
            reliefs.append(relief((points - matrix[:3, 3]) @ np.linalg.inv(matrix[:3, :3]).T))
        glance = self.prior.glance(self._tensor(np.array(reliefs)))
        upright = self._tensor(np.arange(len(shapes)) < _UPRIGHT)
        move, kind, code = (each[:_UPRIGHT] for each in glance[1:])
        shapes = shapes[:_UPRIGHT]
        kinds = self._tensor(self.kinds[shapes]).long()
        slips = (move - self._tensor(moves[:_UPRIGHT])) * self._tensor(np.array([15] * 4 + [1] * 3))
        return {
            "upright": binary_cross_entropy_with_logits(glance.upright, upright),
            "move": smooth_l1_loss(slips, 0 * slips, beta=0.3),
            "kind": 0.7 * cross_entropy(kind, kinds, ignore_index=-1, reduction="none").mean(),
            "code": mse_loss(code, self.codes[shapes].detach()),
            "first_crest": 0.5 * self._crest_loss(code, shapes),
        }

    def _crest_loss(self, codes: Tensor, shapes: np.ndarray) -> Tensor:
        (points, on_ridge), truth = self.prior.crest(codes), self._tensor(self.crests[shapes])
        gaps = binary_cross_entropy_with_logits(on_ridge, truth[..., 3])
        return smooth_l1_loss(points, truth[..., :3], beta=0.2) + 2 * gaps

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.codes.device)


def poor_scan(seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shape's "seen" rows as a video or a cast might give them: trimmed, partial, lumpy and noisy."""
    seen = seen[: int(len(seen) * min(rng.uniform(0.25, 2), 1))]
    points, inside = seen[:, :3].copy(), seen[:, 3]
    x, y, _ = seen[:, :3].T
    sway = _waves(points, 0.12, rng)
    beyond = rng.uniform(-9, -2) + 1.2 * sway[:, 0] - inside
    behind = rng.uniform(-24, -11) + sway[:, 1] - y
    # Past its edge a cast falls away to its base, and lips rise.
    points[:, 2] += np.maximum(beyond, 0) * rng.uniform(-2.5, 1.5)
    points[:, 2] += np.maximum(behind + 4, 0) * max(rng.uniform(-1, 1.2), 0) * np.clip(inside / 6, 0, 1)
    kept = (beyond < max(rng.uniform(-3, 4), 0)) & (behind < 0)
    if rng.random() < 0.25:
        angle = rng.uniform(0, 2 * np.pi)
        kept &= x * np.cos(angle) + y * np.sin(angle) + sway[:, 2] < rng.uniform(3, 17)
    for _ in range(rng.poisson(0.7)):
        kept &= np.hypot(x - rng.normal(0, 11), y - rng.normal(0, 11)) > rng.uniform(2, 8)
    if rng.random() < 0.2:  # The light often does not reach the bottom of a cleft.
        kept &= points[:, 2] > rng.uniform(-22, -5)
    points[:, 2] = _remoulded(points, rng)
    points += _waves(points, 0.4, rng) * rng.random() * [0.6, 0.6, 0.8] + 0.6 * sway[:, ::-1] * rng.random()
    points = points[kept]
    points[:, 2] += rng.normal(0, 0.4 * rng.random() ** 2, len(points))
    strays = int(0.12 * rng.random() ** 3 * len(points))
    points[:strays] += rng.normal(0, 3, (strays, 3))
    return points


def _remoulded(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Heights with what the generator lacks: broad, flat gum pads, creases, and a cleft that is not taken
    to its bottom, least of all in front."""
    _, y, z = points.T
    pad = rng.uniform(1, 4)
    z = z - max(rng.uniform(-0.5, 1), 0) * pad * np.tanh(z / pad) * np.exp(-((z / 12) ** 2))
    floor = np.minimum(rng.uniform(-22, -5) + rng.uniform(0, 0.8) * y, rng.uniform(-5, -1))
    z = np.maximum(z, floor + rng.uniform(0, 0.4) * (z - floor))
    creases = _waves(points, 0.12, rng)
    z -= 2 * rng.random() ** 2 * np.exp(-((creases[:, 0] / 0.12) ** 2)) * (creases[:, 1] > 0)
    return z * rng.uniform(0.85, 1.3)


def _astray(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What must not pass for an upright palate: one that is turned or seen from behind, or another object."""
    choice = rng.random()
    if choice < 0.4:
        return Rotation.from_rotvec([0, 0, rng.uniform(1.1, 2 * np.pi - 1.1)]).apply(points)
    if choice < 0.62:
        turn = Rotation.from_euler("yz", [rng.uniform(1.2, np.pi + 1.2), rng.normal(0, 1.5)])
        return turn.apply(points + np.array([0, 0, 4])) - [0, 0, 4]
    if choice < 0.75:
        points = rng.uniform(-1, 1, (RELIEF_POINTS, 3)) * rng.uniform(12, 28, 3)
    dome = np.square(points[:, :2]) @ rng.normal(0, 0.015, 2)
    height = dome + rng.uniform(0, 4) * _waves(points * [1, 1, 0], rng.uniform(0.05, 0.3), rng)[:, 0]
    height = (height - height.sum() / max(len(height), 1)) * max(rng.uniform(-0.4, 1.2), 0)
    return np.column_stack(
        [points[:, :2], height + points[:, :2] @ rng.normal(0, 0.1, 2) - rng.uniform(0, 6)]
    )


def _waves(points: np.ndarray, frequency: float, rng: np.random.Generator) -> np.ndarray:
    """Three smooth fields of about unit size."""
    phases = points @ rng.normal(0, frequency, (3, 12)) + rng.uniform(0, 2 * np.pi, 12)
    return np.sin(phases.astype(np.float32)) @ rng.normal(0, 0.4, (12, 3)).astype(np.float32)


@torch.no_grad()
def _guessed_codes(prior: ShapePrior, seen: np.ndarray) -> Tensor:
    return prior.glance(torch.tensor(np.array([relief(each[:, :3]) for each in seen]))).code


def _first_codes(seen: np.ndarray) -> Tensor:
    """The reliefs' principal components, so that like shapes have like codes from the first step."""
    heights = torch.tensor(np.array([relief(each[:, :3])[..., :2].ravel() for each in seen]))
    components = torch.pca_lowrank(heights, min(CODE_SIZE, len(seen) - 1), niter=4)[0]
    return pad(components / components.std(0), (0, CODE_SIZE - components.shape[1]))
