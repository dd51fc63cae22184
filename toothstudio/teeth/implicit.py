"""The implicit surface decoder of Fang et al. (2022): occupancy and curvature at any point."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_POINT_CHANNELS = (32, 8, 8)
_HIDDEN = 64
_MOST_CORRECTION = 2.5
"""In logits: about one voxel, so that no surface can appear where the voxels show none."""


def _four_layers(inputs: int) -> nn.Sequential:
    sizes = (inputs, _HIDDEN, _HIDDEN, _HIDDEN)
    hidden = (part for size in sizes[:-1] for part in (nn.Linear(size, _HIDDEN), nn.ReLU(inplace=True)))
    return nn.Sequential(*hidden, nn.Linear(_HIDDEN, 1))


class _SevenPoints(nn.Module):
    """A linear map of the features at a point and one cell to either side along each axis.

    Interpolation is linear too, so applying the map to the grid first gives the same numbers for
    one look-up instead of seven.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        kernels = [(3, 1, 1), (1, 3, 1), (1, 1, 3)]
        self.lines = nn.ModuleList(nn.Conv3d(inputs, outputs, k, padding="same", bias=False) for k in kernels)

    def forward(self, features: Tensor) -> Tensor:
        x, y, z = (line(features) for line in self.lines)
        return (x + y + z).float()


class ImplicitDecoder(nn.Module):
    """Points are batch × n × 3, in voxel indices of the close-up."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.scales = nn.ModuleList(map(_SevenPoints, widths, _POINT_CHANNELS))
        inputs = 7 * 3 + sum(_POINT_CHANNELS)
        self.occupancy_layers = _four_layers(inputs)
        self.curvature_layers = _four_layers(inputs)

    def grids(self, image: Tensor, label: Tensor, logits: Tensor, features: Sequence[Tensor]) -> list[Tensor]:
        """What `point_features` looks up: the close-up itself, then each scale of the encoder."""
        finest = torch.stack([logits.detach() / 4, image, label], 1)
        return [finest, *(scale(level) for scale, level in zip(self.scales, features, strict=True))]

    def point_features(self, grids: Sequence[Tensor], points: Tensor) -> Tensor:
        finest = grids[0]
        size = torch.tensor(finest.shape[2:], device=points.device).flip(0)
        unit = ((points.flip(-1) + 0.5) * (2 / size) - 1)[:, :, None, None]
        axes = torch.eye(3, device=points.device)
        seven = unit + torch.cat([0 * axes[:1], axes, -axes]) * (2 / size)
        looked_up = (
            functional.grid_sample(
                grid, seven if grid is finest else unit, padding_mode="border", align_corners=False
            )
            for grid in grids
        )
        return torch.cat([values.transpose(1, 2).flatten(2) for values in looked_up], -1)

    def occupancy(self, point_features: Tensor) -> Tensor:
        """The logit of lying inside, as a correction to the voxels' own logit at the point."""
        correction = torch.tanh(self.occupancy_layers(point_features)[..., 0] / _MOST_CORRECTION)
        return 4 * point_features[..., 0] + _MOST_CORRECTION * correction

    def curvature(self, neighbours: Tensor, distances: Tensor) -> Tensor:
        """Mean curvature on the surface, from the nearest queries' features weighted by inverse distance."""
        weights = functional.normalize(1 / distances.clamp(min=1e-3), p=1, dim=-1)
        return self.curvature_layers((neighbours * weights[..., None]).sum(-2))[..., 0]
