"""Days around a window, for questions whose answer inside it rests on what lies just outside."""

from datetime import date, timedelta

from ciboard.metrics.window import Window

# A change on a window's first day needs this much history to stand out from.
LOOK_BACK_DAYS = 14


def with_margins(window: Window, days_before: int = LOOK_BACK_DAYS, days_after: int = 0) -> Window:
    since, until = window.filters.since, window.filters.until
    return window.changed(
        since=since - timedelta(min(days_before, (since - date.min).days)),
        until=until + timedelta(min(days_after, (date.max - until).days)),
    )
