"""Reading and writing meshes. trimesh loads only when it is needed, as every command imports this."""

from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import largest_piece, principal_extents
from toothstudio.geometry.repair import repaired
from toothstudio.io.mesh_parsing import parse_mesh
from toothstudio.io.mesh_ply import read_own_mesh, write_ply

__all__ = [
    "COLOUR_FORMATS",
    "MESH_FORMATS",
    "MM_PER_UNIT",
    "MeshUnitError",
    "Unit",
    "read_mesh",
    "read_own_mesh",
    "write_mesh",
]

MESH_FORMATS = ("stl", "ply", "obj", "3mf", "glb")
COLOUR_FORMATS = ("ply", "obj", "glb")

Unit = Literal["mm", "cm", "m", "inch"]
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "inch": 25.4}

# From a primary incisor's crown to a whole skull.
SMALLEST_MM, LARGEST_MM = 5.0, 300.0


class MeshUnitError(InputError):
    """A mesh has a size that nothing dental has, most likely because it is not in millimetres."""


def read_mesh(path: str | PathLike[str], unit: Unit | None = None) -> Mesh:
    """A user's file as a tidy surface in millimetres, without its colours.

    The unit is never guessed. Unless it is given, it is mm, or what a 3MF or GLB file states.
    """
    from toothstudio.geometry.sides import air_side_out  # SciPy is slow to load.

    path = Path(path)
    if unit not in (None, *MM_PER_UNIT):
        raise InputError(f"“{unit}” is not a unit. Choose {', '.join(MM_PER_UNIT)}.")
    stored, mm_per_unit = parse_mesh(path, _format_of(path))
    mm_per_unit = MM_PER_UNIT[unit] if unit else mm_per_unit
    mesh = repaired(Mesh(np.multiply(stored.vertices, mm_per_unit, dtype=float), stored.faces))
    if not len(mesh.faces):
        raise InputError(f"{path.name} holds no surface. Export it again.")
    size = principal_extents(mesh.vertices)[0]
    # An arch in centimetres is as wide as a crown in millimetres, but it is flatter.
    too_flat = unit is None and size < 12 and principal_extents(largest_piece(mesh).vertices)[2] < 3
    if too_flat or not SMALLEST_MM <= size <= LARGEST_MM:
        stored_size = size / mm_per_unit
        options = [
            f"{name} would make it {stored_size * factor:.0f} mm"
            for name, factor in MM_PER_UNIT.items()
            if SMALLEST_MM <= stored_size * factor <= LARGEST_MM
        ]
        advice = f"Set the file's unit (--unit): {'; '.join(options)}."
        raise MeshUnitError(
            f"{path.name} is {size:.3g} mm across, which does not fit a tooth, an arch or a palate. "
            + (advice if options else "No unit explains that. Export it again in millimetres.")
        )
    return air_side_out(mesh)


def _format_of(path: Path) -> str:
    if (format := path.suffix[1:].lower()) not in MESH_FORMATS:
        raise InputError(f"{path.name} is not a mesh file. Its name must end in .{', .'.join(MESH_FORMATS)}.")
    return format


def write_mesh(mesh: Mesh, path: str | PathLike[str]) -> None:
    """Write in the format that the suffix names. PLY keeps all attributes; OBJ and GLB keep colour."""
    path = Path(path)
    format = _format_of(path)
    if format == "ply":
        write_ply(mesh, path)
        return
    import trimesh

    vertices, colours = mesh.vertices, mesh.attributes.get("colour")
    if format == "glb":  # glTF is in metres, and its vertex colours are linear.
        vertices = vertices / MM_PER_UNIT["m"]
        colours = None if colours is None else ((colours / 255) ** 2.2 * 255).round().astype(np.uint8)
    with path.open("wb") as file:
        trimesh.Trimesh(vertices, mesh.faces, vertex_colors=colours, process=False).export(file, format)
