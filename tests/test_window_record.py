"""Recording, with a file standing in for the camera."""

import cv2
import numpy as np
import pytest

from toothstudio.io.camera import recording
from toothstudio.io.video import probe_clip
from toothstudio.jobs.demo import demo_input
from toothstudio.jobs.palate import first_usable_frame
from toothstudio.palate.live import judged_preview
from toothstudio.ui import record_page
from toothstudio.ui.state import Step

pytest_plugins = ["window_driver"]


@pytest.fixture(scope="module")
def frame():
    return first_usable_frame(demo_input("palate")).image


def plug_in(user, monkeypatch, device):
    monkeypatch.setattr(record_page, "CAMERAS", {str(device): "A file"})
    user.click(user.window.start_page.record)
    user.wait_until(lambda: user.window.record_page)
    return user.window.record_page


def test_a_recording_goes_straight_to_the_questions_about_it(user, monkeypatch):
    page = plug_in(user, monkeypatch, demo_input("palate"))
    user.midway(page.record.isEnabled)
    user.click(page.record)
    user.midway(lambda: (page.view.seconds or 0) > 2.5)
    user.press(page.record)
    assert user.state.step.get() == Step.VIDEO, user.notice
    clip = probe_clip(user.state.source.get().path)
    assert 2.5 < clip.seconds < probe_clip(demo_input("palate")).seconds - 1


def test_a_camera_that_is_unplugged_keeps_what_was_filmed(user, monkeypatch, frame, tmp_path):
    with recording(tmp_path / "camera.mkv", 240, 320) as record:
        for index in range(50):
            record(index / 10, frame[240:480, 300 + index : 620 + index])
    page = plug_in(user, monkeypatch, tmp_path / "camera.mkv")
    user.midway(page.record.isEnabled)
    user.press(page.record)
    assert "The camera stopped" in user.notice and "is kept" in user.notice
    assert probe_clip(user.home / "Recordings" / "Recording 1.mkv").frame_count > 10


def test_no_camera_gives_advice(user, monkeypatch, tmp_path):
    page = plug_in(user, monkeypatch, tmp_path / "none.mkv")
    user.settle()
    assert "No camera was found" in user.notice
    assert not page.record.isEnabled()
    user.press(page.back)
    assert user.window.start_page.isVisible()


def test_blur_and_glare_are_told_from_a_good_picture(frame):
    good = judged_preview(frame)[1]
    assert good.sharpness > 0.4 and good.glare < 0.08
    assert judged_preview(cv2.GaussianBlur(frame, (0, 0), 5))[1].sharpness < 0.3
    assert judged_preview(np.clip(frame * 2.5, 0, 255).astype(np.uint8))[1].glare > 0.08
