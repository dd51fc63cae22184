"""The ways to colour a surface. A request is answered in the background with values and their legend."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from toothstudio.geometry.carving import depth_in_balls
from toothstudio.geometry.colouring import CURVATURE_LIMITS, ERROR_LIMIT_MM, value_colours
from toothstudio.geometry.curvature import CurvatureKind, curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.origin import FILLED_IN, SCANNED, SEEN
from toothstudio.geometry.pieces import merge_meshes, with_faces
from toothstudio.geometry.surface import with_attributes_of
from toothstudio.io.meshes import Unit
from toothstudio.jobs.compare import Comparison, compare_meshes

from .scene import Scene
from .state import Ball

Check = Callable[[], None]
CURVATURE_NAMES: dict[CurvatureKind, str] = {
    "mean": "Mean",
    "gaussian": "Gaussian",
    "maximum": "Maximum",
    "minimum": "Minimum",
}
FIGURES = {"mean_mm": "Mean", "rms_mm": "RMS", "p95_mm": "95th percentile", "max_mm": "Largest"}
_DIVERGING = value_colours(np.linspace(-1, 1, 255), 1.0)
_DOUBTFUL, _FAIR, _SURE = (226, 110, 40), (240, 225, 170), (60, 150, 200)
_RISING = np.concatenate([np.linspace(_DOUBTFUL, _FAIR, 64), np.linspace(_FAIR, _SURE, 64)])
_WITHIN = (110, 190, 120)


@dataclass(frozen=True, eq=False)
class Legend:
    """`colours` run evenly from `lowest` to `highest`, and `ticks` are spread evenly beneath them."""

    title: str
    colours: np.ndarray
    lowest: float
    highest: float
    ticks: tuple[str, ...]
    grey_means: str = ""
    categories: bool = False
    unit: str = ""
    """With one, the value under the pointer is shown."""


@dataclass(frozen=True, eq=False)
class Shading:
    values: dict[str, np.ndarray]
    """A value for each vertex, by surface. Surfaces that are left out are drawn in grey."""
    legend: Legend
    comparison: Comparison | None = None


def error_legend(
    limit: float, tolerance: float = 0.0, signed: bool = True, title: str = "Distance from the reference, mm"
) -> Legend:
    """Distances within the tolerance are green."""
    values = np.linspace(-limit * signed, limit, 256)
    colours = value_colours(values, limit)
    colours[np.abs(values) <= tolerance - 1e-9] = _WITHIN
    ticks = (
        (f"−{limit:g} inside", "0", f"outside +{limit:g}")
        if signed
        else ("0", f"{limit / 2:g}", f"{limit:g}")
    )
    return Legend(title, colours, values[0], limit, ticks, "not compared", unit="mm")


def rising_legend(title: str, lowest: float, highest: float, grey_means: str = "") -> Legend:
    """For a length in mm, from orange to blue."""
    ticks = tuple(f"{value:g}" for value in np.linspace(lowest, highest, 3))
    return Legend(title, _RISING, lowest, highest, ticks, grey_means, unit="mm")


@dataclass(frozen=True)
class AttributeRequest:
    name: Literal["confidence", "origin", "ridge"]
    title = "Colouring"

    def answer(self, scene: Scene, check: Check) -> Shading:
        values = {
            name: surface.mesh.attributes.get(self.name, np.full(len(surface.mesh.vertices), SEEN))
            for name, surface in scene.surfaces.items()
        }
        title = "Where the surface came from"
        if self.name == "origin" and scene.teeth:
            ticks = ("intra-oral scan", "CBCT")
            legend = Legend(
                title, np.array([_SURE, _FAIR]), SCANNED - 0.5, SEEN + 0.5, ticks, categories=True
            )
        elif self.name == "origin":
            ticks = ("seen", "filled in")
            legend = Legend(
                title, np.array([_SURE, _DOUBTFUL]), SEEN - 0.5, FILLED_IN + 0.5, ticks, categories=True
            )
        elif self.name == "ridge":
            legend = Legend(
                "Gum ridges", np.array([_FAIR, _SURE]), -0.5, 1.5, ("other", "ridge"), categories=True
            )
        else:
            legend = Legend("Confidence", _RISING, 0, 1, ("low", "high"))
        return Shading(values, legend)


@dataclass(frozen=True)
class CurvatureRequest:
    kind: CurvatureKind
    scale_mm: float
    title = "Measuring curvature"

    def answer(self, scene: Scene, check: Check) -> Shading:
        def measured(mesh: Mesh) -> Mesh:
            check()
            return mesh.with_attributes(curvature=curvature(mesh, self.kind, self.scale_mm))

        values = {
            name: mesh.attributes["curvature"] for name, mesh in scene.document.meshes(measured).items()
        }
        limit = CURVATURE_LIMITS[self.kind]
        unit, low, high = (
            ("1/mm²", "saddle", "dome or pit") if self.kind == "gaussian" else ("1/mm", "concave", "convex")
        )
        title = f"{CURVATURE_NAMES[self.kind]} curvature at {self.scale_mm:g} mm, in {unit}"
        ticks = (f"−{limit:g} {low}", "0", f"{high} +{limit:g}")
        grey_means = "open edge" if any(np.isnan(part).any() for part in values.values()) else ""
        return Shading(values, Legend(title, _DIVERGING, -limit, limit, ticks, grey_means, unit=unit[1:]))


@dataclass(frozen=True)
class ErrorRequest:
    reference: Path
    unit: Unit | None
    align: bool
    only: str | None
    whole: bool = False
    """Whether the figures are for the surface before it was cropped."""
    region: tuple[Ball, ...] = ()
    """The painted part that decides the alignment. Without one, the uncropped surface does."""
    title = "Comparing"

    def answer(self, scene: Scene, check: Check) -> Shading:
        meshes = {name: s.mesh for name, s in scene.surfaces.items() if self.only in (None, name)}
        shown = merge_meshes(meshes.values())
        uncropped = None
        if scene.is_cropped:
            uncropped = merge_meshes(
                m for name, m in scene.document.uncropped().items() if self.only in (None, name)
            )
        anchor = uncropped
        if self.region:
            painted = depth_in_balls(shown.vertices, np.array(self.region)) > 0
            anchor = with_faces(shown, shown.faces[painted[shown.faces].all(1)])
        options: dict[str, Any] = {"align": self.align, "align_on": anchor, "unit": self.unit}
        found = compare_meshes(uncropped if uncropped and self.whole else shown, self.reference, **options)
        signed = found.signed_mm
        if found.mesh is not shown:
            signed = with_attributes_of(shown, found.mesh.with_attributes(signed=signed)).attributes["signed"]
        ends = np.cumsum([len(mesh.vertices) for mesh in meshes.values()])
        return Shading(
            dict(zip(meshes, np.split(signed, ends[:-1]), strict=True)), error_legend(ERROR_LIMIT_MM), found
        )


@dataclass(frozen=True, eq=False)
class ReadyRequest:
    """Colours that a step has worked out for itself."""

    shading: Shading
    title = "Colouring"

    def answer(self, scene: Scene, check: Check) -> Shading:
        return self.shading


Request = AttributeRequest | CurvatureRequest | ErrorRequest | ReadyRequest
