"""Checks on cameras, with scenes whose truth is exact."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from toothstudio.errors import InputError
from toothstudio.palate.scene import Scene, homogeneous
from toothstudio.palate.shutter import with_shutter
from toothstudio.palate.soundness import (
    parallax_degrees,
    require_resolution,
    sound_part,
    turned_inside_out,
)


def sweep(seed, degrees=40, focal=1500.0, views=24, reach=5):
    """A phone passing over a dome from 100 mm. Each point is followed through `reach` views either side."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-20, 20, (1200, 3))
    points[:, 2] = (points[:, :2] ** 2).sum(1) / 50
    turns = Rotation.from_euler("y", np.linspace(-degrees / 2, degrees / 2, views)[:, None], degrees=True)
    poses = np.dstack([turns.as_matrix(), np.tile([0, 0, 100.0], (views, 1))])
    lens = np.array([[focal, 0, 480], [0, focal, 360], [0, 0, 1]])
    image = np.einsum("kij,pj->pki", lens @ poses, homogeneous(points))
    tracks = image[..., :2] / image[..., 2:] + rng.normal(0, 0.3, (len(points), views, 2))
    tracks[np.abs(rng.integers(views, size=(len(points), 1)) - np.arange(views)) > reach] = np.nan
    return Scene(lens, poses, points, tracks)


@pytest.mark.parametrize("seed", range(3))
def test_triangulation_finds_the_points_and_all_cameras_are_kept(seed):
    scene = sweep(seed)
    found = scene.with_tracks(scene.tracks)
    assert np.linalg.norm(found.points - scene.points, axis=1).mean() < 0.15
    assert len(sound_part(found).posed) == 24


@pytest.mark.parametrize("seed", range(3))
def test_cameras_that_agree_only_with_each_other_after_a_jerk_are_dropped(seed):
    scene = sweep(seed)
    poses = scene.poses.copy()
    poses[16:, :, :3] = poses[16:, :, :3] @ Rotation.from_euler("x", 4, degrees=True).as_matrix()
    kept = sound_part(replace(scene, poses=poses).with_tracks(scene.tracks)).posed
    assert kept.max() < 16 and len(kept) >= 8


def test_one_misplaced_camera_costs_only_itself():
    scene = sweep(0)
    poses = scene.poses.copy()
    poses[10, 1, 3] += 0.3
    kept = sound_part(replace(scene, poses=poses).with_tracks(scene.tracks)).posed
    assert set(range(24)) - set(kept) == {10}


def test_a_smeared_keyframe_gets_no_camera():
    scene = sweep(0)
    tracks = scene.tracks.copy()
    tracks[:, 10, 1] += np.random.default_rng(0).normal(0, 1.1, len(tracks))
    assert set(range(24)) - set(sound_part(scene.with_tracks(tracks)).posed) == {10}


@pytest.mark.parametrize("seed", range(3))
def test_a_moving_lip_loses_its_points_and_costs_no_camera(seed):
    scene = sweep(seed)
    lip, tracks = scene.points[:, 1] > 8, scene.tracks.copy()
    tracks[lip, :, 1] += 12 * np.sin(1.3 * np.arange(24) + seed)
    kept = sound_part(scene.with_tracks(tracks))
    assert len(kept.posed) == 24
    assert kept.points[:, 1].max() < 8.5 and len(kept.points) > 0.95 * (~lip).sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_shutter_is_measured_and_undone(seed):
    scene = sweep(seed, reach=24)
    shears = np.random.default_rng(seed).normal(0, 0.004, (24, 2))
    rolled = replace(scene, tracks=scene.tracks + (scene.tracks[..., 1:] - 360) * shears)
    found = with_shutter(rolled)
    assert np.abs(found.shears - shears).max() < 0.001
    assert np.median(found.errors()) < 0.37 < 0.5 < np.median(rolled.errors())
    assert np.abs(found.unsheared_tracks - scene.tracks).mean() < 0.05
    assert np.linalg.norm(found.with_tracks(found.tracks).points - scene.points, axis=1).mean() < 0.03


def test_cameras_that_agree_with_nothing_are_refused():
    scene = sweep(0)
    scattered = scene.tracks + np.random.default_rng(0).normal(0, 8, scene.tracks.shape)
    with pytest.raises(InputError, match="Film again"):
        sound_part(scene.with_tracks(scattered))


@pytest.mark.parametrize("degrees", [5, 20, 50])
def test_parallax_is_the_angle_swept(degrees):
    assert parallax_degrees(sweep(0, degrees, reach=24)) == pytest.approx(degrees, rel=0.12)


def test_the_inside_out_scene_is_a_mirror_image_that_looks_nearly_the_same():
    scene = sweep(0)
    turned = turned_inside_out(scene)
    linear = np.linalg.lstsq(homogeneous(scene.points), turned.points, rcond=None)[0][:3]
    assert np.linalg.det(linear) == pytest.approx(-1)
    assert np.linalg.det(turned.poses[..., :3]) == pytest.approx(1)
    assert np.nanmedian(scene.errors()) < np.nanmedian(turned.errors()) < 30


def test_a_palate_of_few_pixels_is_refused():
    require_resolution(sweep(0, reach=24))
    with pytest.raises(InputError, match="original file"):
        require_resolution(sweep(0, focal=300, reach=24))
