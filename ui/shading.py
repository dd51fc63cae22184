"""The ways to colour a surface. A request is answered in the background with values and their legend."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from toothstudio.geometry.colouring import CURVATURE_LIMITS, ERROR_LIMIT_MM, value_colours
from toothstudio.geometry.curvature import CurvatureKind, curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import merge_meshes
from toothstudio.io.meshes import Unit
from toothstudio.jobs.compare import Comparison, compare_meshes

from .scene import Scene

Check = Callable[[], None]
CURVATURE_NAMES: dict[CurvatureKind, str] = {
    "mean": "Mean",
    "gaussian": "Gaussian",
    "maximum": "Maximum",
    "minimum": "Minimum",
}
_DIVERGING = value_colours(np.linspace(-1, 1, 255), 1.0)
_DOUBTFUL, _FAIR, _SURE = (226, 110, 40), (240, 225, 170), (60, 150, 200)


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


@dataclass(frozen=True, eq=False)
class Shading:
    values: dict[str, np.ndarray]
    """A value for each vertex, by surface. Surfaces that are left out are drawn in grey."""
    legend: Legend
    comparison: Comparison | None = None


def error_legend(limit: float) -> Legend:
    ticks = (f"−{limit:g} inside", "0", f"outside +{limit:g}")
    return Legend("Distance from the reference, mm", _DIVERGING, -limit, limit, ticks, "not compared")


@dataclass(frozen=True)
class AttributeRequest:
    name: Literal["confidence", "origin"]
    title = "Colouring"

    def answer(self, scene: Scene, check: Check) -> Shading:
        values = {name: surface.mesh.attributes[self.name] for name, surface in scene.surfaces.items()}
        if self.name == "origin":
            first = int(all(origin.all() for origin in values.values()))  # A video alone has nothing scanned.
            colours, ticks = (
                np.array([_FAIR, _SURE, _DOUBTFUL])[first:],
                ("scanned", "seen", "filled in")[first:],
            )
            legend = Legend("Where the surface came from", colours, first - 0.5, 2.5, ticks, categories=True)
        else:
            colours = np.concatenate([np.linspace(_DOUBTFUL, _FAIR, 64), np.linspace(_FAIR, _SURE, 64)])
            legend = Legend("Confidence", colours, 0, 1, ("low", "high"))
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
        return Shading(values, Legend(title, _DIVERGING, -limit, limit, ticks, grey_means))


@dataclass(frozen=True)
class ErrorRequest:
    reference: Path
    unit: Unit | None
    align: bool
    only: str | None
    title = "Comparing"

    def answer(self, scene: Scene, check: Check) -> Shading:
        meshes = {name: s.mesh for name, s in scene.surfaces.items() if self.only in (None, name)}
        found = compare_meshes(
            merge_meshes(meshes.values()), self.reference, align=self.align, unit=self.unit
        )
        ends = np.cumsum([len(mesh.vertices) for mesh in meshes.values()])
        return Shading(
            dict(zip(meshes, np.split(found.signed_mm, ends[:-1]), strict=True)),
            error_legend(ERROR_LIMIT_MM),
            found,
        )


Request = AttributeRequest | CurvatureRequest | ErrorRequest
