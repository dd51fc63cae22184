"""Finding SAM 2.1's weights. The network is used only if they are not yet on this computer."""

import hashlib
from pathlib import Path

from toothstudio.errors import InputError

REPOSITORY = "facebook/sam2.1-hiera-tiny"
_WEIGHTS = "model.safetensors"
_FILES = ("config.json", _WEIGHTS)
_COMMIT = "de431c4043854a71d8101e17995dfe596bf101a5"
_HUB_DIGEST = "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"


def weights_digest(folder: Path | None) -> str:
    """The SHA-256 of the weights in a chosen folder, or else of the published ones."""
    if folder is None:
        return _HUB_DIGEST
    if not all((folder / name).is_file() for name in _FILES):
        raise InputError(
            f"{folder} does not hold SAM 2.1. It needs {' and '.join(_FILES)} from {REPOSITORY}."
        )
    with (folder / _WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def published_weights() -> Path:
    """The folder in the user's cache, after a download if this is the first use."""
    from huggingface_hub import hf_hub_download

    try:
        # Asked for a commit that it has cached, the client makes no request.
        paths = [hf_hub_download(REPOSITORY, name, revision=_COMMIT, token=False) for name in _FILES]
    except Exception as error:  # The hub's client passes on its HTTP library's errors as they are.
        raise InputError(
            "The model that finds the palate (SAM 2.1, 150 MB) is not on this computer and could not be "
            "downloaded. Connect to the internet once, or choose a folder that holds "
            f"{' and '.join(_FILES)} from {REPOSITORY}, or draw the palate's outline instead of clicking."
        ) from error
    folder = Path(paths[0]).parent
    if weights_digest(folder) != _HUB_DIGEST:
        raise InputError(
            f"The copy of SAM 2.1 in {folder} is damaged. "
            "Delete that folder to fetch it again, or draw the palate's outline instead of clicking."
        )
    return folder
