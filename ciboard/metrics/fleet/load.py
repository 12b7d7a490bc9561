"""How full each pool was across repositories, in all and over time."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ciboard.metrics.fleet.capacity import CapacitySource
from ciboard.metrics.fleet.forecast import hours_of
from ciboard.metrics.fleet.view import FleetView, SeenPool, gpu_hours
from ciboard.metrics.fleet.work import State
from ciboard.rollups.blocks.layout import Column
from ciboard.stats.groups import percentile
from ingest.base.clock import DAY, HOUR, to_datetime

_STEPS = (HOUR // 4, HOUR, 3 * HOUR, 6 * HOUR, DAY)
_MOST_POINTS = 250


@dataclass(frozen=True)
class FleetPool:
    """Counts and waits are those of the caller's `repositories`, of which the busiest is first.

    `other_gpu_hours` are those of repositories that the caller may not see. `busy_share` covers all the work on its
    machines.
    """

    host: str
    owner: str
    pool: str
    repositories: list[str]
    capacity: int | None
    capacity_source: CapacitySource | None
    busy_share: float | None
    executions: int
    never_started: int
    gpu_hours: float
    other_gpu_hours: float
    wait_hours: float | None
    wait_p95_seconds: float | None


@dataclass(frozen=True)
class PoolLoad:
    """The mean number of jobs in the `seconds` from `at`. Jobs that never got a runner count while they waited."""

    host: str
    owner: str
    pool: str
    at: datetime
    seconds: int
    running: float
    waiting: float
    other_running: float
    other_waiting: float


def fleet_pools(view: FleetView) -> list[FleetPool]:
    """Most waiting first."""
    return sorted((_pool(view, pool) for pool in view.pools), key=lambda row: (-(row.wait_hours or 0), row.pool))


def _pool(view: FleetView, pool: SeenPool) -> FleetPool:
    work, shared = pool.work, pool.shared[0] if len(pool.shared) == 1 else None
    rows = view.in_period(work, pool.own, State.EXECUTED)
    waits = work["wait"][rows]
    users, counts = np.unique(work["repository"][rows], return_counts=True)
    names = {repository.pk: repository.full_name for repository in work.repositories}
    return FleetPool(
        host=pool.host,
        owner=pool.owner,
        pool=pool.name,
        repositories=[names[user] for user in users[np.argsort(-counts, kind="stable")].tolist()],
        capacity=shared.capacity if shared else None,
        capacity_source=shared.source if shared else None,
        busy_share=shared.busy_share(*view.span(work)) if shared else None,
        executions=len(rows),
        never_started=len(view.in_period(work, pool.own, State.NEVER_STARTED)),
        gpu_hours=gpu_hours(work, rows),
        other_gpu_hours=gpu_hours(work, view.in_period(work, pool.other, State.EXECUTED)),
        wait_hours=hours_of(waits[waits >= 0]),
        wait_p95_seconds=percentile(waits, 0.95),
    )


def fleet_load(view: FleetView, pool: str | None = None) -> list[PoolLoad]:
    """By pool, then time."""
    return [row for each in view.pools if pool in (None, each.name) for row in pool_load(view, each)]


def pool_load(view: FleetView, pool: SeenPool) -> list[PoolLoad]:
    work, (begin, end) = pool.work, view.span(pool.work)
    step = next((step for step in _STEPS if end - begin <= _MOST_POINTS * step), 7 * DAY)
    edges = np.append(np.arange(begin, end, step), end)

    def mean(rows: Column, since: str, until: str) -> list[float]:
        seconds = np.diff(_seconds_since(work[since][rows], edges) - _seconds_since(work[until][rows], edges))
        means: list[float] = np.round(seconds / np.diff(edges), 3).tolist()
        return means

    means = [mean(rows, *span) for rows in (pool.own, pool.other) for span in (("start", "end"), ("arrival", "start"))]
    return [
        PoolLoad(pool.host, pool.owner, pool.name, to_datetime(at), seconds, *levels)
        for at, seconds, *levels in zip(edges[:-1].tolist(), np.diff(edges).tolist(), *means, strict=True)
    ]


def _seconds_since(moments: Column, edges: Column) -> Column:
    """For each edge, the sum of the seconds since each of the moments before it."""
    moments = np.sort(moments)
    counts = np.searchsorted(moments, edges)
    seconds: Column = counts * edges - np.append(0, np.cumsum(moments))[counts]
    return seconds
