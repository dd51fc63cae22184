"""Showing the delineator one tooth."""

from dataclasses import dataclass

import numpy as np
import torch

from toothstudio.devices import fast_precision
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.greys import AIR, GreyScale
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.resample import resample
from toothstudio.teeth.solids import FAR_OUTSIDE_MM

_QUERIES_AT_ONCE = 8192


@dataclass(frozen=True)
class CloseUp:
    image: np.ndarray
    """On the common grey scale, and NaN beyond the scan."""
    depth: Volume
    _delineator: Delineator
    _features: list[torch.Tensor]

    @torch.inference_mode()
    def depth_at(self, points: np.ndarray) -> np.ndarray:
        """The implicit surface: about the mm inside it at any points, however close together."""
        decoder = self._delineator.surface
        indices = torch.from_numpy(self.depth.grid.indices_of(points)).float()
        logits = [
            decoder.occupancy(decoder.point_features(self._features, some[None]))[0]
            for some in indices.to(self._features[0].device).split(_QUERIES_AT_ONCE)
        ]
        return _depth(torch.cat(logits))


@dataclass(frozen=True)
class Examiner:
    """A scan and the network that looks at it."""

    scan: Volume
    greys: GreyScale
    delineator: Delineator

    def image(self, grid: Grid) -> torch.Tensor:
        return self.greys.apply(resample(self.scan, grid, np.nan))

    @torch.inference_mode()
    def look(self, grid: Grid, rough_depth: Volume | None = None) -> CloseUp:
        """`rough_depth` says about where the tooth is. Without it, there is no implicit surface."""
        image = self.image(grid)
        device = next(self.delineator.parameters()).device
        label = rough_depth and (resample(rough_depth, grid, FAR_OUTSIDE_MM) > 0).float()[None].to(device)
        with fast_precision(device):
            logits, features = self.delineator(image.nan_to_num(AIR)[None].to(device), label)
        return CloseUp(image.numpy(), Volume(_depth(logits[0]), grid.affine), self.delineator, features)


def _depth(logits: torch.Tensor) -> np.ndarray:
    return (logits * Delineator.MM_PER_LOGIT).clamp(FAR_OUTSIDE_MM, -FAR_OUTSIDE_MM).cpu().numpy()
