"""A window's place in time."""

from datetime import date, timedelta

from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.base.clock import DAY

WEEK = 7 * DAY
# A change on a window's first day needs this much history to stand out from.
_LOOK_BACK_DAYS = 14


def end_of(window: Window) -> int:
    """The first second after the window, which may lie in the future."""
    return (window.last_day + 1) * DAY


def at_least(window: Window, days: int) -> Window:
    """The window, begun earlier if it is shorter than that."""
    if window.filters.days >= days:
        return window
    return window.changed(since=Filters.last(days, window.filters.until).since)


def with_previous(window: Window) -> Window:
    """The window and as many days before it."""
    return window.changed(since=window.previous().filters.since)


def with_margins(window: Window, days_before: int = _LOOK_BACK_DAYS, days_after: int = 0) -> Window:
    """For questions whose answer inside a window rests on what lies just outside."""
    until = window.filters.until
    since = Filters.last(window.filters.days + days_before, until).since
    return window.changed(since=since, until=until + timedelta(min(days_after, (date.max - until).days)))


def weeks_since(window: Window, moment: float) -> float:
    """To the window's end or to now. At least one, or the whole of a shorter window: a bad day is not a bad week."""
    return max(min(end_of(window), clock.now()) - moment, min(WEEK, window.filters.days * DAY)) / WEEK
