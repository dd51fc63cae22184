"""How the torch lights the tissue, learned from each clip. Loads torch.

It sits beside the lens, so a slope brightens as the phone turns towards it. Where brightness does not
follow the angle, as under a fixed lamp, little is `explained` and shading gets no say.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from toothstudio.palate.pictures import Pictures

_OUTLIER = 0.03
"""A relative misfit of brightness that suggests a shadow, or something in the way."""
_SHEEN_POWER = 32
_USUAL_COSINE = 0.75
_TORCH_RISE = (0.0, 0.1)
"""Of log brightness with the cosine: up to the first there is no torch, and from the second there is one."""


@dataclass(frozen=True, eq=False)
class Lighting:
    """Log brightness is the tissue's own, plus `shade`, plus each view's smooth `fields`."""

    torch_place: Tensor
    """To the right of the lens and below it."""
    response: Tensor
    fields: Tensor
    """Exposure and the beam's fall-off, as quadratics in space."""
    explained: float

    def shade(self, cosines: Tensor) -> tuple[Tensor, Tensor]:
        """The shading at these cosines between normal and torch, and its derivative."""
        linear, square, sheen = self.response.tolist()
        lobe = sheen * _lobe(cosines)
        return cosines * (
            linear + square * cosines
        ) + lobe, linear + 2 * square * cosines + _SHEEN_POWER * lobe

    def broad(self, points: Tensor) -> Tensor:
        return self.fields @ _quadratics(points)


def torches(pictures: Pictures, torch_place: Tensor) -> Tensor:
    return pictures.centres + torch_place @ pictures.axes[:, :2]


def cosines_to(sources: Tensor, points: Tensor, axes: Tensor) -> Tensor:
    """Between each point's axes (axes × points × 3) and its way to each source: axes × sources × points."""
    squares = sources.square().sum(1, keepdim=True) + points.square().sum(1)
    inverse = torch.addmm(squares, sources, points.T, alpha=-2).rsqrt_()
    return (sources @ axes.mT).sub_((axes * points).sum(2)[:, None]).mul_(inverse)


def shares_of(weights: Tensor) -> Tensor:
    return weights / (weights.sum(0) + 1e-6)


def centred(values: Tensor, shares: Tensor) -> Tensor:
    """About the mean over the views."""
    return values - (values * shares).sum(-2, keepdim=True)


def inlier_weights(misfit: Tensor) -> Tensor:
    return (misfit / _OUTLIER).square_().add_(1).reciprocal_()


def fit_lighting(
    pictures: Pictures, places: np.ndarray, directions: np.ndarray, exposure: Tensor, earlier: Lighting | None
) -> Lighting:
    """Two robust Gauss-Newton steps on from an earlier fit, at points and their normals."""
    points, normals = pictures.tensor(places), pictures.tensor(directions)
    brightness, _, trusted, *_ = pictures.at(pictures.project(points)[0])
    weights = exposure = exposure * (trusted > 0.99)
    lighting = earlier or Lighting(points.new_zeros(2), points.new_zeros(3), points.new_zeros(0), 0)
    for _ in range(2):
        place = lighting.torch_place
        cosines, *shifted = (
            cosines_to(torches(pictures, each), points, normals[None])[0].clamp(min=0)
            for each in (place, *(place + torch.eye(2, device=place.device)))
        )
        gain = lighting.shade(cosines)[1]
        terms = [
            brightness,
            cosines,
            cosines**2,
            _lobe(cosines),
            *(gain * (each - cosines) for each in shifted),
        ]
        rest, fields = _without_fields(torch.stack(terms), points, weights)
        moments = ((rest * weights).flatten(1) @ rest.flatten(1).T).cpu()
        factors = torch.linalg.solve(moments[1:, 1:] + 1e-3 * torch.eye(len(terms) - 1), moments[0, 1:])
        mix = torch.cat([torch.ones(1), -factors]).to(points.device)
        weights = exposure * inlier_weights(torch.tensordot(mix, rest, 1))
        explained = float(factors @ moments[0, 1:] / (moments[0, 0] + 1e-9))
        # Under room light a glossy surface follows the angle too, but brightens as it turns away.
        rise = float(factors[0] + 2 * _USUAL_COSINE * factors[1])
        explained *= float(np.interp(rise, _TORCH_RISE, (0, 1)))
        place = (place - mix[4:].clamp(-5, 5)).clamp(-25, 25)
        lighting = Lighting(place, -mix[1:4], torch.tensordot(mix, fields, 1), explained)
    return lighting


def _without_fields(values: Tensor, points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """What neither a level for each point nor a field for each view explains, and those fields."""
    basis, shares = _quadratics(points), shares_of(weights)
    gram = (weights @ (basis[:, None] * basis).flatten(0, 1).T).unflatten(1, (len(basis), -1))
    inverse = torch.linalg.inv(gram + 1e-2 * torch.eye(len(basis), device=basis.device))
    rest, steps = centred(values, shares), []
    for _ in range(3):
        steps.append(torch.einsum("vab,cvb->cva", inverse, (rest * weights) @ basis.T))
        rest = centred(rest - steps[-1] @ basis, shares)
    return rest, torch.stack(steps).sum(0)


def _quadratics(points: Tensor) -> Tensor:
    x, y, z = points.T / 20
    return torch.stack([torch.ones_like(x), x, y, z, x * x, x * y, y * y, x * z, y * z, z * z])


def _lobe(cosines: Tensor) -> Tensor:
    """The broad sheen of a wet surface round its glints."""
    return (_SHEEN_POWER * (cosines - 1)).exp_()
