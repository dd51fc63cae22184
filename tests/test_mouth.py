import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from toothstudio.geometry.pieces import area_vectors, border_edges, linked_groups, mesh_volume
from toothstudio.io.meshes import read_own_mesh
from toothstudio.io.video import probe_clip, read_frames
from toothstudio.resources import asset_path
from toothstudio.training.cleft import demo_cleft, make_cleft
from toothstudio.training.cleft_arch import draw_sizes, plan_arch
from toothstudio.training.mouth_camera import Filming, Pose, phone_pose, pixel_rays, project
from toothstudio.training.mouth_scene import make_mouth
from toothstudio.training.mouth_texture import mucosa_pattern

SEGMENTS = {"left": 2, "right": 2, "bilateral": 3, "palate": 1}


@cache
def coarse(kind, seed):
    return make_cleft(kind, seed, voxel_mm=0.7)


def ridge_pieces(cleft):
    """The separate alveolar segments, smallest first."""
    groups = linked_groups(len(cleft.ridge), KDTree(cleft.ridge).query_pairs(1.5, output_type="ndarray"))
    return sorted((cleft.ridge[groups == group] for group in np.unique(groups)), key=len)


def is_pearl(image, pixels):
    """Pearls are yellow, while mucosa and glints have about as much blue as green."""
    x, y = np.rint(pixels).astype(int).T
    return image[y, x, 1].astype(int) - image[y, x, 2] > 15


@pytest.mark.parametrize("kind", SEGMENTS)
@pytest.mark.parametrize("seed", range(3))
def test_clefts_are_solids_with_the_right_segments_and_undercuts(kind, seed):
    cleft = coarse(kind, seed)
    assert not len(border_edges(cleft.tissue.faces))
    assert mesh_volume(cleft.tissue) > 0
    assert len(ridge_pieces(cleft)) == SEGMENTS[kind]
    assert KDTree(cleft.palate.vertices).query(cleft.ridge)[0].max() == 0
    assert cleft.pearls[0, 0] > 0 > cleft.pearls[2, 0]
    assert cleft.pearls[0, 0] - cleft.pearls[2, 0] == pytest.approx(cleft.sizes.width, abs=4)
    towards_tongue = area_vectors(cleft.palate)[:, 2]
    assert towards_tongue[towards_tongue < 0].sum() < -10


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("kind", "side"), [("left", 1), ("right", -1)])
def test_lesser_segment_is_on_the_patients_cleft_side(kind, side, seed):
    cleft = coarse(kind, seed)
    # The directions come from the anatomy: ridges hang down, and the arch is open at the back.
    inferior = [0, 0, np.sign(cleft.ridge[:, 2].mean() - cleft.palate.vertices[:, 2].mean())]
    anterior = cleft.pearls[1] - (cleft.pearls[0] + cleft.pearls[2]) / 2
    left = np.cross(-anterior, np.negative(inferior))  # in LPS, left = posterior × superior
    lesser, greater = ridge_pieces(cleft)
    assert side * (lesser.mean(0) - greater.mean(0)) @ left > 0


@pytest.mark.parametrize(("mirror", "side"), [(False, 1), (True, -1)])
def test_left_cleft_is_on_the_pictures_right_unless_filmed_through_a_mirror(mirror, side):
    filming, cleft = Filming(mirror), coarse("left", 0)
    pose = phone_pose(filming, 0, 0)
    lesser, greater = (project(piece, pose, filming).mean(0) for piece in ridge_pieces(cleft))
    back, front, _ = project(cleft.pearls, pose, filming)
    assert np.linalg.det(pose.rotation) == pytest.approx(1)
    assert front[1] < back[1]
    assert side * (lesser[0] - greater[0]) > 0


def test_alveolar_gap_is_the_one_asked_for():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        sizes = draw_sizes(rng, months=rng.uniform(0, 14))
        lesser, greater = plan_arch("left", sizes, rng).segments
        gap = np.linalg.norm(lesser[-1, :2] - greater[0, :2]) - lesser[-1, 3] - greater[0, 3]
        assert gap == pytest.approx(sizes.gap, abs=1.5)


def test_seed_decides_the_shape():
    assert np.array_equal(make_cleft("left", 0, voxel_mm=0.7).ridge, coarse("left", 0).ridge)
    assert coarse("left", 0).sizes != coarse("left", 1).sizes


def test_lips_move_and_the_palate_does_not():
    cleft = coarse("left", 0)
    mouth = make_mouth(cleft, np.random.default_rng(0))
    moved = np.linalg.norm(mouth.vertices_at(1) - mouth.vertices_at(0), axis=1)
    assert not moved[: len(cleft.tissue.vertices)].any()
    assert moved[len(cleft.tissue.vertices) :].mean() > 0.5


@pytest.mark.parametrize("mirror", [False, True])
def test_rays_return_to_their_pixels(mirror):
    filming = Filming(mirror, width=8, height=6)
    pose = phone_pose(filming, 3, 1.0)
    points = pose.centre + 90 * pixel_rays(filming).reshape(-1, 3) @ pose.rotation.T
    assert project(points, pose, filming) == pytest.approx(np.argwhere(np.ones((6, 8)))[:, ::-1], abs=1e-3)


def test_phone_orbits_jerks_or_stays():
    def steps(motion):
        filming = Filming(False, motion=motion)
        centres = [phone_pose(filming, 0, seconds).centre for seconds in filming.times]
        return np.linalg.norm(np.diff(centres, axis=0), axis=1)

    assert steps("orbit").sum() > 150
    assert steps("jerk").max() > 4 * steps("orbit").max()
    assert steps("still").sum() < 15


def test_fingers_and_the_spatula_come_and_go_and_the_spatula_rests_on_the_ridge():
    cleft, filming = coarse("left", 0), Filming(True, cluttered=True, occlusions=1, marker=True)
    mouth, pose = make_mouth(cleft, np.random.default_rng(0), filming), phone_pose(filming, 0, 0)
    from_middle = [np.hypot(*mouth.props[0].placed(at, pose)[:, :2].T).min() for at in filming.times]
    assert min(from_middle) < 5 < 15 < from_middle[0]
    spatula = mouth.spatula
    start, end = (spatula.middle_at(seconds) for seconds in spatula.period)
    assert start == pytest.approx(end)
    assert KDTree(cleft.ridge).query(start)[0] < 6
    assert np.linalg.norm(spatula.middle_at(0) - start) > 100


def test_a_resting_finger_hides_its_stretch_of_the_crest_and_no_other():
    cleft = coarse("left", 0)
    (finger,) = make_mouth(cleft, np.random.default_rng(0), Filming(mirror=False, hidden_at=0.75)).props
    crest = np.concatenate(cleft.crests)
    covered = KDTree(finger.placed(1, None)[:, :2]).query(crest[:, :2])[0] < 1.5
    assert covered[round(0.75 * len(crest))]
    assert not covered[: len(crest) // 2].any()


def test_pattern_from_photos_has_the_contrast_of_the_procedural_one(shared):
    rng = np.random.default_rng(0)
    spreads = [mucosa_pattern(folder, 0.02, rng).std() for folder in (shared / "data/train/mucosa", None)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.4)


def test_written_clip_agrees_with_its_truth(tmp_path):
    # In its own process, because Open3D must not share one with torch.
    script = (
        "import sys, pathlib; from toothstudio.training import cleft, mouth_clip as clip;"
        "filming = clip.Filming(mirror=True, seconds=3, frame_rate=1, width=480, height=360);"
        "clip.write_clip(cleft.make_cleft('right', 0, voxel_mm=0.7), filming, pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    cleft, truth = coarse("right", 0), np.load(tmp_path / "truth.npz")
    filming = Filming(mirror=False, width=480, height=360)
    assert truth["focal"] == filming.focal
    assert truth["ridge"] == pytest.approx(cleft.ridge, abs=1e-4)
    assert np.allclose(read_own_mesh(tmp_path / "truth.ply").vertices, cleft.palate.vertices, atol=1e-4)
    for frame, rotation, centre in zip(
        read_frames(tmp_path / "video.mp4"), truth["R"], truth["C"], strict=True
    ):
        pixels = project(cleft.pearls, Pose(rotation, centre), filming)
        assert is_pearl(frame.image[:, ::-1], pixels).sum() >= 2  # a glint may hide one
        assert not is_pearl(frame.image, pixels).all()


def test_bundled_demo_is_the_generators_cleft():
    path, cleft = asset_path("demo/palate.mp4"), demo_cleft()
    settings = json.loads(asset_path("demo/palate.json").read_text())
    info, filming = probe_clip(path), Filming(settings["mirror"])
    assert (settings["mirror"], settings["cleft"]) == (True, cleft.kind) == (True, "left")
    assert (info.width, info.height, info.seconds) == (filming.width, filming.height, filming.seconds)
    assert path.stat().st_size < 2_500_000
    assert points_in_poly([*settings["clicks"], [info.width / 2, info.height / 2]], settings["outline"]).all()

    pearls = project(cleft.pearls, phone_pose(filming, 0, 0), filming)
    assert is_pearl(next(read_frames(path)).image, pearls).all()
    assert len(settings["lengths"]) == 2
    for length in settings["lengths"]:
        misses, ends = KDTree(pearls).query(length["pixels"])
        assert misses.max() < 1
        assert np.linalg.norm(np.diff(cleft.pearls[ends], axis=0)) == pytest.approx(length["mm"], abs=0.05)
