"""Reading labelled folders, and scoring teeth on them."""

import csv
import json
import shutil
from itertools import product

import numpy as np
import pytest
from labelled_scans import demo, renumbered, round_tooth, save_pair
from scan_files import mha

import toothstudio
from toothstudio.case.numbers import PERMANENT
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import write_nifti
from toothstudio.teeth.labelled import find_examples
from toothstudio.teeth.labelled_reading import read_example
from toothstudio.teeth.scoring import matched, scores_of


def read_only_example(folder):
    ([example], _) = find_examples([folder])
    return read_example(example)


def test_scores_are_those_worked_out_on_paper():
    truth, found = np.zeros((2, 60, 10, 10), np.uint8)
    truth[0:10], truth[15:25], truth[30:40] = 11, 12, 13
    found[0:10], found[17:27], found[50:55] = 11, 21, 14
    scores = scores_of([matched(Volume(truth, np.diag([0.5, 0.5, 0.5, 1])), found)])
    assert (scores.teeth, scores.dice, scores.dice_all) == (3, 0.9, 0.45)
    assert (scores.detection_f1, scores.numbering_f1) == pytest.approx((2 / 3, 1 / 3), abs=1e-4)
    assert scores.hd95_mm == 0.5  # 0 for one tooth, and two voxels for the other.


def test_a_toothless_scan_gives_no_figures_rather_than_perfect_ones():
    nothing = np.zeros((4, 4, 4), np.uint8)
    scores = scores_of([matched(Volume(nothing, np.eye(4)), nothing)])
    assert (scores.teeth, scores.detection_f1, scores.dice) == (0, None, None)


def test_one_command_puts_another_program_beside_ours_and_resumes(teeth_demo, tmp_path, cli):
    scan, labels = round_tooth(teeth_demo, 36)
    data = save_pair(tmp_path / "data", "Jane Roe", scan, labels)
    save_pair(data, "without a prediction", scan, labels)
    (theirs := tmp_path / "theirs").mkdir()
    toothseg = {number: index for index, number in enumerate(sorted(PERMANENT), 1)}
    write_nifti(renumbered(labels, toothseg | {35: 0}), theirs / "Jane Roe.nii.gz")
    command = "evaluate", data, "--predictions", theirs, "-o", tmp_path / "scores"
    summary = json.loads(cli(*command, "--json"))
    count = summary["ours"]["teeth"]
    assert (summary["passed_over"], summary["theirs"]["dice"]) == (1, 1)
    assert summary["theirs"]["numbering_f1"] == pytest.approx(1 - 1 / count, abs=1e-4)
    assert json.loads((tmp_path / "scores/scores.json").read_text()) == summary
    rows = csv.DictReader((tmp_path / "scores/teeth.csv").read_text().splitlines())
    molar = next(row for row in rows if (row["program"], row["label"]) == ("ToothStudio", "36"))
    assert float(molar["dice"]) > 0.95 and float(molar["surface mm"]) < 0.15

    [kept] = (tmp_path / "scores/toothstudio-marks").iterdir()
    made = kept.stat().st_mtime_ns
    assert "predictions" in cli(*command) and kept.stat().st_mtime_ns == made
    assert not any(b"Roe" in path.read_bytes() for path in (tmp_path / "scores").rglob("*.*"))


@pytest.mark.parametrize("jaws", [(1, 2, 3, 4), (3, 4), (1, 2)])
def test_a_header_that_contradicts_its_labels_is_set_right(teeth_demo, tmp_path, jaws):
    scan, labels = (
        Volume(v.voxels[::2, ::2, ::2], v.affine @ np.diag([2, 2, 2, 1])) for v in demo(teeth_demo)
    )
    kept = labels.voxels * np.isin(labels.voxels // 10, jaws)
    for signs in product((1, -1), repeat=3):
        affine = np.diag([*signs, 1]) @ scan.affine
        labelled = read_only_example(
            save_pair(tmp_path, "a", Volume(scan.voxels, affine), Volume(kept, affine))
        )
        assert labelled.scan.affine == pytest.approx(scan.affine, abs=1e-3)
        assert labelled.turned == (-1 in signs)


@pytest.mark.parametrize("first_version", [False, True])
def test_a_renumbered_copy_is_read_by_the_names_of_its_teeth(teeth_demo, tmp_path, first_version):
    scan, labels = round_tooth(teeth_demo, 36)
    for folder, name, volume in (
        ("imagesTr", "F_1_0000", scan),
        ("labelsTr", "F_1", renumbered(labels, {36: 19})),
    ):
        (tmp_path / folder).mkdir()
        mha(tmp_path / folder / f"{name}.mha", volume)
    with pytest.raises(toothstudio.InputError, match=r"F_1 .* not FDI numbers"):
        read_only_example(tmp_path)
    names = {"background": 0, "Lower Jawbone": 35, "Lower Left First Molar": 19}
    names = {str(value): name for name, value in names.items()} if first_version else names
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": names}), encoding="utf-8-sig")
    assert np.array_equal(read_only_example(tmp_path).labels, 36 * (labels.voxels == 36))


def test_a_case_counts_only_once_it_has_been_corrected(teeth_demo, tmp_path, cli):
    case = shutil.copytree(teeth_demo, tmp_path / "cases/one")
    assert "the model's own answer" in cli("evaluate", tmp_path / "cases", status=1)
    toothstudio.delete_tooth(case, "11")
    labelled = read_only_example(tmp_path / "cases")
    assert 11 not in labelled.meshes and (labelled.labels == 21).any() and not labelled.turned


def test_unusable_folders_are_refused_with_their_cause(teeth_demo, tmp_path, cli):
    assert "is not a folder" in cli("evaluate", tmp_path / "none", status=1)
    assert "imagesTr/NAME_0000" in cli("evaluate", tmp_path, status=1)
    scan, labels = round_tooth(teeth_demo, 36)
    save_pair(tmp_path, "a", scan, Volume(labels.voxels[1:], labels.affine))
    assert "No prediction has the name" in cli("evaluate", tmp_path, "--predictions", tmp_path, status=1)
    with pytest.raises(toothstudio.InputError, match="scan's own grid"):
        read_only_example(tmp_path)
    with pytest.raises(toothstudio.InputError, match="whole numbers"):
        read_only_example(save_pair(tmp_path, "a", scan, Volume(scan.voxels / 2, scan.affine)))
