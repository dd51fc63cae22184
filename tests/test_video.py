import weakref
from fractions import Fraction

import av
import numpy as np
import pytest
from video_files import add_sound, add_track, as_hdr, demo_images, difference, encode, write_video

from toothstudio.errors import InputError
from toothstudio.io.hdr import HLG, PQ, tone_map
from toothstudio.io.video import ClipInfo, probe_clip, read_frames

SAME = 3  # grey levels lost to compression


def refusal(path):
    with pytest.raises(InputError) as probing:
        probe_clip(path)
    with pytest.raises(InputError) as reading:
        list(read_frames(path))
    assert str(probing.value) == str(reading.value)
    assert path.stem not in str(probing.value)
    return str(probing.value)


@pytest.mark.parametrize("name", ["a.mp4", "IMG_0001.MOV", "Gaumen ü 口 %d.mp4", "a.mkv", "a.avi", "a.mts"])
def test_each_container_gives_the_same_frames(tmp_path, name):
    path = write_video(tmp_path / name, demo_images())
    assert probe_clip(path) == ClipInfo(128, 96, 8, pytest.approx(0.32, abs=0.05), is_photos=False)
    assert difference(path, demo_images()) < SAME
    assert [(frame.index, frame.name, frame.seconds) for frame in read_frames(path)] == [
        (index, f"00000{index}.png", pytest.approx(index / 25)) for index in range(8)
    ]


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("flipped", [False, True])
def test_frames_are_turned_and_flipped_as_a_player_shows_them(tmp_path, quarters, flipped):
    stored = [np.rot90(image[:, ::-1] if flipped else image, -quarters) for image in demo_images()]
    path = write_video(tmp_path / "a.mov", stored, turn=(90 * quarters, flipped))
    assert (probe_clip(path).width, probe_clip(path).height) == (128, 96)
    assert difference(path, demo_images()) < SAME


def test_pixels_are_made_square(tmp_path):
    squeezed = [image[:, ::2] for image in demo_images()]
    path = write_video(tmp_path / "a.mp4", squeezed, sample_aspect_ratio=Fraction(2))
    assert difference(path, demo_images()) < 2 * SAME


def test_main_track_is_found_among_sound_a_preview_and_a_still(tmp_path):
    images = demo_images()
    tracks = [[images[0].repeat(2, 0).repeat(2, 1)], [image[::2, ::2] for image in images], images]
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        write_sound = add_sound(container)
        for stream, track in zip([add_track(container, track) for track in tracks], tracks, strict=True):
            encode(stream, track)
        write_sound()
    assert difference(tmp_path / "a.mp4", images) < SAME
    assert probe_clip(tmp_path / "a.mp4").seconds == pytest.approx(0.32)


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("colorspace", [1, 6], ids=["BT.709", "BT.601"])
@pytest.mark.parametrize(("codec", "pix_fmt"), [("libx264", "yuv420p"), ("libx265", "yuv420p10le")])
def test_range_and_matrix_keep_colours(tmp_path, color_range, colorspace, codec, pix_fmt):
    colours = np.uint8([[20, 20, 20], [235, 235, 235], [200, 80, 90], [60, 160, 220]])
    images = [np.broadcast_to(colour, (64, 64, 3)) for colour in colours]
    tags = {"color_range": color_range, "colorspace": colorspace}
    assert (
        difference(write_video(tmp_path / "a.mp4", images, codec=codec, pix_fmt=pix_fmt, **tags), images)
        < SAME
    )


@pytest.mark.parametrize("transfer", [HLG, PQ], ids=["HLG", "HDR10"])
def test_hdr_keeps_natural_contrast_and_colour(tmp_path, transfer):
    original = demo_images()[0]
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    signal = [as_hdr(original, transfer)]
    path = write_video(tmp_path / "a.MOV", signal, codec="libx265", pix_fmt="yuv420p10le", **tags)
    image = next(read_frames(path)).image
    exposure = image.mean() / original.mean()
    assert 0.8 < exposure < 1.1
    assert np.abs(image / exposure - original).mean() < SAME


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_highlights_are_compressed_and_not_clipped(transfer):
    greys = np.array([0, 128, 255, 320, 400, 490])[None, :, None].repeat(3, 2)
    levels = tone_map(as_hdr(greys, transfer), transfer)[0, :, 1].astype(int)
    assert levels[0] == 0
    assert (np.diff(levels) >= 4).all()
    assert levels[-1] > 235


@pytest.mark.parametrize("seed", range(4))
def test_variable_frame_rate_keeps_the_true_times(tmp_path, seed):
    times = np.random.default_rng(seed).choice([4, 17, 33, 100], 8).cumsum()
    path = write_video(tmp_path / "a.mp4", demo_images(), milliseconds=times.tolist())
    assert [frame.seconds for frame in read_frames(path)] == pytest.approx((times - times[0]) / 1000)
    assert difference(path, demo_images()) < SAME


def test_frames_trimmed_away_on_the_phone_are_left_out(tmp_path):
    path = write_video(tmp_path / "a.mov", demo_images(), milliseconds=list(range(-120, 200, 40)))
    assert probe_clip(path).frame_count == 5
    assert difference(path, demo_images()[3:]) < SAME


def test_earlier_frames_are_not_kept(tmp_path):
    seen = []
    for frame in read_frames(write_video(tmp_path / "a.mp4", demo_images())):
        seen.append(weakref.ref(frame.image))
        assert sum(image() is not None for image in seen) == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [("Baby.mp4", {}), ("Baby.mov", {"movflags": "faststart"}), ("Baby.mkv", {}), ("Baby.avi", {})],
)
def test_cut_off_file_is_refused_with_advice(tmp_path, name, options):
    path = write_video(tmp_path / name, demo_images() * 8, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "cut off" in refusal(path)
    assert "film again" in refusal(path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".mts"])
def test_damage_anywhere_gives_frames_or_a_message(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", demo_images())
    whole, rng, outcomes = path.read_bytes(), np.random.default_rng(0), set()
    for _ in range(15):
        damaged = np.frombuffer(whole, np.uint8).copy()
        start = (
            rng.integers(len(whole) - 40)
            if rng.random() < 0.5
            else rng.integers(-900, 900) % (len(whole) - 40)
        )
        damaged[start : start + 40] = rng.integers(256, size=40)
        path.write_bytes(damaged.tobytes())
        try:
            info = probe_clip(path)
            outcomes |= {frame.image.shape == (info.height, info.width, 3) for frame in read_frames(path)}
        except InputError:
            pass
    assert outcomes == {True}


def test_files_without_video_are_refused(tmp_path):
    assert "cannot be opened" in refusal(tmp_path / "Baby.mp4")
    for content in (b"", b"notes on the visit\n" * 99):
        (tmp_path / "Baby.mp4").write_bytes(content)
        assert "not a video" in refusal(tmp_path / "Baby.mp4")
    with av.open(str(tmp_path / "Baby.mp4"), "w") as container:
        add_sound(container)()
    assert "no pictures" in refusal(tmp_path / "Baby.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Baby.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("Baby.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(tmp_path, name, text):
    write_video(tmp_path / "other.ts", demo_images())
    (tmp_path / name).write_text(text)
    with av.open(str(tmp_path / name)) as unguarded:
        assert next(unguarded.decode(video=0)).width == 128
    assert "not a video" in refusal(tmp_path / name)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_more_than_ten_minutes_is_refused(tmp_path, suffix):
    def lasting(seconds):
        times = [0, 500 * seconds, 1000 * seconds - 40, 1000 * seconds]
        return write_video(tmp_path / f"Baby{suffix}", demo_images()[:4], milliseconds=times, max_b_frames=0)

    assert probe_clip(lasting(590)).seconds == pytest.approx(590, abs=1)
    assert "10 minutes" in refusal(lasting(610))


def test_frames_above_8k_are_refused(tmp_path):
    assert probe_clip(write_video(tmp_path / "a.mp4", [np.zeros((16, 8192, 3), np.uint8)])).width == 8192
    assert "8K" in refusal(write_video(tmp_path / "Baby.mp4", [np.zeros((16, 8208, 3), np.uint8)]))


@pytest.mark.parametrize(
    ("name", "width", "height"),
    [
        ("dolbyVision-hdr.MOV", 720, 1280),
        ("hdr10-video-with-sdr-container.mp4", 1920, 1080),
        ("hlg10-color-test.mp4", 1920, 1080),
        ("pixel-motion-photo-2-hevc-tracks.mp4", 768, 1024),
        ("portrait_4k60.mp4", 2160, 3840),
        ("sample_android_slow_motion.mp4", 1280, 720),
    ],
)
def test_real_phone_files_are_upright_and_not_washed_out(shared, name, width, height):
    image = next(read_frames(shared / "data/check/phone-formats" / name)).image
    assert image.shape == (height, width, 3)
    assert np.ptp(np.percentile(image[::4, ::4], [0.5, 99.5])) > 150
