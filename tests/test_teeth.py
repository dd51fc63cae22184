"""CBCT to teeth through the API, on the simulated demo scan, whose truth is known."""

import json
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from mesh_shapes import as_trimesh, is_solid
from scan_files import restacked
from scipy import ndimage
from scipy.spatial.transform import Rotation

import toothstudio
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti, write_nifti
from toothstudio.resources import asset_path
from toothstudio.weights import model_hash

TRUTH = json.loads(asset_path("demo/teeth.json").read_text())


@pytest.fixture(scope="module")
def scan():
    return read_nifti(toothstudio.demo_input("teeth"))


@pytest.fixture(scope="module")
def teeth(teeth_demo):
    return {path.stem: toothstudio.read_mesh(path) for path in (teeth_demo / "teeth").iterdir()}


def segmented(volume, tmp_path, **options):
    write_nifti(volume, tmp_path / "scan.nii.gz")
    return toothstudio.segment_teeth(
        tmp_path / "scan.nii.gz", tmp_path / "case", resolution_mm=0.3, **options
    )


def part(scan, lower, upper):
    box, grid = scan.grid.part_covering(np.array([lower, upper]))
    return Volume(scan.voxels[box], grid.affine)


def assert_are_the_demos(meshes, pose):
    assert meshes.keys() == TRUTH.keys()
    assert all(map(is_solid, meshes.values()))
    expected = transform_points(pose, np.array([TRUTH[name]["centre"] for name in meshes]))
    errors = np.linalg.norm([as_trimesh(mesh).center_mass for mesh in meshes.values()] - expected, axis=1)
    assert errors.mean() < 0.2
    assert errors.max() < 1


def test_every_tooth_is_closed_and_has_its_number_place_and_size(teeth):
    assert_are_the_demos(teeth, np.eye(4))
    for name, mesh in teeth.items():
        assert as_trimesh(mesh).volume == pytest.approx(TRUTH[name]["volume_mm3"], rel=0.1), name


def test_neighbours_do_not_pass_through_each_other(teeth):
    for one, other in [("11", "21"), ("31", "41"), ("36", "37"), ("16", "46"), ("24", "25")]:
        assert Surface(teeth[one]).closest(teeth[other].vertices[::3]).signed.min() > -0.03


def test_labels_lie_on_the_scans_grid_and_agree_with_the_meshes(teeth_demo, teeth):
    image, labels = (nibabel.load(teeth_demo / name) for name in ("scan.nii.gz", "labels.nii.gz"))
    assert labels.shape == image.shape
    assert labels.affine == pytest.approx(image.affine)
    voxels = np.asarray(labels.dataobj)
    for name, mesh in teeth.items():
        centre_ras = transform_points(labels.affine, np.argwhere(voxels == int(name)).mean(0))
        assert centre_ras * [-1, -1, 1] == pytest.approx(as_trimesh(mesh).center_mass, abs=0.1)


def test_the_case_records_its_models_and_resumes_without_the_source(teeth_demo, tmp_path):
    folder = shutil.copytree(teeth_demo, tmp_path / "moved")
    steps = []
    case = toothstudio.segment_teeth(None, folder, on_progress=steps.append)
    assert [progress.step for progress in steps] == ["Done"]
    assert case.record.stages["outline"].models["tooth-detector"] == model_hash("tooth-detector")


def test_a_tilted_head_in_other_greys_and_voxel_order_gives_the_same_teeth(scan, tmp_path):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xz", [12, -8], degrees=True).as_matrix(), [80, -200, 950]
    other = restacked(Volume(scan.voxels.astype(np.uint16) * 190 + 9000, pose @ scan.affine), (2, 0, 1), (1,))
    assert_are_the_demos(toothstudio.current_meshes(segmented(other, tmp_path)), pose)


def test_a_small_field_numbers_its_teeth_and_flags_those_it_cuts(scan, tmp_path):
    centre = np.array(TRUTH["35"]["centre"])
    found = segmented(
        part(scan, centre - np.array([22, 22, 6]), centre + np.array([22, 22, 12])), tmp_path
    ).findings("surface")["teeth"]
    for name in ("34", "35", "36"):
        assert found[name]["centre"][:2] == pytest.approx(TRUTH[name]["centre"][:2], abs=2.5)
        assert "cut by the edge of the scan" in found[name]["flags"]


def test_a_scan_without_teeth_is_a_finished_case_without_meshes(scan, tmp_path):
    case = segmented(part(scan, [-12, 25, -40], [12, 60, 40]), tmp_path)
    assert case.finished
    assert list((case.folder / "teeth").iterdir()) == []


@pytest.mark.parametrize(
    ("voxel_mm", "words"), [((0.5, 0.5, 3), "too coarse"), ((1.2, 1.2, 1.2), "more than a head")]
)
def test_a_scan_that_cannot_show_teeth_is_refused(tmp_path, voxel_mm, words):
    with pytest.raises(toothstudio.InputError, match=words):
        segmented(Volume(np.zeros((20, 20, 400), np.int16), np.diag([*voxel_mm, 1])), tmp_path)


def test_another_resolution_remakes_only_the_surfaces_and_shows_each_as_it_is_done(
    teeth_demo, teeth, tmp_path
):
    folder, steps = shutil.copytree(teeth_demo, tmp_path / "case"), []
    toothstudio.crop_case(folder, toothstudio.Box((0, -99, -99), (99, 99, 99)))
    case = toothstudio.segment_teeth(None, folder, resolution_mm=0.4, on_progress=steps.append)
    assert {progress.step for progress in steps} == {"Shaping each tooth", "Done"}
    shown = dict(progress.finished_mesh for progress in steps if progress.finished_mesh)
    assert shown.keys() == teeth.keys()
    assert len(shown["36"].faces) < len(teeth["36"].faces) / 2
    assert toothstudio.compare_meshes(shown["36"], teeth["36"], align=False).mean_mm < 0.04
    assert "46" not in toothstudio.current_meshes(case), "the crop survives"


@pytest.fixture(scope="module")
def quadrant_labels(teeth_demo):
    """The lower left teeth, a little too thick, with a jaw among them."""
    labels = read_nifti(teeth_demo / "labels.nii.gz")
    voxels = np.where(labels.voxels // 10 == 3, labels.voxels, 0)
    voxels = np.where(
        voxels, voxels, ndimage.grey_dilation(voxels, footprint=ndimage.generate_binary_structure(3, 1))
    )
    voxels[:, :, :8] = 200
    return Volume(voxels, labels.affine)


@pytest.mark.parametrize(
    ("system", "values"),
    [("FDI", range(31, 38)), ("Universal", range(24, 17, -1)), ("arbitrary", [5, 2, 7, 1, 4, 6, 3])],
)
def test_given_labels_are_numbered_and_their_surfaces_follow_the_scan(
    scan, teeth, quadrant_labels, tmp_path, system, values
):
    table = np.arange(256, dtype=np.uint8)
    table[31:38] = values
    write_nifti(
        restacked(Volume(table[quadrant_labels.voxels], scan.affine), (1, 2, 0), (0,)),
        tmp_path / "labels.nii",
    )
    case = segmented(scan, tmp_path, labels=tmp_path / "labels.nii")
    assert case.findings("outline")["given_numbering"] == system
    meshes = toothstudio.current_meshes(case)
    assert list(meshes) == [str(number) for number in range(31, 38)]
    for name, mesh in meshes.items():
        assert toothstudio.compare_meshes(mesh, teeth[name], align=False).mean_mm < 0.15, (
            "the labels are 0.3 mm off"
        )


@pytest.mark.parametrize("fault", ["do not lie on", "size of one tooth", "grey values"])
def test_labels_that_cannot_be_used_are_refused(scan, quadrant_labels, tmp_path, fault):
    voxels = {
        "do not lie on": np.roll(quadrant_labels.voxels, -40, axis=0),
        "size of one tooth": (scan.voxels > 70).astype(np.uint8),
        "grey values": scan.voxels / np.float32(7),
    }[fault]
    write_nifti(Volume(voxels, scan.affine), tmp_path / "labels.nii")
    with pytest.raises(toothstudio.InputError, match=fault):
        segmented(scan, tmp_path, labels=tmp_path / "labels.nii")


def test_a_real_scan(shared, tmp_path):
    real = shared / "data/check/cbct-real"
    case = toothstudio.segment_teeth(real / "dicom", tmp_path / "case")
    command = [
        sys.executable,
        shared / "score.py",
        "teeth",
        case.folder / "teeth",
        real / "tooth-centres.json",
    ]
    score = json.loads(subprocess.check_output(command))
    assert (score["right"], score["wrong"]) == (24, [])


@pytest.mark.parametrize(("name", "teeth"), [("ct-toothless", []), ("cbct-one-molar", ["unnumbered-1"])])
def test_real_scans_without_a_dentition(shared, tmp_path, name, teeth):
    case = toothstudio.segment_teeth(shared / "data/check" / name, tmp_path / "case")
    assert list(toothstudio.current_meshes(case)) == teeth
