"""Background lanes and new cases' names, without a window."""

import queue
import threading

import pytest

from toothstudio.ui.preferences import Preferences
from toothstudio.ui.state import State
from toothstudio.ui.tasks import Tasks


@pytest.fixture
def lanes():
    state, posted = State(), queue.SimpleQueue()
    tasks = Tasks(state, posted.put)

    def finish():
        while not tasks.idle:
            posted.get(timeout=30)()

    yield tasks, state, finish
    tasks.close()


@pytest.mark.parametrize(("interrupt", "expected"), [(True, ["last"]), (False, ["first", "last"])])
def test_new_work_supersedes_old(lanes, interrupt, expected):
    tasks, state, finish = lanes
    begun, go_on, results = threading.Event(), threading.Event(), []

    def first(task):
        begun.set()
        go_on.wait()
        return "first"

    tasks.run("lane", "Working", first, results.append)
    begun.wait()
    for name in ("skipped", "last"):
        tasks.run("lane", "Working", lambda _, name=name: name, results.append, interrupt=interrupt)
    assert state.activities.get() == {"lane": "Working"}
    go_on.set()
    finish()
    assert results == expected
    assert not state.activities.get()


def test_an_unforeseen_fault_becomes_one_plain_line(lanes):
    tasks, state, finish = lanes
    tasks.run("lane", "", lambda _: 1 / 0, print)
    finish()
    assert "fault in ToothStudio" in state.notice.get().text
    assert "\n" not in state.notice.get().text


@pytest.mark.parametrize("label", ["Case 1", "../../up", "a/b:c*", "...", "Zoë 第一", "NUL"])
def test_each_new_case_gets_its_own_folder_in_the_chosen_place(tmp_path, label):
    preferences = Preferences(tmp_path / "window.ini", tmp_path)
    first = preferences.unused_folder(label)
    first.mkdir(parents=True)
    second = preferences.unused_folder(label)
    assert first != second
    assert first.resolve().parent == second.resolve().parent == preferences.home.resolve()
    assert first.name != "NUL", "a device on Windows"
