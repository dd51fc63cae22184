"""What a wheel holds, and that it runs away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {
    "toothstudio": "toothstudio",
    "ui": "toothstudio/ui",
    "models": "toothstudio/models",
    "assets": "toothstudio/assets",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    site = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def test_the_wheel_holds_every_file_under_one_name(site):
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["toothstudio"]
    for name, installed in FOLDERS.items():
        for path in (ROOT / name).rglob("*.*"):
            assert (
                "__pycache__" in path.parts or (site / installed / path.relative_to(ROOT / name)).exists()
            ), path


def test_the_installed_copy_finds_its_own_demo(site, tmp_path):
    script = (
        "import toothstudio as t; print(t.demo_input('teeth')); t.import_scan(t.demo_input('teeth'), 'case')"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert Path(printed.strip()).is_relative_to(site)
    assert (tmp_path / "case/scan.nii.gz").exists()


def test_bundled_files_keep_to_their_size_limits():
    assert sum(path.stat().st_size for path in (ROOT / "assets/demo").iterdir()) < 8e6
    weights = list((ROOT / "models").glob("*.safetensors"))
    assert weights
    assert all(path.stat().st_size <= 12e6 and path.with_suffix(".md").exists() for path in weights)
