import shutil
from itertools import combinations

import fusion_cases as made
import mesh_shapes
import numpy as np
import pytest
from fusion_cases import BRACKETED, LOWER, POSE, UNCHANGED, UPPER
from scipy.spatial import KDTree

import toothstudio as ts
from toothstudio.case.folder import changing, read_case
from toothstudio.case.meshes import cbct_meshes, original_meshes
from toothstudio.case.teeth import fused_teeth, is_corrected, lost_corrections
from toothstudio.cli import main
from toothstudio.geometry.cropping import crop_to_plane
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.origin import SCANNED
from toothstudio.geometry.pieces import inside_out, merge_meshes, piece_numbers
from toothstudio.geometry.simplify import as_solid
from toothstudio.geometry.surface import Surface
from toothstudio.io.meshes import read_own_mesh
from toothstudio.jobs.fuse import fuse_scan, fusions, unfuse_teeth
from toothstudio.teeth import fusion_match
from toothstudio.teeth.fusion_pose import place_by_pairs, place_scan
from toothstudio.training.intraoral_scan import random_pose

pytestmark = pytest.mark.xdist_group("fusion")


@pytest.fixture(scope="module")
def fused(teeth_demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("fused")
    folder, scan = (
        made.make_case(teeth_demo, home / "case"),
        made.save_scan(teeth_demo, home / "Jane Doe.stl"),
    )
    assert main(["fuse", str(folder), str(scan), "--error-map", str(home / "map.ply")]) == 0
    return folder


@pytest.fixture
def folder(fused, tmp_path):
    return shutil.copytree(fused, tmp_path / "case")


def jaws(folder, names=(*LOWER, *UPPER), shifts=None):
    case = read_case(folder)
    meshes = {n: Mesh(m.vertices + (shifts or {}).get(n, 0), m.faces) for n, m in cbct_meshes(case).items()}
    return fusion_match.cbct_jaws(meshes, {name: ts.current_teeth(case)[name] for name in names})


def misplaced_mm(transform, pose, demo):
    points = made.scan(demo).vertices[::100]
    return np.linalg.norm(transform_points(transform @ pose, points) - points, axis=1).max()


def files(folder):
    return {path.stem: path.read_bytes() for path in (folder / "teeth").iterdir()}


def assert_apart(case):
    solids = map(as_solid, original_meshes(case).values())
    assert max((one ^ other).volume() for one, other in combinations(solids, 2)) < 0.02


def test_a_fused_tooth_is_closed_with_the_scans_crown_and_no_gum_on_the_cbcts_root(fused, teeth_demo):
    case = read_case(fused)
    [fusion] = fusions(case)
    assert (fusion.jaw, fusion.fused) == ("lower", UNCHANGED)
    assert misplaced_mm(fusion.transform, POSE, teeth_demo) < 0.1
    assert_apart(case)
    for name in UNCHANGED:
        mesh, truth = read_own_mesh(fused / "teeth" / f"{name}.ply"), made.true_teeth(teeth_demo)[name]
        assert mesh_shapes.is_solid(mesh) and not piece_numbers(mesh).any()
        assert ts.current_teeth(case)[name].volume_mm3 == pytest.approx(as_solid(mesh).volume(), abs=0.1)
        scanned, depths = mesh.attributes["origin"] == SCANNED, made.tip(mesh)[2] - mesh.vertices[:, 2]
        assert scanned[depths < 2.5].mean() > 0.7 and not scanned[depths > 11].any()
        errors = np.abs(
            Surface(truth.transformed(fusion.transform @ POSE)).closest(mesh.vertices[scanned]).signed
        )
        assert errors.mean() < 0.02 and errors.max() < 0.15
        root = Surface(cbct_meshes(case)[name]).closest(mesh.vertices[depths > 12])
        assert np.abs(root.signed).mean() < 0.01


def test_a_changed_tooth_and_the_other_jaw_stay_as_they_were(fused):
    assert fusions(read_case(fused))[0].left == {BRACKETED: fusion_match.OTHER_SHAPE}
    for name in (BRACKETED, *UPPER):
        assert files(fused)[name] == (fused / "stages/surface" / f"{name}.ply").read_bytes()
    assert not any(b"Jane" in path.read_bytes() for path in fused.rglob("*") if path.is_file())


def test_the_error_map_shows_the_bracket_and_not_the_gum(fused, teeth_demo):
    mesh = read_own_mesh(fused.parent / "map.ply")
    signed, heights = mesh.attributes["signed_mm"], mesh.vertices[:, 2]
    assert "colour" in mesh.attributes and np.isnan(signed[heights < heights.max() - 14]).all()
    assert 0.005 < np.nanmedian(np.abs(signed)) < 0.1 and np.nanmax(signed) > 1
    assert (
        KDTree(made.true_teeth(teeth_demo)[BRACKETED].vertices).query(mesh.vertices[np.nanargmax(signed)])[0]
        < 2.5
    )


def test_teeth_go_back_one_by_one_or_all_and_that_can_be_undone(folder, cli):
    before, plain = files(folder), {p.stem: p.read_bytes() for p in (folder / "stages/surface").iterdir()}
    assert "With scanned crowns: 32 34 36" in cli("fuse", folder, "--revert", "35")
    assert files(folder)["35"] == plain["35"] and is_corrected(read_case(folder))
    assert_apart(read_case(folder))
    assert "35 has no scanned crown" in cli("fuse", folder, "--revert", "35", status=1)
    case = unfuse_teeth(folder)
    assert files(folder) == plain and not fusions(case) and not is_corrected(case)
    ts.undo_edit(folder)
    ts.undo_edit(folder)
    assert files(folder) == before
    ts.undo_edit(folder)
    assert files(folder) == plain
    ts.redo_edit(folder)
    assert files(folder) == before


def test_a_fused_tooth_can_be_renumbered_painted_cropped_and_exported(folder, tmp_path):
    case = ts.renumber_tooth(folder, "36", 37)
    assert fusions(case)[0].fused == ["32", "34", "35", "37"]
    whole, plain = (as_solid(meshes(case)["37"]) for meshes in (original_meshes, cbct_meshes))
    points = original_meshes(case)["37"].vertices
    case = ts.paint_tooth(folder, "37", ts.Brush(((*points[points[:, 2].argmin()], 2.0),)))
    for before, after in ((whole, original_meshes(case)["37"]), (plain, cbct_meshes(case)["37"])):
        assert as_solid(after).volume() > before.volume() + 15
    painted = original_meshes(case)["37"]
    assert painted.vertices[painted.attributes["origin"] == SCANNED, 2].min() > points[:, 2].max() - 11
    assert "35" not in fused_teeth(ts.delete_tooth(folder, "35"))
    case = ts.crop_case(folder, ts.Crowns(), "base")
    assert (ts.current_meshes(case)["37"].attributes["origin"] == SCANNED).mean() > 0.5
    [path] = ts.export_case(folder, tmp_path, by_jaw=True, names=["34", "37", "lower-base"])
    assert not piece_numbers(ts.read_mesh(path)).any()


def test_a_new_run_keeps_a_fusion_unless_it_reshapes_the_tooth(folder, teeth_demo):
    before, meshes = files(folder), dict(made.cbct_teeth(teeth_demo))
    middle = meshes["36"].bounds.mean(0)
    meshes["36"] = Mesh(middle + 0.9 * (meshes["36"].vertices - middle), meshes["36"].faces)
    with changing(folder) as case:
        mesh_shapes.finish_case(case, meshes, {"again": True})
    assert list(fused_teeth(case)) == ["32", "34", "35"] and lost_corrections(case)
    assert files(folder)["34"] == before["34"]


def test_a_second_scan_with_its_inside_out_replaces_the_crowns_that_it_shows(folder, teeth_demo):
    before = ts.current_teeth(read_case(folder))
    scan = inside_out(made.scan_behind(teeth_demo, "34")).transformed(random_pose(1))
    fusion = fuse_scan(folder, scan)
    assert misplaced_mm(fusion.transform, random_pose(1), teeth_demo) < 0.2
    case = read_case(folder)
    assert [each.fused for each in fusions(case)] == [["32"], ["34", "35", "36"]]
    for name, tooth in ts.current_teeth(case).items():
        assert tooth.volume_mm3 == pytest.approx(before[name].volume_mm3, rel=0.01)
    assert_apart(case)


def test_an_error_map_that_cannot_be_saved_stops_the_command_first(folder, fused, cli):
    arguments = (fused.parent / "Jane Doe.stl", "--error-map", fused.parent / "map.ply")
    assert "already exists" in cli("fuse", folder, *arguments, status=1)
    assert len(read_case(folder).record.edits) == 1


def test_a_moved_tooth_is_named_and_does_not_pull_the_scan(fused, teeth_demo):
    placing = place_scan(made.scan(teeth_demo), jaws(fused, LOWER, {"35": np.array([0.4, 0, 0])}))
    assert placing.matches["35"].left_because == fusion_match.MOVED
    assert misplaced_mm(np.linalg.inv(placing.to_scan), np.eye(4), teeth_demo) < 0.1


def test_scans_that_do_not_belong_are_refused(fused, teeth_demo):
    scan, own = made.scan(teeth_demo), jaws(fused, LOWER)
    others = original_meshes(read_case(teeth_demo))
    crowns = [
        crop_to_plane(others[n], np.array([0, 0, -7.0]), -np.eye(3)[2], False)
        for n in ("42", "43", "44", "45", "46")
    ]
    attempts = [
        ("another patient", merge_meshes(crowns).transformed(np.diag([-1.0, 1, 1, 1])), own),
        ("mirror image", scan.transformed(np.diag([-1.0, 1, 1, 1])), own),
        ("both jaws", merge_meshes([scan, *(others[name] for name in ("22", "23", *UPPER))]), own),
        ("upper teeth only", scan, jaws(fused, UPPER)),
    ]
    for words, mesh, teeth in attempts:
        with pytest.raises(ts.InputError, match=words):
            place_scan(mesh, teeth)


def test_two_teeth_are_too_few_unless_pairs_place_them(fused, teeth_demo):
    scan, truth = made.scan_behind(teeth_demo, "35"), made.true_teeth(teeth_demo)
    with pytest.raises(ts.InputError, match="too few"):
        place_scan(scan.transformed(POSE), jaws(fused, LOWER))
    cusps = np.array(
        [made.tip(truth["35"]), *(made.tip(truth["36"]) + way for way in ([0, 0, 0], [5, 2, -3]))]
    )
    clicks = transform_points(POSE, cusps) + np.random.default_rng(0).normal(0, 0.5, (3, 3))
    placing = place_by_pairs(scan.transformed(POSE), jaws(fused, LOWER), np.stack([clicks, cusps], 1))
    assert placing.in_place == ["35", "36"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pairs": [[(0, 0, 0), (0, 0, 0)]]}, "at least three pairs"),
        ({"pairs": [[(n, 0, 0), (0, n, 0)] for n in (0, 5, 9)]}, "one line"),
        ({"unit": "m"}, "Set the file's unit"),
    ],
)
def test_a_refused_fusion_changes_nothing(folder, fused, options, words):
    with pytest.raises(ts.InputError, match=words):
        fuse_scan(folder, fused.parent / "Jane Doe.stl", **options)
    assert (folder / "case.json").read_bytes() == (fused / "case.json").read_bytes()
