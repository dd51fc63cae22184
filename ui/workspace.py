"""The page on which a case is worked on: steps at the left, and the views that suit the moment."""

from PySide6.QtWidgets import QSplitter, QWidget

from .frame_view import FrameView
from .model_view import ModelView
from .observable import watch
from .panel import Panel
from .panel_maps import ComparePanel, CurvaturePanel
from .panel_output import CropPanel, ExportPanel
from .panel_review import SurfacePanel, TeethPanel
from .panel_size import SizePanel
from .panel_source import ScanPanel, VideoPanel
from .preferences import Preferences
from .scan_card import ScanCard
from .session import Session
from .slice_views import SliceViews
from .sources import ScanSource, VideoSource
from .state import Step
from .steps import StepList
from .widgets import STRETCH, frame, picture, row

_PANELS: dict[Step, type[Panel]] = {
    Step.SCAN: ScanPanel,
    Step.VIDEO: VideoPanel,
    Step.TEETH: TeethPanel,
    Step.SURFACE: SurfacePanel,
    Step.SIZE: SizePanel,
    Step.CURVATURE: CurvaturePanel,
    Step.COMPARE: ComparePanel,
    Step.CROP: CropPanel,
    Step.EXPORT: ExportPanel,
}


class Workspace(QWidget):
    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        super().__init__(parent)
        self.session, self._state = session, (state := session.state)
        self.model = ModelView(state)
        self.slices = SliceViews(state, session.tasks)
        self.frame_view = FrameView(state)
        self.scan_card = ScanCard(state)
        self._blank = frame(row(STRETCH, picture("app", 96), STRETCH))
        self.panels = {step: kind(session, preferences) for step, kind in _PANELS.items()}
        self.steps = StepList(state, self.panels)

        self._views = QSplitter(childrenCollapsible=False, handleWidth=2)
        for view in (self.model, self.slices, self.frame_view, self.scan_card, self._blank):
            self._views.addWidget(view)
        self._views.setStretchFactor(0, 2)
        self._views.setStretchFactor(1, 1)
        self._views.setSizes([700, 350, 1, 1, 1])
        layout = row(self.steps, self._views, spacing=2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        watch(self._forget_answers, state.workflow)
        watch(self._enter_step, state.step)
        watch(self._show_views, state.step, state.source, state.scene, state.scan)
        watch(lambda: session.shade(self._shading_failed), state.request, state.scene)

    def _forget_answers(self) -> None:
        for panel in self.panels.values():
            panel.reset()

    def _enter_step(self) -> None:
        if step := self._state.step.get():
            panel, viewport = self.panels[step], self.model.viewport
            viewport.tool = panel.tool(self._state, viewport)
            viewport.overlay.update()
            panel.enter()

    def _shading_failed(self, error: Exception) -> None:
        if step := self._state.step.get():
            self.panels[step].shading_failed(error)

    def _show_views(self) -> None:
        state, source = self._state, self._state.source.get()
        marking = isinstance(source, VideoSource) and state.step.get() == Step.VIDEO
        shown = {
            self.frame_view: marking,
            self.model: state.has_surfaces and not marking,
            self.slices: bool(state.scan.get()) or (state.has_surfaces and state.workflow.get() == "teeth"),
            self.scan_card: isinstance(source, ScanSource) and not state.scan.get(),
        }
        for view, visible in {**shown, self._blank: not any(shown.values())}.items():
            view.setVisible(visible)
