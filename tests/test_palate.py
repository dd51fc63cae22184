"""The palate job as a user runs it, on the simulated demo clip and on clips made from it."""

import json
import shutil
import threading

import cv2
import numpy as np
import pytest
import video_files
from clinic_files import SMALL, demo_pictures
from PIL import Image
from scipy.spatial import KDTree
from trimesh.registration import procrustes

from toothstudio.case.folder import read_case
from toothstudio.errors import CancelledError, CaseError, InputError
from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.pieces import area_vectors
from toothstudio.io.meshes import read_own_mesh
from toothstudio.jobs.palate import first_usable_frame, reconstruct_palate
from toothstudio.palate.keyframes import read_keyframes
from toothstudio.palate.scene import Scene, read_scene
from toothstudio.resources import asset_path
from toothstudio.training.cleft import demo_cleft
from toothstudio.training.mouth_camera import Filming, phone_pose
from toothstudio.worker import call_in_worker

DEMO = asset_path("demo/palate.mp4")
OUTLINE = np.array(json.loads(asset_path("demo/palate.json").read_bytes())["outline"])
FILMING = Filming(mirror=True)


@pytest.fixture(scope="module")
def ridge():
    return demo_cleft().ridge


@pytest.fixture(scope="module")
def pictures():
    return demo_pictures()


def write_video(path, images, rate=10):
    video_files.write_video(path, images, milliseconds=range(0, len(images) * 1000, 1000 // rate))
    return path


def ridge_distances(folder, ridge):
    """From each true ridge point to the nearest vertex, after a fit that never mirrors."""
    case = read_case(folder)
    film, _ = read_keyframes(case)
    scene = read_scene(case.stage_folder("cameras"))
    poses = [phone_pose(FILMING, 0, FILMING.times[int(crop.name[-10:-4])]) for crop in film.crops]
    lens = scene.lens.copy()
    lens[0, 0] = lens[1, 1] = FILMING.focal * film.size[0] / FILMING.width
    matrices = np.array([np.c_[pose.rotation.T, -pose.rotation.T @ pose.centre] for pose in poses])
    true = Scene(lens, matrices, scene.points, scene.tracks).with_tracks(scene.tracks)
    matrix = procrustes(scene.points, true.points, reflection=False, return_cost=False)
    vertices = read_own_mesh(folder / "palate-unscaled.ply").vertices
    return KDTree(transform_points(matrix, vertices)).query(ridge)[0]


def read_sparse(folder, report):
    import pycolmap

    model = pycolmap.Reconstruction(folder)
    model.update_point_3d_errors()
    names = sorted(image.name for image in model.images.values())
    return names, model.num_cameras(), model.camera(1).width, model.compute_mean_reprojection_error()


def test_a_mirror_clip_comes_out_unmirrored_with_both_ridges(palate_demo, ridge):
    distances = ridge_distances(palate_demo, ridge)
    assert distances.mean() < 0.2
    assert (distances < 0.5).mean() > 0.97


def test_the_mesh_faces_the_cameras_and_knows_what_was_seen(palate_demo):
    mesh = read_own_mesh(palate_demo / "palate-unscaled.ply")
    facing = area_vectors(mesh).sum(0)
    assert facing[2] > 0.9 * np.linalg.norm(facing)
    assert 42 < np.ptp(mesh.bounds, axis=0).max() < 52
    assert np.abs(mesh.bounds.mean(0)).max() < 4
    origin, confidence = mesh.attributes["origin"], mesh.attributes["confidence"]
    assert set(origin) <= {1, 2} and (origin == 1).mean() > 0.85
    assert (origin[mesh.attributes["ridge"] > 0] == 1).mean() > 0.97
    assert 0 <= confidence.min() <= confidence.max() <= 1 and not confidence[origin == 2].any()
    red, green, _ = np.median(mesh.attributes["colour"], axis=0)
    assert red > 1.2 * green
    _, green, blue = mesh.attributes["colour"].astype(int).T
    spots = mesh.vertices[green - blue > 25]
    assert len(spots) and np.ptp(spots[:, 0]) > 25, "pale landmarks on both ridges are not taken for glints"


def test_sparse_is_a_colmap_model_of_whole_frames(palate_demo, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.path.parent))  # pycolmap may not join torch in this process.
    names, lenses, width, error = call_in_worker(
        "", "test_palate:read_sparse", {"folder": palate_demo / "sparse"}
    )
    assert len(names) > 40 and all(len(name) == len("000123.png") for name in names)
    assert (lenses, width) == (1, FILMING.width)
    assert error < 0.5


def test_a_new_cleft_type_redoes_only_the_surface_even_from_a_moved_file(palate_demo, tmp_path):
    folder = shutil.copytree(palate_demo, tmp_path / "case")
    video, steps = shutil.copy(DEMO, tmp_path / "Baby Okoro.mp4"), set()
    case = reconstruct_palate(
        video, folder, mirror=True, cleft="palate", outline=OUTLINE, on_progress=lambda p: steps.add(p.step)
    )
    assert steps == {"Building the surface", "Done"}
    assert case.record.stages["surface"].settings["cleft"] == "palate"
    assert case.record.stages["masks"].settings["mirror"] is True
    assert b"Okoro" not in (folder / "case.json").read_bytes()


def test_a_case_made_from_another_video_is_left_alone(palate_demo, pictures, tmp_path):
    folder = shutil.copytree(palate_demo, tmp_path / "case")
    with pytest.raises(CaseError, match="another video"):
        reconstruct_palate(write_video(tmp_path / "other.mp4", pictures[:25]), folder, mirror=True)
    assert (folder / "case.json").read_bytes() == (palate_demo / "case.json").read_bytes()
    assert (folder / "palate-unscaled.ply").is_file()


def test_direct_photos_are_joined_across_a_glove_and_a_jerk(pictures, ridge, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for index in range(0, len(pictures), 6):
        picture = pictures[index][:, ::-1].copy()
        if index == 42:
            picture[:, 150:450] = (90, 130, 220)
        if index in (90, 96):
            picture = cv2.blur(np.roll(picture, 70, axis=0), (5, 45))
        Image.fromarray(picture).save(photos / f"IMG_{index:06}.png", compress_level=1)
    outline = (OUTLINE * [-1, 1] + [FILMING.width - 1, 0]) * SMALL
    case = reconstruct_palate(photos, tmp_path / "case", mirror=False, outline=outline)
    film, _ = read_keyframes(case)
    placed = {film.crops[view].name for view in read_scene(case.stage_folder("cameras")).posed}
    assert {"IMG_000036.png", "IMG_000054.png", "IMG_000084.png", "IMG_000108.png"} <= placed
    assert not {"IMG_000042.png", "IMG_000090.png", "IMG_000096.png"} & placed
    assert ridge_distances(case.folder, ridge).mean() < 0.3


def test_sam_finds_both_segments_without_clicks(pictures, tmp_path):
    cancel = threading.Event()

    def stop_after_masks(progress):
        if progress.step != "Finding the palate":
            cancel.set()

    video = write_video(tmp_path / "clip.mp4", pictures[:30:3], rate=4)
    with pytest.raises(CancelledError):
        reconstruct_palate(
            video, tmp_path / "case", mirror=False, on_progress=stop_after_masks, cancel=cancel
        )
    case = read_case(tmp_path / "case")
    assert [len(digest) for digest in case.record.stages["masks"].models.values()] == [64]
    first = read_keyframes(case)[1][0]
    corners = np.int32(OUTLINE * SMALL - first.origin)
    palate = cv2.fillPoly(np.zeros(first.mask.shape, np.uint8), [corners], 1) > 0
    area = cv2.contourArea(corners)
    assert (first.mask & palate).sum() > 0.9 * area
    assert first.mask.sum() < 1.4 * area


@pytest.mark.parametrize("frames", [[0] * 12, [0, 1, 2, 3, 4, 5, 6, 7, 6, 5, 4, 3]], ids=["still", "narrow"])
def test_too_little_parallax_is_refused(pictures, tmp_path, frames):
    images = [np.roll(pictures[frame], shake, axis=1) for shake, frame in enumerate(frames)]
    with pytest.raises(InputError, match=r"one direction only.*Film again"):
        reconstruct_palate(
            write_video(tmp_path / "clip.mp4", images, rate=5),
            tmp_path / "case",
            mirror=True,
            outline=OUTLINE * SMALL,
        )
    assert not list((tmp_path / "case").glob("*.ply"))


@pytest.mark.parametrize(
    ("clip", "options", "message"),
    [
        (lambda pictures: pictures[:15], {}, r"shorter than 2 seconds.*Film again"),
        (lambda pictures: [0 * pictures[0]] * 25, {}, "too dark"),
        (lambda pictures: pictures[:2] + [0 * pictures[0]] * 23, {}, "Too few frames"),
        (lambda pictures: pictures[:25], {"outline": [[5, 5], [20, 5], [5, 20]]}, "too small"),
        (lambda pictures: pictures[:25], {"outline": [[5, 5], [20, 5]]}, "three corners"),
        (lambda pictures: pictures[:25], {"outline": (), "clicks": [[900, 5]]}, "outside the 576×432"),
        (lambda pictures: pictures[:25], {"mirror": None}, "mirror swaps"),
        (lambda pictures: pictures[:25], {"cleft": "both"}, "left, right, bilateral, palate"),
        (lambda pictures: pictures[:25], {"outline": (), "sam_folder": "nowhere"}, "does not hold SAM"),
        (lambda pictures: pictures[:25], {"outline": ()}, r"Connect to the internet once.*outline"),
    ],
)
def test_a_refusal_says_why_and_leaves_nothing(pictures, tmp_path, monkeypatch, clip, options, message):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    video = write_video(tmp_path / "clip.mp4", clip(pictures))
    with pytest.raises(InputError, match=message):
        reconstruct_palate(
            video, tmp_path / "case", **{"mirror": True, "outline": OUTLINE * SMALL, **options}
        )
    assert not (tmp_path / "case").exists()


def test_the_first_usable_frame_skips_the_room(pictures, tmp_path):
    room = np.full_like(pictures[0], (150, 145, 120))
    assert first_usable_frame(write_video(tmp_path / "clip.mp4", [room] * 7 + pictures[:18])).index == 7


def test_a_plaster_cast_starts_at_its_first_lit_frame(pictures, tmp_path):
    grey = [picture[..., [1, 1, 1]] for picture in pictures[:22]]
    assert first_usable_frame(write_video(tmp_path / "clip.mp4", [0 * grey[0]] * 3 + grey)).index == 3
