"""All that the window shows. Views watch it; `Session` and the user's clicks change it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Literal

from toothstudio.case.folder import Case
from toothstudio.case.record import Plane, Point
from toothstudio.progress import Progress

from .notation import Jaw, Notation, short_name
from .observable import Value

if TYPE_CHECKING:  # These load VTK and SciPy, which the start page does without.
    import numpy as np

    from toothstudio.palate.review import MarkedFrame
    from toothstudio.teeth.movement import Movements
    from toothstudio.teeth.slicing import ScanImage

    from .scene import Scene, Surface
    from .shading import Request, Shading
    from .sources import ScanSource, VideoSource

Workflow = Literal["teeth", "palate", "mesh"]
Content = Literal["case", "scan", "video", "mesh"]
Method = Literal["clicks", "outline"]
SliceField = Literal["axis", "tooth", "arches", "scan"]
Beside = Literal["panorama", "voxels"]
Ball = tuple[float, float, float, float]
Corners = tuple[Point, Point]


def as_point(values: Iterable[float]) -> Point:
    x, y, z = map(float, values)
    return x, y, z


class Step(Enum):
    SCAN = "Scan"
    VIDEO = "Video"
    TEETH = "Check the teeth"
    SURFACE = "Check the surface"
    SIZE = "Set the size"
    CORRECT = "Correct"
    FUSE = "Scanned crowns"
    MEASURE = "Measure"
    CURVATURE = "Curvature"
    COMPARE = "Compare"
    MOVEMENT = "Movement"
    CROP = "Crop"
    PLATE = "Plate"
    EXPORT = "Export"


IN_MILLIMETRES = (Step.MEASURE, Step.CURVATURE, Step.COMPARE)
STEPS: dict[Workflow, tuple[Step, ...]] = {
    "teeth": (
        Step.SCAN,
        Step.TEETH,
        Step.CORRECT,
        Step.FUSE,
        *IN_MILLIMETRES,
        Step.MOVEMENT,
        Step.CROP,
        Step.EXPORT,
    ),
    "palate": (Step.VIDEO, Step.SURFACE, Step.SIZE, *IN_MILLIMETRES, Step.CROP, Step.PLATE, Step.EXPORT),
    "mesh": (Step.SURFACE, *IN_MILLIMETRES, Step.CROP, Step.PLATE, Step.EXPORT),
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
    corrections: tuple[tuple[int, float, float, int], ...] = ()
    """Clicks on any frame: its index, x, y, and 1 for palate or 0 for not."""

    @property
    def complete(self) -> bool:
        return len(self.points) >= (3 if self.method == "outline" else 1)


@dataclass(frozen=True, eq=False)
class Filming:
    """How a palate was seen: line segments that draw the cameras, and the tracked points."""

    cameras: np.ndarray
    points: np.ndarray


@dataclass(frozen=True, eq=False)
class Intraoral:
    """An intra-oral scan beside the teeth. Without `errors`, it is still to be placed."""

    scene: Scene
    errors: Shading | None = None


class State:
    def __init__(self) -> None:
        self.step: Value[Step | None] = Value(None)
        self.workflow: Value[Workflow | None] = Value(None)
        self.source: Value[ScanSource | VideoSource | None] = Value(None)
        """The scan or video that was just opened. It may name the patient, and is never saved."""
        self.series: Value[int | None] = Value(None)
        self.marks = Value(Marks())
        self.keyframe: Value[MarkedFrame | None] = Value(None)
        """The one that is shown instead of the video's first frame."""
        self.scene: Value[Scene | None] = Value(None)
        self.scan: Value[ScanImage | None] = Value(None)
        self.progress: Value[Progress | None] = Value(None)
        """Set while a scan or video is being processed."""
        self.notice: Value[Notice | None] = Value(None)
        self.activities: Value[dict[str, str]] = Value({})
        """What each lane of background work is doing, in the user's words."""

        self.selected: Value[str | None] = Value(None)
        self.only_jaw: Value[Jaw | None] = Value(None)
        self.hidden: Value[frozenset[str]] = Value(frozenset())
        self.notation: Value[Notation] = Value("FDI")
        self.beside: Value[Beside | None] = Value(None)
        self.section: Value[Plane | None] = Value(None)
        self.extras: Value[dict[str, Surface]] = Value({})
        """Drawn with the document's surfaces, but no part of it: a plate, or a preview."""
        self.filming: Value[Filming | None] = Value(None)
        self.intraoral: Value[Intraoral | None] = Value(None)
        self.picked_on_scan: Value[tuple[Point, ...]] = Value(())
        self.movement: Value[Movements | None] = Value(None)
        self.cursor: Value[Point] = Value((0.0, 0.0, 0.0))
        """Where the three slices cross."""
        self.grey_window: Value[tuple[float, float]] = Value((0.0, 1.0))
        """Level and width, in the scan's grey values."""
        self.slice_field: Value[SliceField] = Value("arches")

        self.request: Value[Request | None] = Value(None)
        self.shading: Value[Shading | None] = Value(None)
        """The answer to `request`. Without one, surfaces have their natural colours."""
        self.box: Value[Corners | None] = Value(None)
        self.search_box: Value[Corners | None] = Value(None)
        """The part of the scan in which to look for teeth."""
        self.picked: Value[tuple[Point, ...]] = Value(())
        """The points that the current tool has collected."""
        self.balls: Value[tuple[Ball, ...]] = Value(())
        """The trail of the current brush."""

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

    def called(self, name: str) -> str:
        return short_name(name, self.notation.get())

    def select(self, name: str | None) -> None:
        """Select a tooth and move the slices to it. A tooth that is not there selects nothing."""
        scene = self.scene.get()
        self.selected.set(name if scene and name in scene.surfaces else None)
        if scene and name and name in scene.surfaces:
            self.hidden.set(self.hidden.get() - {name})
            self.cursor.set(as_point(scene.centre_of(name)))

    def clear(self) -> None:
        for value in vars(self).values():
            if value not in (self.activities, self.notation):
                value.reset()
