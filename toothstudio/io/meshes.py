"""Reading and writing meshes. trimesh loads only when it is needed, as every command imports this."""

from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.repair import repaired
from toothstudio.io.mesh_ply import read_own_mesh, write_ply

__all__ = [
    "COLOUR_FORMATS",
    "MESH_FORMATS",
    "MM_PER_UNIT",
    "Unit",
    "read_mesh",
    "read_own_mesh",
    "write_mesh",
]

MESH_FORMATS = ("stl", "ply", "obj", "3mf", "glb")
COLOUR_FORMATS = ("ply", "obj", "glb")

Unit = Literal["mm", "cm", "m", "inch"]
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "inch": 25.4}


def read_mesh(path: str | PathLike[str], unit: Unit | None = None) -> Mesh:
    import trimesh

    found = trimesh.load_mesh(path, process=False)
    return repaired(Mesh(np.asarray(found.vertices) * MM_PER_UNIT[unit or "mm"], np.asarray(found.faces)))


def write_mesh(mesh: Mesh, path: str | PathLike[str]) -> None:
    """Write in the format that the suffix names. PLY keeps all attributes; OBJ and GLB keep colour."""
    path = Path(path)
    format = path.suffix[1:].lower()
    if format not in MESH_FORMATS:
        raise InputError(f"Meshes cannot be saved as “{path.suffix}”. Choose {', '.join(MESH_FORMATS)}.")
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
