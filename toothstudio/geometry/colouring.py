"""The one colour scale for curvature and for signed distances, on screen and in exported files."""

import numpy as np

CURVATURE_LIMITS = {"mean": 1.0, "gaussian": 0.5, "maximum": 1.5, "minimum": 1.0}
"""For each kind of curvature, the value that gets the strongest colour."""

ERROR_LIMIT_MM = 0.5
NO_VALUE_COLOUR = (128, 128, 128)

# Blue through white to red, which colour-blind viewers can read too.
_STOPS = np.array([(20, 60, 150), (90, 160, 215), (247, 247, 247), (240, 140, 95), (165, 15, 35)])


def value_colours(values: np.ndarray, limit: float) -> np.ndarray:
    """uint8 RGB for each value: blue at `-limit` and below, white at 0, red at `limit`, grey for NaN."""
    positions = np.linspace(-limit, limit, len(_STOPS))
    colours = np.stack([np.interp(values, positions, channel) for channel in _STOPS.T], axis=-1)
    colours[np.isnan(values)] = NO_VALUE_COLOUR
    return colours.round().astype(np.uint8)
