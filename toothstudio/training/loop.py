"""The one training loop. It resumes from its checkpoint, on whichever device is there."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeGuard

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from toothstudio.case.atomic import replacing
from toothstudio.devices import best_device

Losses = Callable[[np.random.Generator, int], dict[str, Tensor]]
"""Draws a step's batch and marks the network's answers to it."""

LEARNING_RATE = 5e-3
_WARM_UP_STEPS = 60
_COOLING_SHARE = 0.4
_CHECKPOINT_STEPS = 100
_SETTLING_STEPS = 120
_NARROWEST_FOR_MUON = 24


def train(
    network: nn.Module, losses: Losses, steps: int, weights: Path, learning_rate: float = LEARNING_RATE
) -> None:
    """Writes `weights` in half precision as it goes, and a checkpoint beside them.

    The learning rate is level until the last part of the run, so `steps` can be raised on resuming.
    A network in evaluation mode keeps its batch statistics, which suits fine-tuning on small batches.
    """
    device = best_device()
    network.to(device)
    # Muon learns in far fewer steps than Adam, but takes only matrices: give it flat views of the kernels.
    kernels = [layer.weight for layer in network.modules() if _suits_muon(layer)]
    for kernel in kernels:
        kernel.data = kernel.data.movedim(1, -1).contiguous().movedim(-1, 1)
    matrices = [_flat(kernel.detach()) for kernel in kernels]
    others = [p for p in network.parameters() if not any(p is kernel for kernel in kernels)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, weight_decay=0)]
    if matrices:
        optimisers.insert(
            0, torch.optim.Muon(matrices, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw")
        )
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint, first = weights.with_suffix(".checkpoint"), 0
    if checkpoint.exists():
        first, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    history = defaultdict(list)
    for step in range(first, steps):
        rate = learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (steps - step) / (_COOLING_SHARE * steps))
        torch.manual_seed(step)
        terms = losses(np.random.default_rng(step), step)
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _flat(kernel.grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        for name, value in terms.items():
            history[name].append(value.item())
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            print(
                step + 1, *(f"{name} {np.mean(values):.4f}" for name, values in history.items()), flush=True
            )
            history.clear()
            with replacing(checkpoint) as draft:
                torch.save([step + 1, [part.state_dict() for part in parts]], draft)
            _save(network, weights)
    if network.training:
        _settle_batch_norm(network, losses, steps)
        _save(network, weights)


@torch.no_grad()
def _settle_batch_norm(network: nn.Module, losses: Losses, steps: int) -> None:
    """Running statistics remember only the last few small batches, so average many instead."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d)]
    for layer in layers:
        layer.reset_running_stats()
        layer.momentum = None
    for step in range(steps, steps + _SETTLING_STEPS * bool(layers)):
        losses(np.random.default_rng(step), step)


def _save(network: nn.Module, weights: Path) -> None:
    with replacing(weights) as draft:
        save_file({name: _compact(value) for name, value in network.state_dict().items()}, draft)


def _suits_muon(layer: nn.Module) -> TypeGuard[nn.Linear | nn.Conv2d | nn.Conv3d]:
    """Not a head with a few outputs, whose steps must be free to differ in size."""
    return isinstance(layer, nn.Linear | nn.Conv2d | nn.Conv3d) and len(layer.weight) >= _NARROWEST_FOR_MUON


def _flat(kernel: Tensor) -> Tensor:
    return kernel.movedim(1, -1).reshape(len(kernel), -1)


def _compact(value: Tensor) -> Tensor:
    return (value.half() if value.is_floating_point() else value).contiguous()
