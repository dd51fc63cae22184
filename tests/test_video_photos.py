import numpy as np
import pytest
from PIL import ExifTags, Image
from video_files import demo_images, difference

from toothstudio.errors import InputError
from toothstudio.io import photos
from toothstudio.io.video import ClipInfo, probe_clip, read_frames


def save(path, image, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(image).save(path, exif=exif, **({"quality": 98} if path.suffix == ".jpg" else {}))


def test_photos_come_in_natural_order_without_companions(tmp_path):
    names = ["img1.png", "IMG2.PNG", "img9.png", "img10.png", "img100.png"]
    for name, image in zip(names, demo_images(), strict=False):
        save(tmp_path / name, image)
    for name in ("._img1.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    (tmp_path / "edited.png").mkdir()
    assert probe_clip(tmp_path) == ClipInfo(128, 96, 5, 5, is_photos=True)
    assert [(frame.index, frame.name) for frame in read_frames(tmp_path)] == list(enumerate(names))
    assert difference(tmp_path, demo_images()[:5]) == 0


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    for index, (orientation, quarters) in enumerate([(6, 1), (1, 0), (3, 2), (8, 3)]):
        save(tmp_path / f"{index}{suffix}", np.rot90(demo_images()[index], quarters), orientation)
    assert (probe_clip(tmp_path).width, probe_clip(tmp_path).height) == (128, 96)
    assert difference(tmp_path, demo_images()[:4]) < 3


def test_a_phone_that_flips_to_portrait_midway_gives_one_orientation(tmp_path):
    for index, orientation in enumerate([1, 6, 8, 1]):
        save(tmp_path / f"{index}.jpg", demo_images()[index], orientation)
    assert difference(tmp_path, demo_images()[:4]) < 3


def test_grey_photos_of_any_depth_become_rgb(tmp_path):
    grey = demo_images()[0][..., 1]
    save(tmp_path / "1.png", grey)
    save(tmp_path / "2.png", grey.astype(np.uint16) * 257)
    assert difference(tmp_path, [np.dstack([grey] * 3)] * 2) == 0


def test_folders_that_are_no_series_are_refused(tmp_path):
    with pytest.raises(InputError, match="no photos"):
        probe_clip(tmp_path)
    (tmp_path / "1.HEIC").touch()
    with pytest.raises(InputError, match="as JPEG"):
        probe_clip(tmp_path)
    save(tmp_path / "1.jpg", demo_images()[0])
    save(tmp_path / "2.jpg", demo_images()[0][:50])
    with pytest.raises(InputError, match="differ in size"):
        probe_clip(tmp_path)


def test_cut_off_photo_is_refused(tmp_path):
    save(tmp_path / "1.jpg", demo_images()[0])
    (tmp_path / "2.jpg").write_bytes((tmp_path / "1.jpg").read_bytes()[:2000])
    with pytest.raises(InputError, match="cut off"):
        list(read_frames(tmp_path))


def test_limits_are_kept(tmp_path):
    save(tmp_path / "0.png", np.zeros((2, 8193), np.uint8))
    with pytest.raises(InputError, match="8K"):
        probe_clip(tmp_path)
    for index in range(photos.MAX_PHOTOS):
        (tmp_path / f"{index}.jpg").touch()
    with pytest.raises(InputError, match="3001 photos"):
        probe_clip(tmp_path)
