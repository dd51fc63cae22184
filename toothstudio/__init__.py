"""ToothStudio: CBCT scans to numbered teeth, and videos of a cleft palate to meshes.

The names here are the public API. They load on first use, so that `toothstudio --help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toothstudio.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__" or not name.startswith("_"):
        api = import_module("toothstudio.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'toothstudio' has no attribute {name!r}")


def __dir__() -> list[str]:
    return import_module("toothstudio.api").__all__
