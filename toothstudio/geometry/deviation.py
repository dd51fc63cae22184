"""How far one surface lies from another, where the two cover the same anatomy."""

from dataclasses import dataclass

import numpy as np

from toothstudio.geometry.surface import Surface


@dataclass(frozen=True, eq=False)
class Deviation:
    """Distances from one surface to another, weighted by area. NaN if nothing overlaps."""

    mean_mm: float
    rms_mm: float
    p95_mm: float
    max_mm: float
    signed_mean_mm: float
    """Positive if the surface lies outside the other on the whole."""
    overlap: float
    """The share of the surface that was measured, 0 to 1."""
    samples_mm: np.ndarray
    """Signed distances at points that each stand for the same area, as a histogram needs."""


def signed_distances(points: np.ndarray, own: Surface, other: Surface) -> np.ndarray:
    """From points of `own` to `other`, positive outside it. NaN where `other` was not scanned.

    That is past its open border, and on the far side of a solid of which it shows only the near
    side, such as a cast's base. No point is left out for being far away, or if `other` is closed.
    """
    found = other.nearly_closest(points)
    signed = np.where(found.beyond_border, np.nan, found.signed)
    if not other.is_closed:
        behind = np.flatnonzero(signed < 0)
        # What they are nearest to has a closer match on `own`, and `own`'s solid lies in between.
        behind = behind[np.abs(own.nearly_closest(found.points[behind]).signed) < -signed[behind] / 2]
        signed[behind[own.nearly_closest((points[behind] + found.points[behind]) / 2).signed < 0]] = np.nan
    return signed


def deviation(own: Surface, other: Surface, samples: int = 20_000) -> Deviation:
    signed = signed_distances(own.sample(samples, shuffled=False)[0], own, other)
    signed = signed[np.isfinite(signed)]
    if not len(signed):
        return Deviation(np.nan, np.nan, np.nan, np.nan, np.nan, overlap=0.0, samples_mm=signed)
    distances = np.abs(signed)
    return Deviation(
        mean_mm=float(distances.mean()),
        rms_mm=float(np.sqrt(np.mean(distances**2))),
        p95_mm=float(np.quantile(distances, 0.95)),
        max_mm=float(distances.max()),
        signed_mean_mm=float(signed.mean()),
        overlap=len(signed) / samples,
        samples_mm=signed,
    )
