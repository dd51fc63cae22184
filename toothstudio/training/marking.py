"""What all lessons share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def stacked(examples: list[tuple[Tensor, ...]], network: nn.Module) -> list[Tensor]:
    device = next(network.parameters()).device
    return [torch.stack(parts).to(device) for parts in zip(*examples, strict=True)]


def overlap_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and Dice."""
    chance = logits.sigmoid()
    dice = (2 * (chance * truth).sum() + 1) / (chance.square().sum() + truth.square().sum() + 1)
    return 5 * functional.binary_cross_entropy_with_logits(logits, truth) + 1 - dice
