"""The shape prior, on generated clefts that it was not trained on."""

from functools import cache

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from toothstudio.case.folder import starting
from toothstudio.case.stage import StageContext
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.surface import Surface
from toothstudio.palate.anatomy import LANDMARKS, checked_landmarks, read_anatomy
from toothstudio.palate.prior import KEPT_FILE, find_anatomy, reject_points
from toothstudio.palate.prior_fit import NotAlignedError, fit_prior
from toothstudio.palate.prior_network import similarity
from toothstudio.palate.scene import Scene, homogeneous
from toothstudio.training.cleft import make_cleft
from toothstudio.training.prior_shapes import TRAINING_SHAPES

MIRROR = np.array([-1, 1, 1])


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Beside another test process, torch's waiting threads would cost many times the fit."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@cache
def generated(kind):
    return make_cleft(kind, TRAINING_SHAPES + 1, voxel_mm=0.7)


def filmed(kind, count=6000):
    """A cleft, and the points and normals of it that face the tongue."""
    cleft = generated(kind)
    points, normals = Surface(cleft.palate).sample(3 * count)
    shown = np.flatnonzero((normals[:, 2] > 0.2) & (points[:, 2] > -18))[:count]
    return cleft, points[shown], normals[shown]


def crest_error(crest, cleft):
    return KDTree(crest).query(np.concatenate(cleft.crests))[0].mean()


def clump(points, cleft):
    """A loose copy of some gum, 3 mm above it."""
    return points[KDTree(points).query(cleft.crests[-1][-40], len(points) // 100)[1]] + [0, 0, 3]


@pytest.fixture
def context(tmp_path):
    """Makes a stage's context, whose output lies straight in the case."""
    with starting(tmp_path / "case", "palate") as case:
        yield lambda stage: StageContext(case, stage, case.folder, lambda _: None, lambda *_: None)


def anatomy_of(context, points, normals, confidence=1.0, landmarks=None):
    zeros = np.zeros(len(points))
    cloud = {"colours": 0 * points, "confidence": zeros + confidence, "error": zeros, "views": zeros}
    np.savez(context("dense").output / "points.npz", points=points, normals=normals, **cloud)
    find_anatomy(context("anatomy"), landmarks=checked_landmarks(landmarks))
    return read_anatomy(context("anatomy").case)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["left", "right", "bilateral", "palate"])))
def test_a_mesh_in_any_pose_and_size_is_aligned_fitted_and_named(seed, kind):
    cleft = generated(kind)
    pose = similarity(np.r_[Rotation.random(rng=seed).as_rotvec(), 2.0 * seed - 3, 40, -70, 5])
    fit, back = fit_prior(cleft.palate.transformed(pose)), np.linalg.inv(pose)
    assert fit.cleft == kind
    assert crest_error(transform_points(back, fit.crest), cleft) < 0.8
    assert abs(Surface(fit.surface.transformed(back)).closest(cleft.ridge).signed).mean() < 0.15
    assert fit.frame @ pose[:3, :3] / np.linalg.norm(pose[0, :3]) == pytest.approx(np.eye(3), abs=0.25)


def test_a_mirrored_cloud_contradicts_the_stated_side_and_a_true_one_does_not(context):
    _, points, normals = filmed("left")
    true, mirrored = (
        anatomy_of(context, points, normals),
        anatomy_of(context, points * MIRROR, normals * MIRROR),
    )
    assert mirrored.contradicts("left") and not true.contradicts("left")
    assert not any(mirrored.contradicts(stated) for stated in ("right", "bilateral", "palate", None))
    assert (true.crest[true.crest_part == "left back", 0] > 8).all()


def test_a_doubtful_clump_is_removed_and_one_that_many_views_agree_on_is_not(context):
    cleft, points, normals = filmed("left")
    loose = clump(points, cleft)
    cloud = np.r_[points, loose], np.r_[normals, normals[: len(loose)]]
    kept = anatomy_of(context, *cloud, confidence=0.2).kept
    assert kept[: len(points)].mean() > 0.97 and kept[len(points) :].mean() < 0.1
    assert anatomy_of(context, *cloud, confidence=0.9).kept.all()


@pytest.mark.parametrize("kind", ["left", "bilateral"])
def test_a_wall_that_the_prior_lacks_is_kept_and_a_patch_floating_over_a_hole_is_not(kind):
    cleft, points, normals = filmed(kind, 12_000)
    loose = clump(points, cleft)
    holed = KDTree(loose - [0, 0, 3]).query(points)[0] > 0
    back = points[points[:, 1] < points[:, 1].min() + 3]
    onward = np.concatenate([back - [0, 3 * step, 0] for step in range(1, 6)])
    fit = fit_prior(points[holed], normals[holed])
    kept = fit.tissue(np.r_[points[holed], onward, loose - [0, 0, 1.5]])
    assert kept[: holed.sum()].mean() > 0.97 and kept[-len(loose) :].mean() < 0.2
    assert kept[holed.sum() : -len(loose)].mean() > fit.explains(onward).mean()


def test_the_crest_goes_on_where_the_ridge_was_not_filmed(context):
    cleft, points, normals = filmed("left")
    shown = (points[:, 0] > -5) | (points[:, 1] > cleft.crests[-1][-1, 1] + 10)
    anatomy = anatomy_of(context, points[shown], normals[shown])
    unseen = KDTree(points[shown]).query(anatomy.crest)[0] > 1
    assert unseen[anatomy.crest_part == "right back"].mean() > 0.3
    assert not unseen[anatomy.crest_part == "left back"].any()


@pytest.mark.parametrize("rise", [0, 1, -1])
def test_a_plane_a_dome_and_a_bowl_are_no_palates_and_keep_their_points(context, rise):
    points = np.random.default_rng(0).uniform(-20, 20, (4000, 3)) * [1, 0.8, 0]
    points[:, 2] = rise * np.square(points).sum(1) / 50
    anatomy = anatomy_of(context, points, np.tile([0, 0, 1.0], (len(points), 1)), confidence=0.1)
    assert not anatomy.aligned and anatomy.kept.all() and not anatomy.contradicts("left")


def test_landmarks_align_a_palate_that_is_lost_in_its_surroundings(context):
    cleft, points, normals = filmed("right")
    rng = np.random.default_rng(0)
    face = rng.uniform([-150, -40, -8], [60, 200, -8], (8000, 3))
    face = face[np.linalg.norm(face, axis=1) > 40]
    cloud = np.r_[points, face], np.r_[normals, np.tile([0, 0, 1.0], (len(face), 1))]
    with pytest.raises(NotAlignedError):
        fit_prior(*cloud)
    line = np.concatenate(cleft.crests)
    picked = line[[0, line[:, 1].argmax(), -1]] + rng.normal(0, 1.5, (3, 3)) * [1, 1, 0.3]
    for order in (1, -1):
        anatomy = anatomy_of(context, *cloud, landmarks=dict(zip(LANDMARKS, picked[::order], strict=True)))
        assert crest_error(anatomy.crest, cleft) < 1 and anatomy.side == "right"


@pytest.mark.parametrize(
    "points",
    [
        [[0, 0, 0], [9, 9, 0]],
        [[0, 0, 0], [9, 0.5, 0], [20, 0, 0]],
        [[0, 0], [9, 9], [20, 0]],
        [[np.nan] * 3] * 3,
    ],
)
def test_unusable_landmarks_are_refused(points):
    with pytest.raises(InputError, match="landmarks"):
        checked_landmarks(dict(zip(LANDMARKS, points, strict=False)))


def test_noisy_sparse_points_are_rejected_unless_many_views_agree_on_them(context):
    cleft, points, _ = filmed("bilateral", 1500)
    rng, true = np.random.default_rng(0), len(points)
    points = np.r_[points, points[:100] + np.outer(rng.uniform(2, 6, 100), [0, 0, 1]), clump(points, cleft)]
    turns = Rotation.from_euler("y", np.linspace(160, 200, 20)[:, None], degrees=True)
    poses = np.dstack([turns.as_matrix(), np.tile([0, 0, 100.0], (20, 1))])
    lens = np.array([[1500, 0, 480], [0, 1500, 360], [0, 0, 1.0]])
    image = np.einsum("kij,pj->pki", lens @ poses, homogeneous(points))
    tracks = image[..., :2] / image[..., 2:] + rng.normal(0, 0.3, (len(points), 20, 2))
    tracks[true : true + 50, 4:] = np.nan
    tracks[true + 50 : true + 100] += rng.normal(0, 1, (50, 20, 2))
    Scene(lens, poses, points, tracks).save(context("cameras").output)
    reject_points(context("prior"), models=None)
    kept = np.load(context("prior").output / KEPT_FILE)
    assert kept[:true].mean() > 0.99 and kept[true : true + 100].mean() < 0.15 and kept[true + 100 :].all()
