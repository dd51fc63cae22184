"""Training on a user's data, and using the result."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from labelled_scans import round_tooth, save_pair
from plate_palates import cleft
from safetensors.numpy import load_file, save_file

import toothstudio
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.volume import Volume
from toothstudio.teeth.labelled import CROWN
from toothstudio.teeth.labelled_reading import Labelled
from toothstudio.teeth.resample import values_at
from toothstudio.training.labelled_truth import known_scan
from toothstudio.training.matcher_footage import Footage
from toothstudio.training.patients import split_by_patient
from toothstudio.training.recipe import Sample
from toothstudio.weights import model_hash, model_path


def test_a_fine_tuned_model_has_a_card_and_each_case_records_it(teeth_demo, tmp_path, cli):
    data, models = tmp_path / "Roe clinic", tmp_path / "models"
    save_pair(data, "Roe", *round_tooth(teeth_demo, 34))
    save_pair(data, "Doe", *round_tooth(teeth_demo, 44), part="Ts")
    command = "train", "tooth-delineator", "-o", models, "--data", data, "--simulated", 0, "--steps", 2
    assert "on 1 held-out patient: dice_all went from 0." in cli(*command, "--credit", "Ours | theirs")
    files = {path.name: path.read_bytes() for path in models.glob("[!.]*")}
    assert files.keys() == {
        f"tooth-delineator{end}" for end in (".safetensors", ".md", "-losses.csv", "-losses.png")
    }
    assert not any(word in content for content in files.values() for word in (b"Roe clinic", bytes(tmp_path)))
    card, new = files["tooth-delineator.md"].decode(), model_hash("tooth-delineator", models)
    assert new in card and "`Ours / theirs`" in card and "| surface_mm | 0." in card
    assert new != model_hash("tooth-delineator")
    assert "already" in cli(*command, status=1)

    cli(
        "teeth",
        data / "imagesTs/Doe_0000.nii.gz",
        "-o",
        tmp_path / "case",
        "--models",
        models,
        "--resolution",
        0.3,
    )
    case = toothstudio.open_case(tmp_path / "case")
    expected = {"tooth-detector": model_hash("tooth-detector"), "tooth-delineator": new}
    assert case.record.stages["outline"].models == expected
    assert model_hash("tooth-delineator", case.stage_folder("outline")) == new


def test_a_cancelled_run_on_palate_scans_resumes_but_not_on_other_data(tmp_path):
    (data := tmp_path / "casts").mkdir()
    for kind in ("left", "bilateral"):
        toothstudio.write_mesh(cleft(kind).palate, data / f"{kind}.stl")
    (data / "broken.ply").write_text("no mesh")
    cancel, settings = threading.Event(), {"data": data, "simulated": 0, "steps": 3}

    def cancel_after_a_checkpoint(_):
        if any(tmp_path.rglob("*.checkpoint")):
            cancel.set()

    with pytest.raises(toothstudio.CancelledError):
        toothstudio.train_model(
            "palate-prior", tmp_path / "out", **settings, on_progress=cancel_after_a_checkpoint, cancel=cancel
        )
    assert not (tmp_path / "out/palate-prior.safetensors").exists()
    with pytest.raises(toothstudio.InputError, match="other data or settings"):
        toothstudio.train_model("palate-prior", tmp_path / "out", **settings, from_scratch=True)
    shares, settings["steps"] = [], 5
    training = toothstudio.train_model(
        "palate-prior", tmp_path / "out", **settings, on_progress=shares.append
    )
    assert sum(each.step == "Training" and each.fraction > 0.2 for each in shares) == 2
    assert training.before["recognised"] == 1 and training.before["ridge_mm"] < 0.4
    assert training.better == (training.after["ridge_mm"] < training.before["ridge_mm"])
    assert "| Passed over | 1," in training.card.read_text()


def test_the_matcher_trains_from_scratch_and_is_found_wanting(tmp_path):
    training = toothstudio.train_model("palate-matcher", tmp_path, steps=2)
    assert training.before["correct_in_a_pair"] > 10 * (1 + training.after["correct_in_a_pair"])
    assert not training.better and "Keep to the old model" in training.card.read_text()


def test_a_case_gives_real_pairs_whose_matches_show_the_same_tissue(palate_demo):
    footage, rng, likeness = Footage(toothstudio.open_case(palate_demo)), np.random.default_rng(0), []
    for _ in range(8):
        pair = footage.pair(rng, 112, 1)
        known = np.isfinite(pair.matches[..., 0])
        x, y = pair.matches[known].round().astype(int).T
        likeness.append(
            [np.corrcoef(pair.pictures[0][known], pair.pictures[1][y, x - off])[0, 1] for off in (0, 2)]
        )
    at_the_match, beside_it = np.median(likeness, axis=0)
    assert at_the_match > max(0.4, beside_it + 0.2)


def test_labels_give_the_truth_that_the_mesh_behind_them_has(teeth_demo):
    scan, labels = round_tooth(teeth_demo, 36)
    voxels, top = labels.voxels * (labels.voxels == 36), np.argwhere(labels.voxels == 36)[:, 2].max()
    voxels[..., top - 8 :][voxels[..., top - 8 :] > 0] = CROWN
    known, whole = known_scan(Labelled(scan, voxels))
    [tooth], case = known.teeth, toothstudio.open_case(teeth_demo)
    assert tooth.number == 36 and tooth.crownward @ toothstudio.current_teeth(case)["36"].axis > 0.97
    places, shift = tooth.queries[:, :3], (scan.affine - whole.affine)[:3, 3]
    true = Surface(toothstudio.current_meshes(case)["36"]).closest(places + shift).signed
    for distances in (tooth.queries[:, 3], values_at(tooth.distance, places)):
        assert np.abs(distances - true).mean() < 0.05 and abs(np.mean(distances - true)) < 0.02
    assert np.median(tooth.curvatures[:, 3]) > 0


def test_a_scan_without_teeth_is_a_lesson_too():
    scan = Volume(np.ones((20, 20, 20), np.int16), np.eye(4))
    assert known_scan(Labelled(scan, np.zeros_like(scan.voxels, np.uint8)))[0].teeth == []


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_is_on_both_sides(seed):
    rng, samples = np.random.default_rng(seed), []
    for patient in range(20):
        sizes = rng.lognormal(6, 0.1, 12)
        for visit, name in enumerate([f"p{patient}_a", f"renamed{patient}_b", f"p{patient}_c"]):
            volumes = dict(enumerate(sizes * rng.normal(1 + 0.03 * visit, 0.015, 12))) if visit < 2 else {}
            samples.append(Sample(name, str(rng.random()), Path(), patient, False, volumes))
    taught, held = split_by_patient(samples, "^[^_]+")
    assert (len(taught), len(held)) == (16, 4)
    assert all(len(scans) == 3 and len({scan.source for scan in scans}) == 1 for scans in taught + held)
    with pytest.raises(toothstudio.InputError, match="two patients or more"):
        split_by_patient(samples[:2], None)
    with pytest.raises(toothstudio.InputError, match="two patients or more"):
        split_by_patient([Sample(name, f"scan-{name}", Path(), None) for name in "ab"], None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--steps", "0"], "more than 0"),
        (["--minutes", "nan"], "more than 0"),
        (["--simulated", "0.5"], "needs data"),
        (["--data", "nowhere"], "not a folder"),
        (["--patient", "("], "regular expression"),
        (["--start", model_path("palate-prior")], "is not ToothStudio's tooth-detector"),
    ],
)
def test_wrong_settings_are_refused_before_anything_is_made(tmp_path, cli, options, cause):
    assert cause in cli("train", "tooth-detector", "-o", tmp_path / "out", *options, status=1)
    assert not (tmp_path / "out").exists()


def test_weights_that_are_missing_or_wrong_never_pass_for_the_bundled_ones(tmp_path, cli):
    command = "teeth", toothstudio.demo_input("teeth"), "-o", tmp_path / "case", "--models", tmp_path
    assert "no trained model" in cli(*command, status=1)
    save_file({"head.bias": np.zeros(3)}, tmp_path / "tooth-detector.safetensors")
    assert "damaged" in cli(*command, status=1)
    assert not (tmp_path / "case").exists()


def test_a_palate_is_revised_with_the_prior_that_made_it(palate_demo, tmp_path):
    case = toothstudio.open_case(shutil.copytree(palate_demo, tmp_path / "case"))
    weights = load_file(model_path("palate-prior"))
    weights["encoder.14.bias"][0] = -1000  # It sees no palate in anything.
    save_file(weights, case.stage_folder("prior") / "palate-prior.safetensors")
    revised = toothstudio.revise_palate(case.folder)
    assert revised.record.stages["anatomy"].models["palate-prior"] != model_hash("palate-prior")
    assert not revised.findings("anatomy")["aligned"]
