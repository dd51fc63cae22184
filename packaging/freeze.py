"""The part of `build.py` that runs among the project's packages: gather the app's files and freeze them."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import PyInstaller.__main__
from PIL import Image
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from toothstudio.case.atomic import remove
from toothstudio.errors import ToothStudioError
from toothstudio.palate import sam_weights

HERE = Path(__file__).resolve().parent
MOST_BYTES = 2e9


def unpack_wheel(site: Path) -> None:
    """Only a wheel has ui/, models/ and assets/ inside the package."""
    remove(site)
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", site / "wheel", HERE.parent]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(next(site.glob("wheel/*.whl"))) as wheel:
        wheel.extractall(site)
    remove(site / "wheel")


def add_sam(site: Path) -> None:
    source, target = sam_weights.published_weights(), site / "toothstudio/models" / sam_weights.BUNDLED_FOLDER
    target.mkdir()
    for name in sam_weights.FILES:
        shutil.copyfile(source / name, target / name)


def draw_icons(work: Path) -> None:
    image = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(HERE.parent / "assets/icons/app.svg")).render(painter)
    image.save(str(work / "toothstudio.png"))
    for suffix in ("ico", "icns"):
        Image.open(work / "toothstudio.png").save(work / f"toothstudio.{suffix}")


def finish_for_linux(app: Path, work: Path) -> None:
    """Symbol tables come to 400 MB. Stripping breaks the libraries that wheels carry in `.libs` folders."""
    files = (path for path in app.rglob("*.so*") if not path.is_symlink() and path.parent.suffix != ".libs")
    libraries = [path for path in files if re.search(r"\.so[.\d]*$", path.name)]
    subprocess.run(["strip", "--strip-unneeded", *libraries], check=True)
    shutil.copy(work / "toothstudio.png", app)
    shutil.copy(HERE / "add-to-menu.sh", app)


def main(output: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    unpack_wheel(work / "site")
    add_sam(work / "site")
    draw_icons(work)
    places = ["--distpath", str(output), "--workpath", str(work)]
    PyInstaller.__main__.run([str(HERE / "toothstudio.spec"), "--noconfirm", *places, "--", str(work)])
    app = output / "ToothStudio"
    shutil.copy(work / "THIRD-PARTY-NOTICES.txt", app)
    if sys.platform == "linux":
        finish_for_linux(app, work)
    size = sum(path.lstat().st_size for path in app.rglob("*") if not path.is_dir())
    print(f"Built {app}: {size / 1e9:.2f} GB.")
    if size > MOST_BYTES and not any(app.glob("_internal/torch/lib/*torch_cuda*")):
        sys.exit(f"That is above the limit of {MOST_BYTES / 1e9:g} GB for a CPU build.")


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except ToothStudioError as error:
        sys.exit(str(error))
