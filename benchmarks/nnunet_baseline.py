"""The time of nnU-Net's usual full-resolution 3D U-Net, which does not depend on its weights.

python benchmarks/nnunet_baseline.py

A few patches are timed, in float32 as nnU-Net runs on a CPU. Totals are extrapolated, and leave out its
mirroring, resampling and file handling.
"""

import math
import time
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

WIDTHS = (32, 64, 128, 256, 320, 320)
PATCH, VOXEL_MM, CLASSES = 128, 0.3, 33


def _stage(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for channels, step in ((inputs, stride), (outputs, 1))
            for layer in (
                nn.Conv3d(channels, outputs, 3, step, 1),
                nn.InstanceNorm3d(outputs, affine=True),
                nn.LeakyReLU(inplace=True),
            )
        )
    )


class PlainUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_stage(1, WIDTHS[0]), *(_stage(a, b, 2) for a, b in pairwise(WIDTHS))])
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(a, b, 2, 2) for a, b in pairwise(WIDTHS[::-1]))
        self.up = nn.ModuleList(_stage(2 * width, width) for width in WIDTHS[-2::-1])
        self.head = nn.Conv3d(WIDTHS[0], CLASSES, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = [features := stage(features) for stage in self.down][:-1]
        for enlarge, stage in zip(self.enlarge, self.up, strict=True):
            features = stage(torch.cat([enlarge(features), skips.pop()], 1))
        return self.head(features)


def patches_for(field_mm: Sequence[float]) -> int:
    """At half overlap."""
    return math.prod(math.ceil(max(side / VOXEL_MM - PATCH, 0) / (PATCH / 2)) + 1 for side in field_mm)


@torch.inference_mode()
def patch_seconds(patches: int = 3) -> float:
    """The quickest of a few."""
    network, times = PlainUNet().eval(), []
    for _ in range(patches):
        start = time.perf_counter()
        network(torch.randn(1, 1, PATCH, PATCH, PATCH))
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    print(patch_seconds())
