"""The one training loop. It resumes from its checkpoint, on whichever device is there."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeGuard

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from toothstudio.case.atomic import replacing
from toothstudio.progress import Report, ignore
from toothstudio.training.muon import Muon

_WARM_UP_STEPS = 60
_COOLING_SHARE = 0.4
_CHECKPOINT_STEPS, _CHECKPOINT_SECONDS = 100, 60
_SETTLING_STEPS = 120
_NARROWEST_FOR_MUON = 24


class Moment(NamedTuple):
    step: int
    share: float
    """How much of the run is over, 0 to 1."""


Losses = Callable[[np.random.Generator, Moment], dict[str, Tensor]]
"""Draws a step's batch and marks the network's answers to it."""


@dataclass(frozen=True)
class Schedule:
    """A run ends at whichever limit it meets first. Its rate is level until late, so both can be raised."""

    steps: float = math.inf
    seconds: float = math.inf
    learning_rate: float = 5e-3

    def rate_at(self, moment: Moment) -> float:
        warmth = max((moment.step + 1) / _WARM_UP_STEPS, 10 * moment.share)
        return self.learning_rate * min(warmth, 1, (1 - moment.share) / _COOLING_SHARE)


@dataclass
class History:
    losses: list[dict[str, float]] = field(default_factory=list)
    """Each step's terms."""
    seconds: float = 0.0


def train(
    network: nn.Module,
    losses: Losses,
    schedule: Schedule,
    weights: Path,
    device: torch.device,
    report: Report = ignore,
) -> History:
    """Writes a checkpoint beside `weights` as it goes, and them in half precision at the end.

    A network in evaluation mode keeps its batch statistics, which suits fine-tuning on small batches.
    """
    network.to(device)
    kernels = [layer.weight for layer in network.modules() if _suits_muon(layer)]
    for kernel in kernels:  # Channels last, as the convolutions want them.
        kernel.data = kernel.data.movedim(1, -1).contiguous().movedim(-1, 1)
    others = [p for p in network.parameters() if not any(p is kernel for kernel in kernels)]
    optimisers = [Muon(kernels), torch.optim.AdamW(others, weight_decay=0)]
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint, history = weights.with_suffix(".checkpoint"), History()
    if checkpoint.exists():
        history.losses, history.seconds, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def now() -> Moment:
        step = len(history.losses)
        return Moment(step, min(max(step / schedule.steps, history.seconds / schedule.seconds), 1))

    saved = history.seconds
    while (moment := now()).share < 1:
        report(moment.share)
        start = time.monotonic()
        torch.manual_seed(moment.step)
        terms = losses(np.random.default_rng(moment.step), moment)
        network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.rate_at(moment)
            optimiser.step()
        history.losses.append({name: value.item() for name, value in terms.items()})
        history.seconds += time.monotonic() - start
        overdue = history.seconds - saved > _CHECKPOINT_SECONDS
        if overdue or now().step % _CHECKPOINT_STEPS == 0 or now().share == 1:
            with replacing(checkpoint) as draft:
                torch.save([history.losses, history.seconds, [part.state_dict() for part in parts]], draft)
            saved = history.seconds
    if network.training:
        _settle_batch_norm(network, losses, moment.step)
    with replacing(weights) as draft:
        save_file({name: _compact(value) for name, value in network.state_dict().items()}, draft)
    return history


@torch.no_grad()
def _settle_batch_norm(network: nn.Module, losses: Losses, steps: int) -> None:
    """Running statistics remember only the last few small batches, so average many instead."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d)]
    for layer in layers:
        layer.reset_running_stats()
        layer.momentum = None
    for step in range(steps, steps + min(steps, _SETTLING_STEPS) * bool(layers)):
        losses(np.random.default_rng(step), Moment(step, 1.0))


def _suits_muon(layer: nn.Module) -> TypeGuard[nn.Linear | nn.Conv2d | nn.Conv3d]:
    """Not a head with a few outputs, whose steps must be free to differ in size."""
    return isinstance(layer, nn.Linear | nn.Conv2d | nn.Conv3d) and len(layer.weight) >= _NARROWEST_FOR_MUON


def _compact(value: Tensor) -> Tensor:
    return (value.half() if value.is_floating_point() else value).contiguous()
