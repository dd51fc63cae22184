"""Watching a camera in the background, and recording from it on request."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toothstudio.io.camera import CameraLostError, camera_frames, recording
from toothstudio.io.video import MAX_SECONDS
from toothstudio.palate.live import Quality, judged_preview

from .observable import Value
from .tasks import Task, Tasks

_LANE = "camera"


@dataclass(frozen=True, eq=False)
class Live:
    picture: np.ndarray
    quality: Quality
    seconds: float | None
    """Recorded so far, if recording."""


@dataclass(frozen=True)
class Ending:
    clip: Path | None
    problem: str = ""


class Recorder:
    def __init__(
        self, tasks: Tasks, ended: Callable[[Ending], object], failed: Callable[[Exception], object]
    ) -> None:
        self._tasks, self._ended, self._failed = tasks, ended, failed
        self.live: Value[Live | None] = Value(None)
        self._target: Path | None = None
        self._stop = threading.Event()

    def watch(self, device: int | str) -> None:
        self.close()
        self._tasks.run(_LANE, "", lambda task: self._run(task, device), self._ended, self._failed)

    def record(self, path: Path) -> None:
        self._target = path

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self._tasks.cancel(_LANE)
        self._target = None
        self._stop.clear()
        self.live.reset()

    def _run(self, task: Task, device: int | str) -> Ending:
        clip, record, start = None, None, 0.0
        shown = threading.Event()
        shown.set()

        def show(live: Live) -> None:
            self.live.set(live)
            shown.set()

        with ExitStack() as open_things:
            try:
                for seconds, image in open_things.enter_context(closing(camera_frames(device))):
                    if task.cancel.is_set() or (
                        record and (self._stop.is_set() or seconds - start > MAX_SECONDS - 1)
                    ):
                        break
                    if self._target and not record:
                        clip, start = self._target, seconds
                        record = open_things.enter_context(recording(clip, *image.shape[:2]))
                    if record:
                        record(seconds - start, image)
                    if shown.is_set():  # A slow screen skips pictures; the recording does not.
                        shown.clear()
                        live = Live(*judged_preview(image), seconds - start if record else None)
                        task.tell(lambda live=live: show(live))  # type: ignore[misc]
            except CameraLostError as error:
                return Ending(clip, str(error))
        return Ending(clip)
