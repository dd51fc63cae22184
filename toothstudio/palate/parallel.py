"""Spreading a stage's work over the cores. OpenCV and NumPy release the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from toothstudio.progress import Report, ignore

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T], report: Report = ignore) -> list[R]:
    results = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for result in pool.map(work, items):
            results.append(result)
            report(len(results) / len(items))
    return results
