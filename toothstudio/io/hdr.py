"""HDR frames to ordinary 8-bit RGB. Read as they are, they look grey and washed out.

Phones' Dolby Vision has an HLG or HDR10 base layer, which is all that is needed here.
"""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, as numbered by ITU-T H.273
HDR_TRANSFERS = (PQ, HLG)

_WHITE_NITS = 300  # above the diffuse white of ITU-R BT.2408 (203), as phones expose brighter than that
_KNEE = 0.5
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_LEVELS = np.linspace(0, 1, 2**16)
_GAMMA_TABLE = np.rint(255 * _LEVELS ** (1 / 2.4)).astype(np.uint8)


def tone_map(image: np.ndarray, transfer: int) -> np.ndarray:
    """BT.2020 uint16 RGB to BT.709 uint8. The curve is fixed, so tissue keeps its colour over time."""
    light = cv2.LUT(image, _light_table(transfer))
    return cv2.LUT(cv2.transform(light, _BT2020_TO_BT709), _GAMMA_TABLE)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """Signal to linear light. Highlights are compressed, not clipped: torch-lit mucosa keeps its texture."""
    light = (_pq_nits if transfer == PQ else _hlg_nits)(_LEVELS) / _WHITE_NITS
    excess = np.maximum(light - _KNEE, 0)
    compressed = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    return np.rint(65535 * compressed).astype(np.uint16)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """On the reference display of 1000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
