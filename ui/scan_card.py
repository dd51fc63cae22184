"""Whose scan was opened, and which of its volumes to use. Shown until the scan is imported; never saved."""

from PySide6.QtWidgets import QFrame

from toothstudio.io.scans import SeriesInfo

from .observable import watch
from .sources import ScanSource
from .state import State
from .widgets import Choice, centred, column, empty, frame, label, picture, row


def _describe(series: SeriesInfo, with_name: bool) -> str:
    names = [series.patient_name * with_name, series.description]
    size = " × ".join(f"{count * step:.0f}" for count, step in zip(series.shape, series.spacing, strict=True))
    title = ", ".join(filter(None, names))[:70] or f"Volume {series.number}"
    return f"{title}\n{size} mm, voxels of {max(series.spacing):.2g} mm"


class ScanCard(QFrame):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.patient, self._note, self._question = (
            label(role="title"),
            label(role="hint"),
            label(role="heading"),
        )
        self.volumes: Choice[int] = Choice({})
        self._holder = column()
        heading = row(picture("tooth", 48), column(self.patient, self._note, spacing=2), spacing=14)
        card = frame(column(heading, self._question, self._holder, spacing=14, margin=24), "card")
        self.setLayout(column(centred(card, 600)))
        watch(self._show_source, state.source)
        watch(lambda: self.volumes.setEnabled(not state.progress.get()), state.progress)

    def _show_source(self) -> None:
        source = self._state.source.get()
        found = source.series if isinstance(source, ScanSource) else []
        names = list(dict.fromkeys(series.patient_name for series in found))
        if len(names) > 1:
            self.patient.setText("Scans of more than one patient")
        else:
            self.patient.setText(f"Scan of {names[0]}" if any(names) else "A scan without a patient's name")
        self._note.setText("Check that this is the right patient." + " The name is not saved." * any(names))
        self._question.setText("Which volume do you want?")
        self._question.setVisible(len(found) > 1)
        empty(self._holder)
        self.volumes = Choice(
            {series.number: _describe(series, len(names) > 1).replace("&", "&&") for series in found}
        )
        self.volumes.changed.connect(lambda: self._state.series.set(self.volumes.chosen))
        if len(found) == 1:
            self.volumes.choose(found[0].number)
        self._holder.addWidget(self.volumes)
