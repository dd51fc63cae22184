"""The triangles in other programs' files, checked for size before they are loaded and for damage after."""

import json
import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh

MAX_TRIANGLES = 20_000_000

_STL_HEADER = 84
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_CHUNK = 1 << 20


def parse_mesh(path: Path, format: str) -> tuple[Mesh, float]:
    """The triangles as stored, and the millimetres in one unit as far as the format says."""
    try:
        with path.open("rb") as file, np.errstate(all="ignore"):
            mesh, mm_per_unit = _parse(file, format, path)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except Exception as error:  # Parsers meet a damaged file with every kind of exception.
        raise _damaged(path) from error
    if not len(mesh.faces):
        raise InputError(
            f"{path.name} holds no triangles: it is a point cloud, or is damaged. Export it again as a mesh."
        )
    in_range = mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.vertices)
    if not in_range or not (np.abs(mesh.vertices) < 1e9).all():
        raise _damaged(path)
    return mesh, mm_per_unit


def _parse(file: IO[bytes], format: str, path: Path) -> tuple[Mesh, float]:
    size, head = path.stat().st_size, file.read(_CHUNK)
    # Binary STL may begin with "solid" too, but text never holds a zero byte.
    binary_stl = format == "stl" and b"\0" in head
    declared = int.from_bytes(head[80:_STL_HEADER], "little") if binary_stl else 0
    if format == "ply":
        found = re.search(rb"element\s+face\s+(\d+)", head.partition(b"end_header")[0])
        declared = int(found[1]) if found else 0
    if max(declared, 0 if binary_stl else _counted_triangles(file, format, head, size)) > MAX_TRIANGLES:
        raise InputError(
            f"{path.name} has more than {MAX_TRIANGLES // 10**6} million triangles, or is damaged. "
            "Export it again at a lower resolution."
        )
    if binary_stl:
        if not 0 <= size - _STL_HEADER - declared * _STL_FACET.itemsize < _STL_FACET.itemsize:
            raise _damaged(path)
        vertices = np.fromfile(path, _STL_FACET, declared, offset=_STL_HEADER)["corners"].reshape(-1, 3)
        return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3)), 1.0

    import trimesh

    file.seek(max(size - 1024, 0))
    tail = file.read()
    file.seek(0)
    scene = trimesh.load_scene(file, file_type=format, process=False, skip_materials=True, resolver={})
    loaded = scene.to_mesh()
    cut_off = len(loaded.faces) < declared
    if format == "stl":
        cut_off = b"endsolid" not in tail.lower()
    elif format == "obj" and not tail.endswith(b"\n"):
        # OBJ states no length. One that was cut off stops in mid-line, with vertices left unused.
        cut_off = len(np.unique(loaded.faces)) < _occurrences(file, b"\nv ")
    if cut_off:
        raise _damaged(path)
    mm_per_unit = trimesh.units.unit_conversion(scene.units or "mm", "mm")
    return Mesh(np.asarray(loaded.vertices), np.asarray(loaded.faces)), mm_per_unit


def _counted_triangles(file: IO[bytes], format: str, head: bytes, size: int) -> int:
    """About how many triangles there are in a file that has no exact count in its header."""
    if format == "stl":
        return head.lower().count(b"endfacet") * size // len(head)
    if format == "obj":
        return _occurrences(file, b"\nf ")
    if format == "glb":
        file.seek(20)
        layout = json.loads(file.read(int.from_bytes(head[12:16], "little")))
        parts = [part for mesh in layout["meshes"] for part in mesh["primitives"]]
        lists = [part.get("indices", part["attributes"]["POSITION"]) for part in parts]
        return sum(layout["accessors"][index]["count"] for index in lists) // 3
    if format == "3mf":  # A triangle with its share of the vertices takes about 80 bytes of XML.
        return sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) // 80
    return 0


def _occurrences(file: IO[bytes], text: bytes) -> int:
    file.seek(0)
    return sum(chunk.count(text) for chunk in iter(lambda: file.read(_CHUNK), b""))


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path.name} is cut off or damaged, or is not a mesh of the kind that its name says. "
        "Copy or export it again."
    )
