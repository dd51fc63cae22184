"""The two networks: one finds all teeth in a coarse view, the other outlines one tooth in a close-up.

Both work at half their input's resolution from the first layer on. On a CPU, few wide layers do
several times the arithmetic a second that many narrow ones do.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid
from toothstudio.teeth.anatomy import PRIMARY
from toothstudio.teeth.greys import AIR
from toothstudio.teeth.implicit import ImplicitDecoder
from toothstudio.weights import model_path

_SMALL_INPUT = 20480


class _Convolution(nn.Conv3d):
    """For one small float32 volume torch picks a kernel seven times slower, so it gets two halves."""

    def forward(self, features: Tensor) -> Tensor:
        batch, _, length = features.shape[:3]
        slow = batch == 1 and features.is_cpu and features.shape[:4].numel() <= _SMALL_INPUT
        if not slow or length % 2 or self.kernel_size[0] != 3 or torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        padded, half = functional.pad(features.movedim(1, -1), (0, 0, 0, 0, 0, 0, 1, 1)), length // 2 + 2
        halves = torch.cat([padded[:, :half], padded[:, -half:]]).movedim(-1, 1)
        result = functional.conv3d(halves, self.weight, padding=(0, 1, 1))
        return result.movedim(1, -1).flatten(0, 1)[None].movedim(-1, 1)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride) // 2
    return nn.Sequential(
        _Convolution(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm3d(outputs)
    )


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _convolution(channels, channels)
        self.second = _convolution(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.second(self.first(features).relu_())).relu_()


class _UNet(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(a, b, 2 if level else 4, 2), nn.ReLU(inplace=True), _Residual(b))
            for level, (a, b) in enumerate(pairwise([inputs, *widths]))
        )
        self.bottom = _Residual(widths[-1])
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(_Residual(width) for width in widths[:-1])

    def forward(self, features: Tensor) -> list[Tensor]:
        """The features at each scale, finest first."""
        features = features.contiguous(memory_format=torch.channels_last_3d)
        skips = []
        for block in self.down:
            features = block(features)
            skips.append(features)
        scales = [self.bottom(skips.pop())]
        for level in reversed(range(len(skips))):
            scales.insert(0, self.up[level](_add_enlarged(skips[level], self.narrow[level](scales[0]))))
        return scales


def _add_enlarged(fine: Tensor, coarse: Tensor) -> Tensor:
    """Nearest-neighbour upsampling as a broadcast, which a CPU does several times faster."""
    batch, channels, x, y, z = coarse.shape
    blocks = fine.movedim(1, -1).reshape(batch, x, 2, y, 2, z, 2, channels)
    total = blocks + coarse.movedim(1, -1).reshape(batch, x, 1, y, 1, z, 1, channels)
    return total.reshape(batch, 2 * x, 2 * y, 2 * z, channels).movedim(-1, 1)


def _compressed(image: Tensor) -> Tensor:
    """Keeps metal, and padding far below air, within the range of tissue."""
    return 2.5 * torch.tanh(image.clamp(min=2 * AIR) / 2.5)


class Votes(NamedTuple):
    """What each cell says of the tooth it lies in. The last axis of each holds its values."""

    tooth: Tensor
    to_centre_mm: Tensor
    crownward: Tensor
    upper: Tensor
    left: Tensor
    position: Tensor


class Detector(nn.Module):
    """Takes batch × x × y × z greys along the LPS axes. Votes once for each cell of 2×2×2 voxels."""

    NAME = "tooth-detector"
    VOXEL_MM = 0.75
    SIZE_STEP = 16

    def __init__(self) -> None:
        super().__init__()
        self.body = _UNet(1, (32, 64, 96, 128))
        self.head = nn.Linear(32, 9 + PRIMARY)

    def forward(self, image: Tensor) -> Votes:
        features = self.body(_compressed(image)[:, None])[0].movedim(1, -1)
        tooth, to_centre, *others = self.head(features).float().split([1, 3, 3, 1, 1, PRIMARY], -1)
        return Votes(tooth - 3, 4 * to_centre, *others)


class Delineator(nn.Module):
    """Takes a batch of greys, in a `close_up` with no label or `snug` round a rough one.

    Gives the logit that each voxel is in the tooth at the centre and, with a label, the features
    that `surface` decodes.
    """

    NAME = "tooth-delineator"
    VOXEL_MM = 0.4
    SHAPE = (48, 48, 88)
    MM_PER_LOGIT = 0.15
    """Near the surface, the logit is trained to be the depth in these units."""
    _WIDTHS = (32, 64, 112)
    _SIZE_STEP = 8
    _SMALLEST_SIDE = 24  # Below this, oneDNN gives wrong bfloat16 gradients at the deepest level.
    _SNUG_MARGIN_VOXELS = 3
    _ROOTWARD_MM = 2.5  # A tooth's centre of mass lies nearer its crown's tip than its apex.

    def __init__(self) -> None:
        super().__init__()
        self.body = _UNet(4, self._WIDTHS)
        self.head = nn.Linear(32, 8)
        self.surface = ImplicitDecoder(self._WIDTHS)
        x, y, z = torch.meshgrid(*(torch.linspace(-1, 1, size) for size in self.SHAPE), indexing="ij")
        self.place: Tensor
        self.register_buffer("place", torch.stack([1 - 1.5 * torch.hypot(x, y), z])[None], persistent=False)

    def forward(self, image: Tensor, label: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        image = _compressed(image)
        middle = (
            slice((full - size) // 2, (full + size) // 2)
            for full, size in zip(self.SHAPE, image.shape[1:], strict=True)
        )
        place = self.place[:, :, *middle].expand(len(image), -1, -1, -1, -1)
        hint = torch.zeros_like(image) if label is None else label
        scales = self.body(torch.cat([image[:, None], place, hint[:, None]], 1))
        with torch.autocast(image.device.type, enabled=False):  # bfloat16 would terrace the surface.
            cells = 3 * self.head(scales[0].movedim(1, -1).float()).unflatten(-1, (2, 2, 2)) - 3
        logits = cells.permute(0, 1, 4, 2, 5, 3, 6).reshape(image.shape)
        return logits, [] if label is None else self.surface.grids(image, label, logits, scales)

    @classmethod
    def close_up(cls, centre: np.ndarray, crownward: np.ndarray, turn: float = 0.0) -> Grid:
        """The grid round a tooth, with the crown towards +z, turned about that axis by `turn` radians."""
        z = crownward / np.linalg.norm(crownward)
        x = np.cross(z, np.eye(3)[np.abs(z).argmin()])
        x /= np.linalg.norm(x)
        x = np.cos(turn) * x + np.sin(turn) * np.cross(z, x)
        steps = np.stack([x, np.cross(z, x), z], 1) * cls.VOXEL_MM
        return Grid.around(centre - cls._ROOTWARD_MM * z, cls.SHAPE, steps)

    @classmethod
    def snug(cls, close_up: Grid, points: np.ndarray) -> Grid:
        """With a close-up's axes, but only as large as a tooth's points need: about a third of the work."""
        indices = close_up.indices_of(points)
        low, high = indices.min(0), indices.max(0)
        blocks = np.ceil((high - low + 1 + 2 * cls._SNUG_MARGIN_VOXELS) / cls._SIZE_STEP).astype(int)
        shape = tuple(np.clip(blocks * cls._SIZE_STEP, cls._SMALLEST_SIDE, cls.SHAPE).tolist())
        middle = transform_points(close_up.affine, (low + high)[None] / 2)[0]
        return Grid.around(middle, shape, close_up.affine[:3, :3])


Network = TypeVar("Network", Detector, Delineator)


def load_network(kind: type[Network], device: torch.device, models: Path | None = None) -> Network:
    network = kind()
    network.load_state_dict(load_file(model_path(kind.NAME, models)))
    return network.to(device).eval()
