"""The alveolar ridges: their crest, their ends at the tuberosities, and the clefts through them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import ndimage

from toothstudio.geometry.vectors import interpolated, lengths_along, unit_vectors
from toothstudio.plate.heights import Heights

Side = Literal["left", "right", "bilateral", "palate", "unsure"]

STATION_MM = 0.5
PLAIN_GAP_MM = 3.0
"""No groove between gum pads is as deep as this."""

_ACROSS_MM = 0.25
_FAINT_GAP_MM = 1.2
_TUBEROSITY_DROP_MM = 2.0
_GENTLE = (0.1, 0.45)
_LONGEST_TAIL = 0.33
_MOST_SKEW_MM = 3.0
_INWARD_PULL = 0.2
_MOST_FLARE = 0.15
_LOW_MM = 4.0
_LONGEST_PLATEAU = 0.27


@dataclass(frozen=True, eq=False)
class Ridges:
    """Stations along the arch, from the right tuberosity to the left one, in the arch's frame."""

    crest: np.ndarray
    outward: np.ndarray
    """Level unit vectors towards the lip and cheek."""
    dip: np.ndarray
    """How far the crest sinks below its course."""
    in_gap: np.ndarray

    @property
    def gaps(self) -> list[slice]:
        return runs(self.in_gap)

    @property
    def width(self) -> float:
        return float(np.ptp(self.crest[:, 0]))

    @property
    def depth(self) -> float:
        return float(np.ptp(self.crest[:, 1]))

    @property
    def middle(self) -> np.ndarray:
        return np.append((self.crest[:, :2].min(0) + self.crest[:, :2].max(0)) / 2, 0)

    def part(self, stations: slice) -> "Ridges":
        return Ridges(self.crest[stations], self.outward[stations], self.dip[stations], self.in_gap[stations])

    def across(self, offsets: np.ndarray) -> np.ndarray:
        """For each station, the places that lie these distances outside the crest."""
        return self.crest[:, None, :2] + offsets[:, None] * self.outward[:, None]

    def name_of(self, point: np.ndarray) -> str:
        """A place, as a clinician would point to it."""
        x, y = point[:2] - self.middle[:2]
        side = "left" if x > 0 else "right"
        along = "front" if y > self.depth / 5 else "back" if y < -self.depth / 5 else "middle"
        if abs(x) > self.width / 6:
            return f"at the {along} of the patient's {side} side"
        return "in the middle of the palate" if along == "middle" else f"at the {along}, near the midline"


def runs(mask: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def sag(z: np.ndarray, step: float, radius: float) -> np.ndarray:
    """How far heights lie below a wheel that rolls over them along the first axis."""
    reach = round(1.3 * radius / step)
    wheel = -((step * np.arange(-reach, reach + 1)) ** 2) / (2 * radius)
    padded = np.pad(z, [(reach, reach)] + [(0, 0)] * (z.ndim - 1), mode="edge")
    closed = ndimage.grey_closing(padded, structure=wheel.reshape(-1, *[1] * (z.ndim - 1)), mode="nearest")
    return closed[reach:-reach] - z


def find_ridges(ground: Heights, width: float, front: float) -> Ridges:
    """Follow the highest line near a horseshoe of this size. `ground` has no holes."""
    smooth = ground.blurred(0.6)
    line, outward = _crest_line(smooth, width, front)
    if (premaxilla := _summit_ahead(smooth, line, width)) is not None:
        line, outward = _crest_line(smooth, width, premaxilla[1], premaxilla)
    if (premaxilla := _end_of_plateau(smooth, line, width)) is not None:
        line, outward = _crest_line(smooth, width, premaxilla[1], premaxilla)
    crest = np.c_[line, ground.at(line)]
    apex = len(crest) // 2
    right, left = _to_tuberosity(crest[apex::-1], width), _to_tuberosity(crest[apex:], width)
    # Where the sides disagree, the shorter weighs more: a plate on the soft palate is the worse fault.
    skew = round(_MOST_SKEW_MM / STATION_MM)
    longest = min(max(right, left), min(right, left) + 3 * skew)
    right, left = np.clip((right, left), min(longest - skew, min(right, left) + skew), longest)
    kept = slice(apex - right, apex + left)
    return Ridges(crest[kept], outward[kept], *_gaps(ground, crest[kept], outward[kept]))


def _crest_line(
    ground: Heights, width: float, front: float, premaxilla: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    course, outward = _horseshoe(width / 2, front, back=0.8 * width)
    offsets = np.arange(-0.25 * width, 0.3 * width, _ACROSS_MM)
    places = course[:, None] + offsets[:, None] * outward[:, None]
    z = ground.at(places)
    if premaxilla is not None:  # The vomer that carries it is no way round the clefts.
        aside, ahead = np.moveaxis(places - premaxilla, -1, 0)
        z[(np.abs(aside) < 6) & (ahead < -5)] = -5 * _LOW_MM
    # The crest is the first height out from the vault. A lip, a cheek or a cast's edge may be higher.
    descent = _descent(z)
    reward = z - 2 * descent - _INWARD_PULL * offsets
    if premaxilla is not None:
        reward += 10 * (np.linalg.norm(places - premaxilla, axis=2) < 2)
    inner = offsets[_best_path(reward)]
    beside = np.abs(offsets - inner[:, None] - 1) < 1.5
    chosen = offsets[_best_path(np.where(beside, z - descent - _INWARD_PULL / 4 * offsets, -100))]
    # Where a ridge ends, the highest line would stray onto the cheek.
    for half in (np.s_[len(course) // 2 :], np.s_[len(course) // 2 :: -1]):
        flare = _MOST_FLARE * np.maximum(-course[half, 1], 0)
        limit = np.minimum.accumulate(np.where(flare > 0, chosen[half] - flare, np.inf)) + flare + 1
        chosen[half] = np.minimum(chosen[half], limit)
    return course + ndimage.gaussian_filter1d(chosen, 2, mode="nearest")[:, None] * outward, outward


def _summit_ahead(ground: Heights, line: np.ndarray, width: float) -> np.ndarray | None:
    """The top of a premaxilla that juts out beyond the line, which then crosses only the vomer."""
    midline = np.abs(line[:, 0]) < 0.2 * width
    clefts = runs((sag(ground.at(line), STATION_MM, 10) > _FAINT_GAP_MM) & (line[:, 1] > 0))
    between = np.zeros(len(line), bool)
    for right, left in pairwise(clefts):
        between[right.stop : left.start] = (left.start - right.stop) * STATION_MM < width / 2
    on_vomer = (between & midline).any()
    ahead = np.arange(0, 0.7 * width, _ACROSS_MM)
    places = line[midline & (between | ~on_vomer), None] + ahead[:, None] * [0, 1]
    z = ground.at(places)
    # Between two clefts the vomer may be as high as a ridge, so it is followed to its end.
    pull, rise = (-0.1, -1.5) if on_vomer else (_INWARD_PULL, 1)
    best = np.unravel_index((np.minimum(z, 1) - 2 * _descent(z) - pull * ahead).argmax(), z.shape)
    return places[best] if z[best] > z[:, 0].max() + rise and ahead[best[1]] > 2 else None


def _end_of_plateau(ground: Heights, line: np.ndarray, width: float) -> np.ndarray | None:
    """A ridge falls away in front. Where the ground stays high, the line took a short cut over the vomer."""
    ahead = np.arange(0, 0.8 * width, _ACROSS_MM)
    places = line[np.abs(line[:, 0]) < 0.25 * width, None] + ahead[:, None] * [0, 1]
    z = ground.at(places)
    high = np.logical_and.accumulate(z > np.maximum(np.minimum(z[:, :1], 0) - 2, -_LOW_MM - 1), axis=1)
    row, end = np.unravel_index(np.where(high, places[..., 1], -np.inf).argmax(), z.shape)
    top = max(int(end) - round(0.12 * width / _ACROSS_MM), 0)
    far = places[row, end, 1] - line[:, 1].max() > _LONGEST_PLATEAU * width
    # A shallow sulcus stays high too, but is lower than the gum, or as high to either side.
    beside = ground.at(places[row, top] + width * np.array([[-0.4, 0], [0.4, 0]])).max()
    return places[row, top] if far and z[row, top] > max(min(z[row, 0], 0) - 0.5, beside + 1.5) else None


def _descent(profiles: np.ndarray) -> np.ndarray:
    """How far each profile has fallen so far. The vomer and the shelves are too low to count."""
    profiles = np.maximum(profiles, -_LOW_MM)
    return np.maximum(-np.diff(profiles, prepend=profiles[:, :1]), 0).cumsum(1)


def _gaps(ground: Heights, crest: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cleft crosses the ridge, often aslant. On a cast the lip may fill its outer end."""
    band = crest[:, None, :2] + np.arange(-4.5, 1.1, 0.5)[:, None] * outward[:, None]
    below = sag(ground.at(band), STATION_MM, 10)
    dip = ndimage.maximum_filter1d(below, 7, axis=0).mean(1)
    x, y = (crest - (crest.min(0) + crest.max(0)) / 2)[:, :2].T
    hollows = [run for run in runs(below.mean(1) > 0.4) if y[run].mean() > 0]
    in_gap, sides = np.zeros(len(crest), bool), set()
    # A side has one cleft at most. Any other shallow dip there is a groove between gum pads.
    for run in sorted(hollows, key=lambda run: -dip[run].max()):
        side = x[run].mean() > 0
        in_gap[run] = dip[run].max() > (PLAIN_GAP_MM if side in sides else _FAINT_GAP_MM)
        sides.add(side)
    return dip, in_gap


def cleft_side(ridges: Ridges) -> Side:
    """What the ridge alone shows: a cleft lies to its own side of the midline."""
    depths = np.array([ridges.dip[gap].max() for gap in ridges.gaps])
    if not len(depths):
        return "palate"
    places = np.array([np.average(ridges.crest[gap, 0], weights=ridges.dip[gap]) for gap in ridges.gaps])
    aside = (places - ridges.middle[0]) / ridges.width
    main = aside[depths.argmax()]
    if depths.max() < 1.5 * _FAINT_GAP_MM:
        return "unsure"
    if (depths[aside * main < 0] > depths.max() / 2).any():
        return "bilateral"
    return "unsure" if abs(main) < 0.05 else "left" if main > 0 else "right"


def _horseshoe(half_width: float, front: float, back: float) -> tuple[np.ndarray, np.ndarray]:
    angles = np.linspace(np.pi, 0, 61)
    bow = np.c_[half_width * np.cos(angles), front * np.sin(angles)]
    line = np.vstack([[-half_width, -back], bow, [half_width, -back]])
    course = evenly(line, STATION_MM)
    along = unit_vectors(np.gradient(ndimage.gaussian_filter1d(course, 3, axis=0, mode="nearest"), axis=0))
    return course, along[:, ::-1] * [-1, 1]


def evenly(line: np.ndarray, step: float) -> np.ndarray:
    """The line through points about `step` apart, with both of its ends."""
    along = lengths_along(line)
    return interpolated(line, along, np.linspace(0, along[-1], round(along[-1] / step) + 1))


def _best_path(reward: np.ndarray) -> np.ndarray:
    """For each row a column, so that the reward is highest and the path swerves little."""
    columns = np.arange(reward.shape[1])
    swerve = 0.25 * (columns[:, None] - columns) ** 2
    total, came_from = reward[0], []
    for row in reward[1:]:
        options = total - swerve
        came_from.append(options.argmax(1))
        total = row + options.max(1)
    path = [total.argmax()]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return np.array(path[::-1])


def _to_tuberosity(half: np.ndarray, width: float) -> int:
    """How many stations from the front the ridge ends: where it falls away for good."""
    behind = half[:, 1] < 0.1 * width
    z = half[:, 2]
    level = min(np.median(z[behind & (half[:, 1] > -0.2 * width)]), np.median(z[half[:, 1] > -0.2 * width]))

    def fallen_by(drop: float) -> int | None:
        # The soft palate hangs down again further back, so 3 mm of low ground is enough.
        low = (run for run in runs(behind & (z < level - drop)) if run.stop - run.start > 3 / STATION_MM)
        return next((run.start for run in low if half[run.start, 1] < 0), None)

    end, first_sign = fallen_by(_TUBEROSITY_DROP_MM), fallen_by(_TUBEROSITY_DROP_MM / 2)
    if end is None:
        return int(np.argmax(half[:, 1] < -0.4 * width))
    # The notch behind a low tuberosity is shallow, and the next fall is where the soft palate ends.
    if first_sign and (end - first_sign) * STATION_MM > _LONGEST_TAIL * width:
        end = first_sign
    # A gentle slope crosses the level wherever the arch's tilt puts it. It is ridge until it changes.
    slope = -np.gradient(ndimage.gaussian_filter1d(z, 2), STATION_MM)[end:][: round(3 / STATION_MM)]
    return end + int(np.logical_and.accumulate((slope > _GENTLE[0]) & (slope < _GENTLE[1])).sum())
