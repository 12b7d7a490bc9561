"""Work that several metrics of one window share."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from ciboard.metrics.window import Window

_T = TypeVar("_T")


def once_per_window(work: Callable[[Window], _T]) -> Callable[[Window], _T]:
    """Keeps the result for as long as the window lives. It must not refer to the window, or neither is ever freed."""
    results: WeakKeyDictionary[Window, _T] = WeakKeyDictionary()

    @wraps(work, updated=())
    def remembered(window: Window) -> _T:
        if window not in results:
            results[window] = work(window)
        return results[window]

    return remembered
