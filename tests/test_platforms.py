"""What differs between systems: files that Windows holds open, and workers whose app is killed."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from toothstudio.case.atomic import replacing
from toothstudio.worker import Worker


def test_a_file_that_a_virus_scanner_holds_is_replaced_once_it_is_free(monkeypatch, tmp_path):
    held = PermissionError(13, "The process cannot access the file")
    held.winerror = 32
    refusals, replace = [held, held], Path.replace

    def replace_unless_held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_held)
    with replacing(tmp_path / "case.json") as draft:
        draft.write_text("new")
    assert (tmp_path / "case.json").read_text() == "new"


@pytest.fixture
def calls(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "calls.py").write_text(
        "import os\n"
        "def identify(report): return os.getpid()\n"
        "def hold_the_interpreter(report): report(os.getpid()); sum(range(10**10))\n"
    )


def test_a_worker_outlasts_the_thread_that_first_called_it(calls):
    with closing(Worker()) as worker:
        with ThreadPoolExecutor() as thread:
            first = thread.submit(worker.call, "Call", "calls:identify", {}).result()
        time.sleep(0.1)
        assert worker.call("Call", "calls:identify", {}) == first


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it ends when the native call returns")
def test_a_worker_that_is_busy_in_native_code_ends_with_its_app(calls):
    script = "from toothstudio.worker import *; call_in_worker('', 'calls:hold_the_interpreter', {}, print)"
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE) as app:
        worker = psutil.Process(int(app.stdout.readline()))
        time.sleep(0.1)
        app.kill()
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 20
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
