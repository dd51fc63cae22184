"""What is found out about a palate once, whatever plate is then made for it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.origin import FILLED_IN
from toothstudio.geometry.pieces import area_vectors, inside_out, with_faces
from toothstudio.geometry.surface import Surface
from toothstudio.plate.clefts import find_clefts
from toothstudio.plate.front import convergence, taper
from toothstudio.plate.heights import NOTHING, Heights
from toothstudio.plate.orient import NO_JAW, Horseshoe, find_horseshoes, levelled
from toothstudio.plate.ridges import STATION_MM, Ridges, Side, cleft_side, find_ridges

WIDTH_MM = (23, 48)
"""Between the crests, from a small newborn to a large child of 14 months."""

_STEP_MM = 0.25
_HILLSIDE = 2.5
_LEAST_TAPER, _PLAINLY_BETTER = 0.15, 1.08
_WHOLE_SHEET = 0.8
"""An arch on the back of a sheet is believed only if it takes up this much of it."""
_BASE_WALL_MM = 6.0
_END_MARGIN_MM = 1.0
_NO_FRONT = (
    "The front of this arch cannot be told from its back. A plate needs both gum ridges whole, from the "
    "front to the tuberosities. Crop the mesh less, or scan or film it again."
)


@dataclass(frozen=True, eq=False)
class Analysis:
    """All but `frame` is in the arch's frame: +x the patient's left, +y anterior, +z occlusal."""

    frame: np.ndarray
    """4×4, from the mesh's coordinates."""
    tissue: Surface
    cloud: KDTree
    """Points all over the tissue, for distances that need not be exact."""
    heights: Heights
    ground: Heights
    """`heights` with hillsides in place of holes and cliffs."""
    seen: np.ndarray
    """Where `heights` is measured tissue: not a hole, filled in, or the wall of a cast's base."""
    cleft: np.ndarray
    """Where the plate spans the tissue instead of lying on it."""
    ridges: Ridges

    @property
    def side(self) -> Side:
        return cleft_side(self.ridges)

    def to_mesh(self, points: np.ndarray) -> np.ndarray:
        return transform_points(np.linalg.inv(self.frame), points)


def analyse(mesh: Mesh) -> Analysis:
    """Find the occlusal direction, the ridges and the cleft in a mesh in millimetres."""
    horseshoe, ridges = _right_way_round(mesh, find_horseshoes(Surface(mesh).sample(30_000)[0]))
    frame = _on_the_crests(horseshoe.frame, ridges)
    heights, ground, ridges = _traced(mesh, frame, horseshoe)
    placed = mesh.transformed(frame)
    facing = facing_the_tongue(placed, heights)
    if facing is not placed and horseshoe.share < _WHOLE_SHEET:
        raise InputError(NO_JAW)
    seen = _seen(heights, placed, ridges)
    ridges = _short_of_the_border(ridges, heights, seen)
    cleft = find_clefts(heights, ground, ridges)
    tissue = Surface(_near_side(facing, heights))
    cloud = KDTree(tissue.sample(round(12 * tissue.area))[0], balanced_tree=False, compact_nodes=False)
    return Analysis(frame, tissue, cloud, heights, ground, seen, cleft, ridges)


def implausible_size(width: float) -> str:
    return (
        f"The ridges are {width:.0f} mm apart, but from birth to 14 months they are {WIDTH_MM[0]} to "
        f"{WIDTH_MM[1]} mm apart. Check the mesh's unit or scale, and that it is an infant's upper jaw."
    )


def _right_way_round(mesh: Mesh, fits: list[Horseshoe]) -> tuple[Horseshoe, Ridges]:
    if not WIDTH_MM[0] / 1.4 < fits[0].width < WIDTH_MM[1] * 1.4:
        raise InputError(implausible_size(fits[0].width))
    traces = [_traced(mesh, fit.frame, fit) for fit in fits]
    tapers = np.array([taper(ground, fit.width) for fit, (_, ground, _) in zip(fits, traces, strict=True)])
    slants = [convergence(*trace[:2], fit.width) for fit, trace in zip(fits, traces, strict=True)]
    merits = (1 + tapers) * np.exp(slants) * [fit.merit for fit in fits]
    best = merits.argmax()
    if tapers[best] < _LEAST_TAPER:
        raise InputError(NO_JAW)
    if merits.max() < _PLAINLY_BETTER * merits.min():
        raise InputError(_NO_FRONT)
    return fits[best], traces[best][2]


def _traced(mesh: Mesh, frame: np.ndarray, horseshoe: Horseshoe) -> tuple[Heights, Heights, Ridges]:
    width = horseshoe.width
    grid = Heights.round_about(width * np.array([[-1, -1.2], [1, 1.6]]), 0, _STEP_MM)
    heights = grid.with_mesh(mesh.transformed(frame))
    ground = heights.with_skirts(_HILLSIDE)
    return heights, ground, find_ridges(ground, width, horseshoe.front)


def _on_the_crests(frame: np.ndarray, ridges: Ridges) -> np.ndarray:
    """The frame with the crests' plane at z = 0."""
    crest = ridges.crest[~ndimage.binary_dilation(ridges.in_gap, iterations=3)]
    height, *slopes = np.linalg.lstsq(np.c_[np.ones(len(crest)), crest[:, :2]], crest[:, 2])[0]
    return levelled(frame - np.outer([0, 0, height, 0], [0, 0, 0, 1]), np.array(slopes))


def facing_the_tongue(mesh: Mesh, heights: Heights) -> Mesh:
    """A sheet may come with either side out."""
    centres = mesh.vertices[mesh.faces].mean(1)
    showing = np.abs(heights.at(centres) - centres[:, 2]) < 0.3
    return inside_out(mesh) if area_vectors(mesh)[showing, 2].sum() < 0 else mesh


def _near_side(mesh: Mesh, heights: Heights) -> Mesh:
    """The mesh without a base's underside."""
    centres, upward = mesh.vertices[mesh.faces].mean(1), area_vectors(mesh)[:, 2]
    under = heights.at(centres) - centres[:, 2]
    return with_faces(mesh, mesh.faces[(upward > 0) | (under < 3) | (centres[:, 2] > -10)])


def _seen(heights: Heights, mesh: Mesh, ridges: Ridges) -> np.ndarray:
    seen = heights.known
    if "origin" in mesh.attributes:
        guessed = with_faces(mesh, mesh.faces[(mesh.attributes["origin"] == FILLED_IN)[mesh.faces].all(1)])
        seen &= heights.holding(np.full(seen.shape, NOTHING)).with_mesh(guessed).z < heights.z - 0.01
    # A base's wall is what stays steep from the silhouette up, further than any gum does.
    z = np.where(heights.known, heights.z, heights.z[heights.known].min())
    steep = np.hypot(*np.gradient(z, heights.step)) > _HILLSIDE
    rim = ~ndimage.binary_fill_holes(heights.known)
    arch = heights.inside(ridges.crest)
    foot = ndimage.binary_dilation(rim) & heights.known & (z < -_BASE_WALL_MM) & ~arch
    seen &= ~ndimage.binary_dilation(foot & steep, mask=steep & ~arch, iterations=round(3 / heights.step))
    return ndimage.binary_closing(seen, iterations=2)


def _short_of_the_border(ridges: Ridges, heights: Heights, seen: np.ndarray) -> Ridges:
    """Without the last few millimetres, where the mesh ends at the tuberosities."""
    clear = heights.marks(heights.depth_in(seen) > _END_MARGIN_MM, ridges.crest)
    right, left = (min(int(end.argmax()), round(5 / STATION_MM)) for end in (clear, clear[::-1]))
    return ridges.part(slice(right, len(clear) - left))
