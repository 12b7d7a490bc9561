"""Letting time pass while ciboard looks for alerts."""

from datetime import timedelta

from ingest.base import clock
from ingest.models import SyncState
from tests.support.payloads import DAY
from tests.support.tasks import sweep

# Minutes after the start of the test histories.
NOW = 9 * DAY + 600


class Time:
    def __init__(self, traveller):
        self._traveller, self.now = traveller, NOW

    def passes(self, minutes, *, every=5, syncing=True):
        """With a look for alerts at each step."""
        for _ in range(minutes // every):
            self._traveller.shift(timedelta(minutes=every))
            self.now += every
            if syncing:
                SyncState.objects.update(polled_at=clock.now())
            sweep("rollups.sweep_days", "rollups.sweep_series", "alerts.sweep_repositories")


def synced(repository):
    now = clock.now()
    SyncState.objects.create(repository=repository, since=now - 90 * clock.DAY, is_backfilled=True, polled_at=now)
    return repository
