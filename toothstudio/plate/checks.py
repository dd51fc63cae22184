"""What every plate must pass before it is written. Each check measures the finished body."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from toothstudio.case.record import Point
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.pieces import directed_edges, edge_keys, mesh_volume, piece_numbers
from toothstudio.geometry.vectors import dot
from toothstudio.plate.analysis import WIDTH_MM, Analysis, implausible_size
from toothstudio.plate.bridge import RAMP_MM
from toothstudio.plate.build import Body
from toothstudio.plate.crossings import self_intersections
from toothstudio.plate.design import Design
from toothstudio.plate.heights import Heights
from toothstudio.plate.outline import closed_curve
from toothstudio.plate.ridges import STATION_MM, Ridges, runs

THINNEST_MM = 1.0
SHARPEST_MM = 0.3
NARROWEST_NECK_MM = 6.0

_SUNK_MM = 0.02
_ROOF_MARGIN_MM = 3.0
_MOST_OVERHANG_MM = 5.0
"""Behind the tuberosities."""
_UNSEEN_CREST_MM = 2.5
_WIDEST_MIDLINE_GAP = 0.3
_SHORTEST_ARCH = 0.62
"""From the front to each tuberosity, as a share of the width."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    text: str
    """What was found and, after a failure, where it is and what to do."""
    place: Point | None = None
    """Of a failure, in the palate's own coordinates."""


def check_palate(palate: Analysis) -> list[Check]:
    """Whether any plate can be made on it."""
    width = palate.ridges.width
    plausible = WIDTH_MM[0] <= width <= WIDTH_MM[1]
    size = f"The ridges are {width:.0f} mm apart." if plausible else implausible_size(width)
    return [Check("Infant size", plausible, size), _ridges_present(palate)]


def check_body(palate: Analysis, body: Body, design: Design) -> list[Check]:
    plate = _Inspection(palate, body, design)
    checks: list[Callable[[], Check]] = [
        plate.one_closed_piece,
        plate.no_self_intersection,
        plate.walls,
        plate.no_weak_neck,
        plate.no_sharp_edge,
        plate.spans_the_ridges,
        plate.roofs_the_palate,
        plate.short_of_the_soft_palate,
        plate.outside_the_tissue,
        plate.clear_of_the_cleft,
        plate.removable,
        plate.rim_on_seen_surface,
    ]
    return [check() for check in checks]


def _judged(palate: Analysis, name: str, faults: np.ndarray, good: str, bad: str) -> Check:
    """`faults` are points in the arch's frame. `bad` has a slot for the place where most of them lie."""
    if not len(faults):
        return Check(name, True, good)
    some = faults[:: len(faults) // 300 + 1]
    worst = some[KDTree(some).query_ball_point(some, 3, return_length=True).argmax()]
    place = tuple(palate.to_mesh(worst).tolist())
    return Check(name, False, bad.format(palate.ridges.name_of(worst)), place)


def _ridges_present(palate: Analysis) -> Check:
    ridges, heights = palate.ridges, palate.heights
    missing = np.zeros(len(ridges.crest), bool)
    for run in runs(~heights.marks(palate.seen, ridges.crest)):
        missing[run] = (run.stop - run.start) * STATION_MM > _UNSEEN_CREST_MM and not _is_cleft(ridges, run)
    for gap in ridges.gaps:  # A cleft lies to one side. With no gum in front, the front may even be the back.
        aside = (ridges.crest[gap, 0] - ridges.middle[0]) / ridges.width
        missing[gap] |= min(aside.max(), -aside.min()) > _WIDEST_MIDLINE_GAP / 2
    # The highest line goes round a hole in the ridge.
    holes = heights.depth_in(ndimage.binary_fill_holes(palate.seen) & ~palate.seen) > _UNSEEN_CREST_MM / 2
    beside = heights.marks(holes, ridges.across(np.arange(0, 3, STATION_MM))).any(1)
    missing |= beside & ~ndimage.binary_dilation(ridges.in_gap, iterations=round(2 / STATION_MM))
    missing[[0, -1]] |= ridges.crest[:, 1].max() - ridges.crest[[0, -1], 1] < _SHORTEST_ARCH * ridges.width
    bad = "Part of the gum ridge is missing from the mesh, {}. Scan or film it again."
    return _judged(palate, "Whole ridges", ridges.crest[missing], "The mesh shows both ridges.", bad)


def _is_cleft(ridges: Ridges, unseen: slice) -> bool:
    """Only if the gum was seen to fall into it from both sides."""
    z, lead = ridges.crest[:, 2], round(3 / STATION_MM)
    approaches = z[max(unseen.start - lead, 0) : unseen.start], z[unseen.stop : unseen.stop + lead][::-1]
    falls = all(len(heights) and heights.max() - heights[-1] > 0.7 for heights in approaches)
    return bool(ridges.in_gap[unseen].any() and falls)


class _Inspection:
    def __init__(self, palate: Analysis, body: Body, design: Design) -> None:
        self.palate, self.body, self.design = palate, body, design
        self.mesh = body.mesh.transformed(body.to_arch)
        self.edges = directed_edges(self.mesh.faces)
        self.gap = self.mesh.attributes["gap"]
        self.plan: Heights = Heights.round_about(self.mesh.vertices, 1, 0.25).with_mesh(self.mesh)
        lowest = body.tissue.holding(ndimage.minimum_filter(body.tissue.z, 3))
        self.under_tissue = body.mesh.vertices[:, 2] < lowest.at(body.mesh.vertices, order=0) - _SUNK_MM

    def _at_vertices(self, name: str, faulty: np.ndarray, good: str, bad: str) -> Check:
        return _judged(self.palate, name, self.mesh.vertices[faulty], good, bad)

    def one_closed_piece(self) -> Check:
        name, mesh = "One closed piece", self.mesh
        _, edge, uses = np.unique(edge_keys(self.edges), return_inverse=True, return_counts=True)
        unpaired = (uses != 2) | (np.bincount(edge, np.sign(self.edges[:, 0] - self.edges[:, 1])) != 0)
        pieces = piece_numbers(mesh)
        faulty = np.r_[self.edges[unpaired[edge], 0], mesh.faces[pieces != np.bincount(pieces).argmax(), 0]]
        faults = mesh.vertices[faulty]
        holes = 1 - (len(mesh.vertices) - len(uses) + len(mesh.faces)) // 2
        if not len(faults) and (holes != bool(self.design.vent_mm) or mesh_volume(mesh) <= 0):
            openings = self.plan.places[ndimage.binary_fill_holes(self.plan.known) & ~self.plan.known]
            faults = np.pad(openings, [(0, 0), (0, 1)]) if len(openings) else self.palate.ridges.middle[None]
        bad = "The plate is open or has a loose piece {}. Even out the outline there."
        return _judged(self.palate, name, faults, "It is one watertight solid.", bad)

    def no_self_intersection(self) -> Check:
        faults = transform_points(self.body.to_arch, self_intersections(self.body.mesh, self.body.voxel_mm))
        bad = "The plate's surface passes through itself {}. Even out the outline or the relief there."
        return _judged(self.palate, "No self-intersection", faults, "No surface crosses another.", bad)

    def walls(self) -> Check:
        thickness = self.mesh.attributes["thickness"]
        thinnest = f"The thinnest wall is {thickness.min():.1f} mm"
        bad = thinnest + ", {}. Make the plate thicker."
        return self._at_vertices("Walls", thickness < THINNEST_MM, thinnest + ".", bad)

    def no_weak_neck(self) -> Check:
        """Whatever a disc cannot reach from the plate's body hangs on a neck narrower than the disc."""
        plan, radius = self.plan, NARROWEST_NECK_MM / 2
        pieces = ndimage.label(plan.depth_in(plan.known) >= radius, np.ones((3, 3)))[0]
        body = pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
        # The strip behind a vent is held at both ends, and a corner sticks out less than this.
        beyond = plan.known & (plan.depth_in(~body) > 2 * radius + self.design.vent_mm / 2)
        faults = np.c_[plan.places[beyond], plan.z[beyond]]
        bad = (
            f"Part of the plate hangs on a neck under {NARROWEST_NECK_MM:g} mm wide, {{}}. Widen the outline."
        )
        return _judged(
            self.palate, "No weak neck", faults, f"No neck is under {NARROWEST_NECK_MM:g} mm wide.", bad
        )

    def no_sharp_edge(self) -> Check:
        """The radius of an outward bend is an edge's length over the turn of the normal along it."""
        start, end = self.edges.T
        along = self.body.mesh.vertices[end] - self.body.mesh.vertices[start]
        turn = dot(self.body.normals[end] - self.body.normals[start], along)
        sharp = turn * SHARPEST_MM > np.maximum(dot(along, along), self.body.voxel_mm**2)
        bad = "The plate has a sharp edge {}. Even out the outline or the relief there."
        return self._at_vertices(
            "No sharp edge", start[sharp], f"Edges are rounded to {SHARPEST_MM:g} mm or more.", bad
        )

    def _must_be_covered(self, places: np.ndarray) -> np.ndarray:
        """The back third of the arch may be left free."""
        ridges = self.palate.ridges
        return places[..., 1] > ridges.crest[[0, -1], 1].max() + ridges.depth / 3

    def spans_the_ridges(self) -> Check:
        ridges = self.palate.ridges
        crest = ridges.crest[~ridges.in_gap & self._must_be_covered(ridges.crest)]
        across = f"It is {np.ptp(self.mesh.vertices[:, 0]):.0f} mm wide and covers both ridges."
        bad = (
            "The plate leaves the ridge uncovered {}, so it could slip or be swallowed. Move the outline out."
        )
        return _judged(
            self.palate, "Spans both ridges", crest[~self.plan.marks(self.plan.known, crest)], across, bad
        )

    def roofs_the_palate(self) -> Check:
        """The rim cuts the corner at a cleft in the ridge, and bows forwards at the back."""
        heights = self.palate.heights
        vault = heights.depth_in(heights.inside(self.palate.ridges.crest)) > _ROOF_MARGIN_MM
        vault &= self._must_be_covered(heights.places - [0, _ROOF_MARGIN_MM])
        places = np.c_[heights.places[vault], self.palate.ground.z[vault]]
        bare = ~self.plan.marks(ndimage.binary_fill_holes(self.plan.known), places)
        bad = (
            "The plate leaves the palate open {}, so the tongue could reach the cleft. Move the outline out."
        )
        return _judged(
            self.palate, "Roofs the palate", places[bare], "It spans the vault and the cleft.", bad
        )

    def short_of_the_soft_palate(self) -> Check:
        behind = self.palate.ridges.crest[[0, -1], 1].min() - self.mesh.vertices[:, 1]
        bad = "The plate reaches the soft palate {}, and could make the baby gag. Move the outline forwards."
        good = f"It reaches no further than {max(behind.max(), 0):.1f} mm behind the ridges' ends."
        return self._at_vertices("Back edge", behind > _MOST_OVERHANG_MM, good, bad)

    def outside_the_tissue(self) -> Check:
        vertices = self.body.mesh.vertices
        sunk = (self.gap < -_SUNK_MM) & (vertices[:, 2] < self.body.tissue.at(vertices) + _SUNK_MM)
        good = f"It comes no nearer than {np.nanmin(np.abs(self.gap)):.2f} mm."
        bad = "The plate presses into the tissue {}. Paint relief there, or widen the gap."
        return self._at_vertices("Outside the tissue", sunk, good, bad)

    def clear_of_the_cleft(self) -> Check:
        heights = self.palate.heights
        over = heights.marks(heights.depth_in(self.palate.cleft) > RAMP_MM, self.mesh.vertices)
        # The rim may rest where the cleft runs out into the sulcus.
        over &= self.plan.marks(self.plan.depth_in(self.plan.known) > 2, self.mesh.vertices)
        touching = over & (self.gap < self.design.gap_mm + 0.1)
        bad = "The plate reaches into the cleft {}. Paint more relief there."
        return self._at_vertices("Clear of the cleft", touching, "It touches nothing in the cleft.", bad)

    def removable(self) -> Check:
        bad = "The plate locks under the tissue {}. Tilt the insertion axis, or shorten the flange there."
        return self._at_vertices("Removable", self.under_tissue, "It lifts off along its axis.", bad)

    def rim_on_seen_surface(self) -> Check:
        heights, rim = self.palate.heights, closed_curve(self.body.outline, STATION_MM)
        off = heights.holding(heights.depth_in(~(self.palate.seen | self.palate.cleft))).at(rim) > 1
        bad = "The rim runs over surface that was not seen, {}. Move the outline in."
        return _judged(self.palate, "Rim on seen surface", rim[off], "The rim lies on measured surface.", bad)
