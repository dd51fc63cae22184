"""Small drawn teeth, palates and cases."""

from functools import cache

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.case.folder import SCAN_FILE, starting
from toothstudio.case.meshes import publish
from toothstudio.case.record import StageRecord
from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import area_vectors, mesh_volume
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.volumes import write_nifti


def solid(field, lower, upper, step):
    """The surface round the places where `field(x, y, z)` is negative."""
    grid = np.meshgrid(*(np.arange(a, b, step) for a, b in zip(lower, upper, strict=True)), indexing="ij")
    affine = np.diag([step, step, step, 1.0])
    affine[:3, 3] = lower
    return isosurface(field(*grid), affine)


@cache
def ball(radius=5.0, subdivisions=3):
    sphere = trimesh.creation.icosphere(subdivisions, radius)
    return Mesh(np.array(sphere.vertices), np.array(sphere.faces))


@cache
def molar(growth=0.0):
    """A closed crown on three unlike roots, with no plane of symmetry, offset outwards by `growth`."""
    rods = [
        ((-1, 0, 4), (1.5, 0.5, 4), 4.2),
        ((-2, -1.5, 2), (-4, -3, -9), 1.7),
        ((2, -1.5, 2), (3, -3.5, -6), 1.4),
        ((0.5, 2, 2), (2, 5, -11), 2.0),
    ]

    def field(*grid):
        distances = []
        for start, end, radius in rods:
            offsets, axis = np.stack(grid, axis=-1) - start, np.subtract(end, start)
            along = np.clip(offsets @ axis / (axis @ axis), 0, 1)
            distances.append(np.linalg.norm(offsets - along[..., None] * axis, axis=-1) - radius)
        return np.min(distances, axis=0) - growth

    return solid(field, (-7, -7, -14), (8, 8, 10), 0.5)


def gum_height(x, y, patient):
    """A horseshoe ridge with lumps of the patient's own, and a cleft on the +x side."""
    random = np.random.default_rng(patient)
    height = 8 * np.exp(-(((np.hypot(x, 1.1 * (y + 6)) - 15) / 5) ** 2))
    height -= 6 * np.exp(-(((x - 0.4 * y - 4) / 3) ** 2))
    for a, b, lump in random.uniform((-20, -14, -3), (20, 16, 3), (24, 3)):
        height += lump * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 16)
    return height


@cache
def palate(patient=0):
    """An open sheet that faces +z."""
    x, y = np.meshgrid(np.linspace(-21, 21, 61), np.linspace(-13, 15, 41), indexing="ij")
    corner = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    faces = np.concatenate([corner + np.array(steps) for steps in ((0, 41, 42), (0, 42, 1))])
    return Mesh(np.stack([x, y, gum_height(x, y, patient)], axis=-1).reshape(-1, 3), faces)


@cache
def cast(patient=0):
    """The same palate on a closed block."""
    return solid(lambda x, y, z: z - gum_height(x, y, patient), (-24, -16, -14), (25, 19, 16), 0.9)


def pose(seed, scale=1.0):
    random = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_quat(random.normal(size=4)).as_matrix()
    matrix[:3, 3] = random.uniform(-60, 60, 3)
    return matrix


def resized(mesh, x, y=None, z=None):
    return mesh.transformed(np.diag([x, y or x, z or x, 1.0]))


def as_trimesh(mesh):
    """As another program sees it in an STL file: single precision, joined by position."""
    return trimesh.Trimesh(mesh.vertices.astype(np.float32), mesh.faces)


def is_solid(mesh):
    found = as_trimesh(mesh)
    return found.is_watertight and found.is_winding_consistent and found.volume > 0


def saved(mesh, path):
    write_mesh(mesh, path)
    return path


def write_surfaces(folder, meshes, flags=None):
    """Returns the teeth's findings. A tooth's crown points towards z = 0, or else up."""
    folder.mkdir(parents=True, exist_ok=True)
    teeth = {}
    for name, mesh in meshes.items():
        write_mesh(mesh, folder / f"{name}.ply")
        centre = mesh.bounds.mean(0).round(2).tolist()
        teeth[name] = {
            "label": int(name.replace("unnumbered-", "10").replace("palate", "0")),
            "centre": centre,
            "axis": [0, 0, -1 if centre[2] > 0 else 1],
            "crown_mm": 6.0,
            "volume_mm3": round(mesh_volume(mesh), 1),
            "number_confidence": 1.0,
            "flags": (flags or {}).get(name, []),
        }
    return teeth


def finish_case(case, meshes, settings=None, flags=None):
    """Record a surface stage that made these meshes."""
    teeth = write_surfaces(case.stage_folder("surface"), meshes, flags)
    findings = {"teeth": teeth} if case.kind == "teeth" else {}
    case.record.stages["surface"] = StageRecord(f"surface {settings}", settings or {}, {}, findings)
    publish(case)


def write_blank_scan(folder):
    grid = Grid.around(np.zeros(3), (60, 60, 60), np.eye(3) / 2)
    write_nifti(Volume(np.zeros(grid.shape, np.uint8), grid.affine), folder / SCAN_FILE)


def make_case(folder, meshes, label="Case", orientation_known=True, finished=True):
    with starting(folder, "palate" if "palate" in meshes else "teeth", label) as case:
        case.record.stages["scan"] = StageRecord("first", {}, {}, {"orientation_known": orientation_known})
        write_blank_scan(folder)
        if finished:
            finish_case(case, meshes)
        publish(case)
    return folder


def assert_same_mesh(actual, expected):
    """The same triangles in the same place, facing the same way, in any order."""
    assert (len(actual.vertices), len(actual.faces)) == (len(expected.vertices), len(expected.faces))
    ours, theirs = (mesh.vertices[mesh.faces].mean(1) for mesh in (actual, expected))
    distances, twins = KDTree(theirs).query(ours)
    assert distances.max() < 1e-3
    assert area_vectors(actual) == pytest.approx(area_vectors(expected)[twins], abs=1e-3)
