"""What is remembered between sittings: where new cases go, which were opened last, and the models."""

import re
from itertools import count
from pathlib import Path
from typing import get_args

import platformdirs
from PySide6.QtCore import QSettings

from .notation import Notation

_MOST_RECENT = 6


class Preferences:
    def __init__(self, file: Path | None = None, documents: Path | None = None) -> None:
        file = file or platformdirs.user_config_path("ToothStudio", appauthor=False) / "window.ini"
        self._settings = QSettings(str(file), QSettings.Format.IniFormat)
        self._default_home = (documents or platformdirs.user_documents_path()) / "ToothStudio"

    @property
    def home(self) -> Path:
        """The folder that holds new cases."""
        return Path(str(self._settings.value("home", str(self._default_home))))

    @home.setter
    def home(self, folder: Path) -> None:
        self._settings.setValue("home", str(folder))

    @property
    def trained_models(self) -> Path | None:
        name = str(self._settings.value("trained-models", ""))
        return Path(name) if name else None

    @trained_models.setter
    def trained_models(self, folder: Path | None) -> None:
        self._settings.setValue("trained-models", str(folder or ""))

    @property
    def sam_folder(self) -> Path | None:
        """A copy of SAM 2.1, for computers that cannot download it. One that has gone is passed over."""
        name = str(self._settings.value("model", ""))
        return Path(name) if name and Path(name).is_dir() else None

    @sam_folder.setter
    def sam_folder(self, folder: Path) -> None:
        self._settings.setValue("model", str(folder))

    @property
    def notation(self) -> Notation:
        saved = self._settings.value("notation")
        return next((name for name in get_args(Notation) if name == saved), "FDI")

    @notation.setter
    def notation(self, name: Notation) -> None:
        self._settings.setValue("notation", name)

    @property
    def recent(self) -> list[Path]:
        return [Path(line) for line in str(self._settings.value("recent", "")).splitlines()]

    def remember(self, case_folder: Path) -> None:
        folders = list(dict.fromkeys([case_folder.absolute(), *self.recent]))[:_MOST_RECENT]
        self._settings.setValue("recent", "\n".join(map(str, folders)))

    def demo_folder(self, kind: str) -> Path:
        return self._default_home / f"Demo {kind}"

    def unused_label(self) -> str:
        """A number, since a source's name or today's date could identify the patient."""
        return next(label for n in count(1) if not (self.home / (label := f"Case {n}")).exists())

    def unused_folder(self, label: str) -> Path:
        """A new folder for each case, so that two patients with one label are never mixed."""
        name = re.sub(r"[^\w\- ]+", " ", label).strip()[:60].strip() or "Case"
        name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)$", r"Case \1", name)  # Devices, on Windows.
        candidates = (self.home / (name if n == 1 else f"{name} ({n})") for n in count(1))
        return next(folder for folder in candidates if not folder.exists())
