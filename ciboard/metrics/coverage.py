"""What every answer rests on: how much was read from GitHub, and how much of that is in the figures yet."""

from dataclasses import dataclass, replace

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
