"""Keeping a changed tooth out of its neighbours."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.origin import SEEN
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.simplify import as_mesh, as_solid, joined

_UNMOVED_MM = 0.005

Key = TypeVar("Key")


def near(meshes: Mapping[Key, Mesh], bounds: np.ndarray) -> dict[Key, Mesh]:
    """Those whose boxes meet the given one."""
    boxes = {key: mesh.bounds for key, mesh in meshes.items()}
    return {
        k: meshes[k] for k, box in boxes.items() if (box[0] <= bounds[1]).all() & (box[1] >= bounds[0]).all()
    }


def clear_of(mesh: Mesh, others: Iterable[Mesh]) -> Mesh:
    """The largest piece that the others leave of a closed mesh. Attributes are dropped."""
    neighbours = near(dict(enumerate(others)), mesh.bounds).values()
    return largest_piece(as_mesh(as_solid(mesh) - joined(map(as_solid, neighbours))))


def with_origin_of(changed: Mesh, before: Mesh) -> Mesh:
    """Only what is still where the scanner saw it counts as scanned."""
    from scipy.spatial import KDTree  # SciPy takes longer to load than most commands take to run.

    from toothstudio.geometry.surface import Surface

    apart, nearest = KDTree(before.vertices).query(changed.vertices)
    origin, new = before.attributes["origin"][nearest], np.flatnonzero(apart > _UNMOVED_MM)
    if len(new):
        origin[new[np.abs(Surface(before).closest(changed.vertices[new]).signed) > _UNMOVED_MM]] = SEEN
    return changed.with_attributes(origin=origin)
