"""The printed size marker: a square code that finds it, between two chequered bands that measure it.

Millimetres from its middle, x to the right and y down the page, seen from the printed side.
"""

import numpy as np

WIDTH_MM, LENGTH_MM = 12, 16
CODE = np.array([[1, 1, 0, 1], [0, 1, 0, 1], [1, 1, 0, 1], [0, 0, 0, 0]], np.uint8)
"""1 is white. Half of its cells differ from each of its turned and mirrored forms."""
CODE_CORNERS = np.array([[-3, -3], [3, -3], [3, 3], [-3, 3]], np.float32)
CROSSINGS = np.array([[x, y] for y in (-6, 6) for x in range(-4, 5, 2)], np.float32)
"""Where four squares meet. Unlike an edge, a crossing stays in place under blur, glare and spreading ink."""


def white_cells() -> np.ndarray:
    """The pattern in squares of 1 mm, rows from the top."""
    rows, columns = np.mgrid[:LENGTH_MM, :WIDTH_MM]
    cells = (rows // 2 + columns // 2) % 2 == 1
    cells[4:12] = True
    cells[5:11, 3:9] = np.pad(CODE, 1)
    return cells
