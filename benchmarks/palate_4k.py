"""Wall time and memory of the palate command, and its error, on 20 s of 4K.

python benchmarks/palate_4k.py SHARED

The clip is left-mirror, enlarged, slowed to 20 s at 30 frames a second, and encoded again.
"""

import argparse
import json
import tempfile
from pathlib import Path

import av
import cv2
from measuring import scored, timed

from toothstudio.io.video import probe_clip, read_frames

WIDTH, HEIGHT, RATE, SECONDS = 3840, 2160, 30, 20


def write_4k(source: Path, destination: Path) -> None:
    clip, written = probe_clip(source), 0
    side = (WIDTH * clip.height // HEIGHT - clip.width) // 2
    with av.open(str(destination), "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "20", "preset": "superfast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in read_frames(source):
            wide = cv2.copyMakeBorder(frame.image, 0, 0, side, side, cv2.BORDER_REPLICATE)
            large = av.VideoFrame.from_ndarray(cv2.resize(wide, (WIDTH, HEIGHT)), "rgb24")
            large = large.reformat(format="yuv420p")
            while written < (frame.index + 1) * RATE * SECONDS / clip.frame_count:
                large.pts, written = written, written + 1
                container.mux(stream.encode(large))
        container.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    shared = parser.parse_args().shared
    clip = shared / "data/check/palate-clips/left-mirror"
    with tempfile.TemporaryDirectory() as scratch:
        video, case = Path(scratch, "large.mp4"), Path(scratch, "case")
        write_4k(clip / "video.mp4", video)
        figures = timed("palate", video, "-o", case, "--mirror", "--cleft", "left")
        print(json.dumps(figures | scored(shared, "palate", case / "palate-unscaled.ply", clip)))


if __name__ == "__main__":
    main()
