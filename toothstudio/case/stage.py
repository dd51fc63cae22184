"""What a stage is, and what it is handed when it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toothstudio.case.folder import STAGES_FOLDER, Case
from toothstudio.geometry.mesh import Mesh
from toothstudio.progress import Report

Findings = dict[str, Any]
"""What a stage has to say about its result, as JSON values. Kept in `case.json`."""


@dataclass(frozen=True)
class Stage:
    """A function from files in the case to files in the case, run in a worker process.

    It is named, as "module:function", so that its libraries load only in that worker. It is called
    as `function(context, **settings, **sources)` and returns its `Findings`.
    """

    name: str
    title: str
    function: str
    seconds: float
    """A typical duration, to share out the progress bar."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values. They are recorded, and a change runs the stage again."""
    sources: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that are never recorded, such as the input's path, which may name the patient."""
    models: Mapping[str, str] = field(default_factory=dict)
    """Each model's name and hash."""
    version: int = 1
    """Raised when the same inputs would give a different output."""
    worker: str = ""
    """Stages of one name here share a process and load their libraries once. Others get their own."""


@dataclass(frozen=True)
class StageContext:
    """Earlier stages' output is read from `case`. What is written to `draft` joins it on success."""

    case: Case
    stage: str
    draft: Path
    """Stands for the top of the case folder."""
    report: Report
    show: Callable[[str, Mesh], None]
    """Hands the user a finished mesh while the stage goes on."""

    @property
    def output(self) -> Path:
        """The draft of this stage's own folder, which later stages find at `case.stage_folder(name)`."""
        folder = self.draft / STAGES_FOLDER / self.stage
        folder.mkdir(parents=True, exist_ok=True)
        return folder
