"""The implicit surface decoder of Fang et al. (2022): occupancy and curvature at any point."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

_POINT_CHANNELS = (32, 8, 8)
_HIDDEN = 64
_SEVEN = ((1, 1, 1), (1, 1, 2), (1, 2, 1), (2, 1, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1))
_MOST_CORRECTION = 2.5
"""In logits: about one voxel, so that no surface can appear where the voxels show none."""


def _trilinear(grid: Tensor, indices: Tensor) -> Tensor:
    """As weighted sums of rows, which a CPU does several times faster than `grid_sample`."""
    batch, x, y, z, channels = grid.shape
    last = indices.new_tensor([x - 1, y - 1, z - 1])[:, None]
    places = indices.reshape(-1, 3).T.contiguous().clamp(min=0).minimum(last)
    low = places.floor().minimum(last - 1)
    a, b, c = torch.stack([1 - (places - low), places - low], 1)
    weights = (a[:, None, None] * b[:, None] * c).flatten(0, 2)
    i, j, k = low.int()
    first = (i * y + j) * z + k
    first += (
        torch.arange(batch, dtype=torch.int32, device=grid.device).repeat_interleave(indices.shape[1])
        * x
        * y
        * z
    )
    corners = first.new_tensor([(i * y + j) * z + k for i, j, k in product((0, 1), repeat=3)])
    rows = functional.embedding_bag(
        first[:, None] + corners,
        grid.view(-1, channels),
        mode="sum",
        per_sample_weights=weights.T.contiguous(),
    )
    return rows.view(batch, -1, channels)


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
        """What `point_features` looks up, channels last: the close-up, then each scale of the encoder."""
        padded = functional.pad(torch.stack([logits.detach() / 4, image, label], 1), (1,) * 6, "replicate")
        _, x, y, z = image.shape
        finest = torch.stack([padded[:, :, i : i + x, j : j + y, k : k + z] for i, j, k in _SEVEN], 2)
        scales = (scale(level) for scale, level in zip(self.scales, features, strict=True))
        return [grid.movedim(1, -1).contiguous() for grid in (finest.flatten(1, 2), *scales)]

    def point_features(self, grids: Sequence[Tensor], points: Tensor) -> Tensor:
        coarseness = [grids[0].shape[1] // grid.shape[1] for grid in grids]
        looked_up = (
            _trilinear(grid, (points + 0.5) / n - 0.5) for grid, n in zip(grids, coarseness, strict=True)
        )
        return torch.cat(list(looked_up), -1)

    def occupancy(self, point_features: Tensor) -> Tensor:
        """The logit of lying inside, as a correction to the voxels' own logit at the point."""
        correction = torch.tanh(self.occupancy_layers(point_features)[..., 0] / _MOST_CORRECTION)
        return 4 * point_features[..., 0] + _MOST_CORRECTION * correction

    def curvature(self, neighbours: Tensor, distances: Tensor) -> Tensor:
        """Mean curvature on the surface, from the nearest queries' features weighted by inverse distance."""
        weights = functional.normalize(1 / distances.clamp(min=1e-3), p=1, dim=-1)
        return self.curvature_layers((neighbours * weights[..., None]).sum(-2))[..., 0]
