"""LoFTR and the stages round it, on the keyframes of the simulated demo clip."""

import os
import shutil
from dataclasses import replace

import huggingface_hub
import msgspec
import numpy as np
import pytest
import torch
from kornia.feature import LoFTR
from trimesh.registration import procrustes

from toothstudio import CaseError, InputError, reconstruct_palate
from toothstudio.case.folder import changing, read_case
from toothstudio.case.stage import Stage
from toothstudio.jobs.runner import run_stages
from toothstudio.palate.keyframes import read_keyframes, write_film, write_keyframe
from toothstudio.palate.matcher_network import Matcher, load_loftr
from toothstudio.palate.matcher_weights import find_weights
from toothstudio.palate.retrieval import candidates, global_descriptors, sequential_partners, with_retrieved
from toothstudio.palate.scene import read_scene
from toothstudio.progress import ignore
from toothstudio.resources import asset_path

BUNDLED, CPU = find_weights(None)[0], torch.device("cpu")


@pytest.fixture(scope="module")
def keyframes(palate_demo):
    return read_keyframes(read_case(palate_demo))[1]


@pytest.fixture(scope="module")
def scene(palate_demo):
    return read_scene(read_case(palate_demo).stage_folder("cameras"))


@pytest.fixture(scope="module")
def matcher(keyframes):
    return Matcher(BUNDLED, keyframes, CPU)


def run(folder, *stages):
    with changing(folder) as case:
        run_stages(case, stages, ignore, None)
    return case


def stage(name, function, **sources):
    return Stage(name, name, f"toothstudio.palate.{function}", 1, sources=sources)


def test_views_far_apart_are_matched_in_keeping_with_their_cameras(matcher, keyframes, scene):
    first = scene.posed[0]
    second = np.nanargmin(np.abs(scene.angles_from(first) - 28))
    pixels = matcher.match(first, second)
    tracks = np.full((len(pixels), len(keyframes), 2), np.nan)
    tracks[:, [first, second]] = pixels + np.array([keyframes[first].origin, keyframes[second].origin])
    pairs = scene.triangulated(tracks)
    assert (np.nanmax(pairs.errors(), axis=1) < 1.5).sum() > max(150, 0.6 * len(pixels))


def test_retrieval_closes_the_loop(matcher, keyframes):
    pool = candidates(len(keyframes), is_photos=False)
    descriptors = dict(zip(pool, global_descriptors([matcher.cells(number) for number in pool]), strict=True))
    assert max(with_retrieved(0, [], descriptors)) >= len(keyframes) - 4


def test_both_sides_of_a_break_become_anchors_and_only_there_are_neighbours_matched():
    seen = np.arange(60) // 23 == np.arange(300)[:, None] % 3
    partners = sequential_partners(seen, is_photos=False)
    assert all({anchor - 1, anchor + 1} <= set(partners[anchor]) for anchor in (22, 23, 45, 46))
    assert len(partners) > 6 and not partners[min(partners)]


def test_two_parts_of_a_clip_that_flow_cannot_join_get_right_cameras(palate_demo, keyframes, scene, tmp_path):
    folder = shutil.copytree(palate_demo, tmp_path / "case")
    film, masks = read_keyframes(read_case(folder))[0], read_case(folder).stage_folder("masks")
    picked = [*scene.posed[:12:2], *scene.posed[len(scene.posed) // 2 :][:12:2]]
    for number, view in enumerate(picked):
        write_keyframe(masks, number, keyframes[view])
    write_film(masks, msgspec.structs.replace(film, crops=[film.crops[view] for view in picked]))
    tracks = stage("tracks", "tracks:track_points")
    path = run(folder, tracks).stage_folder("tracks") / "tracks.npy"
    followed = np.load(path)
    followed[np.isfinite(followed[:, :6, 0]).any(1), 6:] = np.nan
    np.save(path, followed)
    matches = stage("matches", "matcher:match_pairs", weights=BUNDLED)
    case = run(folder, tracks, matches, stage("cameras", "cameras:solve_cameras"))
    found = read_scene(case.stage_folder("cameras"))
    assert len(found.posed) == 12
    moved = procrustes(found.centres, scene.centres[picked], reflection=False)[1]
    assert np.linalg.norm(moved - scene.centres[picked], axis=1).max() < 1


def test_rejected_points_leave_the_solution_and_the_rest_stay_put(palate_demo, scene, tmp_path):
    folder = shutil.copytree(palate_demo, tmp_path / "case")
    case, kept = read_case(folder), np.arange(len(scene.points)) % 4 > 0
    wrong = scene.points + ~kept[:, None] * [0, 0, 5]
    shaken = scene.poses + np.pad(
        np.random.default_rng(0).normal(0, 0.01, (len(scene.poses), 3, 1)), [(0, 0), (0, 0), (3, 0)]
    )
    image = np.einsum("kij,pj->pki", scene.projections, np.c_[wrong, np.ones(len(wrong))])
    tracks = np.where(kept[:, None, None], scene.tracks, image[..., :2] / image[..., 2:])
    replace(scene, poses=shaken, points=wrong, tracks=tracks).save(case.stage_folder("cameras"))
    case.stage_folder("prior").mkdir(exist_ok=True)
    np.save(case.stage_folder("prior") / "kept.npy", kept)
    after = read_scene(run(folder, stage("adjusted", "cameras:solve_again")).stage_folder("adjusted"))
    assert 0.95 * kept.sum() < len(after.points) <= kept.sum()
    assert np.linalg.norm(after.points[:, None] - scene.points[kept], axis=2).min(1).max() < 0.3
    assert np.nanmedian(after.errors()) < 1.05 * np.nanmedian(scene.errors())


def test_a_checkpoint_of_the_published_shape_loads_from_the_hub_and_runs(keyframes, tmp_path, monkeypatch):
    published = LoFTR(None).state_dict()
    file, asked = tmp_path / "loftr_outdoor.ckpt", []
    torch.save({"state_dict": {f"matcher.{name}": value for name, value in published.items()}}, file)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *names, **_: asked.append(names) or file)
    assert find_weights("outdoor") == find_weights(file) != find_weights(None)
    assert asked == [("kornia/loftr", "loftr_outdoor.ckpt")]
    assert all(torch.equal(value, published[name]) for name, value in load_loftr(file).state_dict().items())
    pixels = Matcher(file, keyframes[:1], CPU).match(0, 0)
    assert pixels.shape[1:] == (2, 2)


def test_a_damaged_keyframe_is_named(palate_demo, tmp_path):
    case = read_case(shutil.copytree(palate_demo, tmp_path / "case"))
    (case.stage_folder("masks") / "003.png").write_text("not a picture")
    with pytest.raises(CaseError, match="keyframe"):
        read_keyframes(case)


def test_weights_that_cannot_be_had_are_refused_before_any_work(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    video, outline = asset_path("demo/palate.mp4"), [[9, 9], [400, 9], [9, 400]]
    for choice, message in [("indoor", "Connect to the internet"), (tmp_path / "absent.ckpt", "no file")]:
        with pytest.raises(InputError, match=message):
            reconstruct_palate(video, tmp_path / "case", mirror=True, outline=outline, loftr_weights=choice)
    assert not (tmp_path / "case").exists()


def test_a_file_of_another_kind_is_refused_and_no_code_in_it_runs(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Code()}, tmp_path / "code.ckpt")
    (tmp_path / "text.ckpt").write_text("not weights")
    for file in (tmp_path / "code.ckpt", tmp_path / "text.ckpt", BUNDLED.with_stem("tooth-delineator")):
        with pytest.raises(InputError, match="does not hold LoFTR"):
            load_loftr(file)
    assert not (tmp_path / "ran").exists()
