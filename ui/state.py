"""All that the window shows. Views watch it; `Session` and the user's clicks change it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Literal

from toothstudio.case.folder import Case
from toothstudio.case.record import Point
from toothstudio.progress import Progress

from .observable import Value

if TYPE_CHECKING:  # These load VTK and SciPy, which the start page does without.
    from .scene import Scene
    from .shading import Request, Shading
    from .slicing import ScanImage
    from .sources import ScanSource, VideoSource

Workflow = Literal["teeth", "palate", "mesh"]
Content = Literal["case", "scan", "video", "mesh"]
Method = Literal["clicks", "outline"]
SliceField = Literal["tooth", "arches", "scan"]
Jaw = Literal["upper", "lower"]


def as_point(values: Iterable[float]) -> Point:
    x, y, z = map(float, values)
    return x, y, z


class Step(Enum):
    SCAN = "Scan"
    VIDEO = "Video"
    TEETH = "Check the teeth"
    SURFACE = "Check the surface"
    SIZE = "Set the size"
    CURVATURE = "Curvature"
    COMPARE = "Compare"
    CROP = "Crop"
    EXPORT = "Export"


_FINISHING = (Step.CURVATURE, Step.COMPARE, Step.CROP, Step.EXPORT)
STEPS: dict[Workflow, tuple[Step, ...]] = {
    "teeth": (Step.SCAN, Step.TEETH, *_FINISHING),
    "palate": (Step.VIDEO, Step.SURFACE, Step.SIZE, *_FINISHING),
    "mesh": (Step.SURFACE, *_FINISHING),
}


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Literal["problem", "good", "plain"] = "problem"


@dataclass(frozen=True)
class Marks:
    """Where the palate is, in pixels of the video's first usable frame."""

    method: Method = "clicks"
    points: tuple[tuple[float, float], ...] = ()

    @property
    def complete(self) -> bool:
        return len(self.points) >= (3 if self.method == "outline" else 1)


class State:
    def __init__(self) -> None:
        self.step: Value[Step | None] = Value(None)
        self.workflow: Value[Workflow | None] = Value(None)
        self.source: Value[ScanSource | VideoSource | None] = Value(None)
        """The scan or video that was just opened. It may name the patient, and is never saved."""
        self.series: Value[int | None] = Value(None)
        self.marks = Value(Marks())
        self.scene: Value[Scene | None] = Value(None)
        self.scan: Value[ScanImage | None] = Value(None)
        self.progress: Value[Progress | None] = Value(None)
        """Set while a scan or video is being processed."""
        self.notice: Value[Notice | None] = Value(None)
        self.activities: Value[dict[str, str]] = Value({})
        """What each lane of background work is doing, in the user's words."""

        self.selected: Value[str | None] = Value(None)
        self.only_jaw: Value[Jaw | None] = Value(None)
        self.cursor: Value[Point] = Value((0.0, 0.0, 0.0))
        """Where the three slices cross."""
        self.grey_window: Value[tuple[float, float]] = Value((0.0, 1.0))
        """Level and width, in the scan's grey values."""
        self.slice_field: Value[SliceField] = Value("arches")

        self.request: Value[Request | None] = Value(None)
        self.shading: Value[Shading | None] = Value(None)
        """The answer to `request`. Without one, surfaces have their natural colours."""
        self.box: Value[tuple[Point, Point] | None] = Value(None)
        self.picked: Value[tuple[Point, ...]] = Value(())
        """The ends of the lengths being measured, two for each."""

    @property
    def case(self) -> Case | None:
        scene = self.scene.get()
        return scene.document.case if scene else None

    @property
    def has_surfaces(self) -> bool:
        scene = self.scene.get()
        return bool(scene and scene.surfaces)

    @property
    def previewing(self) -> bool:
        """Whether the surfaces are those of a job that has not ended."""
        scene = self.scene.get()
        return bool(scene and scene.is_preview)

    @property
    def changing(self) -> bool:
        """Whether the case is being read or written, so that no other change may start."""
        return "case" in self.activities.get()

    def select(self, name: str | None) -> None:
        """Select a tooth and move the slices to it. A tooth that is not there selects nothing."""
        scene = self.scene.get()
        surface = scene.surfaces.get(name or "") if scene else None
        self.selected.set(surface.name if surface else None)
        if surface:
            self.cursor.set(as_point(surface.centre))

    def clear(self) -> None:
        for value in vars(self).values():
            if value is not self.activities:
                value.reset()
