"""The page on which a case is worked on: steps at the left, and the views that suit the moment."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QSplitter, QWidget

from .frame_view import FrameView
from .intraoral_view import IntraoralView
from .model_view import ModelView
from .observable import watch
from .panel import Panel
from .panel_compare import ComparePanel
from .panel_correct import CorrectPanel
from .panel_crop import CropPanel
from .panel_curvature import CurvaturePanel
from .panel_export import ExportPanel
from .panel_fuse import FusePanel
from .panel_measure import MeasurePanel
from .panel_movement import MovementPanel
from .panel_plate import PlatePanel
from .panel_size import SizePanel
from .panel_source import ScanPanel, VideoPanel
from .panel_surface import SurfacePanel
from .panel_teeth import TeethPanel
from .preferences import Preferences
from .scan_card import ScanCard
from .session import Session
from .slice_views import SliceViews
from .sources import ScanSource, VideoSource
from .state import Step
from .steps import StepList
from .timeline import Timeline
from .widgets import STRETCH, column, frame, picture, row

_PANELS: dict[Step, type[Panel]] = {
    Step.SCAN: ScanPanel,
    Step.VIDEO: VideoPanel,
    Step.TEETH: TeethPanel,
    Step.SURFACE: SurfacePanel,
    Step.SIZE: SizePanel,
    Step.CORRECT: CorrectPanel,
    Step.FUSE: FusePanel,
    Step.MEASURE: MeasurePanel,
    Step.MOVEMENT: MovementPanel,
    Step.PLATE: PlatePanel,
    Step.CURVATURE: CurvaturePanel,
    Step.COMPARE: ComparePanel,
    Step.CROP: CropPanel,
    Step.EXPORT: ExportPanel,
}


class Workspace(QWidget):
    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        super().__init__(parent)
        self.session, self._state = session, (state := session.state)
        self.model = ModelView(state, session.tasks)
        self.slices = SliceViews(self.model.viewport, session.tasks)
        self.intraoral = IntraoralView(state)
        self.frame_view = FrameView(state)
        self.timeline = Timeline(state, session.tasks)
        self._video = frame(column(self.frame_view, self.timeline, spacing=0))
        self.scan_card = ScanCard(state)
        self._blank = frame(row(STRETCH, picture("app", 96), STRETCH))
        self.panels = {
            step: kind(session, preferences, self.model.viewport) for step, kind in _PANELS.items()
        }
        self.steps = StepList(state, self.panels)

        self._views = QSplitter(childrenCollapsible=False, handleWidth=2)
        for view in (self.model, self.slices, self.intraoral, self._video, self.scan_card, self._blank):
            self._views.addWidget(view)
        self._views.setStretchFactor(0, 2)
        self._views.setStretchFactor(1, 1)
        self._views.setStretchFactor(2, 2)
        self._views.setSizes([700, 350, 700, 1, 1, 1])
        layout = row(self.steps, self._views, spacing=2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._panel: Panel | None = None
        QShortcut(QKeySequence("Esc"), self, lambda: self._panel.escape() if self._panel else None)
        watch(self._forget_answers, state.workflow)
        watch(self._enter_step, state.step)
        watch(self._show_views, state.step, state.source, state.scene, state.scan, state.keyframe)
        watch(self._show_views, state.intraoral)
        watch(lambda: session.shade(self._shading_failed), state.request, state.scene)

    def shut(self) -> None:
        self.model.shut()
        self.intraoral.shut()

    def _forget_answers(self) -> None:
        for panel in self.panels.values():
            panel.reset()

    def _enter_step(self) -> None:
        if self._panel:
            self._panel.leave()
        step = self._state.step.get()
        self._panel = panel = self.panels[step] if step else None
        self._state.balls.reset()
        if panel:
            panel.viewport.tool = panel.tool(panel.viewport)
            panel.enter()

    def _shading_failed(self, error: Exception) -> None:
        if step := self._state.step.get():
            self.panels[step].shading_failed(error)

    def _show_views(self) -> None:
        state, source = self._state, self._state.source.get()
        marking = (
            isinstance(source, VideoSource) or bool(state.keyframe.get())
        ) and state.step.get() == Step.VIDEO
        slices = bool(state.scan.get()) or (state.has_surfaces and state.workflow.get() == "teeth")
        shown = {
            self._video: marking,
            self.model: state.has_surfaces and not marking,
            self.slices: slices and not state.intraoral.get(),
            self.intraoral: bool(state.intraoral.get()),
            self.scan_card: isinstance(source, ScanSource) and not state.scan.get(),
        }
        for view, visible in {**shown, self._blank: not any(shown.values())}.items():
            view.setVisible(visible)
