import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from toothstudio.errors import InputError
from toothstudio.jobs.scale import write_marker_sheet
from toothstudio.palate import marker
from toothstudio.palate.marker_finder import Sighting, find_markers, note_marker, read_sightings
from toothstudio.palate.marker_pattern import CROSSINGS, LENGTH_MM, WIDTH_MM, white_cells
from toothstudio.palate.marker_sheet import marker_sheet
from toothstudio.palate.scene import Scene
from toothstudio.training.mouth_camera import Filming, phone_pose, project

MM_PER_UNIT = 0.87
FILMING = Filming(mirror=False, seconds=10)
TIMES = np.linspace(0, 3.2, 20)
ON_RIDGE = np.c_[CROSSINGS * [1, -1] + [14, 2], np.full(len(CROSSINGS), 2)]


def picture(rng):
    """The marker on pink, turned, foreshortened and blurred with bloom; and where its crossings are."""
    fine = 40
    printed = np.pad(np.kron(white_cells(), np.ones((fine, fine))), fine, constant_values=1)
    angle, per_mm = rng.uniform(0, 2 * np.pi), rng.uniform(8, 14)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_pixels = np.eye(3)
    to_pixels[:2] = np.c_[per_mm * np.diag([1, rng.uniform(0.8, 1)]) @ turn, [200, 200]]
    to_pixels[2, :2] = rng.normal(0, 0.001, 2)
    left, top = -np.array([WIDTH_MM, LENGTH_MM]) / 2 - 1 + 0.5 / fine
    to_mm = np.array([[1 / fine, 0, left], [0, 1 / fine, top], [0, 0, 1]])
    smooth = cv2.GaussianBlur(np.float32(printed), (0, 0), 2)
    light = cv2.warpPerspective(0.04 + 0.8 * smooth, to_pixels @ to_mm, (400, 400), borderValue=0.3)
    grey = 255 * np.sqrt(cv2.GaussianBlur(light, (0, 0), 1.1)) + rng.normal(0, 2, light.shape)
    return np.dstack([grey.astype(np.uint8)] * 3), cv2.perspectiveTransform(CROSSINGS[None], to_pixels)[0]


def measured(seed, moved=lambda share: 0, filming=FILMING, points=ON_RIDGE, mirrored=False, times=TIMES):
    """Findings for a marker that has `moved` by each share of its time, seen with a camera's usual errors."""
    rng = np.random.default_rng(seed)
    poses = [phone_pose(filming, seed, seconds) for seconds in times]
    sightings = {}
    for number, pose in enumerate(poses):
        pixels = project(points + moved(number / (len(times) - 1)), pose, filming)
        sightings[number] = Sighting(
            pixels + rng.normal(0, 0.08, 2) + rng.normal(0, 0.05, pixels.shape), mirrored
        )
    lens = np.array([[filming.focal, 0, 479.5], [0, filming.focal, 359.5], [0, 0, 1]])
    maps = np.array([pose.rotation.T @ np.c_[np.eye(3), -pose.centre / MM_PER_UNIT] for pose in poses])
    scene = Scene(lens, maps, (ON_RIDGE - [0, 0, 2]) / MM_PER_UNIT, np.empty((len(ON_RIDGE), len(poses), 2)))
    return marker.size_from_sightings(scene, sightings, times)


@pytest.mark.parametrize("seed", range(8))
def test_crossings_are_found_to_a_fraction_of_a_pixel_as_printed_and_mirrored(seed):
    image, truth = picture(np.random.default_rng(seed))
    (direct,), (mirrored,) = find_markers(image), find_markers(image[:, ::-1].copy())
    assert (direct.mirrored, mirrored.mirrored) == (False, True)
    assert direct.pixels == pytest.approx(truth, abs=0.3)
    assert mirrored.pixels == pytest.approx(truth * [-1, 1] + [399, 0], abs=0.3)


def test_only_a_whole_marker_is_noted(tmp_path):
    image, truth = picture(np.random.default_rng(0))
    covered = cv2.circle(image.copy(), truth[0].astype(int), 16, (230, 230, 230), -1)
    for number, each in enumerate([covered, image, np.zeros_like(image), image[:, : int(truth[:, 0].max())]]):
        note_marker(tmp_path, number, each)
    assert list(read_sightings(tmp_path)) == [1]


@pytest.mark.parametrize("seed", range(10))
def test_a_marker_that_arrives_rests_and_leaves_gives_the_size(seed):
    found = measured(seed, lambda share: np.array([9, 0, 4]) * (abs(share - 0.5) > 0.45))
    assert abs(found["mm_per_unit"] / MM_PER_UNIT - 1) < found["uncertainty"] < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_a_marker_may_be_in_view_for_as_long_on_its_way_as_at_rest(seed):
    def moved(share):
        return np.array([40, 0, 20]) * (0.5 - share + 0.06) * (share < 0.5)

    found = measured(seed, moved, times=np.linspace(0, 6.4, 36))
    assert found["mm_per_unit"] == pytest.approx(MM_PER_UNIT, rel=0.003)


@pytest.mark.parametrize("seed", range(6))
def test_a_marker_that_has_just_begun_to_lift_in_its_last_sighting_gives_the_size(seed):
    found = measured(seed, lambda share: np.array([0.08, 0, 0.3]) * (share == 1))
    assert found["mm_per_unit"] == pytest.approx(MM_PER_UNIT, rel=0.003)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("course", [lambda share: share, lambda share: share > 0.5, lambda share: share**2])
def test_a_marker_that_slid_is_not_used(seed, course):
    way = np.array([np.cos(seed), np.sin(seed), 0])
    assert "mm_per_unit" not in measured(seed, lambda share: 0.3 * course(share) * way)


def test_each_other_fault_has_its_reason():
    assert measured(0, times=TIMES[::4])["reason"] == marker.TOO_BRIEF
    assert measured(0, filming=replace(FILMING, motion="still"))["reason"] == marker.TOO_LITTLE_MOTION
    assert measured(0, points=ON_RIDGE + np.array([0, 0, 14]))["reason"] == marker.NOT_RESTING
    assert measured(0, points=ON_RIDGE * [1, 0.97, 1])["reason"] == marker.OUT_OF_SQUARE
    with pytest.raises(InputError, match="mirror image"):
        measured(0, mirrored=True)


def test_the_sheet_is_a4_and_its_markers_have_their_true_size(tmp_path):
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", write_marker_sheet(tmp_path / "sheet.pdf").read_bytes())
    assert [float(points) / 72 * 25.4 for points in box.groups()] == pytest.approx([210, 297])
    figure, per_mm = marker_sheet(), 8
    figure.set_dpi(per_mm * 25.4)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    sightings = find_markers(np.array(canvas.buffer_rgba())[130 * per_mm : 220 * per_mm, :, :3])
    assert len(sightings) == 15
    for sighting in sightings:
        assert not sighting.mirrored
        assert (sighting.pixels - sighting.pixels.mean(0)) / per_mm == pytest.approx(CROSSINGS, abs=0.02)
    with pytest.raises(InputError, match="PDF"):
        write_marker_sheet(tmp_path / "sheet.png")
