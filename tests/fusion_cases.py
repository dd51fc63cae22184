"""A few of the demo's teeth as a case, and an intra-oral scan that shows them as they truly are."""

from functools import cache

import mesh_shapes
import numpy as np
from manifold3d import Manifold

from toothstudio.case.folder import changing, read_case
from toothstudio.case.meshes import original_meshes
from toothstudio.case.teeth import current_teeth
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import with_faces
from toothstudio.geometry.simplify import as_mesh, as_solid, simplified
from toothstudio.geometry.surface import Surface
from toothstudio.training.intraoral_scan import random_pose, simulate_intraoral_scan

LOWER, UPPER = ("32", "33", "34", "35", "36"), ("24", "25", "26")
BRACKETED, UNCHANGED = "33", ["32", "34", "35", "36"]
POSE = random_pose(5)


@cache
def cbct_teeth(demo):
    meshes = original_meshes(read_case(demo))
    return {name: simplified(meshes[name], 0.02) for name in (*LOWER, *UPPER)}


@cache
def true_teeth(demo):
    """They ripple by up to 0.1 mm round the CBCT's."""
    teeth = {}
    for name in LOWER:
        mesh = as_mesh(as_solid(cbct_teeth(demo)[name]).refine_to_length(0.4))
        ripple = 0.1 * np.sin(1.5 * mesh.vertices).prod(1, keepdims=True)
        teeth[name] = Mesh(mesh.vertices + ripple * Surface(mesh).index.vertex_normals, mesh.faces)
    return teeth


def tip(mesh):
    return mesh.vertices[mesh.vertices[:, 2].argmax()]


@cache
def scan(demo):
    """In the CBCT's coordinates. One tooth has been given a bracket."""
    teeth, meshes = current_teeth(read_case(demo)), dict(true_teeth(demo))
    points = meshes[BRACKETED].vertices
    band = points[np.abs(points[:, 2] - tip(meshes[BRACKETED])[2] + 4) < 0.3]
    bracket = Manifold.cube([3, 3, 3], True).translate(band[(band @ [1, -1, 0]).argmax()])
    meshes[BRACKETED] = as_mesh(as_solid(meshes[BRACKETED]) + bracket)
    return simulate_intraoral_scan(meshes, {name: teeth[name] for name in LOWER}, 0, edge_mm=0.35)


def scan_behind(demo, name):
    """The part from the front of a tooth backwards."""
    whole = scan(demo)
    return with_faces(
        whole, whole.faces[whole.vertices[whole.faces[:, 0], 1] > true_teeth(demo)[name].bounds[0, 1]]
    )


def make_case(demo, folder, names=(*LOWER, *UPPER)):
    with changing(mesh_shapes.make_case(folder, {name: cbct_teeth(demo)[name] for name in names})) as case:
        for name, tooth in case.findings("surface")["teeth"].items():
            tooth |= {key: getattr(current_teeth(read_case(demo))[name], key) for key in ("axis", "crown_mm")}
        case.save()
    return folder


def save_scan(demo, path):
    return mesh_shapes.saved(scan(demo).transformed(POSE), path)
