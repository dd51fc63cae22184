"""What `case.json` holds."""

from datetime import date
from typing import Any, Literal

from msgspec import Struct

FORMAT = 1

Kind = Literal["teeth", "palate"]
Point = tuple[float, float, float]


class Edit(Struct, frozen=True, kw_only=True, tag_field="edit"):
    """A user's change. Its coordinates are those of the stage output whose key is `basis`."""

    basis: str


class Crop(Edit, frozen=True, tag="crop"):
    """Keeps what lies inside a box."""

    lower: Point
    upper: Point


class Length(Struct, frozen=True):
    """A distance that was measured on the patient, between two points of the mesh."""

    start: Point
    end: Point
    mm: float


class Scale(Edit, frozen=True, tag="scale"):
    """Gives a palate its size. `uncertainty` is relative: 0.02 is 2 %."""

    mm_per_unit: float
    uncertainty: float
    method: Literal["lengths", "scan", "marker"]
    lengths: tuple[Length, ...] = ()


class ConfirmOrientation(Edit, frozen=True, tag="confirm-orientation"):
    """The user has checked left and right in a scan whose file did not state them."""


AnyEdit = Crop | Scale | ConfirmOrientation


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
    published: str = ""
    """Digest of the stages and edits that the current meshes were made from."""
    captured: date | None = None
    """The day on which a palate was filmed, if its video says."""
