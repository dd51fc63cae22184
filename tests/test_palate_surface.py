"""The verdict, the smoothing and the landmarks, on the finished demo case."""

import json
import shutil
import threading

import numpy as np
import pytest
from scipy.spatial import KDTree

from toothstudio import (
    CancelledError,
    CaseError,
    InputError,
    Length,
    Smoothing,
    current_meshes,
    open_case,
    revise_palate,
    scale_by_lengths,
)
from toothstudio.geometry.pieces import with_faces
from toothstudio.geometry.surface import Surface
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.jobs.palate import smoothing_of
from toothstudio.palate.anatomy import LANDMARKS, read_anatomy
from toothstudio.palate.smoothing import preview_smoothing, smoothed
from toothstudio.palate.verdict import judge
from toothstudio.resources import asset_path

CLEFT = json.loads(asset_path("demo/palate.json").read_bytes())["cleft"]


@pytest.fixture(scope="module")
def case(palate_demo):
    return open_case(palate_demo)


@pytest.fixture(scope="module")
def mesh(case):
    return current_meshes(case)["palate"]


@pytest.fixture
def folder(palate_demo, tmp_path):
    return shutil.copytree(palate_demo, tmp_path / "case")


def distances(mesh, other):
    return np.abs(Surface(other).closest(mesh.vertices[::20]).signed)


def test_a_good_clip_passes_and_has_its_ridges_marked(case, mesh):
    verdict = case.findings("surface")["verdict"]
    assert verdict["passed"] and verdict["cleft"] == CLEFT
    ridge, heights = mesh.attributes["ridge"] > 0, mesh.vertices[:, 2]
    assert 0.2 < ridge.mean() < 0.6 and heights[ridge].mean() > heights[~ridge].mean() + 2


def test_a_cleft_on_the_other_side_than_stated_fails(case, mesh):
    verdict = judge(case, mesh, {"left": "right", "right": "left"}[CLEFT])
    assert not verdict["passed"] and "mirror" in verdict["text"]


@pytest.mark.parametrize(("part", "words"), [("front", "in front"), ("left back", "back on the baby's left")])
def test_a_missing_stretch_of_ridge_is_named(case, mesh, part, words):
    anatomy = read_anatomy(case)
    stretch = anatomy.crest[anatomy.crest_part == part][4:-4]
    hidden = KDTree(stretch).query(mesh.vertices)[0] < 2.5
    verdict = judge(case, with_faces(mesh, mesh.faces[~hidden[mesh.faces].any(1)]), CLEFT)
    assert not verdict["passed"] and verdict["unseen"] == [part] and words in verdict["text"]


def test_ridges_that_were_not_filmed_to_their_back_ends_fail(case, mesh):
    anatomy = read_anatomy(case)
    forward = mesh.vertices @ anatomy.frame[1] > (anatomy.crest[[0, -1]] @ anatomy.frame[1]).max() + 4
    verdict = judge(case, with_faces(mesh, mesh.faces[forward[mesh.faces].all(1)]), CLEFT)
    assert verdict["unseen"] == ["left back", "right back"]


def test_a_fingertip_that_joins_no_seen_gum_is_no_ridge(case, mesh):
    anatomy = read_anatomy(case)
    apart = KDTree(anatomy.crest[anatomy.crest_part == "right back"]).query(mesh.vertices)[0]
    origin = np.where((apart > 1.5) & (apart < 2.2), 2, mesh.attributes["origin"])
    assert "right back" in judge(case, mesh.with_attributes(origin=origin), CLEFT)["unseen"]


def test_a_real_shape_whose_tuberosity_turns_inwards_passes(shared, tmp_path, cli):
    video = shared / "data/check/palate-clips/left-mirror/video.mp4"
    assert "whole gum ridge was seen" in cli("palate", video, "-o", tmp_path, "--mirror", "--cleft", "left")


def test_a_ridge_that_was_seen_but_only_roughly_fails(case, mesh):
    rough = mesh.with_attributes(error=np.full(len(mesh.vertices), 0.23, np.float32))
    verdict = judge(case, rough, CLEFT)
    assert not verdict["passed"] and not verdict["unseen"] and "closely enough" in verdict["text"]


def test_landmarks_and_smoothing_are_revised_as_previewed_and_the_size_stays(case, mesh, folder):
    crest = read_anatomy(case).crest
    picked = crest[[0, len(crest) // 2, -1]]
    length = Length(tuple(picked[0]), tuple(picked[2]), 1.5 * np.linalg.norm(picked[0] - picked[2]))
    scale, smoothing, steps = scale_by_lengths(folder, [length]).scale, Smoothing(3, 1), set()
    revised = revise_palate(
        folder,
        smoothing=smoothing,
        landmarks=dict(zip(LANDMARKS, 1.5 * picked, strict=True)),
        on_progress=lambda progress: steps.add(progress.step),
    )
    assert steps == {"Finding the gum ridges", "Building the surface", "Done"}
    assert revised.scale == scale and smoothing_of(revised) == smoothing
    assert revised.findings("anatomy")["by_landmarks"]
    assert KDTree(crest).query(read_anatomy(revised).crest)[0].mean() < 0.7
    flatter = current_meshes(revised)["palate"].transformed(np.diag([*[1 / 1.5] * 3, 1]))
    assert distances(flatter, preview_smoothing(case, smoothing)).mean() < distances(flatter, mesh).mean() / 2
    assert not revised.findings("surface")["verdict"]["passed"], "the crests were flattened"
    steps.clear()
    revise_palate(folder, on_progress=lambda progress: steps.add(progress.step))
    assert steps == {"Done"}


def test_a_cancelled_revision_leaves_the_case_as_it_was(case, folder):
    cancel, crest = threading.Event(), read_anatomy(case).crest

    def stop_at_surface(progress):
        if progress.step == "Building the surface":
            cancel.set()

    landmarks = dict(zip(LANDMARKS, crest[[0, len(crest) // 2, -1]], strict=True))
    with pytest.raises(CancelledError):
        revise_palate(folder, landmarks=landmarks, on_progress=stop_at_surface, cancel=cancel)
    for name in ("case.json", "palate-unscaled.ply", "stages/anatomy/anatomy.npz"):
        assert (folder / name).read_bytes() == (case.folder / name).read_bytes()


def test_what_cannot_be_revised_is_refused(folder, tmp_path):
    with pytest.raises(InputError, match="three landmarks"):
        revise_palate(folder, landmarks={"front": [0, 0, 0]})
    with pytest.raises(InputError, match="radius"):
        revise_palate(folder, smoothing=Smoothing(radius=9))
    with pytest.raises(CaseError, match="not a ToothStudio case"):
        revise_palate(tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_takes_away_noise_and_keeps_a_round_crest(seed):
    rng = np.random.default_rng(seed)
    normals = unit_vectors(rng.normal(size=(6000, 3)))
    points = normals * rng.normal(3, 0.05, (6000, 1))
    radii = np.linalg.norm(smoothed(points, normals, points, normals, Smoothing())[0], axis=1)
    assert abs(radii.mean() - 3) < 0.01 and radii.std() < 0.02
