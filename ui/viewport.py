"""The 3D view. VTK draws the surfaces; labels and tools are painted over them by Qt."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyvista as pv
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget
from pyvistaqt import QtInteractor

from .actors import Actors
from .observable import watch
from .painting import smooth_painter
from .scene import Surface, joint_bounds
from .state import State
from .theme import COLOURS
from .widgets import column

_SETTLE_MS = 180
_PREVIEW_MS = 700

Project = Callable[[np.ndarray], list[QPointF]]


class Tool:
    """Takes the left mouse button. What it leaves alone turns the 3D view, or moves the slices."""

    def __init__(self, viewport: "Viewport") -> None:
        self._viewport, self._state = viewport, viewport.state

    def grab(self, position: QPointF) -> bool:
        """Whether the drag that starts here is the tool's."""
        return False

    def drag(self, position: QPointF) -> None:
        pass

    def release(self, position: QPointF) -> None:
        """Ends a drag of the tool's, in either kind of view."""

    def click(self, position: QPointF) -> None:
        pass

    def press_slice(self, point: np.ndarray) -> bool:
        """Whether the drag that starts at this point of a slice is the tool's."""
        return False

    def drag_slice(self, point: np.ndarray) -> None:
        pass

    def paint(self, painter: QPainter, project: Project) -> None:
        pass


class _Overlay(QWidget):
    def __init__(self, parent: QWidget, layers: list[Callable[[QPainter], None]]) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._layers = layers

    def paintEvent(self, event: QPaintEvent) -> None:
        with smooth_painter(self) as painter:
            for paint in self._layers:
                paint(painter)


class Viewport(QWidget):
    resized = Signal()
    hovered = Signal(QPointF)
    moved = Signal()

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._tool = Tool(self)
        self.layers: list[Callable[[QPainter], None]] = [
            lambda painter: self.tool.paint(painter, self.project)
        ]
        self.plotter: Any = QtInteractor(self, auto_update=False, multi_samples=0)
        self.plotter.set_background(COLOURS["raised"])
        self.plotter.enable_parallel_projection()
        self.plotter.iren.remove_observers("LeftButtonPressEvent")  # PyVista's own pick is slow, and unused.
        # PyVista's keys close the view or turn it to wireframe, and it would load dropped files by itself.
        self.plotter.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plotter.setAcceptDrops(False)
        self.plotter.installEventFilter(self)
        self.setLayout(column(self.plotter))
        self.setMinimumSize(240, 200)

        self.overlay = _Overlay(self.plotter, self.layers)
        self.plotter.setLayout(column(self.overlay))
        self.plotter.renderer.AddObserver("EndEvent", lambda *_: self.overlay.update())
        self.actors = Actors(state, self.plotter.renderer)
        self._pressed_at: QPointF | None = None
        self._moved = self._tool_drags = False
        self.turned = False
        """Whether the user has moved the camera since the last `look`."""
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self._draw_at_rest)
        self._batch = QTimer(self, singleShot=True, interval=_PREVIEW_MS)
        self._batch.timeout.connect(self.redraw)
        self._previewing = False
        watch(self._show_scene, state.scene)
        watch(self.redraw, state.shading, state.selected, state.only_jaw, state.box, state.hidden)
        watch(self.redraw, state.section, state.extras, state.balls, state.filming)
        watch(self.overlay.update, state.picked, state.notation)

    @property
    def tool(self) -> Tool:
        return self._tool

    @tool.setter
    def tool(self, tool: Tool) -> None:
        self._tool, self._tool_drags = tool, False
        self.state.picked.reset()
        self.overlay.update()

    def follow(self, leader: "Viewport") -> None:
        """Share its camera, so that turning either turns both."""
        self.plotter.renderer.camera = leader.plotter.camera
        for one, other in ((self, leader), (leader, self)):
            one.moved.connect(other._draw_lightly)
        leader.plotter.renderer.AddObserver("EndEvent", lambda *_: self.plotter.update())
        self.moved.connect(leader.plotter.update)

    def shut(self) -> None:
        self._settle.stop()
        self._batch.stop()
        self.plotter.close()

    def redraw(self) -> None:
        """At the next paint, so that many changes cost one picture."""
        self.plotter.renderer.ResetCameraClippingRange()
        self.plotter.update()

    def look(self, towards_viewer: tuple[float, ...], up: tuple[float, ...]) -> None:
        """Turn the camera, and fit the visible surfaces in the view, or all those that are expected."""
        scene, surfaces = self.state.scene.get(), self.actors.visible
        if not scene or not (surfaces or scene.is_preview):
            return
        self.turned = False
        bounds = scene.bounds if scene.is_preview else joint_bounds(surfaces)
        if filming := self.state.filming.get():
            corners = np.concatenate([bounds, filming.cameras.reshape(-1, 3)])
            bounds = np.stack([corners.min(0), corners.max(0)])
        centre, size = bounds.mean(0), bounds[1] - bounds[0]
        camera: pv.Camera = self.plotter.camera
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*centre + np.array(towards_viewer) * 3 * np.linalg.norm(size))
        camera.SetViewUp(*up)
        camera.OrthogonalizeViewUp()
        width, height = np.abs(self.axes[:2]) @ size
        camera.SetParallelScale(0.64 * max(height, width * self.height() / self.width()))
        self.redraw()

    @property
    def axes(self) -> np.ndarray:
        """Rightwards, upwards and towards the viewer."""
        return pv.array_from_vtkmatrix(self.plotter.camera.GetViewTransformMatrix())[:3, :3]

    @property
    def pixels_per_unit(self) -> float:
        return self.height() / 2 / self.plotter.camera.GetParallelScale()

    def project(self, points: np.ndarray) -> list[QPointF]:
        flat = (points - self.plotter.camera.GetFocalPoint()) @ self.axes[:2].T * self.pixels_per_unit
        return [QPointF(self.width() / 2 + x, self.height() / 2 - y) for x, y in flat]

    def unproject(self, position: QPointF) -> np.ndarray:
        """Some point that is drawn at a pixel."""
        offset = np.array([position.x() - self.width() / 2, self.height() / 2 - position.y()])
        return self.plotter.camera.GetFocalPoint() + offset @ self.axes[:2] / self.pixels_per_unit

    def pick(self, position: QPointF, extras: bool = True) -> tuple[Surface, np.ndarray] | None:
        """The surface under a pixel, and the point on it. Without `extras`, a plate is looked through."""
        return self.first_met(self.unproject(position), extras)

    def first_met(self, point: np.ndarray, extras: bool = True) -> tuple[Surface, np.ndarray] | None:
        """What the viewer sees when looking at `point`."""
        surfaces = [s for s in self.actors.visible if extras or s.name not in self.state.extras.get()]
        if not surfaces:
            return None
        reach = self.axes[2] * np.linalg.norm(joint_bounds(surfaces) - point, axis=1).sum()
        ends = np.array([point + reach, point - reach])
        if section := self.state.section.get():
            heights = (ends - section.point) @ section.normal
            if (heights >= 0).all():
                return None
            ends[heights > 0] = ends[0] + (ends[1] - ends[0]) * heights[0] / (heights[0] - heights[1] or 1)
        start, end = ends
        shares = [surface.crossing(start, end) for surface in surfaces]
        nearest = int(np.argmin(shares))
        return (surfaces[nearest], start + shares[nearest] * (end - start)) if shares[nearest] <= 1 else None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel:
            self._move()
        elif event.type() == QEvent.Type.Resize:
            self.resized.emit()
        elif isinstance(event, QMouseEvent):
            return self._on_mouse(event)
        return False

    def _on_mouse(self, event: QMouseEvent) -> bool:
        """Whether the event is kept from VTK."""
        position, left = event.position(), event.button() == Qt.MouseButton.LeftButton
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick):
            self._pressed_at, self._moved = position, False
            self._tool_drags = left and self.tool.grab(position)
        elif self._pressed_at is None:
            self.hovered.emit(position)
            return False
        elif event.type() == QEvent.Type.MouseMove:
            self._moved |= (
                position - self._pressed_at
            ).manhattanLength() > QApplication.startDragDistance() / 2
            if not self._moved:
                return True
            if self._tool_drags:
                self._use_light(True)
                self.tool.drag(position)
                self.overlay.update()
            else:
                self._move()
        else:
            self._pressed_at = None
            if self._moved or self.actors.light != self._previewing:
                self._settle.start()
            if self._tool_drags:
                self.tool.release(position)
                self.overlay.update()
                return True
            if left and not self._moved:
                self.tool.click(position)
        return self._tool_drags

    def _show_scene(self) -> None:
        """Software OpenGL takes its time from the job, so teeth that come together share a picture."""
        growing, self._previewing = self._previewing, self.state.previewing
        if not (growing and self._previewing):
            self._draw_at_rest()
        elif not self._batch.isActive():
            self._batch.start()

    def _move(self) -> None:
        self._draw_lightly()
        self.moved.emit()

    def _draw_lightly(self) -> None:
        self.turned = True
        self._use_light(True)
        self._settle.start()

    def _draw_at_rest(self) -> None:
        if self._pressed_at is None:
            self._use_light(self._previewing)
        self.redraw()

    def _use_light(self, light: bool) -> None:
        self.actors.use_light(light)
        self.plotter.renderer.SetUseFXAA(not light)
