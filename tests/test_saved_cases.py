"""Cases as released versions saved them, from the demo data. They are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from mesh_shapes import as_trimesh

import toothstudio as ts


def unpacked(name, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("saved_cases") / f"{name}.zip", tmp_path / "case")
    return tmp_path / "case"


def test_format_1_teeth_keep_every_kind_of_edit(tmp_path):
    folder = unpacked("format-1-teeth", tmp_path)
    saved = {path.stem: ts.read_mesh(path) for path in folder.glob("teeth/*.ply")}
    case = ts.open_case(folder)
    meshes = ts.current_meshes(case)
    assert (case.label, meshes.keys()) == ("Saved teeth", saved.keys())
    for name, mesh in meshes.items():
        assert as_trimesh(mesh).volume == pytest.approx(as_trimesh(saved[name]).volume, rel=1e-4)
    assert "65" in meshes and "25" not in meshes
    assert "painted by hand" in ts.current_teeth(case)["24"].flags
    assert [str(one) for one in ts.measurements(case)] == ["5.00 mm"]
    assert "26" not in ts.current_teeth(ts.redo_edit(folder))
    while ts.open_case(folder).record.edits:
        ts.undo_edit(folder)
    assert {"24", "25", "26"} <= ts.current_teeth(ts.open_case(folder)).keys()
    assert ts.export_case(folder, tmp_path / "out", labels=True)


def test_a_format_1_palate_keeps_its_size_crop_verdict_and_plate(tmp_path):
    """Of its stages' own folders, only the surface's is kept here: the others run to many megabytes."""
    folder = unpacked("format-1-palate", tmp_path)
    saved = ts.read_mesh(folder / "palate.ply")
    case = ts.open_case(folder)
    palate = ts.current_meshes(case)["palate"]
    np.testing.assert_allclose(palate.bounds, saved.bounds, atol=1e-4)
    assert {"colour", "confidence", "origin", "ridge"} <= palate.attributes.keys()
    assert (case.scale.method, len(case.scale.lengths)) == ("lengths", 2)
    assert case.findings("surface")["verdict"]["passed"]
    assert ts.analyse_palate(folder).design.thickness_mm == 2.4


def test_format_1_fused_teeth_keep_their_scanned_crowns_and_can_go_back(tmp_path):
    case = ts.open_case(folder := unpacked("format-1-fused", tmp_path))
    [fusion] = ts.fusions(case)
    assert fusion.fused == ["34", "35"] and np.isfinite(fusion.error_map().attributes["signed_mm"]).any()
    assert set(ts.current_meshes(case)["35"].attributes["origin"]) == {0, 1}
    assert list(ts.fused_teeth(ts.undo_edit(folder))) == ["34", "35", "36"]
    assert not ts.fused_teeth(ts.unfuse_teeth(folder))
