"""Files that ship with the app."""

from importlib.resources import files
from pathlib import Path


def asset_path(name: str) -> Path:
    return Path(str(files("toothstudio.assets") / name))


def bundled_models() -> Path:
    return Path(str(files("toothstudio.models")))
