"""Which weights a network uses: those in a folder that the user chose, or else the bundled ones."""

import hashlib
import shutil
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from safetensors import SafetensorError, safe_open

from toothstudio.errors import InputError
from toothstudio.resources import bundled_models

Model = Literal["tooth-detector", "tooth-delineator", "palate-matcher", "palate-prior"]
MODELS: tuple[Model, ...] = get_args(Model)


def model_path(name: str, folder: Path | None = None) -> Path:
    file = f"{name}.safetensors"
    return folder / file if folder and (folder / file).is_file() else bundled_models() / file


def model_hash(name: str, folder: Path | None = None) -> str:
    return hashlib.sha256(model_path(name, folder).read_bytes()).hexdigest()


def models_in(folder: Path | None) -> list[Model]:
    return [name for name in MODELS if model_path(name, folder) != model_path(name)]


def checked_models(choice: str | PathLike[str] | None) -> Path | None:
    """A chosen folder that has gone is refused: the bundled weights must not pass for the user's."""
    folder = None if choice is None else Path(choice).absolute()
    if folder is None or folder.resolve() == bundled_models().resolve():
        return None
    if not models_in(folder):
        raise InputError(
            f"There is no trained model in {choice}. Choose the folder that 'toothstudio train' wrote, "
            "or go back to the bundled models."
        )
    for name in models_in(folder):
        check_weights(name, model_path(name, folder))
    return folder


def check_weights(name: str, path: Path) -> None:
    try:
        fits = _shapes(path) == _shapes(model_path(name))
    except (SafetensorError, OSError):
        fits = False
    if not fits:
        raise InputError(f"{path} is missing or damaged, or is not ToothStudio's {name}.")


def keep_weights(names: Iterable[str], folder: Path | None, destination: Path) -> None:
    """A case keeps a copy of the user's own weights, so that later work on it uses the same."""
    for name in set(names).intersection(models_in(folder)):
        shutil.copyfile(source := model_path(name, folder), destination / source.name)


def _shapes(path: Path) -> dict[str, list[int]]:
    with safe_open(path, "numpy") as file:
        names = set(file.keys()) - {"codes"}  # The prior has a code for each shape that it learned from.
        return {name: file.get_slice(name).get_shape() for name in names}
