"""Finding SAM 2.1's weights. The network is used only if they are not yet on this computer."""

import hashlib
from pathlib import Path

from toothstudio.errors import InputError
from toothstudio.resources import bundled_models

REPOSITORY = "facebook/sam2.1-hiera-tiny"
BUNDLED_FOLDER = "sam2.1-hiera-tiny"
"""Among the models of a packaged app."""
_WEIGHTS = "model.safetensors"
FILES = ("config.json", _WEIGHTS)
_COMMIT = "de431c4043854a71d8101e17995dfe596bf101a5"
_HUB_DIGEST = "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"


def weights_digest(folder: Path | None) -> str:
    """The SHA-256 of the weights in a chosen folder, or else of the published ones."""
    if folder is None:
        return _HUB_DIGEST
    if not all((folder / name).is_file() for name in FILES):
        raise InputError(f"{folder} does not hold SAM 2.1. It needs {' and '.join(FILES)} from {REPOSITORY}.")
    with (folder / _WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def packaged_weights() -> Path | None:
    folder = bundled_models() / BUNDLED_FOLDER
    return folder if folder.is_dir() else None


def local_weights() -> Path | None:
    """The packaged app's folder, or else the one in the user's cache. Never uses the network."""
    if folder := packaged_weights():
        return _verified(folder, "Install ToothStudio again")
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(REPOSITORY, name, revision=_COMMIT) for name in FILES]
    return _verified(Path(str(paths[0])).parent) if all(isinstance(path, str) for path in paths) else None


def published_weights() -> Path:
    """The folder on this computer, after a download if there is none yet."""
    if folder := local_weights():
        return folder
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(REPOSITORY, name, revision=_COMMIT, token=False) for name in FILES]
    except Exception as error:  # The hub's client passes on its HTTP library's errors as they are.
        raise InputError(
            "The model that finds the palate (SAM 2.1, 150 MB) is not on this computer and could not be "
            "downloaded. Connect to the internet once, or choose a folder that holds "
            f"{' and '.join(FILES)} from {REPOSITORY}, or draw the palate's outline instead of clicking."
        ) from error
    return _verified(Path(paths[0]).parent)


def _verified(folder: Path, remedy: str = "Delete that folder to fetch it again") -> Path:
    if weights_digest(folder) != _HUB_DIGEST:
        raise InputError(
            f"The copy of SAM 2.1 in {folder} is damaged. "
            f"{remedy}, or draw the palate's outline instead of clicking."
        )
    return folder
