"""Set ToothStudio up in `.venv`, then use it. Needs only Python 3.11 or later.

python3 run.py demo       open the window on the demo scan
python3 run.py test       run the tests; further arguments go to pytest
python3 run.py ARGUMENTS  anything else is passed to `toothstudio`
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# What Qt, VTK and Open3D load from the system. Windows and macOS need nothing.
DEBIAN_PACKAGES = """
    fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri libglib2.0-0 libglx-mesa0
    libgomp1 libusb-1.0-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xkb1 libxkbcommon-x11-0 python3-venv
"""
VIRTUAL_SCREEN_PACKAGES = "xauth xvfb"


def install_system_packages(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "--yes", "--no-install-recommends", "--no-upgrade", *packages]
    plan = subprocess.run([*install, "--simulate"], capture_output=True, text=True)
    if plan.returncode or "\nInst " in plan.stdout:
        as_root = ["sudo"] if os.geteuid() else []
        print("Installing system libraries.", flush=True)
        subprocess.run([*as_root, "apt-get", "update", "--quiet"], check=True)
        subprocess.run([*as_root, "env", "DEBIAN_FRONTEND=noninteractive", *install], check=True)


def install_python_packages() -> None:
    """Does nothing, and needs no network, unless the requirements or the folder's place have changed."""
    lock, stamp = ROOT / "requirements.lock", ENVIRONMENT / "installed"
    wanted = hashlib.sha256(
        lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing ToothStudio into .venv. This takes a few minutes, once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--constraint", lock.name, "--editable", ".[dev]"]
    subprocess.run(pip, cwd=ROOT, check=True)
    stamp.write_text(wanted)


def set_up(more_system_packages: str = "") -> Path:
    """The Python that has ToothStudio installed."""
    try:
        install_system_packages(f"{DEBIAN_PACKAGES} {more_system_packages}".split())
        install_python_packages()
    except subprocess.CalledProcessError:
        sys.exit("Setting up failed; the lines above say why. The first run needs the internet.")
    return PYTHON


def main(arguments: list[str]) -> int:
    testing = arguments[:1] == ["test"]
    set_up(VIRTUAL_SCREEN_PACKAGES * testing)
    if not testing:
        return subprocess.call([str(PYTHON), "-P", "-m", "toothstudio", *arguments])
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]
    pytest = [str(PYTHON), "-m", "pytest", "--numprocesses=2", *arguments[1:]]
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_NUM_THREADS="1")  # Idle threads must not spin.
    return subprocess.call([*screen, *pytest] if shutil.which("xvfb-run") else pytest, cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
