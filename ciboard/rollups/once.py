"""Work that is done once for a window."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

_T = TypeVar("_T")
_Of = TypeVar("_Of")


def once_per_window(work: Callable[[_Of], _T]) -> Callable[[_Of], _T]:
    """For what several metrics of one page share. It takes a window, or what is made from one for the same request.

    The result must not refer to that, or neither is freed.
    """
    results: WeakKeyDictionary[_Of, _T] = WeakKeyDictionary()

    @wraps(work)
    def remembered(window: _Of) -> _T:
        if window not in results:
            results[window] = work(window)
        return results[window]

    return remembered
