"""A webcam, intra-oral camera or phone, and the file that its frames are recorded to."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from toothstudio.errors import InputError

_WANTED_SIZE = (1920, 1080)
_TICK = Fraction(1, 1000)


class CameraLostError(InputError):
    """The camera stopped sending pictures."""


def camera_frames(device: int | str) -> Generator[tuple[float, np.ndarray], None, None]:
    """The time and RGB of each frame, until the camera goes. `device` is its number, or a video to replay."""
    capture = cv2.VideoCapture(device)
    try:
        if not capture.isOpened():
            raise InputError(
                "No camera was found. Plug one in, close other programs that use it, and allow ToothStudio "
                "to use it. Or film with a phone, and import the video."
            )
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB carries raw HD too slowly.
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, _WANTED_SIZE[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _WANTED_SIZE[1])
        start = time.monotonic()
        while (frame := capture.read())[0]:
            seconds = time.monotonic() - start
            if isinstance(device, str):  # A file is paced as a camera would be.
                seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                time.sleep(max(0.0, start + seconds - time.monotonic()))
            yield seconds, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
        raise CameraLostError("The camera stopped. Check its cable.")
    finally:
        capture.release()


@contextmanager
def recording(path: Path, height: int, width: int) -> Iterator[Callable[[float, np.ndarray], None]]:
    """Writes Matroska, which stays readable however the recording ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", "matroska", container_options={"cluster_time_limit": "500"}) as file:
        stream = file.add_stream(
            "libx264", options={"preset": "ultrafast", "crf": "14", "tune": "zerolatency"}
        )
        stream.height, stream.width, stream.pix_fmt = height & ~1, width & ~1, "yuv420p"
        stream.codec_context.time_base = _TICK
        last = -1

        def record(seconds: float, image: np.ndarray) -> None:
            nonlocal last
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(image[: stream.height, : stream.width]), "rgb24"
            )
            frame.pts = last = max(last + 1, round(seconds / _TICK))
            frame.time_base = _TICK
            file.mux(stream.encode(frame))

        try:
            yield record
        finally:
            file.mux(stream.encode(None))
