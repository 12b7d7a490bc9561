"""A window's place in time, and work that is done once for it."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from ciboard.metrics.window import Filters, Window
from ingest.clock import DAY

_T = TypeVar("_T")


def end_of(window: Window) -> int:
    """The first second after the window, which may lie in the future."""
    return (window.last_day + 1) * DAY


def at_least(window: Window, days: int) -> Window:
    """The window, begun earlier if it is shorter than that."""
    if window.filters.days >= days:
        return window
    return window.changed(since=Filters.last(days, window.filters.until).since)


def once_per_window(work: Callable[[Window], _T]) -> Callable[[Window], _T]:
    """For what several metrics of one page share. The result must not refer to the window, or neither is freed."""
    results: WeakKeyDictionary[Window, _T] = WeakKeyDictionary()

    @wraps(work)
    def remembered(window: Window) -> _T:
        if window not in results:
            results[window] = work(window)
        return results[window]

    return remembered
