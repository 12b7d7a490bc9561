"""Why the totals of a period may be too low."""

from ciboard.rollups.coverage import coverage, is_whole
from ciboard.rollups.window import Window
from ingest.base import clock
from ingest.models import DayMark


def missing_from(window: Window) -> str | None:
    """A sentence, or None. History may begin in a period's first tenth, which can be a weekend."""
    known = coverage(window.repository)
    first = DayMark.objects.filter(repository=window.repository).order_by("day").values_list("day", flat=True).first()
    if not known.behind and first is not None and first > window.first_day + round(window.filters.days / 10):
        return f"Its history begins on {clock.to_date(first)}."
    return None if is_whole(known, window) else "Not all of the period has been read."
