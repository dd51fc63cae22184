"""All the views on one device, ready to say how each shows any point in space. Loads torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from toothstudio.palate.flow import gradients
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.scene import View
from toothstudio.palate.texture import local_mean, log_brightness, matt_pixels, pattern_of, shrink

_SOFTNESS_PIXELS = 0.6
_GLINT_WEIGHT = 0.05

Layers = Sequence[np.ndarray]
"""The channels of one picture."""


@dataclass(frozen=True, eq=False)
class Pictures:
    """`layers` is views × channels × height × width. `projections` lead to -1 and 1 at its edges."""

    layers: Tensor
    projections: Tensor
    centres: Tensor
    axes: Tensor
    """Each camera's right, down and forward."""

    @property
    def pixels_per_unit(self) -> Tensor:
        """Views × 2 × 3: how a point's x and y in the picture follow its place, at a depth of 1."""
        rows, forward = self.projections[:, :2, :3], self.projections[:, 2:, :3]
        halves = self.tensor(np.array(self.layers.shape[:1:-1]) / 2)
        return (rows - (rows @ forward.mT) * forward) * halves[:, None]

    def __getitem__(self, views: list[int] | slice) -> "Pictures":
        return Pictures(*(each[views] for each in vars(self).values()))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.layers.device)

    def coordinates(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each point's x, y and depth in each view: views × points."""
        rows = self.projections.flatten(0, 1)
        x, y, depth = torch.addmm(rows[:, 3:], rows[:, :3], points.T).unflatten(0, (-1, 3)).unbind(1)
        return x / depth, y / depth, depth

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's place in each view (views × points × 2), and its depth."""
        x, y, depth = self.coordinates(points)
        return torch.view_as_real(torch.complex(x, y)), depth

    def at(self, places: Tensor) -> tuple[Tensor, ...]:
        """For each channel, views × points."""
        return grid_sample(self.layers, places[:, None], align_corners=False)[:, :, 0].unbind(1)


def stacked(
    views: Sequence[View], layers: Callable[[int], Layers], reduction: float, device: torch.device
) -> Pictures:
    """`layers` gives each view's channels, `reduction` times smaller than its keyframe."""
    height, width = (
        (np.max([view.keyframe.mask.shape for view in views], axis=0) / reduction + 1).astype(int).tolist()
    )
    stack = np.zeros((len(views), len(layers(0)), height, width), np.float32)

    def fill(place: int) -> None:
        for target, own in zip(stack[place], layers(place), strict=True):
            target[: own.shape[0], : own.shape[1]] = own

    in_parallel(fill, range(len(views)))
    x, y = 2 / reduction / width, 2 / reduction / height
    to_edges = np.array([[x, 0, x / 2 - 1], [0, y, y / 2 - 1], [0, 0, 1]])
    cameras = zip(*((to_edges @ view.projection, view.centre, view.axes) for view in views), strict=True)
    arrays = stack, *map(np.array, cameras)
    return Pictures(*(torch.as_tensor(each, dtype=torch.float32, device=device) for each in arrays))


class Album:
    """The views without their glints. Each method takes the width that a pixel should have on the palate."""

    def __init__(self, views: Sequence[View], device: torch.device) -> None:
        self._views, self._device = views, device
        self._matt = in_parallel(lambda view: matt_pixels(view.keyframe.image, view.keyframe.mask), views)
        widths = [view.projection[2, 3] / np.sqrt(np.linalg.det(view.projection[:, :3])) for view in views]
        self._own_width = float(np.median(widths))

    def patterns(self, width: float) -> Pictures:
        return self._pictures(width, lambda *both: pattern_of(*both)[:1])

    def details(self, width: float) -> Pictures:
        """Log brightness, the pattern, 1 where both can be trusted, and the pattern's gradient."""
        return self._pictures(width, _details)

    def colours(self, width: float) -> Pictures:
        """Red, green and blue times a weight, and that weight.

        A pale landmark passes for a glint in every view, so glints keep a little weight.
        """

        def own(place: int) -> Layers:
            keyframe = self._views[place].keyframe
            weight = np.maximum(self._matt[place], np.float32(_GLINT_WEIGHT) * keyframe.mask)
            return [shrink(weight * part, reduction) for part in (*cv2.split(keyframe.image), 1)]

        reduction = max(width / self._own_width, 1)
        return stacked(self._views, own, reduction, self._device)

    def _pictures(self, width: float, layers: Callable[[np.ndarray, np.ndarray], Layers]) -> Pictures:
        reduction = max(width / self._own_width, 1)

        def own(place: int) -> Layers:
            matt, shown = self._matt[place], log_brightness(self._views[place].keyframe.image)
            shown = cv2.copyTo(shown, matt.view(np.uint8))
            return layers(shrink(shown, reduction), shrink(matt.astype(np.float32), reduction))

        return stacked(self._views, own, reduction, self._device)


def _details(weighted: np.ndarray, weight: np.ndarray) -> Layers:
    pattern, trusted = pattern_of(weighted, weight)
    return local_mean(weighted, weight, _SOFTNESS_PIXELS), pattern, trusted, *gradients(pattern)
