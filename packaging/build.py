"""Build the app that needs no Python and no network. Needs only Python 3.11, and the internet once."""

import argparse
import os
import runpy
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TORCH_INDEX = "https://download.pytorch.org/whl"


def with_torch(python: Path, build: str, work: Path) -> dict[str, str]:
    """An environment in which torch is this build of the installed release.

    pip's own choice is CUDA on Linux and the CPU on Windows. Another goes beside it, and not over it.
    """
    ask = "import torch; print(torch.__version__.partition('+')[0], torch.version.cuda or '')"
    release, *cuda = subprocess.check_output([python, "-c", ask], text=True).split()
    if build == (f"cu{cuda[0].replace('.', '')}" if cuda else "cpu"):
        return dict(os.environ)
    folder = work / f"torch-{release}-{build}"
    if not folder.exists():
        wanted = [f"torch=={release}+{build}", "--index-url", f"{TORCH_INDEX}/{build}"]
        subprocess.run([python, "-m", "pip", "install", "--no-deps", "--target", folder, *wanted], check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=HERE.parent / "dist", help="default: dist")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build/bundle", help="for interim files")
    parser.add_argument(
        "--python", type=Path, help="one that has the project installed; default: set up .venv"
    )
    parser.add_argument("--torch", default="cpu", help="cpu, or on Windows a CUDA build such as cu126")
    parser.add_argument("--package", action="store_true", help="also an installer, disk image or archive")
    options = parser.parse_args()
    if options.torch != "cpu" and sys.platform != "win32":
        parser.error("the CUDA recipe is for Windows")
    try:
        python = options.python or runpy.run_path(str(HERE.parent / "run.py"))["set_up"]("binutils")
        output, work = options.output.absolute(), options.work.absolute()
        environment = with_torch(python, options.torch, work)
        subprocess.run([python, HERE / "freeze.py", output, work], env=environment, check=True)
        if options.package:
            subprocess.run([python, HERE / "wrap.py", output, work, options.torch], check=True)
    except subprocess.CalledProcessError:
        sys.exit("The build failed; the lines above say why.")


if __name__ == "__main__":
    main()
