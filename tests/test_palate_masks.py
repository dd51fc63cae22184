"""Following the palate from a drawn outline, on the demo clip with things put in its way."""

import json

import cv2
import numpy as np
import pytest
import video_files

from toothstudio.case.folder import starting
from toothstudio.case.record import StageRecord
from toothstudio.case.stage import StageContext
from toothstudio.io.video import read_frames
from toothstudio.palate.masks import mask_keyframes
from toothstudio.palate.review import marked_frames
from toothstudio.progress import ignore
from toothstudio.resources import asset_path

OUTLINE = np.array(json.loads(asset_path("demo/palate.json").read_bytes())["outline"]) / 2
X, Y = OUTLINE.mean(0).astype(int)


@pytest.fixture(scope="module")
def pictures():
    frames = zip(range(42), read_frames(asset_path("demo/palate.mp4")), strict=False)
    return [cv2.pyrDown(frame.image) for index, frame in frames if index % 3 == 0]


def marked(pictures, folder, corrections=(), rate=5, outline=OUTLINE):
    """By frame, after the masks stage alone."""
    folder.mkdir(exist_ok=True)
    video = folder / "clip.mp4"
    video_files.write_video(video, pictures, milliseconds=range(0, len(pictures) * 1000, 1000 // rate))
    settings = {"fingerprint": "", "mirror": True, "clicks": [], "prior": True}
    with starting(folder / "case", "palate") as case:
        context = StageContext(case, "masks", case.folder, ignore, ignore)
        found = mask_keyframes(
            context,
            video=video,
            sam_folder=None,
            outline=outline.tolist(),
            corrections=corrections,
            **settings,
        )
        case.record.stages["masks"] = StageRecord("", settings, {}, found)
        return {each.frame: each for each in marked_frames(case, video)}, list(marked_frames(case))


@pytest.fixture(scope="module")
def plain(pictures, tmp_path_factory):
    return marked(pictures, tmp_path_factory.mktemp("plain"))[0]


def share(mask, part):
    return (mask & part).sum() / part.sum()


def test_a_glove_as_pink_as_the_gum_is_left_out_while_it_passes(pictures, plain, tmp_path):
    finger = cv2.line(np.zeros(pictures[0].shape[:2], np.uint8), (X, 0), (X, Y), 1, 70) > 0
    pink = np.quantile(pictures[0][plain[0].mask], 0.7, axis=0).astype(np.uint8)
    clip = [np.where(finger[..., None] & (4 <= n <= 6), pink, each) for n, each in enumerate(pictures)]
    frames, _ = marked(clip, tmp_path)
    assert share(frames[5].mask, finger & plain[5].mask) < 0.1
    assert share(frames[5].mask, ~finger & plain[5].mask) > 0.8
    assert share(frames[9].mask, plain[9].mask) > 0.95


def test_a_part_that_a_jerk_throws_out_of_the_picture_comes_back(pictures, plain, tmp_path):
    thrown = cv2.warpAffine(pictures[5], np.float32([[1, 0, 30], [0, 1, 90]]), pictures[5].shape[1::-1])
    frames, _ = marked([*pictures[:5], thrown, *pictures[6:]], tmp_path)
    assert frames[5].mask[-4].any()
    assert share(frames[7].mask, plain[7].mask) > 0.95


def test_clicks_take_away_and_add_from_their_frame_on(pictures, plain, tmp_path):
    rows, columns = np.nonzero(plain[4].mask)
    off = columns.min() + 15, rows[columns.argmin()]
    on = columns.max() + 15, rows[columns.argmax()]
    frames, _ = marked(pictures, tmp_path, [[4, *off, 0], [4, *on, 1]])
    assert (frames[3].mask != plain[3].mask).sum() < 200
    assert not frames[4].mask[off[::-1]] and frames[4].mask[on[::-1]]
    later, without = frames[7].mask, plain[7].mask
    assert (without & ~later)[:, :X].sum() > 200 and (later & ~without)[:, X:].sum() > 200
    assert share(later, without) > 0.85


def test_a_clicked_frame_becomes_a_keyframe_however_blurred(pictures, tmp_path):
    clip = [each for picture in pictures for each in (picture, cv2.blur(picture, (3, 3)))]
    frames, _ = marked(clip, tmp_path, [[7, X, Y, 1]], rate=20)
    assert frames[7].mask[Y, X] and 6 not in frames
    assert frames[7].sharpness < frames[8].sharpness


def test_lost_frames_are_shown_and_the_case_keeps_only_the_palate(pictures, tmp_path):
    frames, kept = marked([*pictures[:5], 0 * pictures[5] + 20, *pictures[6:]], tmp_path)
    assert not frames[5].mask.any() and frames[6].mask.any()
    assert [each.frame for each in kept] == [n for n in range(len(pictures)) if n != 5]
    first = kept[0]
    assert not first.image[~first.mask].any()
    assert np.array_equal(first.image[first.mask], frames[0].image[first.mask])
