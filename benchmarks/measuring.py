"""What the benchmarks share: running the command line, and scoring with the independent script."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def timed(*arguments: object) -> dict[str, float]:
    """Wall and CPU seconds of one command, and the peak memory of its largest process (Linux)."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "toothstudio", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert process.stderr
    message = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(message)
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 2**20, 2),
    }


def scored(shared: Path, *arguments: object) -> dict:
    return json.loads(subprocess.check_output([sys.executable, shared / "score.py", *map(str, arguments)]))
