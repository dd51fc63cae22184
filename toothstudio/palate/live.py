"""How good a live picture is, judged where the palate should be: in its middle."""

from typing import NamedTuple

import cv2
import numpy as np

PREVIEW_SIDE = 720
_GLINT = 245


class Quality(NamedTuple):
    sharpness: float
    """From 0 to 1, whatever the contrast."""
    glare: float
    """The share of pixels that are burnt out."""


def judged_preview(image: np.ndarray) -> tuple[np.ndarray, Quality]:
    factor = min(1.0, PREVIEW_SIDE / max(image.shape))
    small = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    height, width = small.shape[:2]
    middle = small[height // 4 : -height // 4, width // 4 : -width // 4, 1]
    glints = middle >= _GLINT
    matt = cv2.dilate(glints.view(np.uint8), np.ones((15, 15), np.uint8)) == 0
    # Blur takes the fine band of the picture before the coarse one. The finest is mostly noise.
    fine, medium, coarse = (cv2.GaussianBlur(middle.astype(np.float32), (0, 0), sigma) for sigma in (1, 2, 4))
    ratio = np.abs(fine - medium)[matt].sum() / (np.abs(medium - coarse)[matt].sum() + 1)
    return small, Quality(float(np.interp(ratio, (0.3, 0.8), (0, 1))), float(glints.mean()))
