"""What every answer rests on: how much was read from GitHub, and how much of that is in the figures yet."""

from dataclasses import dataclass, replace

from ciboard.metrics.models import Rollup
from ciboard.metrics.rollups import stale_days
from ciboard.metrics.window import Window
from ingest import coverage as read
from ingest.models import Repository


@dataclass(frozen=True)
class Coverage(read.Coverage):
    """As of when, and what is known to be missing. `days_pending` have facts that their figures do not show yet."""

    days_pending: int


def coverage(repository: Repository) -> Coverage:
    facts, pending = read.coverage_of(repository), stale_days(repository)
    return replace(Coverage(**vars(facts), days_pending=pending), complete=facts.complete and not pending)


def covers(known: Coverage, window: Window) -> bool:
    """Whether history has been read back to the window's first day, so that it can be compared with another."""
    read_through = known.state not in ("starting", "backfilling")
    return read_through and (known.since is None or known.since <= window.filters.since)


def is_comparable(known: Coverage, window: Window) -> bool:
    """As `covers`, and there is history by the window's first tenth: GitHub deletes old runs, and projects begin."""
    early = Rollup.objects.filter(repository=window.repository, day__lte=window.first_day + window.filters.days // 10)
    return covers(known, window) and len(window.executions) > 0 and early.exists()
