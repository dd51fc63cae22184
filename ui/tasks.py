"""Background work, in lanes. A lane does one thing at a time, and new work supersedes what it was doing."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from toothstudio.errors import CancelledError, ToothStudioError

from .state import Notice, State

T = TypeVar("T")
Post = Callable[[Callable[[], object]], None]
"""Has a function called on the GUI thread."""


def without_options(text: str) -> str:
    """Those of the command line mean nothing here."""
    return re.sub(r" \(--[\w-]+\)", "", text)


def plain_message(error: BaseException) -> str:
    if isinstance(error, ToothStudioError):
        return without_options(str(error))
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Close other programs and try again."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'} cannot be used: {error.strerror}."
    return f"That did not work, because of a fault in ToothStudio ({type(error).__name__}: {error})."


@dataclass(eq=False)
class Task:
    """What running work is handed."""

    _post: Post
    cancel: threading.Event = field(default_factory=threading.Event)

    def tell(self, function: Callable[[], object]) -> None:
        """Call `function` on the GUI thread, unless this task is superseded first."""
        self._post(lambda: self.cancel.is_set() or function())

    def check(self) -> None:
        if self.cancel.is_set():
            raise CancelledError("Cancelled.")


class _Lane:
    def __init__(self, name: str) -> None:
        self.thread = ThreadPoolExecutor(1, f"toothstudio-{name}")
        self.unfinished: dict[Task, Future[None]] = {}


class Tasks:
    def __init__(self, state: State, post: Post) -> None:
        self._state, self._post = state, post
        self._lanes: dict[str, _Lane] = {}
        self._closed = False

    @property
    def idle(self) -> bool:
        return not any(lane.unfinished for lane in self._lanes.values())

    def run(
        self,
        name: str,
        title: str,
        work: Callable[[Task], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
        *,
        interrupt: bool = True,
    ) -> None:
        """Do `work` in the lane called `name`, then `done` or `failed` on the GUI thread.

        Without `interrupt`, work that has begun still delivers, so that a drag sees results as it goes.
        """
        if self._closed:  # A closing window still gets events.
            return
        lane = self._lanes.setdefault(name, _Lane(name))
        self._drop(lane, interrupt)
        task = Task(self._post)

        def finish(deliver: Callable[[], object]) -> None:
            del lane.unfinished[task]
            if not lane.unfinished:
                self._announce(name, "")
            deliver()

        def attempt() -> None:
            try:
                result = work(task)
            except Exception as error:
                problem = error
                task.tell(lambda: finish(lambda: (failed or self.report)(problem)))
            else:
                task.tell(lambda: finish(lambda: done(result)))

        lane.unfinished[task] = lane.thread.submit(attempt)
        self._announce(name, title)

    def report(self, error: BaseException) -> None:
        self._state.notice.set(Notice(plain_message(error)))

    def cancel(self, *names: str) -> None:
        for name in self._lanes.keys() & names:
            self._drop(self._lanes[name], interrupt=True)
            self._announce(name, "")

    def cancel_all(self) -> None:
        self.cancel(*self._lanes)

    def close(self) -> None:
        """Cancel everything, and wait until no thread or worker process is left."""
        self.cancel_all()
        self._closed = True
        for lane in self._lanes.values():
            lane.thread.shutdown()

    @staticmethod
    def _drop(lane: _Lane, interrupt: bool) -> None:
        for task, future in list(lane.unfinished.items()):
            if future.cancel() or interrupt:
                task.cancel.set()
                del lane.unfinished[task]

    def _announce(self, name: str, title: str) -> None:
        activities = {**self._state.activities.get(), name: title}
        self._state.activities.set({lane: text for lane, text in activities.items() if text})
