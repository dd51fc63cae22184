"""The palate's mask from one keyframe to the next: carried by flow, and renewed by SAM now and then."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from toothstudio.palate.flow import grid, optical_flow, sample
from toothstudio.palate.regions import Ask, clicked_part, first_region, hull, renewed
from toothstudio.palate.texture import (
    blur,
    dilated,
    disc,
    eroded,
    lit_pixels,
    log_brightness,
    matt_pixels,
    shrink,
)

Segmenter = Callable[[np.ndarray], Ask]
Click = tuple[float, float, bool]
"""x, y, and whether that is palate."""

_RENEW_EVERY = 12
_RENEW_OTHERS_EVERY = 2
_MIN_FOUND = 0.25
"""The share of the region whose pattern must be found again."""
_MIN_SHOWN = 0.4
_COLOUR_BINS = 48
_CHANGE = 0.09
"""Of log brightness between keyframes, beyond what the torch's move does."""
_LONGEST_COVER = 8
"""Keyframes after which what lies in front of the palate is taken to be the palate, seen anew."""


@dataclass(frozen=True, eq=False)
class _Motion:
    """From a new frame to the old one: the `flow` of each pixel, and the `affine` map of the whole."""

    flow: np.ndarray
    affine: np.ndarray
    changed: np.ndarray


class Follower:
    """Remembers how the palate last looked, so that it is known under a finger and found again after a gap.

    If it is not a `palate`, its outline and its colours may change freely, as a turning object's do.
    """

    def __init__(
        self, image: np.ndarray, region: np.ndarray, segmenter: Segmenter | None, palate: bool
    ) -> None:
        self._segmenter, self._palate = segmenter, palate
        self._familiar = np.full(_COLOUR_BINS**2, not palate)
        self._learn_colours(image, region)
        self._look, self.mask = _look_of(image), region & self._tissue(image)
        self._draw(region)
        self._covered_for = np.zeros(region.shape, np.float32)
        self._wishes = np.zeros(region.shape, np.float32)  # 1 where the user added, -1 where they took away.
        self._known = np.ones(region.shape, np.float32)  # 0 where `_look` shows a thing of another colour.
        self._since_renewal = 0

    def follow(self, image: np.ndarray, clicks: Sequence[Click] = ()) -> bool:
        """Move the mask on to this frame. False if the palate is not to be found in it."""
        look, tissue = _look_of(image), self._tissue(image)
        motion = self._motion(look, tissue)
        self._since_renewal += 1
        if motion:
            self._carry(image, look, tissue, motion)
        elif not self._find_anew(image, look, tissue, clicks):
            return False
        self._show(tissue)
        self.correct(image, clicks)
        return bool(
            self.mask.sum() > (0 if clicks else _MIN_SHOWN) * (self._region & lit_pixels(image)).sum()
        )

    def correct(self, image: np.ndarray, clicks: Sequence[Click]) -> None:
        """Add and take away what the user clicked in the frame last followed. It holds for later frames."""
        ask = self._segmenter(image) if clicks and self._segmenter else None
        for x, y, on in clicks:
            part = clicked_part(ask, image, self._region, x, y)
            if on:
                self._learn_colours(image, part)
                self._draw(hull(self._region | part) if self._palate else self._region | part)
                self._covered_for[part], self._look[part] = 0, _look_of(image)[part]
            self._wishes[part] = 1 if on else -1
            self._show(self._tissue(image))

    def _show(self, tissue: np.ndarray) -> None:
        shown = (self._region | (self._wishes > 0.5)) & tissue & (self._covered_for < 0.5)
        self.mask = _opened(shown & (self._wishes > -0.5), 3)

    def _draw(self, region: np.ndarray) -> None:
        """The drawing is kept, so that a part which leaves the picture comes back with it."""
        self._region, self._drawing, self._to_drawing = region, region.astype(np.float32), np.eye(3)

    def _carry(self, image: np.ndarray, look: np.ndarray, tissue: np.ndarray, motion: _Motion) -> None:
        pixels = grid(look.shape, 1)
        whole = cv2.transform(pixels, motion.affine)
        self._wishes, covered_for = sample(self._wishes, whole), sample(self._covered_for, whole)
        # A palate's region that followed each pixel would fray, and be dragged off by a lip or a glove.
        if self._palate:
            self._to_drawing = self._to_drawing @ np.r_[motion.affine, [[0, 0, 1]]]
            self._region = sample(self._drawing, cv2.transform(pixels, self._to_drawing[:2])) > 0.5
        else:
            self._draw(sample(self._drawing, motion.flow) > 0.5)
        # What the user took away and now looks different has left, as a finger does.
        left = motion.changed & (self._wishes < -0.5)
        self._wishes[dilated(left, 4) & (self._wishes < 0)] = 0
        known, foreign = sample(self._known, whole), ~tissue & lit_pixels(image)
        covered = self._reaching_in(motion.changed & ~left & (known > 0.99) | foreign)
        covered &= (covered_for < _LONGEST_COVER) & self._palate
        self._covered_for = np.where(covered, covered_for + 1, 0).astype(np.float32)
        self._look = np.where(covered, sample(self._look, whole), look)
        self._known = np.where(covered, known, ~dilated(foreign, 4)).astype(np.float32)
        in_view = (
            (self._region & ~covered).sum() * np.linalg.det(self._to_drawing) / (self._drawing.sum() + 1)
        )
        wait = _RENEW_EVERY * (1 if in_view > 0.95 else 3) if self._palate else _RENEW_OTHERS_EVERY
        if self._segmenter and self._since_renewal >= wait and self._region.any():
            self._renew(self._segmenter(image))

    def _renew(self, ask: Ask) -> None:
        """Within limits for a palate: a slip of SAM's must neither cost a ridge nor let the lips in."""
        expected, self._since_renewal = self._region, 0
        region, play = renewed(ask, expected, self._palate), round(0.035 * np.sqrt(expected.sum()))
        self._draw(
            hull(region & dilated(expected, play) | eroded(expected, play)) if self._palate else region
        )

    def _find_anew(
        self, image: np.ndarray, look: np.ndarray, tissue: np.ndarray, clicks: Sequence[Click]
    ) -> bool:
        """After a jump that flow cannot follow: where the user clicked, or where SAM sees its like."""
        on = np.array([(x, y) for x, y, wanted in clicks if wanted]).reshape(-1, 2)
        region = self._region
        if len(on) and region.any():
            away = np.argwhere(region).mean(0)[::-1] - on.mean(0)
            region = sample(region.astype(np.float32), grid(region.shape, 1) + away) > 0.5
        if self._segmenter and (region & tissue).sum() > 0.5 * self.mask.sum() > 0:
            ask = self._segmenter(image)
            if not self._palate:
                region = renewed(ask, region & tissue, palate=False)
            elif len(on) or self._since_renewal > 2:
                region = first_region(ask, region.shape, on, palate=True)
                if not len(on) and not 0.75 < (region & tissue).sum() / self._region.sum() < 1.3:
                    return False
            else:
                return False
        elif not len(on):
            return False
        self._draw(region)
        self._look, self._since_renewal = look, 0
        self._covered_for[:], self._wishes[:], self._known[:] = 0, 0, 1
        return True

    def _reaching_in(self, strange: np.ndarray) -> np.ndarray:
        """The broad patches that come in from outside the region, unlike a glint or a shadow."""
        near = _opened(strange & dilated(self._region, 12), 2)
        broad = _opened(eroded(dilated(near, 7), 7), 8)
        _, patches = cv2.connectedComponents(broad.view(np.uint8))
        covered, inner = np.zeros_like(broad), eroded(self._region, 11)
        for number in np.setdiff1d(np.intersect1d(patches[~self._region], patches[inner]), [0]):
            covered |= hull(patches == number)
        return dilated(covered, 3)

    def _learn_colours(self, image: np.ndarray, part: np.ndarray) -> None:
        counts = np.bincount(
            _colour_bins(image)[eroded(matt_pixels(image, part), 2)], minlength=_COLOUR_BINS**2
        )
        density = blur(counts.reshape(_COLOUR_BINS, -1).astype(np.float32), 1.2).ravel()
        self._familiar |= density > 0.005 * density.max()

    def _tissue(self, image: np.ndarray) -> np.ndarray:
        """All but the dark, and patches of colours that the palate never had, such as a glove's."""
        foreign = ~(self._familiar[_colour_bins(image)] & lit_pixels(image))
        return _opened(~_opened(foreign, 3), 4)

    def _motion(self, look: np.ndarray, tissue: np.ndarray) -> _Motion | None:
        pixels = grid(look.shape, 1)
        old, new = _detail(self._look), _detail(look)
        jump = _jump(old * eroded(self._region, 4), new)
        now, then = (cv2.convertScaleAbs(each, None, 100, 128) for each in (new, sample(old, pixels + jump)))
        flow = pixels + jump + optical_flow(now, then)
        laid = sample(old, flow)
        both, one, other = (cv2.blur(each, (17, 17)) for each in (laid * new, laid**2, new**2))
        alike = both / np.sqrt(np.abs(one * other) + 1e-5)
        region = sample(self._region.astype(np.float32), flow) > 0.5
        found = region & tissue & (alike > 0.6)
        if found.sum() < 1000:
            return None
        here, there = (each[found][::20].copy() for each in (pixels, flow))
        affine, agreeing = cv2.estimateAffine2D(here, there, ransacReprojThreshold=4 if self._palate else 12)
        least = _MIN_FOUND * max(self.mask.sum(), 0.5 * self._region.sum())
        if affine is None or found.sum() * agreeing.mean() < least:
            return None
        whole = cv2.transform(pixels, affine)
        change = look - sample(self._look, whole + np.clip(flow - whole, -5, 5))
        change = np.abs(change - np.median(change[found][::5])).clip(max=2 * _CHANGE)
        # A glove may be as bright as the gum that it hides, but its pattern is another.
        return _Motion(flow, affine, cv2.blur(change, (7, 7)) > _CHANGE * np.clip(2 * alike - 0.3, 0.3, 1.5))


def _opened(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc(radius)).view(bool)


def _look_of(image: np.ndarray) -> np.ndarray:
    """Log brightness without the glints."""
    return log_brightness(cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))


def _detail(look: np.ndarray) -> np.ndarray:
    return np.tanh((blur(look, 1.2) - blur(look, 5)) / 0.03)


def _jump(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The shift from the new picture to the old that overlays them best."""
    one, other = shrink(old, 4), shrink(new, 4)
    margin = max(one.shape) // 3
    peak = cv2.minMaxLoc(cv2.matchTemplate(np.pad(other, margin), one, cv2.TM_CCORR))[3]
    return 4 * (margin - np.array(peak, np.float32))


def _colour_bins(image: np.ndarray) -> np.ndarray:
    """Each pixel's hue and saturation as one number, which brightness does not change."""
    red, green, blue = cv2.split(np.log(cv2.blur(image, (3, 3)).astype(np.float32) + 8))
    row, column = (np.clip((each - green + 1) * 16, 0, _COLOUR_BINS - 1).astype(int) for each in (red, blue))
    return row * _COLOUR_BINS + column
