"""The last part of `build.py --package`: one file that a user downloads."""

import os
import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from toothstudio.case.atomic import remove

HERE = Path(__file__).resolve().parent


def installer(output: Path, work: Path, name: str) -> None:
    compiler = shutil.which("iscc") or Path(os.environ["PROGRAMFILES(X86)"], "Inno Setup 6/ISCC.exe")
    values = {
        "App": output / "ToothStudio",
        "Icon": work / "toothstudio.ico",
        "Version": version("toothstudio"),
        "Spanning": "no" if name.endswith("-cpu") else "yes",  # CUDA is too large for one file.
    }
    defines = [f"/D{key}={value}" for key, value in values.items()]
    subprocess.run([compiler, "/Q", f"/O{output}", f"/F{name}", *defines, HERE / "installer.iss"], check=True)


def disk_image(output: Path, work: Path, name: str) -> None:
    contents = work / "disk image"
    remove(contents)
    subprocess.run(["ditto", output / "ToothStudio.app", contents / "ToothStudio.app"], check=True)
    shutil.copy(work / "THIRD-PARTY-NOTICES.txt", contents)
    (contents / "Applications").symlink_to("/Applications")
    create = ["hdiutil", "create", "-ov", "-format", "ULFO", "-volname", "ToothStudio"]
    subprocess.run([*create, "-srcfolder", contents, output / f"{name}.dmg"], check=True)


def archive(output: Path, work: Path, name: str) -> None:
    shutil.make_archive(str(output / name), "gztar", output, "ToothStudio")


if __name__ == "__main__":
    output, work, torch_build = sys.argv[1:]
    system, wrap = {"win32": ("Windows", installer), "darwin": ("macOS", disk_image)}.get(
        sys.platform, ("Linux", archive)
    )
    wrap(
        Path(output),
        Path(work),
        f"ToothStudio-{version('toothstudio')}-{system}-{platform.machine()}-{torch_build}",
    )
