"""From a tooth's voxel outline to its implicit surface and its mesh."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from threading import get_ident

import numpy as np

from toothstudio.devices import side_by_side
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.narrow_band import sample_near_surface
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.teeth.close_ups import CloseUp, Examiner
from toothstudio.teeth.meshing import tooth_mesh
from toothstudio.teeth.networks import Delineator
from toothstudio.teeth.outlines import Outline, deepest_of
from toothstudio.teeth.resample import resample, values_at
from toothstudio.teeth.solids import FAR_OUTSIDE_MM
from toothstudio.worker import Worker

_VIEWS = 4
_MARGIN_VOXELS = 3
_CLEARANCE_MM = 0.02
_MANY_TEETH = 8


@dataclass(frozen=True)
class ImplicitTooth:
    """A tooth's depth at any point."""

    _looks: list[CloseUp]
    _room: Volume
    """The depth within the space that the neighbours and the scan's edge leave it."""
    _box: Grid

    @classmethod
    def of(cls, examiner: Examiner, outline: Outline, others: list[Outline]) -> "ImplicitTooth":
        grid = outline.depth.grid
        middle, steps = grid.bounds.mean(0), grid.affine[:3, :3]
        turned = [
            Delineator.snug(Grid.around(middle, grid.shape, steps @ _turn(n)), outline.points)
            for n in range(_VIEWS)
        ]
        looks = [examiner.look(view, outline.depth) for view in turned]
        # Both teeth at a contact find the same boundary, so neither can pass through the other.
        rival = deepest_of(others, grid)
        room = np.where(
            rival > FAR_OUTSIDE_MM, (outline.depth.voxels - rival) / 2 - _CLEARANCE_MM, -FAR_OUTSIDE_MM
        )
        room[examiner.image(grid).isnan().numpy()] = FAR_OUTSIDE_MM
        return cls(looks, Volume(room, grid.affine), grid.part_covering(outline.points, _MARGIN_VOXELS)[1])

    def grid(self, resolution_mm: float, points_a_side: int | None = None) -> Grid:
        """Round the tooth: cubes of `resolution_mm`, or else so many points along each side of its box."""
        extent = (np.array(self._box.shape) - 1) * Delineator.VOXEL_MM
        spacing = extent / (points_a_side - 1) if points_a_side else np.full(3, resolution_mm)
        shape = tuple((np.round(extent / spacing).astype(int) + 1).tolist())
        return Grid(shape, self._box.affine @ np.diag([*spacing / Delineator.VOXEL_MM, 1]))

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        depth = np.mean([look.depth_at(points) for look in self._looks], axis=0)
        return np.minimum(depth, values_at(self._room, points))

    def sampled(self, grid: Grid) -> Volume:
        def guess(coarse: Grid) -> np.ndarray:
            own, room = (resample(v, coarse, FAR_OUTSIDE_MM) for v in (self._looks[0].depth, self._room))
            return own.minimum(room).numpy()

        return sample_near_surface(self.depth_at, guess, grid)


def tooth_meshes(
    examiner: Examiner, outlines: list[Outline], resolution_mm: float, grid: int | None = None
) -> Iterator[Mesh]:
    """Simplifying holds the interpreter's lock, which would stop the other lanes, so helpers do it."""
    helpers: dict[int, Worker] = defaultdict(Worker)

    def shape(own: Outline) -> Mesh:
        tooth = ImplicitTooth.of(examiner, own, [other for other in outlines if other is not own])
        depth = tooth.sampled(tooth.grid(resolution_mm, grid))
        if len(outlines) < _MANY_TEETH:
            return tooth_mesh(depth)
        return helpers[get_ident()].call(
            "Shaping a tooth", "toothstudio.teeth.meshing:tooth_mesh", {"depth": depth}
        )

    try:
        yield from side_by_side(shape, outlines)
    finally:
        for helper in helpers.values():
            helper.close()


def _turn(view: int) -> np.ndarray:
    """About the tooth's axis, so that no two views' voxels line up."""
    cos, sin = np.cos(2.4 * view), np.sin(2.4 * view)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
