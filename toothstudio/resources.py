"""Files that ship with the app."""

import hashlib
from importlib.resources import files
from pathlib import Path


def asset_path(name: str) -> Path:
    return Path(str(files("toothstudio.assets") / name))


def model_path(name: str) -> Path:
    return Path(str(files("toothstudio.models") / f"{name}.safetensors"))


def model_hash(name: str) -> str:
    return hashlib.sha256(model_path(name).read_bytes()).hexdigest()
