"""Tooth movement between two cases, on drawn teeth in drawn bone."""

import numpy as np
import pytest
from mesh_shapes import molar, resized
from trimesh.transformations import rotation_matrix, translation_matrix
from visits import PLACES, visit

import toothstudio as ts


def test_movement_is_measured_against_the_bone_even_when_all_teeth_move(tmp_path):
    forward = translation_matrix((0, -2, 0))
    turned = rotation_matrix(np.radians(12), (0, 0, 1), molar().bounds.mean(0))
    head = translation_matrix((30, -10, -40)) @ rotation_matrix(0.15, (1, 0.3, 0.2))
    later = visit(tmp_path / "later", head, dict.fromkeys(PLACES, forward) | {"31": forward @ turned})
    ts.delete_tooth(later, "46")
    found = ts.tooth_movement(visit(tmp_path / "earlier"), later)
    assert found.left_out == {"46": "in only one scan"}
    for name, degrees in (("41", 0), ("31", 12), ("36", 0)):
        assert found.teeth[name].shift == pytest.approx((0, -2, 0), abs=0.05)
        assert found.teeth[name].degrees == pytest.approx(degrees, abs=0.3)


def test_other_bone_or_other_teeth_give_no_figures(tmp_path):
    earlier = visit(tmp_path / "earlier")
    found = ts.tooth_movement(earlier, visit(tmp_path / "other bone", bone_seed=1))
    assert not found.teeth
    assert "could not be matched" in found.left_out["31"]
    with pytest.raises(ts.InputError, match="differ in shape"):
        ts.tooth_movement(earlier, visit(tmp_path / "other teeth", tooth=resized(molar(), 1.15, 0.9, 1.1)))
