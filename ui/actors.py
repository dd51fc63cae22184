"""Keeps VTK's actors in line with the state: the surfaces, their colours, and the crop preview."""

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonDataModel import vtkPlane, vtkPlaneCollection
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkRenderer

from toothstudio.geometry.colouring import NO_VALUE_COLOUR

from .observable import watch
from .scene import Surface, jaw_of
from .shading import Legend
from .state import State
from .theme import COLOURS

_UNSHADED = pv.Color(NO_VALUE_COLOUR).float_rgb


class _Drawing:
    """A surface in full or its light copy. Each has its own actor, so that swapping them uploads nothing."""

    def __init__(self, shape: pv.PolyData, vertices: np.ndarray | slice) -> None:
        self._shape, self._vertices = shape, vertices
        self.mapper = vtkPolyDataMapper(scalar_visibility=False, use_lookup_table_scalar_range=True)
        self.mapper.SetInputData(shape)
        self.actor = vtkActor(mapper=self.mapper)
        self.actor.GetProperty().SetSpecularPower(30)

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
        self._walls = [vtkPlane(normal=tuple(inward * axis)) for inward in (1, -1) for axis in np.eye(3)]
        watch(self._show_scene, state.scene)
        watch(self._show_colours, state.shading)
        watch(self._show_selection, state.selected)
        watch(self._show_jaw, state.only_jaw)
        watch(self._show_box, state.box)

    @property
    def visible(self) -> list[Surface]:
        jaw = self._state.only_jaw.get()
        return [surface for surface in self._drawings if not jaw or jaw_of(surface.name) in (jaw, None)]

    @property
    def triangles_drawn(self) -> int:
        return sum((surface.light if self.light else surface.full).n_cells for surface in self.visible)

    def use_light(self, light: bool) -> None:
        if light != self.light:
            self.light = light
            self._show_jaw()

    def _show_scene(self) -> None:
        """Surfaces that stay keep their actors, and with them what was uploaded."""
        scene = self._state.scene.get()
        surfaces = list(scene.surfaces.values()) if scene else []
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
        self._show_jaw()
        self._show_box()

    def _show_colours(self) -> None:
        shading = self._state.shading.get()
        table = _table(shading.legend) if shading else None
        for surface, drawings in self._drawings.items():
            if shading:
                plain, values = _UNSHADED, shading.values.get(surface.name)
            else:
                tint = "accent" if surface.name == self._state.selected.get() else "enamel"
                plain, values = pv.Color(COLOURS[tint]).float_rgb, surface.mesh.attributes.get("colour")
            for drawing in drawings:
                drawing.paint(plain, values, table)

    def _show_selection(self) -> None:
        if not self._state.shading.get():  # Under a map, only the tooth's number lights up.
            self._show_colours()

    def _show_jaw(self) -> None:
        visible = set(self.visible)
        for surface, drawings in self._drawings.items():
            wanted = drawings[-1 if self.light else 0]
            for drawing in drawings:
                drawing.actor.SetVisibility(drawing is wanted and surface in visible)

    def _show_box(self) -> None:
        box = self._state.box.get()
        walls = vtkPlaneCollection()
        if box:
            for index, wall in enumerate(self._walls):
                wall.SetOrigin(*box[index // 3])
                walls.AddItem(wall)
        for drawings in self._drawings.values():
            for drawing in drawings:
                if drawing.mapper.GetNumberOfClippingPlanes() != walls.GetNumberOfItems():
                    drawing.mapper.SetClippingPlanes(walls)


def _table(legend: Legend) -> pv.LookupTable:
    opaque = np.c_[legend.colours, np.full(len(legend.colours), 255)].astype(np.uint8)
    return pv.LookupTable(values=opaque, scalar_range=(legend.lowest, legend.highest), nan_color=_UNSHADED)
