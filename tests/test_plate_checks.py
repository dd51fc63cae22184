"""Each check finds the fault that it is for. The builder makes none, so they are put in afterwards."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from plate_palates import cleft, failed, site

from toothstudio import Design
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.volume import Volume
from toothstudio.plate import build
from toothstudio.plate.checks import check_body

GUM = cleft().crests[0][30]


@cache
def parts():
    """What the builder turns into a body: the palate, the plate's distance field, and the rest."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "measured_body", lambda *arguments: arguments)
        return build.build_body(site().analysis, Design(), build.PREVIEW_MM)


def faults(change=lambda field, x, y, z: field, shift=(0, 0, 0), edit=lambda body: body):
    palate, field, *rest = parts()
    places = palate.to_mesh(
        transform_points(field.affine, np.moveaxis(np.indices(field.voxels.shape), 0, -1))
    )
    moved = field.affine + np.outer([*shift, 0], [0, 0, 0, 1])
    body = build.measured_body(
        palate, Volume(change(field.voxels, *np.moveaxis(places, -1, 0)), moved), *rest
    )
    return failed(check_body(palate, edit(body), Design()))


def near(check, place, mm):
    return np.linalg.norm(np.subtract(check.place[:2], place[:2])) < mm


def test_a_sound_body_has_no_fault():
    assert not faults()


def test_a_thin_wall():
    check = faults(lambda field, x, y, z: field + 0.7 * np.exp(-((x - GUM[0]) ** 2 + (y - GUM[1]) ** 2) / 30))
    assert near(check["Walls"], GUM, 3) and "patient's left side" in check["Walls"].text


def test_a_cut_leaves_two_pieces_and_sharp_edges():
    found = faults(lambda field, x, y, z: np.maximum(field, 0.6 - np.abs(y - 9)))
    assert found["One closed piece"].place[1] > 9
    assert found["No sharp edge"].place[1] == pytest.approx(9, abs=1.5)


def test_a_hole_that_is_no_vent():
    found = faults(lambda field, x, y, z: np.maximum(field, 1.5 - np.hypot(x, y)))
    assert near(found["One closed piece"], (0, 0), 1.5)


def test_a_weak_neck():
    found = faults(lambda field, x, y, z: np.maximum(field, np.minimum(1 - np.abs(y - 3), np.abs(x) - 2)))
    assert found["No weak neck"].place[1] > 3


def test_a_plate_that_misses_a_ridge():
    check = faults(lambda field, x, y, z: np.maximum(field, -8 - x))["Spans both ridges"]
    assert "patient's right side" in check.text


def test_a_plate_that_leaves_the_cleft_open():
    found = faults(lambda field, x, y, z: np.maximum(field, np.minimum(4 - np.abs(x), 4 - y)))
    assert abs(found["Roofs the palate"].place[0]) < 4 and "Spans both ridges" not in found


def test_a_plate_that_reaches_the_soft_palate():
    assert faults(shift=(0, -7, 0))["Back edge"].place[1] < -16


def test_a_plate_sunk_into_the_tissue_and_locked_under_it():
    assert {"Outside the tissue", "Removable"} <= faults(shift=(0, 0, -0.3)).keys()


def test_a_plate_that_reaches_into_the_cleft():
    assert "Clear of the cleft" in faults(shift=(0, 0, -4))


def test_a_surface_that_passes_through_itself():
    def pierced(body):
        vertices = body.mesh.vertices.copy()
        vertices[(np.hypot(*vertices[:, :2].T) + 10 * (body.normals[:, 2] < 0)).argmin(), 2] -= 4
        return replace(body, mesh=Mesh(vertices, body.mesh.faces, body.mesh.attributes))

    assert near(faults(edit=pierced)["No self-intersection"], site().analysis.to_mesh(np.zeros(3)), 1)


def test_a_rim_beyond_the_scan():
    assert "Rim on seen surface" in faults(edit=lambda body: replace(body, outline=1.4 * body.outline))
