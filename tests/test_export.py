import errno

import numpy as np
import pytest
from mesh_shapes import ball, is_solid, make_case, molar, palate, resized

from toothstudio.case.record import Box, Length
from toothstudio.errors import CaseError, InputError
from toothstudio.io.meshes import MESH_FORMATS, read_mesh, read_own_mesh, write_mesh
from toothstudio.jobs import export
from toothstudio.jobs.edits import confirm_orientation, crop_case
from toothstudio.jobs.export import ExportExistsError, export_case
from toothstudio.jobs.scale import scale_by_lengths


@pytest.fixture
def teeth(tmp_path):
    return make_case(tmp_path / "teeth-case", {"11": ball(5.0, 4), "16": molar()})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "for the lab" / "today"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", MESH_FORMATS)
def test_each_tooth_gets_a_file(teeth, out, format):
    paths = export_case(teeth, out, format=format)
    assert paths == sorted(out.iterdir()) == [out / f"Case-11.{format}", out / f"Case-16.{format}"]
    assert read_mesh(paths[1]).bounds == pytest.approx(molar().bounds, abs=1e-4)


@pytest.mark.parametrize(
    ("label", "start"),
    [
        ("Zoë 王", "Zoë 王"),
        ('../a\\b:c*?"<>|\n', "_a_b_c_______"),
        ("con.2", "con_2"),
        ("...", "case"),
        ("歯" * 200, "歯" * 40),
    ],
    ids=["non-ASCII", "separators", "device", "dots", "long"],
)
def test_labels_become_safe_names(tmp_path, out, label, start):
    assert export_case(make_case(tmp_path / "case", {"11": ball()}, label), out) == [out / f"{start}-11.stl"]


def test_a_palate_needs_its_size_or_says_that_it_has_none(tmp_path, out):
    folder = make_case(tmp_path / "case", {"palate": palate()})
    with pytest.raises(CaseError, match="no size"):
        export_case(folder, out)
    with pytest.raises(CaseError, match="size first"):
        export_case(folder, out, format="ply", unscaled=True, curvature="mean")
    assert export_case(folder, out, unscaled=True) == [out / "Case-palate-unscaled.stl"]

    start, end = palate().vertices[[0, -1]]
    scale_by_lengths(folder, [Length(tuple(start), tuple(end), np.linalg.norm(end - start) * 0.9)])
    assert export_case(folder, out, unscaled=True) == [out / "Case-palate.stl"]
    assert read_mesh(out / "Case-palate.stl").bounds == pytest.approx(resized(palate(), 0.9).bounds, abs=1e-4)


def test_an_orientation_in_doubt_must_be_confirmed(tmp_path, out):
    folder = make_case(tmp_path / "case", {"11": ball()}, orientation_known=False)
    with pytest.raises(CaseError, match="mirrored"):
        export_case(folder, out)
    confirm_orientation(folder)
    assert export_case(folder, out) == [out / "Case-11.stl"]


def test_unfinished_and_toothless_cases_are_refused(tmp_path, out):
    with pytest.raises(CaseError, match="did not finish"):
        export_case(make_case(tmp_path / "cut", {}, finished=False), out)
    with pytest.raises(InputError, match="no meshes"):
        export_case(make_case(tmp_path / "toothless", {}), out)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "step"}, "Choose stl"),
        ({"names": ["16", "48"]}, "no mesh 48"),
        ({"names": []}, "No mesh was chosen"),
        ({"curvature": "mean"}, "cannot be saved as stl"),
        ({"curvature": "sharp", "format": "ply"}, "not a kind"),
        ({"crop": ((50, 50, 50), (60, 60, 60))}, "inside the box"),
    ],
)
def test_bad_options_write_nothing(teeth, out, options, words):
    with pytest.raises(InputError, match=words):
        export_case(teeth, out, **options)
    assert not out.exists()


def test_one_existing_file_stops_the_whole_export_unless_asked(teeth, out):
    (path,) = export_case(teeth, out, names=["16"])
    path.write_bytes(b"the lab's edit")
    with pytest.raises(ExportExistsError, match="Case-16"):
        export_case(teeth, out)
    assert contents(out) == {path: b"the lab's edit"}
    export_case(teeth, out, overwrite=True)
    assert is_solid(read_mesh(path))


def test_a_full_disk_leaves_the_old_files(teeth, out, monkeypatch):
    export_case(teeth, out)
    before = contents(out)
    crop_case(teeth, Box((-9, -9, 0), (9, 9, 9)))

    def fill_up(mesh, path):
        write_mesh(mesh, path)
        if "16" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(export, "write_mesh", fill_up)
    with pytest.raises(InputError, match="No space"):
        export_case(teeth, out, overwrite=True)
    assert contents(out) == before


@pytest.mark.parametrize("place", ["teeth", "stages/surface", "stages/new", "other/../teeth", "case.json"])
def test_the_cases_own_files_are_not_written_into(teeth, place):
    before = contents(teeth)
    with pytest.raises(InputError, match="Choose another"):
        export_case(teeth, teeth / place, overwrite=True)
    assert contents(teeth) == before


def test_a_crop_is_for_this_export_only_and_curvature_comes_from_before_it(teeth, out):
    before = contents(teeth)
    (path,) = export_case(
        teeth, out, format="ply", names=["11"], crop=((9, 9, 9), (-9, -9, 1)), curvature="mean"
    )
    dome = read_own_mesh(path)
    assert is_solid(dome) and dome.bounds[0, 2] == 1
    assert dome.attributes["curvature"] == pytest.approx(0.2, rel=0.03)
    assert (dome.attributes["colour"].argmax(1) == 0).all()
    assert contents(teeth) == before
