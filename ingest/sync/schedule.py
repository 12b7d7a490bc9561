"""Adding the polls and sweeps that have come due."""

from collections import Counter

from django.db import transaction
from django.db.models import Count

from ingest import github
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github.installations import reading
from ingest.models import Installation, Kind, ListPage, Owner, Stage, SyncState
from ingest.models.work import Metered
from ingest.store import bulk
from ingest.sync import adding, deliveries, queue, sweeps
from ingest.sync.lease import budget

_POLL_EVERY = 60
_SWEEP_EVERY = 1800
_OWNERS_EVERY = HOUR
_SWEEP_SHARE = 0.2


def poll_interval(repositories: int) -> int:
    """Even a free answer counts towards the pace, so all polls together get one request a second."""
    return max(_POLL_EVERY, repositories)


def schedule() -> None:
    now = clock.now()
    for owner in Owner.objects.filter(host=github.host(), asked_at__lte=now - _OWNERS_EVERY):
        adding.list_owner(owner)
    states = list(queue.followed().select_related("repository").defer("tally"))
    intervals, poll_before = _sweep_intervals(states), now - poll_interval(len(states))
    polls = []
    for state in states:
        if state.stage == Stage.IDLE and state.sweep_began_at <= now - intervals[state.pk]:
            with transaction.atomic():
                bulk.lock(state.repository)
                for idle in SyncState.objects.filter(pk=state.pk, stage=Stage.IDLE):
                    sweeps.begin(idle)
        elif not state.error and state.polled_at is not None and state.polled_at <= poll_before:
            if deliveries.stand_in_for_poll(state):
                SyncState.objects.filter(pk=state.pk).update(polled_at=now)
            else:
                polls.append(queue.new(state.repository, Kind.POLL))
    queue.add(polls)


def _sweep_intervals(states: list[SyncState]) -> dict[int, float]:
    """Long enough that sweeps would take a fifth of each quota even if no ETag held, as after an App's new token."""
    row = budget()
    installations = list(Installation.objects.filter(identity=row.identity))
    meters = {state.pk: reading(installations, state.repository.full_name) or row for state in states}
    pages = Counter[Metered]()
    for repository_id, count in ListPage.objects.values_list("repository_id").annotate(Count("pk")):
        if repository_id in meters:
            pages[meters[repository_id]] += count
    return {
        pk: max(_SWEEP_EVERY, HOUR * pages[meter] / (meter.limit * _SWEEP_SHARE) if meter.limit else 0)
        for pk, meter in meters.items()
    }
