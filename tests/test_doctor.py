"""The doctor names each fault with a remedy, and the window does not crash where OpenGL is missing."""

import os
import shutil
import subprocess
import sys

import pytest

from toothstudio import resources
from toothstudio.cli import main

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="takes X11's OpenGL away")
NO_DRIVER = {"LIBGL_DRIVERS_PATH": "/nowhere", "QT_XCB_GL_INTEGRATION": "none"}
SCREENS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


@linux_only
def test_each_fault_has_a_remedy_and_the_rest_is_still_tried(capsys, monkeypatch, tmp_path):
    for name, value in NO_DRIVER.items():
        monkeypatch.setenv(name, value)
    assert main(["doctor", "--sam-folder", str(tmp_path)]) == 1
    lines = capsys.readouterr().out.splitlines()
    found = {line[6:].split(":")[0]: line[:6].strip() for line in lines[:-1] if line[0] != " "}
    assert found == dict.fromkeys(
        ("Window", "Video", "DICOM", "3D reconstruction", "Device", "Models"), "ok"
    ) | {
        "OpenGL": "fault",
        "SAM 2.1": "fault",
    }
    assert "needs OpenGL 3.2" in lines[0]
    assert "Mesa" in lines[1]
    assert "does not hold SAM 2.1" in lines[-3]
    assert lines[-1] == "Needs attention: OpenGL, SAM 2.1."


def test_a_damaged_model_is_named(tmp_path):
    script = (
        "import pathlib, sys, toothstudio.resources as r;"
        "r.bundled_models = lambda: pathlib.Path(sys.argv[1]);"
        "from toothstudio.probes.networks import models; models(None)"
    )
    shutil.copytree(resources.bundled_models(), tmp_path / "models")
    (tmp_path / "models/tooth-delineator.safetensors").write_bytes(b"cut off")
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "models"], capture_output=True, text=True)
    assert "tooth-delineator is missing or damaged" in run.stderr.splitlines()[-1]


@linux_only
@pytest.mark.parametrize(
    ("screen", "words"),
    [({}, "There is no screen"), ({"DISPLAY": "gone"}, "cannot be opened on this screen")],
)
def test_without_a_screen_the_window_says_so(screen, words):
    environment = {name: value for name, value in os.environ.items() if name not in SCREENS} | screen
    run = subprocess.run(
        [sys.executable, "-m", "toothstudio"], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert words in run.stderr.splitlines()[-1]


_WITHOUT_OPENGL = """
from PySide6.QtWidgets import QMessageBox
from toothstudio.cli import main

QMessageBox.critical = lambda parent, title, text: print(text)
raise SystemExit(main([]))
"""


@linux_only
def test_without_opengl_the_window_gives_a_message():
    command = [sys.executable, "-c", _WITHOUT_OPENGL]
    run = subprocess.run(command, env=os.environ | NO_DRIVER, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    assert "needs OpenGL 3.2" in run.stdout
    assert "Mesa" in run.stdout
