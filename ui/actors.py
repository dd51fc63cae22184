"""Keeps VTK's actors in line with the state: the surfaces, their colours, and what cuts them."""

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonDataModel import vtkPlane, vtkPlaneCollection
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkProperty, vtkRenderer

from toothstudio.geometry.colouring import NO_VALUE_COLOUR
from toothstudio.geometry.cropping import cross_section

from .notation import jaw_of
from .observable import watch
from .scene import Surface
from .shading import Legend
from .sketches import Balls, Sketch
from .state import State
from .theme import COLOURS

_UNSHADED = pv.Color(NO_VALUE_COLOUR).float_rgb
_INSIDE = (0.5, 0.42, 0.33)


class _Drawing:
    """A surface in full or its light copy. Each has its own actor, so that swapping them uploads nothing."""

    def __init__(self, shape: pv.PolyData, vertices: np.ndarray | slice) -> None:
        self._shape, self._vertices = shape, vertices
        self.mapper = vtkPolyDataMapper(scalar_visibility=False, use_lookup_table_scalar_range=True)
        self.mapper.SetInputData(shape)
        self.actor = vtkActor(mapper=self.mapper)
        self.actor.GetProperty().SetSpecularPower(30)
        self.actor.SetBackfaceProperty(vtkProperty(color=_INSIDE, ambient=0.6, diffuse=0.4))

    def paint(
        self, plain: tuple[float, ...], values: np.ndarray | None, table: pv.LookupTable | None
    ) -> None:
        """In one colour, by `values` through `table`, or with `values` as RGB."""
        look = self.actor.GetProperty()
        look.SetAmbientColor(plain)
        look.SetDiffuseColor(plain)
        filmed = values is not None and table is None  # Such colours bring their own shadows.
        look.SetAmbient(0.45 if filmed else 0.25)
        look.SetDiffuse(0.78)
        look.SetSpecular(0.25 if values is None else 0.06)
        self.mapper.SetScalarVisibility(values is not None)
        if values is not None:
            self._shape.point_data.set_scalars(values[self._vertices], "shown")
            self.mapper.SetLookupTable(table)
            self.mapper.SetColorMode(0 if table is None else 1)
            self.mapper.SetInterpolateScalarsBeforeMapping(table is not None)


class Actors:
    def __init__(self, state: State, renderer: vtkRenderer) -> None:
        self._state, self._renderer = state, renderer
        self._drawings: dict[Surface, list[_Drawing]] = {}
        self.light = False
        self._walls = [vtkPlane() for _ in range(6)]
        self._edges = {tint: Sketch(renderer, tint) for tint in ("warning", "accent")}
        self._cameras, self._points = Sketch(renderer, "accent"), Sketch(renderer, "text")
        balls = Balls(renderer)
        watch(self._show_scene, state.scene, state.extras)
        watch(self._show_colours, state.shading)
        watch(self._show_selection, state.selected)
        watch(self._show_visible, state.only_jaw, state.hidden)
        watch(self._show_cuts, state.box, state.section, state.only_jaw, state.hidden)
        watch(self._show_filming, state.filming)
        watch(lambda: balls.show_balls(np.reshape(state.balls.get(), (-1, 4))), state.balls)

    @property
    def visible(self) -> list[Surface]:
        jaw, hidden = self._state.only_jaw.get(), self._state.hidden.get()
        shown = (surface for surface in self._drawings if surface.name not in hidden)
        return [surface for surface in shown if not jaw or jaw_of(surface.name) in (jaw, None)]

    @property
    def triangles_drawn(self) -> int:
        return sum((surface.light if self.light else surface.full).n_cells for surface in self.visible)

    def use_light(self, light: bool) -> None:
        if light != self.light:
            self.light = light
            self._show_visible()

    def _show_scene(self) -> None:
        """Surfaces that stay keep their actors, and with them what was uploaded."""
        scene = self._state.scene.get()
        surfaces = [*scene.surfaces.values(), *self._state.extras.get().values()] if scene else []
        for surface in self._drawings.keys() - surfaces:
            for drawing in self._drawings.pop(surface):
                self._renderer.RemoveActor(drawing.actor)
        for surface in (surface for surface in surfaces if surface not in self._drawings):
            self._drawings[surface] = [_Drawing(surface.full, slice(None))]
            if surface.light is not surface.full:
                self._drawings[surface].append(_Drawing(surface.light, surface.light_vertices))
            for drawing in self._drawings[surface]:
                self._renderer.AddActor(drawing.actor)
        self._show_colours()
        self._show_visible()
        self._show_cuts()

    def _show_colours(self) -> None:
        shading = self._state.shading.get()
        table = _table(shading.legend) if shading else None
        for surface, drawings in self._drawings.items():
            if shading:
                plain, values = _UNSHADED, shading.values.get(surface.name)
            else:
                tint = "accent" if surface.name in (self._state.selected.get(), "plate") else "enamel"
                plain, values = pv.Color(COLOURS[tint]).float_rgb, surface.mesh.attributes.get("colour")
            for drawing in drawings:
                drawing.paint(plain, values, table)

    def _show_selection(self) -> None:
        if not self._state.shading.get():  # Under a map, only the tooth's number lights up.
            self._show_colours()

    def _show_visible(self) -> None:
        visible = set(self.visible)
        for surface, drawings in self._drawings.items():
            wanted = drawings[-1 if self.light else 0]
            for drawing in drawings:
                drawing.actor.SetVisibility(drawing is wanted and surface in visible)

    def _show_cuts(self) -> None:
        """VTK has six clipping planes, so a box takes the section's place."""
        box, section = self._state.box.get(), self._state.section.get()
        walls = vtkPlaneCollection()
        if box:
            for index, inward in enumerate(np.r_[np.eye(3), -np.eye(3)]):
                self._wall(walls, index, box[index // 3], inward)
        elif section:
            self._wall(walls, 0, section.point, np.negative(section.normal))
        for drawings in self._drawings.values():
            for drawing in drawings:
                if drawing.mapper.GetNumberOfClippingPlanes() != walls.GetNumberOfItems():
                    drawing.mapper.SetClippingPlanes(walls)
        edges: dict[str, list[np.ndarray]] = {tint: [np.empty((0, 2, 3))] for tint in self._edges}
        for surface in self.visible:
            if section and not box:
                line = cross_section(surface.mesh, np.array(section.point), np.array(section.normal))
                edges["accent" if surface.name == "plate" else "warning"].append(line)
        for tint, lines in edges.items():
            self._edges[tint].show_lines(np.concatenate(lines))

    def _wall(self, walls: vtkPlaneCollection, index: int, point: tuple, inward: np.ndarray) -> None:
        self._walls[index].SetOrigin(*point)
        self._walls[index].SetNormal(*inward)
        walls.AddItem(self._walls[index])

    def _show_filming(self) -> None:
        filming = self._state.filming.get()
        self._cameras.show_lines(filming.cameras if filming else np.empty(0))
        self._points.show_points(filming.points if filming else np.empty(0))


def _table(legend: Legend) -> pv.LookupTable:
    opaque = np.c_[legend.colours, np.full(len(legend.colours), 255)].astype(np.uint8)
    return pv.LookupTable(values=opaque, scalar_range=(legend.lowest, legend.highest), nan_color=_UNSHADED)
