"""Phone videos and folders of photos, as a stream of upright frames."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from toothstudio.errors import InputError
from toothstudio.io.frames import ClipInfo, Frame, check_frame_size, stated_day
from toothstudio.io.hdr import HDR_TRANSFERS, tone_map
from toothstudio.io.photos import probe_photos, read_photos

__all__ = ["VIDEO_SUFFIXES", "ClipInfo", "Frame", "probe_clip", "read_frames"]

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts")
MAX_SECONDS = 600

# FFmpeg goes by content, and would follow a playlist named clip.mp4 to other files or to the network.
_THIS_FILE_ONLY = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "none"}
_COPY_AGAIN = "Copy the original file from the phone again, or film again."
_CUT_OFF = f"The video is cut off: its end is missing. {_COPY_AGAIN}"
_UNREADABLE = f"The file is not a video that can be read, or it is damaged or cut off. {_COPY_AGAIN}"


def probe_clip(path: Path) -> ClipInfo:
    """Describes a video or a folder of photos, and refuses one that is cut off or above the limits."""
    if path.is_dir():
        return probe_photos(path)
    with _open_video(path) as (container, stream):
        frame_count, seconds = _measure(container, stream)
        tags = container.metadata
        captured = stated_day(tags.get("com.apple.quicktime.creationdate", tags.get("creation_time")))
    with closing(_decode(path)) as frames:
        first = next(frames, None)
    if first is None:
        raise InputError(_UNREADABLE)
    height, width = first.image.shape[:2]
    return ClipInfo(width, height, frame_count, seconds, is_photos=False, captured=captured)


def read_frames(path: Path) -> Iterator[Frame]:
    """Every frame in order, one at a time, as a player shows it. Refuses what `probe_clip` refuses."""
    if path.is_dir():
        return read_photos(path)
    probe_clip(path)
    return _decode(path)


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # Given a name and not an open file, FFmpeg would take what precedes a colon for a protocol.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_THIS_FILE_ONLY, metadata_errors="ignore") as container,
        ):
            stream = _main_track(container)
            check_frame_size(stream.width, stream.height)
            _check_length(_stated_seconds(container, stream))
            yield container, stream
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"The video cannot be opened: {error.strerror}. Choose it again.") from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(_UNREADABLE) from error


def _main_track(container: InputContainer) -> av.VideoStream:
    """The track with the most pixels in all. Phones add stills, previews and depth maps."""
    tracks = [stream for stream in container.streams.video if stream.codec_context is not None]
    if not tracks:
        raise InputError("The file holds no pictures. Choose the video from the phone's camera.")
    return max(tracks, key=lambda stream: max(stream.frames, 1) * stream.width * stream.height)


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    # FFmpeg shortens a cut-off AVI's duration to match the file, but keeps the header's count of ticks.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    if ticks and stream.time_base:
        return float(ticks * stream.time_base)
    return (container.duration or 0) / av.time_base


def _check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"The video is longer than the limit of {MAX_SECONDS // 60} minutes. "
            "Trim it to the 10 to 30 seconds that show the palate best."
        )


def _measure(container: InputContainer, stream: av.VideoStream) -> tuple[int, float]:
    """The number of frames and the length, without decoding."""
    stated = _stated_seconds(container, stream)
    if "mp4" in container.format.name and stream.frames:
        entries = list(stream.index_entries)
        file_size = container.size or np.inf
        if any(entry.pos + entry.size > file_size for entry in entries):
            raise InputError(_CUT_OFF)
        # Trimming on a phone only marks frames as hidden.
        return sum(not entry.is_discard for entry in entries), stated

    # Other containers list no frames. Sound counts towards the stated length, as it may outlast the pictures.
    frame_count, start, end = 0, np.inf, -np.inf
    for packet in container.demux():
        stamp = packet.dts if packet.pts is None else packet.pts
        frame_count += packet.size > 0 and packet.stream.index == stream.index
        if stamp is not None:
            start = min(start, float(stamp * packet.time_base))
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            _check_length(end - start)
    if end < stated - 0.5:
        raise InputError(_CUT_OFF)
    return frame_count, end - start


def _decode(path: Path) -> Generator[Frame]:
    with _open_video(path) as (container, stream):
        stream.thread_type = "AUTO"
        converter = VideoReformatter()
        for index, frame in enumerate(container.decode(stream)):
            if index == 0:
                start, turn = frame.time, _display_matrix(frame)
                # Square pixels, and one size throughout even where a recorder changes resolution.
                size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                check_frame_size(*size)
            # AVI has a steady rate, and its stamps are in decoding order.
            is_stamped = container.format.name != "avi" and None not in (start, frame.time)
            seconds = frame.time - start if is_stamped else index / (stream.guessed_rate or 30)
            image = _upright(_to_rgb(frame, size, converter), turn)
            yield Frame(index, float(seconds), f"{index:06d}.png", image)


def _to_rgb(frame: av.VideoFrame, size: tuple[int, int], converter: VideoReformatter) -> np.ndarray:
    is_hdr = frame.color_trc in HDR_TRANSFERS
    image = converter.reformat(frame, *size, format="rgb48le" if is_hdr else "rgb24").to_ndarray()
    return tone_map(image, frame.color_trc) if is_hdr else image


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """The 2×2 map from stored to shown pixels. `frame.rotation` loses a flip, which swaps left and right."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return np.eye(2)
    return np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].T


def _upright(image: np.ndarray, turn: np.ndarray) -> np.ndarray:
    if abs(turn[0, 1]) > abs(turn[0, 0]):
        image, turn = cv2.transpose(image), turn[:, ::-1]
    if turn[0, 0] < 0:
        image = cv2.flip(image, 1)
    if turn[1, 1] < 0:
        image = cv2.flip(image, 0)
    return np.ascontiguousarray(image)
