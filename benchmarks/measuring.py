"""What the benchmarks share: running the command line, and scoring with the independent script."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

COMMAND = (sys.executable, "-m", "toothstudio")


def measured(command: Sequence[object], folder: Path | None = None) -> tuple[dict[str, float], str]:
    """Wall and CPU seconds, the peak memory of the largest process (Linux), and what was printed."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=printed, stderr=errors, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        figures = {
            "seconds": round(time.perf_counter() - start, 2),
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
            "peak_gb": round(usage.ru_maxrss / 2**20, 2),
        }
        printed.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command}\n{printed.read()}{errors.read()}")
        return figures, printed.read()


def timed(*arguments: object) -> dict[str, float]:
    return measured([*COMMAND, *arguments])[0]


def seconds_to_window(command: Sequence[object] = COMMAND) -> float:
    """Needs xwininfo."""
    start, app = time.perf_counter(), subprocess.Popen([*map(str, command)])
    ask = ["xwininfo", "-name", "ToothStudio"]
    while b"IsViewable" not in subprocess.run(ask, capture_output=True).stdout:
        if app.poll() is not None:
            sys.exit("The window did not open.")
        time.sleep(0.02)
    seconds = time.perf_counter() - start
    app.kill()
    app.wait()
    return round(seconds, 2)


def scored(shared: Path, *arguments: object) -> dict:
    return json.loads(subprocess.check_output([sys.executable, shared / "score.py", *map(str, arguments)]))
