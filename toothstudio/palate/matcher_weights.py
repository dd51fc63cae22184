"""Which weights LoFTR uses: the bundled ones, published ones from the hub, or a file."""

import hashlib
from os import PathLike
from pathlib import Path

from toothstudio.errors import InputError
from toothstudio.weights import model_path

NAME = "palate-matcher"
REPOSITORY = "kornia/loftr"
PUBLISHED = {
    "outdoor": "loftr_outdoor.ckpt",
    "indoor": "loftr_indoor.ckpt",
    "indoor_new": "loftr_indoor_ds_new.ckpt",
}


def find_weights(choice: str | PathLike[str] | None, models: Path | None = None) -> tuple[Path, str]:
    """The file and its SHA-256. `choice` is a name in `PUBLISHED`, a file, or None for our own."""
    if choice is None:
        path = model_path(NAME, models)
    else:
        path = _downloaded(PUBLISHED[str(choice)]) if choice in PUBLISHED else Path(choice).absolute()
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. Choose LoFTR's weights, or one of: {', '.join(PUBLISHED)}."
        )
    with path.open("rb") as file:
        return path, hashlib.file_digest(file, "sha256").hexdigest()


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, name, token=False))
    except Exception as error:  # The hub's client passes on its HTTP library's errors as they are.
        raise InputError(
            f"LoFTR's published weights could not be downloaded. Connect to the internet once, or choose a "
            f"copy of {name} from {REPOSITORY}, or use the bundled model."
        ) from error
