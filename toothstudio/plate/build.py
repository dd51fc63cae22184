"""From an analysed palate and a design to the plate's mesh."""

from dataclasses import dataclass

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.pieces import vertex_normals
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.geometry.volume import Volume
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.bridge import span_cleft
from toothstudio.plate.design import Design
from toothstudio.plate.heights import Heights
from toothstudio.plate.marks import embossed, with_vent
from toothstudio.plate.measure import tissue_gap, wall_thickness
from toothstudio.plate.orient import facing
from toothstudio.plate.outline import automatic_outline, closed_curve
from toothstudio.plate.shell import find_core, painted, swept

FINE_MM, PREVIEW_MM = 0.2, 0.4
MOST_TILT_DEGREES = 30

_MARGIN_MM = 5.0


@dataclass(frozen=True, eq=False)
class Body:
    """A plate in its insertion frame, where it lifts off along +z."""

    mesh: Mesh
    """With "thickness" at each vertex, and "gap" on the fitting side; NaN on the tongue side."""
    normals: np.ndarray
    to_arch: np.ndarray
    voxel_mm: float
    tissue: Heights
    """As seen along the axis."""
    outline: np.ndarray
    """Its points, in the arch's frame."""


def build_body(palate: Analysis, design: Design, voxel_mm: float) -> Body:
    outline = _outline(palate, design)
    rim = closed_curve(outline, 0.2)
    turn = _insertion_frame(palate, design)
    span = span_cleft(palate, rim, design.cleft_relief_mm).transformed(turn)
    rim = transform_points(turn, rim)
    tissue = Heights.round_about(rim, _MARGIN_MM, voxel_mm / 2).with_mesh(
        palate.tissue.mesh.transformed(turn)
    )
    dabs = [
        [*transform_points(turn @ palate.frame, np.array(d.centre))[:2], d.radius_mm, d.mm]
        for d in design.relief
    ]
    blocked = painted(tissue.with_mesh(span), tissue, np.array(dabs))
    core = find_core(blocked, rim, design.gap_mm, design.thickness_mm)
    if not core.within.any():
        raise InputError("The outline encloses nothing. Move its points apart, or reset it.")
    middle = transform_points(turn, palate.ridges.middle)
    if design.vent_mm:
        core = with_vent(core, middle[0], design.vent_mm)
    field = swept(core)
    if text := design.label.strip():
        field = embossed(field, core, text, middle + np.array([0, 3, 0]), 0.7 * palate.ridges.width)
    return measured_body(palate, field, tissue, turn.T, outline, design.thickness_mm)


def measured_body(
    palate: Analysis,
    field: Volume,
    tissue: Heights,
    to_arch: np.ndarray,
    outline: np.ndarray,
    thickness_mm: float,
) -> Body:
    mesh = isosurface(field.voxels, field.affine)
    normals = vertex_normals(mesh)
    gap = np.full(len(normals), np.nan)
    fitting = normals[:, 2] < 0
    gap[fitting] = tissue_gap(palate, transform_points(to_arch, mesh.vertices[fitting]))
    thickness = wall_thickness(field, mesh.vertices, normals, thickness_mm + 1.5)
    mesh = mesh.with_attributes(gap=gap.astype(np.float32), thickness=thickness.astype(np.float32))
    return Body(mesh, normals, to_arch, float(field.spacing[0]), tissue, outline)


def _outline(palate: Analysis, design: Design) -> np.ndarray:
    if not design.outline:
        return automatic_outline(palate, design)
    outline = transform_points(palate.frame, np.array(design.outline))
    if palate.cloud.query(outline)[0].max() > 15:
        raise InputError(
            "A point of the outline lies far from the palate. Move it back, or reset the outline."
        )
    return outline


def _insertion_frame(palate: Analysis, design: Design) -> np.ndarray:
    turn = np.eye(4)
    if design.axis is not None:
        axis = unit_vectors(palate.frame[:3, :3] @ design.axis)
        if axis[2] < np.cos(np.radians(MOST_TILT_DEGREES + 0.01)):
            raise InputError(
                f"The insertion axis must point towards the tongue, within {MOST_TILT_DEGREES}° of square "
                "to the ridges. Tilt it less, or reset it."
            )
        turn[:3, :3] = facing(axis)
    return turn
