"""The command line, as a user runs it."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from mesh_shapes import ball, make_case, molar, saved
from scan_files import VOLUME, assert_same, dicom_slices, sample, save
from visits import visit

import toothstudio
from toothstudio.io.volumes import read_nifti


def point(coordinates):
    return ",".join(f"{value:.4f}" for value in coordinates)


def test_help_loads_no_heavy_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "toothstudio", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "palate" in trace.stdout
    assert "numpy" not in trace.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "teeht",
        "teeth scan",
        "palate clip.mp4 -o case",
        "palate clip.mp4 -o case --mirror --direct",
        "palate clip.mp4 -o case --mirror --click 5",
        "scale case",
        "scale case --length 1,2,3 4,5,6",
        "scale case --length 1,2,3 4,5,6 31,5",
        "scale case --length 1,2,nan 4,5,6 30",
        "export case -o out --format step",
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments):
    assert "usage:" in cli(*arguments.split(), status=2)


@pytest.mark.parametrize("command", [["import"], ["teeth"], ["palate", "--direct"]])
@pytest.mark.parametrize("name", ["broken.nii.gz", "broken.mp4", "absent"])
def test_an_unreadable_file_gives_one_message_and_no_case(tmp_path, command, name):
    if name != "absent":
        (tmp_path / name).write_bytes(bytes(range(256)) * 20)
    arguments = [sys.executable, "-m", "toothstudio", *command, tmp_path / name, "-o", tmp_path / "case"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("toothstudio: ")
    assert "Traceback" not in result.stderr
    assert "Error" not in result.stderr
    assert not (tmp_path / "case").exists()


def test_import_keeps_the_voxels_and_nothing_that_names_the_patient(cli, tmp_path):
    secrets = {"PatientName": "Quixote^Alonso", "PatientID": "ID-424242", "PatientBirthDate": "19470929"}
    source = tmp_path / "Quixote Alonso"
    save(dicom_slices(VOLUME, **secrets), source)
    assert "Imported" in cli("import", source, "-o", tmp_path / "case")
    assert_same(read_nifti(tmp_path / "case/scan.nii.gz"), VOLUME)
    for path in filter(lambda path: path.is_file(), (tmp_path / "case").rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for secret in ("Quixote", "424242", "19470929", str(tmp_path)):
            assert secret.encode() not in content


def test_a_case_takes_its_own_scan_again_but_no_other(cli, tmp_path):
    for name, volume, patient in [("a", VOLUME, "1"), ("later", sample(1), "1"), ("other", sample(2), "2")]:
        save(dicom_slices(volume, PatientID=patient), tmp_path / name)
    case = tmp_path / "case"
    cli("import", tmp_path / "a", "-o", case)
    cli("import", tmp_path / "a", "-o", case)
    assert "another scan" in cli("teeth", tmp_path / "later", "-o", case, status=1)
    assert "another patient" in cli("import", tmp_path / "other", "-o", case, status=1)
    assert_same(read_nifti(case / "scan.nii.gz"), VOLUME)


def test_one_bad_scan_does_not_stop_a_batch(cli, tmp_path):
    save(dicom_slices(VOLUME), tmp_path / "good")
    assert "scan 1" in cli("teeth", tmp_path / "absent", tmp_path / "good", "-o", tmp_path / "all", status=1)
    assert [path.name for path in (tmp_path / "all").iterdir()] == ["2"]
    assert "No teeth found" in cli("teeth", tmp_path / "all/2", "-o", tmp_path / "all/2")


def test_teeth_are_exported_cropped_and_never_over_a_file(cli, teeth_demo, tmp_path):
    assert "28 teeth" in cli("demo", "teeth", "-o", shutil.copytree(teeth_demo, tmp_path / "case"))
    export = [
        "export",
        tmp_path / "case",
        "-o",
        tmp_path / "out",
        "--only",
        "36",
        "--crop",
        "-99,-99,-6",
        "99,99,99",
    ]
    crown = trimesh.load(cli(*export).strip())
    assert crown.is_watertight
    assert crown.bounds[0, 2] == pytest.approx(-6)
    assert "already exists" in cli(*export, status=1)
    cli(*export, "--overwrite")


def test_a_palate_is_exported_in_millimetres_only_once_it_has_a_size(cli, palate_demo, tmp_path):
    case = shutil.copytree(palate_demo, tmp_path / "case")
    assert "no size" in cli("export", case, "-o", tmp_path, status=1)
    assert cli("export", case, "-o", tmp_path, "--unscaled").strip().endswith("-unscaled.stl")
    vertices = toothstudio.read_mesh(case / "palate-unscaled.ply").vertices
    ends = [vertices[[vertices[:, axis].argmin(), vertices[:, axis].argmax()]] for axis in (0, 1)]
    lengths = [[point(a), point(b), 0.9 * np.linalg.norm(a - b)] for a, b in ends]
    assert "size is set" in cli("scale", case, "--length", *lengths[0], "--length", *lengths[1])
    assert [path.name for path in case.glob("*.ply")] == ["palate.ply"]
    exported = trimesh.load(cli("export", case, "-o", tmp_path, "--format", "ply").strip())
    assert exported.extents == pytest.approx(0.9 * np.ptp(vertices, axis=0), rel=1e-3)


def test_an_unknown_orientation_must_be_confirmed_before_export(cli, tmp_path):
    case = make_case(tmp_path / "case", {"11": ball()}, orientation_known=False)
    assert "mirrored" in cli("export", case, "-o", tmp_path / "out", status=1)
    assert cli("export", case, "-o", tmp_path / "out", "--confirm-orientation").strip().endswith("-11.stl")


def test_compare_measures_a_known_offset(cli, tmp_path):
    meshes = [saved(ball(radius, 4), tmp_path / f"{radius}.stl") for radius in (5.2, 5.0)]
    figures = json.loads(cli("compare", *meshes, "--no-align", "--json", "-o", tmp_path / "map.ply"))
    assert [figures[name] for name in ("mean_mm", "rms_mm", "p95_mm")] == pytest.approx([0.2] * 3, abs=0.005)
    assert (tmp_path / "map.ply").exists()
    assert "0.200" in cli("compare", *meshes, "--no-align")


def test_sizes_and_movement_are_tabled(cli, tmp_path):
    later = visit(tmp_path / "later", moves={"31": trimesh.transformations.translation_matrix((0, -1.5, 0))})
    command = ["measure", later, "-o", tmp_path / "table.csv", "--since", visit(tmp_path / "earlier")]
    rows = csv.DictReader(Path(cli(*command).strip()).read_text().splitlines())
    values = {row["quantity"]: float(row["value"]) for row in rows if row["item"] == "tooth 31"}
    assert values["movement posterior"] == pytest.approx(-1.5, abs=0.05)
    assert values["length"] == pytest.approx(np.ptp(molar().vertices[:, 2]), abs=0.1)
    assert "already exists" in cli(*command, status=1)
