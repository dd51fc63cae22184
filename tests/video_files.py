"""Small clips as phones write them, made from the demo clip's frames."""

from fractions import Fraction
from functools import cache
from itertools import islice

import av
import cv2
import numpy as np

from toothstudio.io.hdr import PQ
from toothstudio.io.video import read_frames
from toothstudio.resources import asset_path

MILLISECOND = Fraction(1, 1000)


@cache
def demo_images():
    """Eight frames of 128×96 pixels that all differ clearly."""
    frames = islice(read_frames(asset_path("demo/palate.mp4")), 0, 80, 10)
    return [cv2.resize(frame.image, (128, 96), interpolation=cv2.INTER_AREA) for frame in frames]


def add_track(container, images, codec="libx264", pix_fmt="yuv420p", **tags):
    options = {"libx264": {"crf": "8"}, "libx265": {"x265-params": "lossless=1:log-level=none"}}
    stream = container.add_stream(codec, 25, options.get(codec, {}))
    stream.height, stream.width = images[0].shape[:2]
    stream.pix_fmt = pix_fmt
    for name, value in tags.items():
        setattr(stream.codec_context, name, value)
    return stream


def encode(stream, images, milliseconds=None):
    context = stream.codec_context
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(
            np.ascontiguousarray(image), "rgb24" if image.dtype == np.uint8 else "rgb48le"
        ).reformat(
            format=stream.pix_fmt,
            dst_colorspace={1: "ITU709", 9: "BT2020"}.get(context.colorspace, "ITU601"),
            dst_color_range=context.color_range or 1,
        )
        frame.pts, frame.time_base = milliseconds[index] if milliseconds else 40 * index, MILLISECOND
        stream.container.mux(stream.encode(frame))
    stream.container.mux(stream.encode())


def write_video(path, images, *, milliseconds=None, turn=(0,), options=None, **track):
    with av.open(str(path), "w", container_options=options or {}) as container:
        stream = add_track(container, images, **track)
        if milliseconds:
            stream.codec_context.time_base = MILLISECOND
        stream.set_display_rotation(*turn)
        encode(stream, images, milliseconds)
    return path


def difference(path, images):
    """The mean difference in grey levels of the worst frame. The number of frames must match."""
    pairs = zip(read_frames(path), images, strict=True)
    return max(np.abs(frame.image - image.astype(float)).mean() for frame, image in pairs)


def add_sound(container):
    sound = container.add_stream("aac", 8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    return lambda: container.mux([*sound.encode(frame), *sound.encode()])


def as_hdr(image, transfer):
    """An ordinary picture placed in an HDR signal as ITU-R BT.2408 does it, with white at 203 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (image / 255) ** 2.4 @ to_bt2020.T
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593
        signal = ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    else:
        scene = (nits / 1000) ** (1 / 1.2)
        bright = 0.17883 * np.log(np.maximum(12 * scene, 1) - 0.28467) + 0.55991
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return np.uint16(65535 * signal)
