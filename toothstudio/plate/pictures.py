"""Pictures of a palate and its plate, drawn without OpenGL. They are in the arch's frame."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy.spatial import KDTree

from toothstudio.geometry.cropping import cross_section
from toothstudio.geometry.mesh import Mesh
from toothstudio.plate.analysis import Analysis
from toothstudio.plate.heights import Heights
from toothstudio.plate.results import PlateSite

_PIXEL_MM = 0.15
_GUM, _PLATE = (0.93, 0.72, 0.68), "#1f5fa8"
_TURNED_OVER = np.diag([-1.0, 1, -1, 1])


def write_side_view(site: PlateSite, path: Path) -> None:
    figure = Figure(figsize=(7, 7), layout="constrained")
    axes = figure.subplots()
    draw_palate(axes, site)
    axes.set_title("As you see it when you look into the mouth, without a mirror")
    figure.savefig(path, dpi=120, metadata={"Software": None})


def draw_palate(axes: Axes, site: PlateSite) -> None:
    """From the tongue, with the patient's left and right marked."""
    mesh = site.mesh.transformed(site.analysis.frame)
    view = _view(site.analysis, mesh)
    colours = _seen_values(view, mesh, "colour") / 255 if "colour" in mesh.attributes else np.array(_GUM)
    light = LightSource(azdeg=80, altdeg=65).hillshade(_floored(view), dx=view.step, dy=view.step)
    _show(axes, view, np.dstack([colours * (0.35 + 0.65 * light[..., None]), view.known]), "RL")


def draw_map(axes: Axes, palate: Analysis, plate: Mesh, name: str, limits: tuple[float, float]) -> AxesImage:
    """The gap from the fitting side, or the thickness from the tongue."""
    plate = plate.transformed(_TURNED_OVER) if name == "gap" else plate
    view = _view(palate, plate)
    values = _seen_values(view, plate, name)
    return _show(axes, view, values, "LR" if name == "gap" else "RL", vmin=limits[0], vmax=limits[1])


def draw_section(axes: Axes, site: PlateSite, plate: Mesh, axis: int) -> None:
    """Through the middle of the arch, square to x or y."""
    palate = site.analysis
    for mesh, colour in ((site.mesh.transformed(palate.frame), "#b5483a"), (plate, _PLATE)):
        lines = cross_section(mesh, palate.ridges.middle, np.eye(3)[axis])[..., [1 - axis, 2]]
        axes.add_collection(LineCollection(list(lines), colors=colour, linewidths=0.6))
    reach, middle = 0.5 * palate.ridges.width + 11, palate.ridges.middle[1 - axis]
    axes.set(xlim=(middle - reach, middle + reach), ylim=(-0.55 * reach, 0.25 * reach), aspect=1)
    start, height = middle - reach, 0.23 * reach
    axes.plot([start, start + 5], [height, height], color="black", linewidth=1.5)
    axes.annotate("5 mm", (start, height - 0.7), va="top", size=7)
    axes.set_axis_off()


def _view(palate: Analysis, mesh: Mesh) -> Heights:
    half = max(palate.ridges.width, palate.ridges.depth) / 2 + 11
    middle = np.array([[0, palate.ridges.middle[1]]])
    return Heights.round_about(middle, half, _PIXEL_MM).with_mesh(mesh)


def _floored(view: Heights) -> np.ndarray:
    return np.maximum(view.z, view.z[view.known].min())


def _seen_values(view: Heights, mesh: Mesh, name: str) -> np.ndarray:
    values = mesh.attributes[name]
    image = np.full(view.z.shape + values.shape[1:], np.nan if values.ndim == 1 else 0.0)
    image[view.known] = values[KDTree(mesh.vertices).query(np.dstack([view.places, view.z])[view.known])[1]]
    return image


def _show(axes: Axes, view: Heights, image: np.ndarray, sides: str, **limits: float) -> AxesImage:
    (left, bottom), (right, top) = view.corner, view.corner + view.step * np.array(view.z.shape)
    for place, letter in zip((0.05, 0.95), sides, strict=True):
        axes.text(place, 0.9, letter, transform=axes.transAxes, size=14, weight="bold", ha="center")
    axes.set_axis_off()
    shown = axes.imshow(image.swapaxes(0, 1), origin="lower", extent=(left, right, bottom, top))
    shown.set_clim(**limits)
    return shown
