"""The first stage: follow the palate through the clip, and keep its sharpest views."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.io.video import Frame, probe_clip
from toothstudio.palate.advice import TOO_FEW_FRAMES, TOO_SMALL, film_again
from toothstudio.palate.follower import Click, Follower, Segmenter
from toothstudio.palate.frames import MAX_KEYFRAMES, first_usable_frame, sharpest_frames, sharpness
from toothstudio.palate.keyframes import MIN_KEYFRAMES, Crop, Film, cut_out, write_film, write_keyframe
from toothstudio.palate.marker_finder import note_marker
from toothstudio.palate.regions import first_region
from toothstudio.palate.sam_weights import published_weights
from toothstudio.palate.texture import resized

_CAMERAS_NAME = re.compile(r"(?i)(img|image|dsc[nf]?|photo|frame)?[-_ ]?\d{1,6}\.[a-z]+")
"""A photo that is called anything else may be named after the patient."""
_PREVIEW_SIDE = 480
_MIN_PALATE_PIXELS = 90
_MAX_PALATE_PIXELS = 640
"""Across the palate. Beyond this, at 0.06 mm a pixel, a phone's lens adds more noise than detail."""


def mask_keyframes(
    context: StageContext,
    *,
    video: Path,
    sam_folder: Path | None,
    fingerprint: str,
    mirror: bool,
    clicks: Sequence[Sequence[float]],
    outline: Sequence[Sequence[float]],
    prior: bool,
    corrections: Sequence[Sequence[float]] = (),
) -> Findings:
    """`fingerprint` is only recorded. The masks are found on small previews of the frames.

    Each of `corrections` is a frame's index, x, y, and 1 for palate or 0 for not palate.
    """
    clip = probe_clip(video)
    first = first_usable_frame(video, clip)
    full_size = np.array(first.image.shape[1::-1])
    reduction = min(1.0, _PREVIEW_SIDE / full_size.max())
    preview = _scaled(first.image, reduction)
    segmenter = None if outline else _load_sam(sam_folder)
    if segmenter:
        region = first_region(
            segmenter(preview), preview.shape, np.reshape(clicks, (-1, 2)) * reduction, prior
        )
    else:
        polygon = np.rint(np.array(outline) * reduction).astype(np.int32)
        region = cv2.fillPoly(np.zeros(preview.shape[:2], np.uint8), [polygon], (1,)) > 0
    follower = Follower(preview, region, segmenter, palate=prior)
    later_clicks: dict[int, list[Click]] = {}
    for index, x, y, on in corrections:
        later_clicks.setdefault(int(index), []).append((x * reduction, y * reduction, bool(on)))
    follower.correct(preview, later_clicks.get(first.index, []))
    across = np.sqrt(follower.mask.sum()) / reduction
    if across < _MIN_PALATE_PIXELS:
        raise film_again(TOO_SMALL)
    scale = min(1.0, _MAX_PALATE_PIXELS / across)
    kept: list[Future[Crop]] = []
    lost = []
    later = sharpest_frames(video, clip, first, lambda: follower.mask, later_clicks)
    with ThreadPoolExecutor(1) as keeper:  # One keyframe is written while the next is found.
        for frame in chain([first], later):
            context.report(frame.index / clip.frame_count)
            if frame.image.shape != first.image.shape:
                continue  # One lens is solved for, and this photo was taken with another.
            own_clicks = later_clicks.get(frame.index, [])
            if frame is not first and not follower.follow(_scaled(frame.image, reduction), own_clicks):
                lost.append(frame.index)
                continue
            if prior and not _CAMERAS_NAME.fullmatch(frame.name):
                frame = replace(frame, name=f"{frame.index:06}.png")
            wait(kept[-2:-1])  # Frames must not pile up.
            kept.append(keeper.submit(_keep, context.output, len(kept), frame, follower.mask, scale, mirror))
            if len(kept) == MAX_KEYFRAMES:
                break
    crops = [each.result() for each in kept]
    if len(crops) < MIN_KEYFRAMES:
        raise film_again(TOO_FEW_FRAMES)
    size = _scaled(first.image, scale).shape[1::-1]
    write_film(context.output, Film(tuple(full_size.tolist()), size, clip.is_photos, crops, lost))
    return {"first_frame": first.index, "keyframes": len(crops), "palate_pixels": round(across)}


def _load_sam(folder: Path | None) -> Segmenter:
    folder = folder or published_weights()
    from toothstudio.palate.sam import Sam  # A drawn outline is spared the seconds that torch takes to load.

    return Sam(folder).look_at


def _scaled(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _keep(folder: Path, number: int, frame: Frame, mask: np.ndarray, scale: float, mirror: bool) -> Crop:
    image, sharp = _scaled(frame.image, scale), sharpness(frame.image, mask)
    mask = resized(mask.astype(np.float32), image.shape) > 0.5
    if mirror:
        image, mask = image[:, ::-1], np.ascontiguousarray(mask[:, ::-1])
    note_marker(folder, number, image)
    keyframe = cut_out(image, mask)
    write_keyframe(folder, number, keyframe)
    return Crop(frame.name, tuple(keyframe.origin.tolist()), frame.index, round(sharp, 3))
