"""The binary PLY that a case keeps its meshes in: quick, and with every attribute."""

from pathlib import Path

import numpy as np

from toothstudio.errors import CaseError
from toothstudio.geometry.mesh import Mesh

_TYPES = {"uchar": "u1", "int": "<i4", "float": "<f4"}
_FACE = np.dtype([("count", "u1"), ("corners", "<i4", 3)])
_POSITION = ("x", "y", "z")
_COLOUR = ("red", "green", "blue")


def write_ply(mesh: Mesh, path: Path) -> None:
    columns = dict(zip(_POSITION, mesh.vertices.T.astype(np.float32), strict=True))
    if "colour" in mesh.attributes:
        columns |= zip(_COLOUR, mesh.attributes["colour"].T, strict=True)
    columns |= {name: values for name, values in mesh.attributes.items() if name != "colour"}
    types = {name: _type_name(values.dtype) for name, values in columns.items()}
    vertices = np.rec.fromarrays(list(columns.values()), [(name, _TYPES[types[name]]) for name in columns])
    faces = np.empty(len(mesh.faces), _FACE)
    faces["count"], faces["corners"] = 3, mesh.faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property {types[name]} {name}" for name in columns),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.writelines(["\n".join(header).encode(), vertices.tobytes(), faces.tobytes()])


def read_own_mesh(path: Path) -> Mesh:
    """A PLY from `write_mesh`, as it was written: nothing is merged, reordered or dropped."""
    try:
        header, body = Path(path).read_bytes().split(b"end_header\n", 1)
        _, _, (*_, vertex_count), *properties, (*_, face_count), _ = map(
            str.split, header.decode().splitlines()
        )
        rows = np.frombuffer(body, [(name, _TYPES[kind]) for _, kind, name in properties], int(vertex_count))
        faces = np.frombuffer(body, _FACE, int(face_count), rows.nbytes)["corners"].astype(np.int64)
        columns = {name: rows[name].copy() for *_, name in properties}
        vertices = np.stack([columns.pop(name) for name in _POSITION], axis=1, dtype=float)
        if faces.size and not 0 <= faces.min() <= faces.max() < len(vertices):
            raise ValueError("a face names a vertex that is not there")
        if "red" in columns:
            columns["colour"] = np.stack([columns.pop(name) for name in _COLOUR], axis=1)
    except (OSError, ValueError, KeyError) as error:
        raise CaseError(f"{path} is missing or damaged. Make the case again in a new folder.") from error
    return Mesh(vertices, faces, columns)


def _type_name(dtype: np.dtype) -> str:
    return "float" if dtype.kind == "f" else "uchar" if dtype in (np.uint8, bool) else "int"
