"""Correcting and measuring teeth through the API: on drawn teeth, and on the simulated demo."""

import csv
import json
import shutil
from contextlib import closing

import nibabel
import numpy as np
import pytest
from mesh_shapes import as_trimesh, ball, finish_case, is_solid, make_case, molar, palate, resized
from trimesh.transformations import translation_matrix

import toothstudio as ts
from toothstudio.case.folder import changing
from toothstudio.case.teeth import lost_corrections
from toothstudio.geometry.surface import Surface
from toothstudio.worker import Worker

PLACES = {"11": (-4.2, 0, 6), "21": (4.2, 0, 6), "41": (-4.2, 0, -6)}


def balls(places=PLACES):
    return {name: ball(4.0).transformed(translation_matrix(place)) for name, place in places.items()}


@pytest.fixture
def folder(tmp_path):
    return make_case(tmp_path / "case", balls())


def published(folder):
    """Each mesh file's centre, and the values in the label volume."""
    centres = {
        path.stem: tuple(ts.read_mesh(path).bounds.mean(0).round(1)) for path in folder.glob("teeth/*")
    }
    return centres, set(np.unique(nibabel.load(folder / "labels.nii.gz").dataobj)) - {0}


def test_numbers_files_and_labels_follow_each_edit_both_ways(folder):
    states = [published(folder)]
    for edit in (
        lambda: ts.renumber_tooth(folder, "11", 21),
        lambda: ts.renumber_tooth(folder, "unnumbered-1", 62),
        lambda: ts.delete_tooth(folder, "41"),
    ):
        edit()
        states.append(published(folder))
    assert states[1] == (
        {"21": PLACES["11"], "unnumbered-1": PLACES["21"], "41": PLACES["41"]},
        {21, 41, 101},
    )
    assert states[3] == ({"21": PLACES["11"], "62": PLACES["21"]}, {21, 62})
    for step, indices in ((ts.undo_edit, (2, 1, 0)), (ts.redo_edit, (1, 2))):
        for index in indices:
            step(folder)
            assert published(folder) == states[index]
    ts.add_measurement(folder, [(0, 0, 0), (3, 4, 0)])
    with pytest.raises(ts.CaseError, match="nothing to redo"):
        ts.redo_edit(folder)


def test_corrections_follow_their_tooth_through_a_new_run_or_say_that_they_cannot(folder):
    ts.renumber_tooth(folder, "11", 51)
    ts.delete_tooth(folder, "41")
    with changing(folder) as case:
        finish_case(case, balls({"12": (-4.4, 0.2, 6), "41": (6, 0, -6)}), {"run": 2})
    assert list(ts.current_teeth(case)) == ["41", "51"]
    assert [edit.title for edit in lost_corrections(case)] == ["correction"]


def test_paint_joins_a_tooth_but_not_its_neighbour_and_is_erased_again(folder):
    trail = ts.Brush([(x, 0, 6, 1.5) for x in (-1.0, 0.0, 1.0)])
    meshes = ts.current_meshes(ts.paint_tooth(folder, "11", trail))
    assert is_solid(meshes["11"])
    assert meshes["11"].bounds[1, 0] > 0.3
    assert Surface(meshes["21"]).closest(meshes["11"].vertices).signed.min() > -0.005
    erased = ts.current_meshes(ts.paint_tooth(folder, "11", ts.Brush([(-4.2, 0, 10, 3)]), erase=True))["11"]
    assert np.linalg.norm(erased.vertices - (-4.2, 0, 10), axis=1).min() == pytest.approx(3, abs=0.05)
    ts.undo_edit(folder)
    ts.renumber_tooth(folder, "21", None)
    assert len(list(folder.glob("edits/*"))) == 1, "a mesh that can no longer be redone is not kept"


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda folder: ts.renumber_tooth(folder, "11", 19), "not an FDI"),
        (lambda folder: ts.delete_tooth(folder, "12"), "no tooth 12"),
        (lambda folder: ts.merge_teeth(folder, "11", "11"), "two different"),
        (lambda folder: ts.split_tooth(folder, "11", ts.Plane((0, 0, 0), (0, 0, 1))), "does not divide"),
        (lambda folder: ts.add_tooth(folder, PLACES["21"]), "in tooth 21"),
        (lambda folder: ts.paint_tooth(folder, "11", ts.Brush([(0, 20, 0, 1)])), "did not touch"),
        (lambda folder: ts.paint_tooth(folder, "11", ts.Brush([(-4, 0, 6, 9)]), erase=True), "too little"),
        (lambda folder: ts.crop_case(folder, ts.Ridges()), "No gum ridges"),
        (lambda folder: ts.add_measurement(folder, [(0, 0, 0), (0, 0, 0)]), "same place"),
    ],
)
def test_a_refused_edit_changes_nothing(folder, attempt, words):
    before = (folder / "case.json").read_bytes()
    with pytest.raises(ts.InputError, match=words):
        attempt(folder)
    assert (folder / "case.json").read_bytes() == before


def test_a_record_cannot_name_a_file_outside_its_case(folder):
    ts.paint_tooth(folder, "11", ts.Brush([(-4, 0, 10, 1)]))
    record = json.loads((folder / "case.json").read_text())
    record["edits"][0]["added"][0]["file"] = "../../other"
    (folder / "case.json").write_text(json.dumps(record))
    with pytest.raises(ts.CaseError, match="cannot be read"):
        ts.open_case(folder)


def test_crowns_on_a_base_export_as_one_solid_for_each_jaw(folder, tmp_path):
    ts.crop_case(folder, ts.Crowns(), "base")
    upper, lower, labels = ts.export_case(folder, tmp_path / "out", by_jaw=True, labels=True)
    model = as_trimesh(ts.read_mesh(upper))
    assert model.is_watertight and model.body_count == 1
    assert model.bounds[:, 2] == pytest.approx((2, 11), abs=0.02), "6 mm of crown, and 3 mm of base"
    assert ts.read_mesh(lower).bounds[:, 2] == pytest.approx((-11, -2), abs=0.02)
    assert set(np.unique(nibabel.load(labels).dataobj)) == {0, 11, 21, 41}


@pytest.mark.parametrize("shape", [molar, palate])
def test_decimation_keeps_within_its_stated_error(tmp_path, shape):
    files = ts.export_case(make_case(tmp_path / "case", {"36": shape()}), tmp_path / "out", decimate_mm=0.1)
    lighter = ts.read_mesh(files[0])
    assert is_solid(lighter) == (shape is molar)
    assert len(lighter.faces) <= len(shape().faces) / 2
    assert 0.02 < files.error_mm <= 0.1
    assert ts.compare_meshes(shape(), lighter, align=False).max_mm == pytest.approx(files.error_mm, abs=0.02)


def test_sizes_and_measurements_reach_the_table(tmp_path):
    row = {
        f"3{n}": resized(ball(1.0, 4), 4, 3, 10).transformed(translation_matrix((9 * n, 0, -9)))
        for n in (1, 2, 3)
    }
    folder = make_case(tmp_path / "case", row)
    ts.add_measurement(folder, [(9, 9, 9), (0, 0, 0)])
    ts.clear_measurements(folder)
    ts.add_measurement(folder, [(0, 0, 0), (3, 4, 0)])
    case = ts.add_measurement(folder, [(1, 0, 0), (0, 0, 0), (1, 1, 0)])
    table = ts.write_measurements(tmp_path / "sizes.csv", ts.tooth_sizes(case), ts.measurements(case))
    values = {
        (r["item"], r["quantity"]): float(r["value"]) for r in csv.DictReader(table.read_text().splitlines())
    }
    assert values["tooth 32", "length"] == 20
    assert values["tooth 32", "crown width"] == pytest.approx(8 * (1 - 0.58**2) ** 0.5, abs=0.2)
    assert values["tooth 32", "volume"] == pytest.approx(160 * np.pi, rel=0.01)
    assert (values["measurement 1", "distance"], values["measurement 2", "angle"]) == (5, 45)


def test_the_networks_remake_a_split_a_merged_and_a_missed_tooth(teeth_demo, tmp_path):
    folder = shutil.copytree(teeth_demo, tmp_path / "case")
    case = ts.open_case(folder)
    tooth, whole = ts.current_teeth(case)["35"], ts.current_meshes(case)["35"]

    def error(case, name):
        found = ts.compare_meshes(ts.current_meshes(case)[name], whole, align=False)
        return max(found.mean_mm, found.reverse.mean_mm)

    with closing(Worker()) as worker:
        parts = ts.current_meshes(
            ts.split_tooth(folder, "35", ts.Plane(tooth.centre, tooth.axis), worker=worker)
        )
        volumes = [as_trimesh(parts[name]).volume for name in ("35", "unnumbered-1")]
        assert is_solid(parts["35"]) and is_solid(parts["unnumbered-1"])
        assert sum(volumes) == pytest.approx(tooth.volume_mm3, rel=0.1)
        assert error(ts.merge_teeth(folder, "unnumbered-1", "35", worker=worker), "35") < 0.05
        with pytest.raises(ts.InputError, match="cannot be one tooth"):
            ts.merge_teeth(folder, "35", "33", worker=worker)
        ts.delete_tooth(folder, "35")
        assert error(ts.add_tooth(folder, np.add(tooth.centre, 1), worker=worker), "unnumbered-1") < 0.05
        with pytest.raises(ts.InputError, match="No tooth could be outlined"):
            ts.add_tooth(folder, (0, tooth.centre[1] + 12, tooth.centre[2] + 6), worker=worker)
