"""What a run is asked for, and what each model must supply to be trained."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from toothstudio.progress import Report
from toothstudio.training.loop import Losses

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Plan:
    """`train_model` explains the fields."""

    model: str
    folder: Path
    work: Path
    cache: Path
    data: list[Path]
    simulated: float
    start: Path | None
    steps: int | None
    minutes: float | None
    patient: str | None
    credit: str
    curvature: bool


@dataclass(frozen=True)
class Sample:
    """One of the user's scans or videos, prepared."""

    name: str
    key: str
    """A digest of the scan, and after a hyphen one of any labels."""
    file: Path
    source: Any
    for_testing: bool = False
    tooth_volumes: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    gather: Callable[[Plan, Report], tuple[list[Sample], int]]
    """Also gives the count of what was passed over."""
    lesson: Callable[[Plan, list[Sample], int], tuple[nn.Module, Losses]]
    """The network at its start, and its losses on these samples, for a run of about so many steps."""
    score: Callable[[Plan, list[Sample], Path, Report], Figures]
    """Of the models in a folder. Without samples, on simulated ones that are never trained on."""
    headline: str
    lower_is_better: bool
    steps: int
    """From scratch, as the bundled weights had."""
    steps_a_minute: float
    """On two cores."""
    fine_tuning_rate: float
    simulation: str
    """For the card, with its credit."""
