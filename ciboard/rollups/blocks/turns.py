"""Letting only a few requests work on rollups at once, so that a server's memory does not grow with its callers.

That work keeps a core busy, so more at once would finish no sooner. A request that reads no rollup never waits here.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

# Guests and anonymous visitors can hold only two of them (see `access.strangers`), so members always get theirs.
_turns = threading.Semaphore(4)
# What gives the turn back when the request ends. None outside a request, and once it has its turn.
_on_leaving: ContextVar[ExitStack | None] = ContextVar("on_leaving", default=None)


@contextmanager
def taking_turns() -> Iterator[None]:
    """Around a request. It takes a turn when it first reads a rollup, and keeps it to its end."""
    with ExitStack() as leaving:
        leaving.callback(_on_leaving.reset, _on_leaving.set(leaving))
        yield


def wait_for_turn() -> None:
    if leaving := _on_leaving.get():
        _on_leaving.set(None)
        leaving.enter_context(_turns)
