"""A phone video, or a folder of photos, to a mesh of the palate."""

import hashlib
import threading
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from toothstudio.case.draft import finish_adoption
from toothstudio.case.folder import Case, changing, starting
from toothstudio.case.meshes import mm_per_unit
from toothstudio.case.stage import Stage
from toothstudio.errors import CaseError, InputError
from toothstudio.io.photos import PHOTO_SUFFIXES
from toothstudio.io.video import ClipInfo, Frame, probe_clip
from toothstudio.jobs.runner import run_stages
from toothstudio.jobs.scale import adopt_marker
from toothstudio.palate import frames
from toothstudio.palate.advice import film_again
from toothstudio.palate.anatomy import Landmarks, checked_landmarks
from toothstudio.palate.keyframes import MIN_KEYFRAMES
from toothstudio.palate.matcher_weights import find_weights
from toothstudio.palate.sam_weights import REPOSITORY, weights_digest
from toothstudio.palate.smoothing import Smoothing
from toothstudio.progress import OnProgress, ignore
from toothstudio.weights import checked_models, model_hash

Cleft = Literal["left", "right", "bilateral", "palate"]
Pixels = Sequence[Sequence[float]]

_MIN_SECONDS = 2
_NO_PRIOR = "Landmarks align the shape prior, which is switched off for this case."
# Each stage's title, function, typical seconds and version.
_STAGES = {
    "masks": ("Finding the palate", "masks:mask_keyframes", 10, 2),
    "tracks": ("Following its pattern", "tracks:track_points", 2, 3),
    "matches": ("Matching far views", "matcher:match_pairs", 2, 3),
    "cameras": ("Placing the phone", "cameras:solve_cameras", 5, 3),
    "prior": ("Rejecting stray points", "prior:reject_points", 1, 1),
    "adjusted": ("Placing the phone again", "cameras:solve_again", 1, 1),
    "marker": ("Looking for the marker", "marker:measure_marker", 0.1, 1),
    "dense": ("Measuring depth", "dense:measure_depths", 5, 4),
    "anatomy": ("Finding the gum ridges", "prior:find_anatomy", 1.5, 1),
    "surface": ("Building the surface", "surface:build_surface", 2.5, 3),
}
_TORCH_STAGES = {"matches", "prior", "dense", "anatomy"}
"""Kept apart from pycolmap and Open3D, whose OpenMP runtimes clash with torch's on macOS."""


def first_usable_frame(video: str | PathLike[str]) -> Frame:
    """The frame that clicks and outlines refer to, upright and as filmed."""
    return frames.first_usable_frame(Path(video), _long_enough(Path(video)))


def reconstruct_palate(
    video: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    mirror: bool,
    cleft: Cleft | None = None,
    clicks: Pixels = (),
    outline: Pixels = (),
    corrections: Sequence[Sequence[float]] = (),
    prior: bool = True,
    smoothing: Smoothing | None = None,
    landmarks: Landmarks | None = None,
    sam_folder: str | PathLike[str] | None = None,
    loftr_weights: str | PathLike[str] | None = None,
    models: str | PathLike[str] | None = None,
    label: str | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Make or resume a case that holds the palate's surface, without a size until one is set.

    `mirror` says whether the palate was filmed in a mirror. `clicks` are points on the palate in
    `first_usable_frame(video)`; without any, it is what fills the middle. An `outline` round the palate in
    that frame takes the place of clicks and needs no SAM. `prior=False` is for surfaces that are not a
    palate: the mask is then not widened to span a cleft, and a flat result is not refused.
    Each of `corrections` is a click on any frame: its index, x, y, and 1 for palate or 0 for not.
    `loftr_weights` replaces the bundled matcher: a file, or "outdoor", "indoor" or "indoor_new" from the hub.
    `models` is a folder from `train_model`, whose weights take the place of the bundled ones.
    `landmarks` align the prior where it could not align itself: see `revise_palate`.
    """
    source = Path(video).absolute()
    if not isinstance(mirror, bool | np.bool_):
        raise InputError(
            "Say whether the palate was filmed through a mirror, since a mirror swaps left and right."
        )
    if cleft is not None and cleft not in get_args(Cleft):
        raise InputError(f"The cleft must be one of: {', '.join(get_args(Cleft))}.")
    if checked_landmarks(landmarks) and not prior:
        raise InputError(_NO_PRIOR)
    clip = _long_enough(source)
    polygon = _pixels(outline, clip, "corner of the outline")
    if 0 < len(polygon) < 3:
        raise InputError("An outline needs at least three corners.")
    marks = {"clicks": [] if polygon else _pixels(clicks, clip, "click"), "outline": polygon}
    marks["corrections"] = _corrections(corrections, clip)
    weights = None if sam_folder is None else Path(sam_folder).absolute()
    sam = {} if polygon else {REPOSITORY: weights_digest(weights)}
    trained = checked_models(models)
    loftr, loftr_digest = find_weights(loftr_weights, trained)
    rejection = _stage("prior", sources={"models": trained}, models=_prior_model(trained))
    with starting(Path(folder), "palate", label) as case:
        fingerprint = require_same_video(case, source)
        case.record.captured = clip.captured
        settings = {"fingerprint": fingerprint, "mirror": bool(mirror), **marks, "prior": prior}
        sources = {"video": source, "sam_folder": weights}
        stages = [
            _stage("masks", torch=bool(sam), settings=settings, sources=sources, models=sam),
            _stage("tracks"),
            _stage("matches", sources={"weights": loftr}, models={"loftr": loftr_digest}),
            _stage("cameras"),
            *([rejection, _stage("adjusted")] if prior else []),
            _stage("marker"),
            _stage("dense"),
            *_last_stages(prior, cleft, smoothing or Smoothing(), _unscaled(case, landmarks), trained),
        ]
        run_stages(case, stages, on_progress, cancel)
        adopt_marker(case)
        return case


def revise_palate(
    folder: str | PathLike[str],
    *,
    smoothing: Smoothing | None = None,
    landmarks: Landmarks | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Case:
    """Build a finished case's surface again. It needs no video, and the case keeps its size and its edits.

    None keeps a setting as it is. `landmarks` are points of the current mesh; {} goes back to aligning
    the prior automatically. If this is cancelled or fails, the case stays as it was.
    """
    with changing(Path(folder)) as case:
        finish_adoption(case)
        if case.kind != "palate" or not case.finished:
            raise CaseError(f"{case.folder} holds no finished palate.")
        stages = case.record.stages
        prior, cleft = (stages["surface"].settings[name] for name in ("prior", "cleft"))
        if landmarks and not prior:
            raise InputError(_NO_PRIOR)
        marked = stages["anatomy"].settings["landmarks"] if prior else {}
        marked = marked if landmarks is None else _unscaled(case, landmarks)
        last = _last_stages(prior, cleft, smoothing or smoothing_of(case), marked, case.stage_folder("prior"))
        run_stages(case, last, on_progress, cancel, after="dense")
        return case


def smoothing_of(case: Case) -> Smoothing:
    """What a finished palate's surface was built with."""
    settings = case.record.stages["surface"].settings
    return Smoothing(settings["radius"], settings["order"])


def _stage(name: str, *, torch: bool = False, **particulars: Any) -> Stage:
    title, function, seconds, version = _STAGES[name]
    worker = "torch" if torch or name in _TORCH_STAGES else "geometry"
    function = f"toothstudio.palate.{function}"
    return Stage(name, title, function, seconds, version=version, worker=worker, **particulars)


def _last_stages(
    prior: bool, cleft: Cleft | None, smoothing: Smoothing, landmarks: Landmarks, models: Path | None
) -> list[Stage]:
    settings = {"prior": prior, "cleft": cleft, "radius": float(smoothing.radius), "order": smoothing.order}
    anatomy = _stage("anatomy", settings={"landmarks": landmarks}, models=_prior_model(models))
    return [*[anatomy] * prior, _stage("surface", settings=settings)]


def _prior_model(models: Path | None) -> dict[str, str]:
    return {"palate-prior": model_hash("palate-prior", models)}


def _unscaled(case: Case, landmarks: Landmarks | None) -> Landmarks:
    unit = mm_per_unit(case)
    return {name: [x / unit for x in point] for name, point in checked_landmarks(landmarks).items()}


def require_same_video(case: Case, video: Path) -> str:
    """The video's fingerprint, if the case was not made from another."""
    fingerprint = case.fingerprint(_content_digest(video))
    if (earlier := case.record.stages.get("masks")) and earlier.settings["fingerprint"] != fingerprint:
        raise CaseError(f"{case.folder} was made from another video. Choose that video, or a new folder.")
    return fingerprint


def _corrections(clicks: Sequence[Sequence[float]], clip: ClipInfo) -> list[list[float]]:
    if any(
        len(click) != 4 or click[0] not in range(clip.frame_count) or click[3] not in (0, 1)
        for click in clicks
    ):
        raise InputError(f"Each correction needs a frame from 0 to {clip.frame_count - 1}, x, y, and 1 or 0.")
    pixels = _pixels([click[1:3] for click in clicks], clip, "correction")
    return [[int(click[0]), *pixel, int(click[3])] for click, pixel in zip(clicks, pixels, strict=True)]


def _long_enough(video: Path) -> ClipInfo:
    clip = probe_clip(video)
    if not clip.is_photos and clip.seconds < _MIN_SECONDS:
        raise film_again(f"The video is shorter than {_MIN_SECONDS} seconds.")
    if clip.frame_count < MIN_KEYFRAMES:
        raise film_again(
            f"There are only {clip.frame_count} pictures, and at least {MIN_KEYFRAMES} are needed."
        )
    return clip


def _pixels(points: Pixels, clip: ClipInfo, what: str) -> list[list[float]]:
    try:
        pixels = [[float(x), float(y)] for x, y in points]
    except (TypeError, ValueError):
        raise InputError(f"Each {what} needs two numbers, x and y.") from None
    for x, y in pixels:
        if not (-1 <= x <= clip.width and -1 <= y <= clip.height):
            raise InputError(
                f"The {what} at {x:g},{y:g} lies outside the {clip.width}×{clip.height} picture."
            )
    return pixels


def _content_digest(video: Path) -> str:
    digest = hashlib.sha256()
    photos = (
        path for path in video.glob("[!.]*") if path.suffix.lower() in PHOTO_SUFFIXES and path.is_file()
    )
    for path in sorted(photos) if video.is_dir() else [video]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
