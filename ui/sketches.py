"""Lines, points and balls that are drawn among the surfaces: the section's edge, a brush's trail, cameras."""

import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingCore import vtkActor, vtkGlyph3DMapper, vtkPolyDataMapper, vtkRenderer

from .theme import COLOURS


class Sketch:
    def __init__(
        self, renderer: vtkRenderer, tint: str, mapper: vtkPolyDataMapper | vtkGlyph3DMapper | None = None
    ) -> None:
        self._mapper = mapper or vtkPolyDataMapper()
        self._mapper.ScalarVisibilityOff()
        self.actor = vtkActor(mapper=self._mapper)
        look = self.actor.GetProperty()
        look.SetColor(*pv.Color(COLOURS[tint]).float_rgb)
        look.SetLighting(mapper is not None)
        look.SetLineWidth(2)
        look.SetPointSize(2)
        self._renderer = renderer

    def show_lines(self, segments: np.ndarray) -> None:
        """n × 2 × 3."""
        self._show(pv.line_segments_from_points(segments.reshape(-1, 3)) if len(segments) else None)

    def show_points(self, points: np.ndarray) -> None:
        self._show(pv.PolyData(points) if len(points) else None)

    def _show(self, shape: pv.PolyData | None) -> None:
        if shape is None:
            self._renderer.RemoveActor(self.actor)
        else:
            self._renderer.AddActor(self.actor)
            self._mapper.SetInputDataObject(shape)


class Balls(Sketch):
    def __init__(self, renderer: vtkRenderer) -> None:
        mapper = vtkGlyph3DMapper(scale_array="radius")
        mapper.SetScaleModeToScaleByMagnitude()
        mapper.SetSourceData(pv.Sphere(radius=1, theta_resolution=12, phi_resolution=8))
        super().__init__(renderer, "accent", mapper)

    def show_balls(self, balls: np.ndarray) -> None:
        """Rows of x, y, z and radius."""
        shape = pv.PolyData(balls[:, :3]) if len(balls) else None
        if shape is not None:
            shape["radius"] = balls[:, 3]
        self._show(shape)
