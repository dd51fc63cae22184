"""What pycolmap does for a scene: a first solution, bundle adjustment, and the files in `sparse/`."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pycolmap

from toothstudio.palate.advice import TOO_FEW_FRAMES, TOO_LITTLE_PARALLAX, film_again
from toothstudio.palate.keyframes import Film
from toothstudio.palate.scene import Scene

_CORNER = 0.5
"""COLMAP counts from the corner of the first pixel, and we from its centre."""
_MIN_SHARED = 30
_TYPICAL_FOCAL = 1.2
"""Over the frame's long side: between a phone's main lens and its 2× zoom."""


def first_solution(tracks: np.ndarray, film: Film, scratch: Path) -> Scene:
    """Cameras for the largest set of keyframes that the global mapper can join."""
    seen = np.isfinite(tracks[..., 0])
    row_in_image = seen.cumsum(0) - 1
    camera = _camera(_TYPICAL_FOCAL * max(film.size), film.size)
    camera.has_prior_focal_length = True
    keypoints = [tracks[seen[:, view], view].astype(float) + _CORNER for view in range(seen.shape[1])]
    verification = pycolmap.TwoViewGeometryOptions(detect_watermark=False, max_H_inlier_ratio=0.95)
    verification.ransac = pycolmap.RANSACOptions(
        max_error=1.5, min_num_trials=20, max_num_trials=60, random_seed=0
    )
    with TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder, "tracks.db")
        with pycolmap.Database.open(path) as database:
            database.write_camera(camera, use_camera_id=True)
            for view, pixels in enumerate(keypoints):
                database.write_image(pycolmap.Image(name=str(view), camera_id=1, image_id=view + 1), True)
                database.write_keypoints(view + 1, pixels.astype(np.float32))
            for one, other in combinations(range(len(keypoints)), 2):
                matches = row_in_image[seen[:, one] & seen[:, other]][:, [one, other]].astype(np.uint32)
                if len(matches) >= _MIN_SHARED:
                    geometry = pycolmap.estimate_two_view_geometry(
                        camera, keypoints[one], camera, keypoints[other], matches, verification
                    )
                    database.write_two_view_geometry(one + 1, other + 1, geometry)
        options = pycolmap.GlobalPipelineOptions(random_seed=0, num_threads=1)
        options.mapper.skip_retriangulation = True
        options.mapper.ba_num_iterations = 1
        options.mapper.bundle_adjustment.ceres.solver_options.max_num_iterations = 30
        models = pycolmap.global_mapping(path, folder, folder, options)
    if not models:
        raise film_again(TOO_LITTLE_PARALLAX)
    model = max(models.values(), key=lambda each: each.num_reg_images())
    return Scene(*_cameras_of(model, len(keypoints)), np.empty((0, 3)), tracks[:0]).with_tracks(tracks)


def adjusted(scene: Scene, film: Film, iterations: int = 25, pixels: float = 0.5) -> Scene:
    """After bundle adjustment without shears, in which errors well above `pixels` count for little."""
    if len(scene.points) < _MIN_SHARED:
        raise film_again(TOO_FEW_FRAMES)
    model = _model(scene, film.size, film)
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = pixels
    options.ceres.max_num_images_direct_dense_cpu_solver = len(scene.poses)
    options.ceres.solver_options.max_num_iterations = iterations
    options.ceres.solver_options.function_tolerance = 1e-4
    config = pycolmap.BundleAdjustmentConfig()
    for image in model.reg_image_ids():
        config.add_image(image)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.THREE_POINTS)
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    points = np.array([model.point3D(number + 1).xyz for number in range(len(scene.points))])
    return Scene(*_cameras_of(model, len(scene.poses)), points, scene.tracks)


def located(
    scene: Scene, film: Film, points: np.ndarray, pixels: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pose from which most of the points appear at these pixels, and which of them do."""
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.ransac = pycolmap.RANSACOptions(
        max_error=tolerance, min_num_trials=50, max_num_trials=300, random_seed=0
    )
    camera = _camera(scene.lens[0, 0], film.size)
    answer = pycolmap.estimate_and_refine_absolute_pose(
        pixels.astype(float) + _CORNER, points, camera, options
    )
    if answer is None:
        return np.full((3, 4), np.nan), np.zeros(len(points), bool)
    return answer["cam_from_world"].matrix(), answer["inlier_mask"]


def write_sparse(scene: Scene, film: Film, folder: Path) -> None:
    """In the pixels of the whole frames, as a viewer of the unmirrored clip would count them."""
    factor = np.array(film.full_size) / film.size
    lens = np.diag([factor.mean(), factor.mean(), 1]) @ scene.lens
    full = replace(scene, lens=lens, tracks=(scene.unsheared_tracks + _CORNER) * factor - _CORNER)
    model = _model(full, film.full_size, film)
    model.update_point_3d_errors()
    folder.mkdir(exist_ok=True)
    model.write(folder)


def _camera(focal: float, size: tuple[int, int]) -> pycolmap.Camera:
    # Phones correct their own distortion, and a free term for it would bend a narrow view's surface.
    return pycolmap.Camera(
        camera_id=1,
        model="SIMPLE_PINHOLE",
        width=size[0],
        height=size[1],
        params=[focal, size[0] / 2, size[1] / 2],
    )


def _model(scene: Scene, size: tuple[int, int], film: Film) -> pycolmap.Reconstruction:
    model, seen = pycolmap.Reconstruction(), scene.seen
    model.add_camera_with_trivial_rig(_camera(scene.lens[0, 0], size))
    for view in scene.posed.tolist():
        image = pycolmap.Image(
            film.crops[view].name, scene.tracks[seen[:, view], view] + _CORNER, 1, view + 1
        )
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(scene.poses[view]))
    for point, sightings, rows in zip(scene.points, seen, (seen.cumsum(0) - 1).tolist(), strict=True):
        track = pycolmap.Track()
        for view in np.flatnonzero(sightings).tolist():
            track.add_element(view + 1, rows[view])
        model.add_point3D(point, track)
    return model


def _cameras_of(model: pycolmap.Reconstruction, count: int) -> tuple[np.ndarray, np.ndarray]:
    lens, poses = model.camera(1).calibration_matrix(), np.full((count, 3, 4), np.nan)
    lens[:2, 2] -= _CORNER
    for image in model.reg_image_ids():
        poses[image - 1] = model.image(image).cam_from_world().matrix()
    return lens, poses
