"""The palate without its base and surroundings, as other plate software wants it."""

import numpy as np
from scipy import ndimage

from toothstudio.geometry.cropping import cut_where
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import face_areas, piece_numbers, with_faces
from toothstudio.plate.analysis import facing_the_tongue
from toothstudio.plate.results import Plate

_MARGIN_MM = 3.0


def cropped_palate(plate: Plate) -> Mesh:
    palate = plate.site.analysis
    heights, within = palate.heights, palate.heights.inside(transform_points(palate.frame, plate.rim))
    wanted = (heights.depth_in(~within) < _MARGIN_MM) & ndimage.binary_fill_holes(palate.seen | within)
    beyond = heights.holding(0.5 - ndimage.binary_erosion(wanted, iterations=2)).blurred(0.4)
    whole = facing_the_tongue(plate.site.mesh.transformed(palate.frame), heights)
    mesh = cut_where(whole, beyond.at(whole.vertices))
    # What is left of a base lies under the palate, and no longer hangs on it.
    centres, pieces = mesh.vertices[mesh.faces].mean(1), piece_numbers(mesh)
    showing = np.bincount(pieces, face_areas(mesh) * (centres[:, 2] > heights.at(centres) - 0.3))
    mesh = with_faces(mesh, mesh.faces[showing[pieces] > 0.02 * showing.max()])
    return mesh.transformed(np.linalg.inv(palate.frame))
