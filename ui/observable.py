"""Values that announce their changes. No Qt, so that state can be driven and tested without a window."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Value(Generic[T]):
    """Read and written on the GUI thread only."""

    def __init__(self, initial: T) -> None:
        self._initial = self._value = initial
        self._handlers: list[Callable[[], object]] = []

    def get(self) -> T:
        return self._value

    def set(self, value: T) -> None:
        if value != self._value:
            self._value = value
            for handler in self._handlers:
                handler()

    def reset(self) -> None:
        self.set(self._initial)

    def subscribe(self, handler: Callable[[], object]) -> None:
        self._handlers.append(handler)


def watch(handler: Callable[[], object], *values: Value[Any]) -> None:
    """Call `handler` now, and again whenever one of `values` changes."""
    for value in values:
        value.subscribe(handler)
    handler()
