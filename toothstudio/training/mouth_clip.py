"""Simulated clips with their truth, and the bundled demo clip. Loads Open3D."""

import json
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from scipy.spatial import KDTree

from toothstudio.io.meshes import write_mesh
from toothstudio.training.cleft import Cleft, demo_cleft
from toothstudio.training.mouth_camera import Filming, phone_pose, project
from toothstudio.training.mouth_render import film
from toothstudio.training.mouth_scene import make_mouth

DEMO_FILMING = Filming(mirror=True)
DEMO_SEED = 0


def write_clip(
    cleft: Cleft, filming: Filming, folder: Path, seed: int = 0, mucosa_folder: Path | None = None
) -> None:
    """Writes video.mp4, truth.ply and truth.npz.

    truth.npz has the `ridge` points, the `focal` length in pixels and, for each frame of the
    unmirrored view, the camera-to-world rotation `R` and the centre `C`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _write_video(cleft, filming, folder / "video.mp4", seed, mucosa_folder)
    write_mesh(cleft.palate, folder / "truth.ply")
    poses = [phone_pose(filming, seed, seconds) for seconds in filming.times]
    np.savez_compressed(
        folder / "truth.npz",
        ridge=cleft.ridge.astype(np.float32),
        R=np.array([pose.rotation for pose in poses], np.float32),
        C=np.array([pose.centre for pose in poses], np.float32),
        focal=filming.focal,
    )


def make_demo_clip(train_folder: Path, destination: Path) -> None:
    """Writes palate.mp4 and palate.json into `destination`, with texture from `train_folder`/mucosa."""
    cleft = demo_cleft()
    destination.mkdir(parents=True, exist_ok=True)
    _write_video(cleft, DEMO_FILMING, destination / "palate.mp4", DEMO_SEED, train_folder / "mucosa")
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in demo_settings(cleft).items()]
    (destination / "palate.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def demo_settings(cleft: Cleft) -> dict[str, object]:
    """What a clinician would enter. Pixels are those of the first frame, as filmed."""
    pose = phone_pose(DEMO_FILMING, DEMO_SEED, 0)
    surface = cleft.palate.vertices

    def pixels(points: np.ndarray) -> np.ndarray:
        return np.rint(project(points, pose, DEMO_FILMING)).astype(np.int32)

    on_ridge = cleft.crest_line[np.linspace(20, len(cleft.crest_line) - 21, 5).astype(int)]
    clicks = np.concatenate([on_ridge, [[-7, 0], [1, -8]]])
    columns = KDTree(surface[:, :2]).query_ball_point(clicks, 0.5)
    tops = [max(surface[column], key=lambda point: point[2]) for column in columns]
    gums = surface[KDTree(cleft.ridge).query(surface)[0] < 2]
    left, front, right = cleft.pearls
    lengths = {
        "Between the two yellow spots at the back of the gum ridges": [left, right],
        "From the yellow spot at the front to the one on the shorter ridge": [front, left],
    }
    return {
        "mirror": DEMO_FILMING.mirror,
        "cleft": cleft.kind,
        "clicks": pixels(np.array(tops)).tolist(),
        "outline": cv2.approxPolyDP(cv2.convexHull(pixels(gums)), 3, closed=True)[:, 0].tolist(),
        "lengths": [
            {
                "description": description,
                "mm": round(float(np.linalg.norm(ends[0] - ends[1])), 1),
                "pixels": pixels(np.array(ends)).tolist(),
            }
            for description, ends in lengths.items()
        ],
    }


def _write_video(cleft: Cleft, filming: Filming, path: Path, seed: int, mucosa_folder: Path | None) -> None:
    mouth = make_mouth(cleft, np.random.default_rng(seed), filming)
    _encode(film(mouth, filming, seed, mucosa_folder), filming, path)


def _encode(images: Iterable[np.ndarray], filming: Filming, path: Path) -> None:
    with av.open(str(path), "w") as container:
        # With one thread, the result does not depend on the number of cores.
        options = {"crf": str(filming.compression), "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", filming.frame_rate, options)
        stream.width, stream.height, stream.pix_fmt = filming.width, filming.height, "yuv420p"
        stream.codec_context.colorspace = Colorspace.ITU709
        for image in images:
            frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
