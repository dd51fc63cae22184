"""The Muon optimiser, for kernels as well as matrices. It learns in far fewer steps than Adam.

torch's own takes only matrices and insists on bfloat16, which many CPUs emulate at a crawl.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from toothstudio.devices import fast_precision

_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.05
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5
_ADAM_STEP_SIZE = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor]) -> None:
        super().__init__([{"params": list(kernels)}], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for kernel in self.param_groups[0]["params"]:
            if kernel.grad is not None:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                update = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                size = rate * _ADAM_STEP_SIZE * max(update.shape) ** 0.5
                kernel.mul_(1 - rate * _WEIGHT_DECAY).sub_(
                    _orthogonal(update).reshape(kernel.shape), alpha=size
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton and Schulz's iteration, which brings every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, third, fifth = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with fast_precision(matrix.device):
        for _ in range(_ROUNDS):
            gram = matrix @ matrix.T
            matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
