"""How long a run that has not finished is left before the next look."""

from ingest.base import clock
from ingest.base.clock import DAY, HOUR
from ingest.models import Run

# No job may run for more than five days, so a run that has not changed for a week is stuck.
STALE_AFTER = 7 * DAY
SOONEST = 120.0


def is_stale(run: Run) -> bool:
    return clock.now() - run.updated_at > STALE_AFTER


def delay_of(run: Run) -> float:
    began = max([run.created_at, *run.attempt_starts.values()])
    return min(max((clock.now() - began) / 2, SOONEST), HOUR)
