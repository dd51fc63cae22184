"""Applying a crop to a set of meshes."""

from collections.abc import Mapping

import numpy as np

from toothstudio.case.record import Box, Brush, Crop, Crowns, Lasso, Plane, Region, Ridges, Tooth
from toothstudio.case.teeth import jaw
from toothstudio.geometry.bases import base_under, on_base
from toothstudio.geometry.cropping import crop_to_box, crop_to_plane, cut_where
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import border_edges
from toothstudio.geometry.simplify import as_mesh, as_solid

BASES = ("upper-base", "lower-base")
"""The names of the blocks that cut teeth stand on."""


def cropped(meshes: Mapping[str, Mesh], crop: Crop, teeth: Mapping[str, Tooth]) -> dict[str, Mesh]:
    """A mesh that is cropped away whole is left out."""

    def parts(cap: bool) -> dict[str, Mesh]:
        kept = {name: _part(mesh, crop.region, cap, teeth.get(name)) for name, mesh in meshes.items()}
        return {name: mesh for name, mesh in kept.items() if len(mesh.faces)}

    if crop.finish != "base":
        return parts(crop.finish == "cap")
    stumps = parts(cap=False)
    if not teeth:
        return {name: on_base(mesh) for name, mesh in stumps.items()}
    solids = parts(cap=True)
    for base in BASES:
        if block := base_under([stumps[n] for n in stumps if n in teeth and base.startswith(jaw(teeth[n]))]):
            solids[base] = as_mesh(as_solid(block) + as_solid(solids[base])) if base in solids else block
    return solids


def resized(region: Region, factor: float) -> Region:
    def scaled(values: tuple) -> tuple:
        return tuple(scaled(value) if isinstance(value, tuple) else value * factor for value in values)

    match region:
        case Box():
            return Box(scaled(region.lower), scaled(region.upper))
        case Plane():
            return Plane(scaled(region.point), region.normal)
        case Lasso():
            return Lasso(scaled(region.corners), region.direction, region.inside)
        case Brush():
            return Brush(scaled(region.balls))
    return region


def _part(mesh: Mesh, region: Region, cap: bool, tooth: Tooth | None) -> Mesh:
    match region:
        case Box():
            return crop_to_box(mesh, np.array([region.lower, region.upper]), cap)
        case Plane():
            return crop_to_plane(mesh, np.array(region.point), np.array(region.normal), cap)
        case Crowns() if tooth:
            axis = np.array(tooth.axis)
            return crop_to_plane(mesh, axis * ((mesh.vertices @ axis).max() - tooth.crown_mm), -axis, cap)
        case Ridges() if "ridge" in mesh.attributes:
            return cut_where(mesh, 0.5 - mesh.attributes["ridge"])
        case Lasso() | Brush():
            from toothstudio.geometry.carving import crop_to_balls, crop_to_outline  # Slow to load.

            cap = cap and not len(border_edges(mesh.faces))
            if isinstance(region, Brush):
                return crop_to_balls(mesh, np.array(region.balls), cap)
            corners, direction = np.array(region.corners), np.array(region.direction)
            return crop_to_outline(mesh, corners, direction, region.inside, cap)
    return mesh
