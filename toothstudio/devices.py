"""Where networks run. Imports torch, so only workers and training use it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
Item = TypeVar("Item")

_MOST_LANES = 6


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def on_best_device(work: Callable[[torch.device], T]) -> T:
    """Run on the GPU if there is one, and on the CPU if it lacks the memory or an operator."""
    device = best_device()
    if device.type != "cpu":
        try:
            return work(device)
        except RuntimeError:  # MPS has no narrower class for either.
            pass
    return work(torch.device("cpu"))


def side_by_side(work: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
    """Results in order, from threads that share out the cores: torch cannot spread small jobs by itself."""
    cores = torch.get_num_threads()
    lanes = min(cores, _MOST_LANES)
    pool = ThreadPoolExecutor(lanes)
    torch.set_num_threads(cores // lanes)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
