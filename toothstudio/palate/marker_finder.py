"""Finding the size marker in a picture, as printed or mirrored."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from toothstudio.palate.marker_pattern import CODE, CODE_CORNERS, CROSSINGS

_SIGHTING_SUFFIX = ".marker.npz"
_SEARCH_SIDE = 1280
_WINDOW_MM = 1.1
_WORST_MISFIT_MM = 0.06
"""Of a crossing, from the flat pattern. Beyond it, something covers the marker or it is bent."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """`pixels` has a row for each of `CROSSINGS`."""

    pixels: np.ndarray
    mirrored: bool


def find_markers(image: np.ndarray) -> list[Sighting]:
    """Each whole, flat marker in an RGB picture."""
    grey = cv2.extractChannel(image, 1)
    reduction = min(1, _SEARCH_SIDE / max(grey.shape))
    small = cv2.resize(grey, None, fx=reduction, fy=reduction, interpolation=cv2.INTER_AREA)
    squares, codes, _ = _detector().detectMarkers(small)
    sightings = []
    for square, code in zip(squares, np.ravel(codes) if squares else [], strict=True):
        corners = (square.reshape(4, 2) + 0.5) / reduction - 0.5
        pixels = _crossings(grey, corners[[1, 0, 3, 2]] if code else corners)
        if len(pixels):
            sightings.append(Sighting(pixels, bool(code)))
    return sightings


def note_marker(folder: Path, number: int, image: np.ndarray) -> None:
    """Keep where the marker is in a keyframe's working frame, before the mask blanks it."""
    sightings = find_markers(image)
    if len(sightings) == 1:
        np.savez(folder / f"{number:03}{_SIGHTING_SUFFIX}", **vars(sightings[0]))


def read_sightings(folder: Path) -> dict[int, Sighting]:
    """By keyframe, in order."""
    sightings = {}
    for path in sorted(folder.glob(f"[0-9]*{_SIGHTING_SUFFIX}")):
        with np.load(path) as saved:
            sightings[int(path.name.split(".")[0])] = Sighting(saved["pixels"], bool(saved["mirrored"]))
    return sightings


def _detector() -> cv2.aruco.ArucoDetector:
    codes = [cv2.aruco.Dictionary.getByteListFromBits(bits.copy()) for bits in (CODE, CODE[:, ::-1])]
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 23
    settings.minMarkerPerimeterRate = 0.06
    settings.minMarkerDistanceRate = 0.02
    return cv2.aruco.ArucoDetector(cv2.aruco.Dictionary(np.concatenate(codes), len(CODE), 3), settings)


def _crossings(grey: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """To a fraction of a pixel. None are returned unless all are there, on one plane."""
    per_mm = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).min() / np.ptp(CODE_CORNERS)
    window = max(round(_WINDOW_MM * per_mm), 2)
    mapping = np.vstack(
        [cv2.estimateAffine2D(CODE_CORNERS, corners, ransacReprojThreshold=1e3)[0], [0, 0, 1]]
    )
    pixels = cv2.perspectiveTransform(CROSSINGS[None], mapping)[0]
    if (pixels < window).any() or (pixels >= np.array(grey.shape[::-1]) - window).any():
        return pixels[:0]
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.003)
    pixels = cv2.cornerSubPix(grey, pixels, (window, window), (-1, -1), stop).reshape(-1, 2)
    flat = cv2.perspectiveTransform(CROSSINGS[None], cv2.findHomography(CROSSINGS, pixels)[0])[0]
    whole = np.linalg.norm(flat - pixels, axis=1).max() < _WORST_MISFIT_MM * per_mm
    return pixels if whole and _chequered(grey, pixels) else pixels[:0]


def _chequered(grey: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether two dark and two light squares meet at each. On a blank, the search stays where it began."""
    around = CROSSINGS[:, None] + 0.6 * np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]], np.float32)
    places = cv2.perspectiveTransform(around, cv2.findHomography(CROSSINGS, pixels)[0])
    one, other = np.sort(cv2.remap(grey, places, None, cv2.INTER_LINEAR).reshape(-1, 2, 2), 2).swapaxes(0, 1)
    return bool(((one[:, 1] < 0.8 * other[:, 0]) | (other[:, 1] < 0.8 * one[:, 0])).all())
