"""What `case.json` holds."""

import hashlib
from datetime import date
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, json

FORMAT = 1

Kind = Literal["teeth", "palate"]
Point = tuple[float, float, float]
Finish = Literal["open", "cap", "base"]
EditFile = Annotated[str, Meta(pattern="^[0-9a-f]*$")]
"""The name of a mesh among the case's edits."""


class _Region(Struct, frozen=True, tag_field="region"):
    """What a crop keeps."""


class Box(_Region, frozen=True, tag="box"):
    lower: Point
    upper: Point


class Plane(_Region, frozen=True, tag="plane"):
    """Keeps the side that `normal` points away from."""

    point: Point
    normal: Point


class Lasso(_Region, frozen=True, tag="lasso"):
    """An outline as seen along `direction`. Keeps what lies inside it, or else what lies outside."""

    corners: tuple[Point, ...]
    direction: Point
    inside: bool = True


class Brush(_Region, frozen=True, tag="brush"):
    """Keeps what lies outside these balls, each given as x, y, z and radius."""

    balls: tuple[tuple[float, float, float, float], ...]


class Crowns(_Region, frozen=True, tag="crowns"):
    """Keeps each tooth's crown."""


class Ridges(_Region, frozen=True, tag="ridges"):
    """Keeps a palate's gum ridges."""


Region = Box | Plane | Lasso | Brush | Crowns | Ridges


class Edit(Struct, frozen=True, kw_only=True, tag_field="edit"):
    """A user's change. Its coordinates are those of the stage output whose key is `basis`."""

    title: ClassVar[str]
    basis: str


class Crop(Edit, frozen=True, tag="crop"):
    title: ClassVar[str] = "crop"
    region: Region
    finish: Finish


class Measure(Edit, frozen=True, tag="measure"):
    """The distance between two points, or the angle at the second of three."""

    title: ClassVar[str] = "measurement"
    points: tuple[Point, ...]


class Erase(Edit, frozen=True, tag="erase-measures"):
    """Takes away the measurements made so far."""

    title: ClassVar[str] = "clearing"


class PlateDesign(Edit, frozen=True, tag="plate"):
    """The fields of a plate's `Design`, whose points are on the palate at this size."""

    title: ClassVar[str] = "plate change"
    design: dict[str, Any]
    mm_per_unit: Annotated[float, Meta(gt=0)]


class Tooth(Struct, frozen=True):
    """What is known of one tooth. `label` is its FDI number, or from 101 up if it has none."""

    label: Annotated[int, Meta(ge=11, le=255)]
    centre: Point
    axis: Point
    """A unit vector from the root towards the bite."""
    crown_mm: float
    """The textbook height of such a tooth's crown."""
    volume_mm3: float
    number_confidence: float
    flags: tuple[str, ...]
    file: EditFile = ""
    """Only a corrected tooth has one."""


class Fused(Struct, frozen=True):
    """A form with a scanned crown, which lies over the CBCT-only form of the tooth with this centre."""

    tooth: Point
    cbct_mm3: float
    volume_mm3: float
    whole: EditFile
    file: EditFile
    """`whole`, less what would pass through a neighbour."""


class Renumber(Edit, frozen=True, tag="renumber"):
    """A tooth is known by its centre, which outlasts its number and a new run."""

    title: ClassVar[str] = "number"
    tooth: Point
    number: Annotated[int, Meta(ge=11, le=85)] | None


class Reshape(Edit, frozen=True, omit_defaults=True, tag="reshape"):
    """Puts other teeth, or none, in the place of those with these centres."""

    title: ClassVar[str] = "correction"
    removed: tuple[Point, ...]
    added: tuple[Tooth, ...]
    fused: tuple[Fused, ...] = ()


class Verdict(Struct, frozen=True):
    """What an intra-oral scan did to the tooth with this centre."""

    tooth: Point
    left_because: str
    """Empty if it was fused."""


class Fuse(Edit, frozen=True, tag="fuse"):
    """Gives teeth the crowns of an intra-oral scan."""

    title: ClassVar[str] = "fusion"
    fused: tuple[Fused, ...]
    """Also holds teeth that were fused earlier, if their neighbours now leave them other room."""
    jaw: str
    verdicts: tuple[Verdict, ...]
    transform: tuple[tuple[float, float, float, float], ...]
    """The rigid 4×4 map from the scan, in mm, to the CBCT."""
    mean_mm: float
    p95_mm: float
    """Of the distances between the fused teeth's scanned crowns and their CBCT-only forms."""
    error_map: EditFile


class Unfuse(Edit, frozen=True, tag="unfuse"):
    """Takes the teeth with these centres back to their CBCT-only forms."""

    title: ClassVar[str] = "return to the CBCT"
    teeth: tuple[Point, ...]
    fused: tuple[Fused, ...]
    """Neighbours that now have other room."""


class Length(Struct, frozen=True):
    """A distance that was measured on the patient, between two points of the mesh."""

    start: Point
    end: Point
    mm: float


class Scale(Edit, frozen=True, tag="scale"):
    """Gives a palate its size. `uncertainty` is relative: 0.02 is 2 %."""

    title: ClassVar[str] = "size"
    mm_per_unit: float
    uncertainty: float
    method: Literal["lengths", "scan", "marker"]
    lengths: tuple[Length, ...] = ()


class ConfirmOrientation(Edit, frozen=True, tag="confirm-orientation"):
    """The user has checked left and right in a scan whose file did not state them."""

    title: ClassVar[str] = "confirmation"


ToothEdit = Renumber | Reshape | Fuse | Unfuse
AnyEdit = Crop | Scale | ConfirmOrientation | Measure | Erase | PlateDesign | ToothEdit


class StageRecord(Struct, frozen=True):
    """A finished stage. `key` changes with its settings, its models and all that came before it."""

    key: str
    settings: dict[str, Any]
    models: dict[str, str]
    findings: dict[str, Any]


class CaseRecord(Struct):
    format: int
    label: str
    kind: Kind
    salt: str
    stages: dict[str, StageRecord] = {}
    edits: list[AnyEdit] = []
    undone: list[AnyEdit] = []
    """Edits that were taken back, the latest last. They can be redone until another is made."""
    undone_from: str = ""
    """Digest of the edits that they would follow."""
    labelled: str = ""
    """Digest of the teeth that the label volume was made from."""
    published: str = ""
    """Digest of the stages and edits that the current meshes were made from."""
    captured: date | None = None
    """The day on which a palate was filmed, if its video says."""


def digest(values: object) -> str:
    return hashlib.sha256(json.encode(values, order="sorted")).hexdigest()[:16]
