"""pycolmap's own SIFT pipeline, sparse only, on the keyframes and masks of a case. ablation.py runs it."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pycolmap
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from trimesh.registration import procrustes

from toothstudio.case.folder import read_case
from toothstudio.geometry.mesh import transform_points
from toothstudio.palate.keyframes import read_keyframes
from toothstudio.palate.texture import eroded

_LOW_THRESHOLD = 0.0005
"""At COLMAP's default, 0.0067, mucosa has almost no features but glints."""
_NEAR_RIDGE_MM = 1.0
_SCORED_POINTS = 3000


def sift_baseline(case: Path, clip: Path, low_threshold: bool = True) -> dict[str, float]:
    """Wall and CPU seconds of extraction, exhaustive matching and incremental mapping, and what they gave."""
    with tempfile.TemporaryDirectory() as scratch:
        images, masks, database = (Path(scratch, name) for name in ("images", "masks", "sift.db"))
        _write_frames(case, images, masks)
        extraction = pycolmap.FeatureExtractionOptions()
        if low_threshold:
            extraction.sift.peak_threshold = _LOW_THRESHOLD
        reader = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", mask_path=masks)
        wall, cpu = time.perf_counter(), time.process_time()
        pycolmap.extract_features(
            database,
            images,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options=reader,
            extraction_options=extraction,
        )
        pycolmap.match_exhaustive(database)
        models = pycolmap.incremental_mapping(database, images, scratch)
        seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    figures = {name: round(value, 1) for name, value in seconds.items()}
    if not models:
        return figures | {"cameras": 0}
    return figures | sparse_error(max(models.values(), key=lambda each: each.num_reg_images()), clip)


def sparse_error(model: pycolmap.Reconstruction, clip: Path) -> dict[str, float]:
    """How far from the true ridges lie the points over them, in any COLMAP model of the clip.

    The model is laid on the truth by its cameras' centres and then by its points, with size free.
    """
    truth = np.load(clip / "truth.npz")
    images = [model.image(number) for number in model.reg_image_ids()]
    centres = truth["C"][[int(Path(image.name).stem) for image in images]]
    points = np.array([point.xyz for point in model.points3D.values()])
    points = transform_points(_similarity([image.projection_center() for image in images], centres), points)
    count, points = len(points), points[:: len(points) // _SCORED_POINTS + 1]
    mesh = trimesh.load_mesh(clip / "truth.ply")
    surface, faces = trimesh.sample.sample_surface(mesh, 300_000, seed=0)
    tree, ridge = KDTree(surface), KDTree(truth["ridge"])
    for _ in range(60):
        nearest = tree.query(points)[1]
        normals = mesh.face_normals[faces[nearest]]
        offsets = ((points - surface[nearest]) * normals).sum(1)
        feet, close = points - offsets[:, None] * normals, np.abs(offsets) < np.quantile(np.abs(offsets), 0.8)
        points = transform_points(_similarity(points[close], feet[close]), points)
    on_ridge = ridge.query(surface[nearest])[0] < _NEAR_RIDGE_MM
    errors = np.abs(offsets[on_ridge])
    return {
        "cameras": len(images),
        "points": count,
        "sparse_mean_mm": round(float(errors.mean()), 3),
        "sparse_median_mm": round(float(np.median(errors)), 3),
    }


def _similarity(points: np.ndarray | list[np.ndarray], targets: np.ndarray) -> np.ndarray:
    return procrustes(np.array(points), targets, reflection=False, return_cost=False)


def _write_frames(case: Path, images: Path, masks: Path) -> None:
    """Whole working frames. Masks are drawn in a little, since the frames are blank beyond them."""
    film, keyframes = read_keyframes(read_case(case))
    images.mkdir()
    masks.mkdir()
    for crop, keyframe in zip(film.crops, keyframes, strict=True):
        place = np.c_[np.eye(2), keyframe.origin]
        mask = eroded(keyframe.mask, 5) * np.uint8(255)
        Image.fromarray(cv2.warpAffine(keyframe.image, place, film.size)).save(images / crop.name)
        Image.fromarray(cv2.warpAffine(mask, place, film.size)).save(masks / f"{crop.name}.png")
