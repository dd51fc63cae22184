"""One grey scale for all scanners, whose values are not Hounsfield units."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from toothstudio.geometry.volume import Volume

AIR = -0.6
"""On the common scale, where soft tissue is about 0 and dentin about 1."""

_SAMPLE_MM = 1.5
_REACH_MM = 6.0


@dataclass(frozen=True)
class GreyScale:
    soft_tissue: float
    dentin: float

    @classmethod
    def of(cls, scan: Volume) -> "GreyScale":
        """Judged near the densest tissue, where the mix is the same whatever the field or its padding."""
        steps = np.maximum(np.round(_SAMPLE_MM / scan.spacing), 1).astype(int)
        sample = scan.voxels[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32)
        smooth = ndimage.uniform_filter(sample, 2)
        densest = smooth >= np.quantile(smooth, 0.99)
        reach = 2 * np.round(_REACH_MM / (steps * scan.spacing)).astype(int) + 1
        soft_tissue, dentin = np.quantile(sample[ndimage.maximum_filter(densest, reach)], [0.4, 0.94])
        return cls(float(soft_tissue), float(dentin if dentin > soft_tissue else soft_tissue + 1))

    @property
    def air(self) -> float:
        return self.soft_tissue + AIR * (self.dentin - self.soft_tissue)

    def apply(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.soft_tissue) / (self.dentin - self.soft_tissue)
