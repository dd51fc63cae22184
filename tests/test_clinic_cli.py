"""Each kind of file that clinics have, through the command line."""

import json
import os
import re
import subprocess
import sys

import clinic_files as clinic
import numpy as np
import pytest
from mesh_shapes import as_trimesh, cast, molar, palate, pose, resized, saved
from scan_files import assert_same

import toothstudio
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import read_nifti
from toothstudio.palate.keyframes import read_film, read_keyframes
from toothstudio.palate.scene import read_scene
from toothstudio.resources import asset_path

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")
TRUTH = json.loads(asset_path("demo/teeth.json").read_text())
OUTLINE = ["--outline", *(f"{x},{y}" for x, y in clinic.OUTLINE)]
_WATCH_SOCKETS = """
import sys
def watch(event, arguments):
    if event.startswith("socket.") and event != "socket.gethostname":
        with open({log!r}, "a") as log:
            print(event, file=log)
sys.addaudithook(watch)
open({log!r}, "a").close()
"""


@pytest.fixture
def watched(tmp_path):
    """The command in a process of its own. It fails if that or a worker opens a socket or prints a secret."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(_WATCH_SOCKETS.format(log=str(site / "sockets")))

    def run(*arguments):
        command = [sys.executable, "-m", "toothstudio", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(site)}
        )
        assert not (site / "sockets").read_text()
        assert not [secret for secret in clinic.SECRETS if secret in done.stdout + done.stderr]
        return done

    return run


def assert_are_the_premolars(case):
    meshes = toothstudio.current_meshes(toothstudio.open_case(case))
    for name in ("24", "25", "26"):
        tooth = as_trimesh(meshes[name])
        assert tooth.center_mass == pytest.approx(TRUTH[name]["centre"], abs=0.4)
        assert tooth.volume == pytest.approx(TRUTH[name]["volume_mm3"], rel=0.1)


@pytest.mark.parametrize("row", clinic.SAME_SCANS)
def test_scans_that_read_the_same(cli, tmp_path, row):
    make, clean = clinic.SAME_SCANS[row]
    (folder := tmp_path / "in").mkdir()
    for number, path in enumerate(make(folder)):
        assert "which side" not in cli("import", path, "-o", tmp_path / str(number))
        assert_same(read_nifti(tmp_path / str(number) / "scan.nii.gz"), clean)


def test_a_scan_without_positions_keeps_its_size_and_asks_for_its_sides(cli, tmp_path):
    scan = clinic.series(tmp_path / "in", ImagePositionPatient=[0, 0, 0])
    assert "which side is left" in cli("import", scan, "-o", tmp_path / "case")
    clean = Volume(clinic.SCAN.voxels, np.diag([*clinic.SCAN.spacing, 1]))
    assert_same(read_nifti(tmp_path / "case/scan.nii.gz"), clean)


def test_several_volumes_are_listed_and_one_is_chosen(cli, tmp_path):
    clinic.series(tmp_path / "in/a", clinic.TILTED, SeriesNumber=1, SeriesDescription="Upper")
    clinic.series(tmp_path / "in/b", SeriesNumber=2, SeriesDescription="Lower")
    command = ["import", tmp_path / "in", "-o", tmp_path / "case"]
    assert re.search(r"--series.*1: Upper.*2: Lower", cli(*command, status=1), re.DOTALL)
    cli(*command, "--series", 2)
    assert_same(read_nifti(tmp_path / "case/scan.nii.gz"), clinic.SCAN)


@pytest.mark.parametrize("make", [clinic.faulty_scans, clinic.other_scans])
def test_scans_that_are_refused_by_name(cli, tmp_path, make):
    for path, words in make(tmp_path).items():
        assert re.search(words, cli("teeth", path, "-o", tmp_path / "case", status=1))
        assert not (tmp_path / "case").exists()


@pytest.mark.parametrize("greys", ["8-bit", "padding"])
def test_other_greys_give_the_same_teeth(cli, tmp_path, greys):
    cli("teeth", clinic.named_scan(tmp_path, greys), "-o", tmp_path / "case", "--resolution", 0.3)
    assert_are_the_premolars(tmp_path / "case")


def test_a_batch_of_scans_leaks_nothing_and_lists_each_outcome(cli, watched, tmp_path):
    scan, out = clinic.named_scan(tmp_path, "MONOCHROME1"), tmp_path / "out"
    assert clinic.leaks(scan), "the search finds what was planted"
    done = watched(
        "teeth", clinic.series(tmp_path / clinic.NAME, Modality="MR"), scan, "-o", out, "--resolution", 0.3
    )
    assert done.returncode == 1
    assert re.search(r"1 of 2 scans done.\s+Scan 1: failed.*MRI.*\s+Scan 2: \d teeth", done.stdout)
    assert_are_the_premolars(out / "2")
    for format in ("stl", "ply", "obj", "3mf", "glb"):
        cli("export", out / "2", "-o", out / format, "--format", format, "--labels")
    cli("measure", out / "2", "-o", out / "table.csv")
    assert not clinic.leaks(out)


def test_phone_files_give_natural_keyframes_and_a_still_phone_gives_advice(cli, tmp_path):
    for number, clip in enumerate(clinic.phone_clips(tmp_path)):
        message = cli("palate", clip, "-o", tmp_path / str(number), "--direct", *OUTLINE, status=1)
        assert re.search("one direction only.*Film again", message)
        film, keyframes = read_keyframes(toothstudio.open_case(tmp_path / str(number)))
        assert sum(crop.frame < 4 for crop in film.crops) <= 2, "four frames in 50 ms are one moment"
        rows, columns = np.nonzero(keyframes[0].mask)
        clean = clinic.demo_pictures()[0][rows + keyframes[0].origin[1], columns + keyframes[0].origin[0]]
        assert clinic.looks_natural(keyframes[0].image[rows, columns], clean)


def test_clips_that_are_refused_with_advice(cli, tmp_path):
    for path, words in clinic.faulty_clips(tmp_path).items():
        assert re.search(words, cli("palate", path, "-o", tmp_path / "case", "--mirror", status=1))


def test_a_troubled_clip_is_joined_round_its_troubles_and_leaks_nothing(cli, watched, tmp_path):
    out = tmp_path / "out"
    done = watched("palate", clinic.troubled_clip(tmp_path), "-o", out / "case", "--mirror", *OUTLINE)
    case = toothstudio.open_case(out / "case")
    assert case.finished, done.stderr
    crops = read_film(case).crops
    placed = np.array([crops[view].frame for view in read_scene(case.stage_folder("cameras")).posed])
    assert clinic.ROOM <= placed.min() < 20 and 140 < placed.max() < clinic.ZOOMED
    assert not set(placed) & set(clinic.JERK)
    assert ((placed > clinic.GLOVE.stop) & (placed < clinic.JERK.start)).sum() > 8
    assert case.findings("surface")["verdict"]["text"] in done.stdout
    cli("export", case.folder, "-o", out, "--unscaled", "--format", "ply")
    assert not clinic.leaks(out)


def test_the_names_of_photos_stay_out_of_the_case(cli, tmp_path):
    (tmp_path / "in").mkdir()
    cli(
        "palate",
        clinic.named_photos(tmp_path / "in"),
        "-o",
        tmp_path / "case",
        "--direct",
        *OUTLINE,
        status=1,
    )
    assert read_film(toothstudio.open_case(tmp_path / "case")).crops[1].name == "000001.png"
    assert not clinic.leaks(tmp_path / "case")


def test_meshes_that_read_the_same(cli, tmp_path):
    clean = saved(molar(), tmp_path / "clean.ply")
    for path in clinic.same_meshes(tmp_path):
        assert json.loads(cli("compare", path, clean, "--no-align", "--json"))["max_mm"] < 0.001


def test_any_pose_base_and_unit_give_the_same_comparison(cli, tmp_path):
    sheet = saved(palate().transformed(pose(1)), tmp_path / "sheet.ply")
    block = saved(resized(cast().transformed(pose(2)), 1 / 25.4), tmp_path / "cast.stl")
    assert "inch would make it" in cli("compare", sheet, block, status=1)
    assert json.loads(cli("compare", sheet, block, "--unit", "inch", "--json"))["mean_mm"] < 0.05


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory with ulimit")
def test_what_is_past_a_limit_is_refused_within_2_gb(tmp_path):
    for path, (command, words) in clinic.oversized(tmp_path).items():
        done = subprocess.run(clinic.capped(command, path, tmp_path), capture_output=True, text=True)
        assert done.returncode == 1 and words in done.stderr, done.stderr
