"""Whether a repository's webhook brings its jobs, so that they need only be counted. See `ingest.sync.counts`."""

import math
import time
from typing import Any

from ingest.base import clock
from ingest.base.clock import DAY, HOUR
from ingest.models import Kind, Repository, Run, SyncState, Task, TaskState
from ingest.sync import queue, ranks

# Counts fall due together this often, to share a query. It also gives a late delivery time to come.
TICK = 15.0
_RECENT_RUN = 2 * HOUR
_FLOWING_FOR = 900
_POLL_EVERY = 300


def note_job(repository: Repository) -> None:
    now = clock.now()
    SyncState.objects.filter(pk=repository.pk, delivered_at__lte=now - 60).update(delivered_at=now)


def note_loss(repository: Repository) -> None:
    """Polling takes over until the next delivery."""
    SyncState.objects.filter(pk=repository.pk).update(delivered_at=0)


def delivered_runs(repository: Repository, runs: list[Run]) -> set[int]:
    """The ids of those whose jobs should come, or have come, by webhook."""
    now = clock.now()
    recent = {run.github_id for run in runs if run.status != "completed" or run.updated_at > now - _RECENT_RUN}
    return (
        recent if recent and SyncState.objects.filter(pk=repository.pk, delivered_at__gt=now - DAY).exists() else set()
    )


def are_flowing(state: SyncState) -> bool:
    return state.delivered_at > clock.now() - _FLOWING_FOR


def stand_in_for_poll(state: SyncState) -> bool:
    """A poll then finds only a run of which every delivery was lost."""
    return are_flowing(state) and state.listed_at > clock.now() - _POLL_EVERY


def count_task(repository: Repository, run_id: int, delay: float, state: TaskState, **data: Any) -> Task:
    rank = ranks.at(ranks.Band.LIVE_RUNS if state == TaskState.PENDING else ranks.Band.FOLLOW_UPS)
    task = queue.new(repository, Kind.COUNT, run_id, rank, state=state, **data)
    task.not_before = math.ceil((time.time() + delay) / TICK) * TICK
    return task
