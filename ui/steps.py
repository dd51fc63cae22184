"""The job's steps down the side. The current one is unfolded, and the button below leads to the next."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QFrame, QPushButton, QScrollArea

from .observable import watch
from .painting import smooth_painter
from .panel import Panel
from .state import IN_MILLIMETRES, STEPS, State, Step
from .theme import colour, icon
from .widgets import STRETCH, button, column, frame, set_role

_OPTIONAL = (Step.CORRECT, Step.FUSE, *IN_MILLIMETRES, Step.MOVEMENT, Step.CROP)
_NEEDING_SIZE = (*IN_MILLIMETRES, Step.PLATE)


class StepButton(QPushButton):
    def __init__(self, step: Step) -> None:
        super().__init__()
        self.step, self.number, self.done, self.note = step, 0, False, ""
        self.setAccessibleName(step.value)
        self.setProperty("role", "step")
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(30)

    def nextCheckState(self) -> None:
        """The state says which step is current."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        ink = colour("text" if self.isEnabled() else "faint")
        badge, words = QRectF(14, 4, 22, 22), QRectF(self.rect()).adjusted(46, 0, -14, 0)
        filled = self.isChecked() or self.done
        with smooth_painter(self) as painter:
            painter.setPen(colour("accent") if filled else colour("muted" if self.isEnabled() else "line"))
            painter.setBrush(colour("accent", float(filled)))
            painter.drawEllipse(badge)
            if self.done:
                icon("tick").paint(painter, badge.adjusted(3, 3, -3, -3).toRect())
            else:
                painter.setPen(colour("on_accent") if filled else ink)
                painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(self.number))
            painter.setPen(colour("faint"))
            painter.drawText(words, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, self.note)
            font = self.font()
            font.setBold(self.isChecked())
            painter.setFont(font)
            painter.setPen(ink)
            painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, self.step.value)


class StepList(QFrame):
    def __init__(self, state: State, panels: Mapping[Step, Panel]) -> None:
        super().__init__()
        self._state, self._panels = state, panels
        self.buttons = {step: StepButton(step) for step in Step}
        self._bodies = {step: frame(column(panels[step], margin=(14, 10))) for step in Step}
        for step, heading in self.buttons.items():
            heading.clicked.connect(lambda *_, step=step: state.step.set(step))
        parts = [part for step in Step for part in (self.buttons[step], self._bodies[step])]
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroller.setWidget(frame(column(*parts, STRETCH, spacing=0, margin=(0, 6)), "panel"))
        self.next = button("", lambda: state.step.set(self._following()))
        self._foot = frame(column(self.next, margin=14))
        self.setProperty("role", "panel")
        self.setLayout(column(self.scroller, self._foot, spacing=0))
        self.setFixedWidth(310)
        watch(self._show_steps, state.workflow, state.step, state.scene, state.progress)
        watch(self._show_next, state.step, state.scene, state.progress, state.source, state.picked, state.box)

    @property
    def _steps(self) -> tuple[Step, ...]:
        workflow = self._state.workflow.get()
        return STEPS[workflow] if workflow else ()

    def _is_open(self, step: Step) -> bool:
        scene, case = self._state.scene.get(), self._state.case
        if step in (Step.SCAN, Step.VIDEO):
            return True
        if not scene or self._state.progress.get():
            return False
        if step in (Step.TEETH, Step.CORRECT):
            return bool(case and case.finished)
        return bool(scene.surfaces) and (scene.document.in_millimetres or step not in _NEEDING_SIZE)

    def _following(self) -> Step | None:
        current = self._state.step.get()
        later = self._steps[self._steps.index(current) + 1 :] if current in self._steps else ()
        return next((step for step in later if self._is_open(step) and not self._is_optional(step)), None)

    def _is_optional(self, step: Step) -> bool:
        return step in _OPTIONAL or (step == Step.PLATE and self._state.workflow.get() == "mesh")

    def _show_steps(self) -> None:
        state, case, current = self._state, self._state.case, self._state.step.get()
        finished = bool(case and case.finished) and not state.progress.get()
        done = {Step.SCAN: finished, Step.VIDEO: finished, Step.SIZE: bool(case and case.scale)}
        for step, heading in self.buttons.items():
            heading.setVisible(step in self._steps)
            self._bodies[step].setVisible(step == current)
            if step in self._steps:
                heading.number, heading.done = self._steps.index(step) + 1, done.get(step, False)
                heading.setChecked(step == current)
                heading.setEnabled(self._is_open(step))
                needs_size = state.has_surfaces and not heading.isEnabled() and not state.progress.get()
                heading.note = "needs the size" if needs_size else "optional" * self._is_optional(step)
                heading.update()
        if (
            state.has_surfaces
            and current in _NEEDING_SIZE
            and not self._is_open(current)
            and Step.SIZE in self._steps
        ):
            state.step.set(Step.SIZE)  # The size was undone.

    def _show_next(self) -> None:
        current, following = self._state.step.get(), self._following()
        self._foot.setVisible(bool(following))
        if current and following:
            self.next.setText(f"Next: {following.value}")
            set_role(self.next, "primary" if self._panels[current].settled else "")
