"""The palate's true size, from the marker that was rested on it.

A marker that slides along the phone's path looks like a still one of another size, nearer or farther.
Only the path's curve tells them apart, so the marker is fitted both as still and as drifting.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.errors import InputError
from toothstudio.palate.keyframes import read_film
from toothstudio.palate.marker_finder import Sighting, read_sightings
from toothstudio.palate.marker_pattern import CROSSINGS
from toothstudio.palate.scene import Scene, final_scene

PRINT_ERROR = 0.002
"""The relative standard error of a print whose 150 mm ruler is right to half a millimetre."""

_MIN_SIGHTINGS = 7
_RUN = 5
_MIN_STILL_SHARE = 0.6
_ON_ITS_WAY_MM = 2
"""Further than this from its resting place, the marker is being brought or taken away, and not slipping."""
_WORST_STEP_MM = 0.05
_WORST_DRIFT_MM = 0.2
_WORST_DISAGREEMENT = 0.004
_WORST_ERROR = 0.003
_WORST_SKEW = 0.012
_FARTHEST_MM = 10

_HOW = "Rest it on the gum ridge for 3 to 4 seconds while the phone keeps circling, or measure two lengths."
NOT_SEEN = "No marker was seen."
TOO_BRIEF = f"The marker was seen whole and sharp too briefly. {_HOW}"
MOVED = f"The marker moved against the palate. {_HOW}"
TOO_LITTLE_MOTION = f"The phone moved too little round the marker to tell whether it held still. {_HOW}"
NOT_RESTING = f"The marker did not lie on the palate. {_HOW}"
OUT_OF_SQUARE = (
    "The marker's squares do not measure square. Check both rulers on the printed sheet, and that the "
    "marker lies flat on the spatula."
)
WRONG_MIRROR = (
    "The marker shows as its mirror image, so left and right would be swapped. Check whether the palate "
    "was filmed through a mirror, and reconstruct it again with the other setting."
)


@dataclass(frozen=True, eq=False)
class _Fit:
    """`terms` has as rows the marker's middle, its x and y for 1 mm and, if it drifts, how far in all."""

    terms: np.ndarray

    @property
    def mm_per_unit(self) -> float:
        sides = np.linalg.norm(self.terms[1:3], axis=1)
        return float(1 / np.average(sides, weights=CROSSINGS.var(0)))

    @property
    def skew(self) -> float:
        return float(np.ptp(np.linalg.svd(self.terms[1:3])[1]) * self.mm_per_unit)


@dataclass(frozen=True, eq=False)
class _Views:
    projections: np.ndarray
    pixels: np.ndarray
    times: np.ndarray

    def without(self, place: int) -> "_Views":
        return self._only(np.arange(len(self.times)) != place)

    def near_rest(self) -> "_Views":
        """Without its arrival and departure. It rests where a run of sightings explains the most others."""
        runs = np.lib.stride_tricks.sliding_window_view(np.arange(len(self.times)), _RUN)
        misfits = np.array([self.misfits(self._only(run).fit(drifting=False)) for run in runs])
        return self._only(misfits[(misfits < _WORST_DRIFT_MM).sum(1).argmax()] < _ON_ITS_WAY_MM)

    def without_loose_ends(self) -> "_Views":
        """The first or last sighting may catch it landing or lifting, which would pass for drift."""
        misfits = self.misfits(self.fit(drifting=False))
        settled = misfits < max(_WORST_STEP_MM, 3 * np.median(misfits))
        settled[1:-1] = True
        return self._only(settled)

    def fit(self, drifting: bool) -> _Fit:
        rows, targets = self._equations(drifting)
        return _Fit(np.linalg.lstsq(rows, targets)[0].reshape(-1, 3))

    def misfits(self, fit: _Fit) -> np.ndarray:
        """For each sighting, in mm."""
        rows, targets = self._equations(drifting=len(fit.terms) > 3)
        off = (rows @ fit.terms.ravel() - targets).reshape(self.pixels.shape)
        return np.sqrt(np.square(off).sum(2).mean(1)) * fit.mm_per_unit

    def _only(self, chosen: np.ndarray) -> "_Views":
        return _Views(*(each[chosen] for each in vars(self).values()))

    def _equations(self, drifting: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each crossing must lie on two planes through each camera, which is linear in all the terms."""
        planes = self.pixels[..., None] * self.projections[:, None, 2:] - self.projections[:, None, :2]
        planes /= np.linalg.norm(planes[..., :3], axis=-1, keepdims=True)
        moments = (self.times - self.times.mean()) / np.ptp(self.times)
        factors = np.stack(np.broadcast_arrays(1, *CROSSINGS.T, moments[:, None])[: 3 + drifting], axis=-1)
        rows = np.einsum("vcf,vcpi->vcpfi", factors, planes[..., :3])
        return rows.reshape(planes[..., 3].size, -1), -planes[..., 3].ravel()

    def error(self, drifting: bool) -> float:
        """By the jackknife, since the crossings of one picture share its camera's error."""
        count = len(self.times)
        sizes = [self.without(place).fit(drifting).mm_per_unit for place in range(count)]
        return float(np.sqrt(count - 1) * np.std(sizes) / np.mean(sizes))


def measure_marker(context: StageContext) -> Findings:
    """Its findings have "mm_per_unit" and "uncertainty", or else a "reason"."""
    film, sightings = read_film(context.case), read_sightings(context.case.stage_folder("masks"))
    times = [n if film.is_photos else int(Path(crop.name).stem) for n, crop in enumerate(film.crops)]
    return size_from_sightings(final_scene(context.case), sightings, np.array(times))


def size_from_sightings(scene: Scene, sightings: dict[int, Sighting], times: np.ndarray) -> Findings:
    """`sightings` and `times` are by keyframe."""
    found: Findings = {"sightings": len(sightings)}
    numbers = [number for number in sightings if number in scene.posed]
    if len(numbers) < _MIN_SIGHTINGS:
        return found | {"reason": TOO_BRIEF if sightings else NOT_SEEN}
    pixels = np.array([sightings[number].pixels for number in numbers])
    views = _Views(scene.projections[numbers], pixels, times[numbers]).near_rest()
    fewest = max(_MIN_SIGHTINGS, _MIN_STILL_SHARE * len(views.times))
    # The odd picture is left out, since a jerk blurs and skews it.
    while len(views.times) >= fewest:
        misfits = views.misfits(views.fit(drifting=True))
        if misfits.max() <= _WORST_STEP_MM:
            break
        views = views.without(int(misfits.argmax()))
    else:
        return found | {"reason": MOVED}
    views = views.without_loose_ends()
    still, drifting, error = views.fit(drifting=False), views.fit(drifting=True), views.error(drifting=True)
    drift = float(np.linalg.norm(drifting.terms[3])) * still.mm_per_unit
    disagreement = abs(drifting.mm_per_unit / still.mm_per_unit - 1)
    gap = np.linalg.norm(scene.points - still.terms[0], axis=1).min() * still.mm_per_unit
    found |= {"still_in": len(views.times), "drift_mm": round(drift, 3)}
    faults = {
        TOO_LITTLE_MOTION: not error <= _WORST_ERROR,
        MOVED: drift > _WORST_DRIFT_MM or disagreement > _WORST_DISAGREEMENT,
        NOT_RESTING: gap > _FARTHEST_MM,
        OUT_OF_SQUARE: still.skew > _WORST_SKEW,
    }
    if reason := next((text for text, fault in faults.items() if fault), ""):
        return found | {"reason": reason}
    if np.mean([sightings[number].mirrored for number in numbers]) > 0.5:
        raise InputError(WRONG_MIRROR)
    return found | {
        "mm_per_unit": (still.mm_per_unit + drifting.mm_per_unit) / 2,
        "uncertainty": float(np.linalg.norm([error, disagreement / 2, still.skew / 2, PRINT_ERROR])),
    }
