"""Runner pools: their waits, their queues now, and whether another runner would help."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from ciboard.metrics.fleet.capacity import CapacitySource, SharedPool, owner_pools
from ciboard.metrics.fleet.doubts import LEAST_EXECUTIONS
from ciboard.metrics.fleet.forecast import Forecaster, span_of
from ciboard.metrics.fleet.work import State
from ciboard.metrics.runners.live import LiveJob, unfinished
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, pair, unpair
from ciboard.stats.tallies import rows_by_group
from ingest.base.clock import DAY, HOUR, to_date

_LONG_WAIT = HOUR // 2
_DEEP_QUEUE = 3
# A pool that has worked may be busy for a repository that is not synced, so it gets longer before it is called dead.
_DEAD_AFTER = 6 * HOUR
_WORTH_SHARE = 0.25
_WORTH_SECONDS_EACH = 60
_WEEK_HOURS = 168
_EPOCH_WEEKDAY = 3


@dataclass(frozen=True)
class Pool:
    """A job without a runner has no group, so it counts in each pool that has its labels.

    `backed_up`: three or more jobs have been queued for 30 minutes. `dead`: jobs ask for it and nothing answers.
    `capacity` and `busy_share` cover the work of all the owner's repositories; counts and waits are this one's.
    `wait_hours_all_busy` is the part of `wait_hours` in which the pool was full. The figures for one more runner
    are null where the capacity is unknown, or where `doubt` says why a replay is not to be trusted.
    """

    pool: str
    gpu: bool
    executions: int
    gpu_hours: float
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None
    wait_hours: float | None
    never_started: int
    waiting_now: int
    running_now: int
    oldest_queued_id: int | None
    oldest_queued_seconds: int | None
    backed_up: bool
    dead: bool
    runners_seen: int
    capacity: int | None
    busy_share: float | None
    wait_hours_all_busy: float | None
    wait_hours_with_one_more: float | None
    another_runner_helps: bool | None
    capacity_source: CapacitySource | None
    doubt: str | None


@dataclass(frozen=True)
class PoolHour:
    """One hour of the week in UTC; Monday is `weekday` 0. Executions count in the hour in which they were queued."""

    pool: str
    weekday: int
    hour: int
    executions: int
    busy_share: float | None
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None


@dataclass(frozen=True)
class DayWaits:
    pool: str
    day: date
    executions: int
    never_started: int
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None


@dataclass
class _Work:
    rows: Column = field(default_factory=lambda: np.empty(0, np.intp))
    p50: float | None = None
    p95: float | None = None
    unstarted: Column = field(default_factory=lambda: np.empty(0, np.intp))
    queued: list[LiveJob] = field(default_factory=list)
    running: list[LiveJob] = field(default_factory=list)


class _PoolIndex:
    """The window's pools by name, and which of them a job with some labels could run in."""

    def __init__(self, window: Window) -> None:
        self.groups = window.executions.groups("pool")
        labels = window.executions["labels"][self.groups.last_row()].tolist()
        self.texts = window.texts([*self.groups.keys, *labels, *np.unique(window.unstarted["pool"]).tolist()])
        self.names = [self.texts[pool] for pool in self.groups.keys]
        self._by_labels: dict[str, list[str]] = defaultdict(list)
        for name, id_ in zip(self.names, labels, strict=True):
            self._by_labels[self.texts[id_]].append(name)

    def add(self, name: str, labels: str) -> None:
        if name not in self._by_labels[labels]:
            self._by_labels[labels].append(name)

    def having(self, labels: str) -> list[str]:
        return self._by_labels[labels] or [labels]


def pools(window: Window) -> list[Pool]:
    """Backed-up and dead pools first, then the most waiting."""
    return [_with_capacity(window, row) for row in pool_queues(window)]


def troubled_pools(window: Window) -> list[Pool]:
    """Those that are backed up or dead. Their capacity is left null."""
    if not unfinished(window).with_status("queued") and not len(window.unstarted):
        return []
    return [row for row in pool_queues(window) if row.backed_up or row.dead]


def pool_queues(window: Window) -> list[Pool]:
    """As `pools`, and much quicker, with the capacity and all that rests on it left null."""
    table, places, live = window.executions, _PoolIndex(window), unfinished(window)
    work: dict[str, _Work] = defaultdict(_Work)
    rows = rows_by_group(places.groups, np.ones(len(table), bool))
    waits = places.groups.percentiles(table["wait"], [0.5, 0.95])
    for name, own, p50, p95 in zip(places.names, rows, *waits, strict=True):
        work[name] = _Work(own, p50, p95)
    for job in live.with_status("in_progress"):
        places.add(job.config.pool, job.config.labels)
        work[job.config.pool].running.append(job)
    for job in live.with_status("queued"):
        for name in places.having(job.config.labels):
            work[name].queued.append(job)
    unstarted = window.unstarted.groups("pool")
    for id_, own in zip(unstarted.keys, rows_by_group(unstarted, np.ones(len(window.unstarted), bool)), strict=True):
        for name in places.having(places.texts[id_]):
            work[name].unstarted = own
    found = [_pool(window, name, each) for name, each in work.items()]
    return sorted(found, key=lambda row: (not row.backed_up, not row.dead, -(row.wait_hours or 0), row.pool))


def pool_hours(window: Window) -> list[PoolHour]:
    """For each pool, the hours in which it was asked for or busy."""
    table, places = window.executions, _PoolIndex(window)
    queued = table["start"].astype(np.int64) - np.maximum(table["wait"], 0)
    cells = Groups(places.groups.of_row * _WEEK_HOURS + _hour_of_week(queued))
    waits = dict(
        zip(cells.keys, zip(cells.count(), *cells.percentiles(table["wait"], [0.5, 0.95]), strict=True), strict=True)
    )
    rows = []
    for at, name in enumerate(places.names):
        for hour, share in enumerate(_hourly_busy_shares(window, _shared(window, name))):
            count, p50, p95 = waits.get(at * _WEEK_HOURS + hour, (0, None, None))
            if count or share:
                rows.append(PoolHour(name, *divmod(hour, 24), count, share, p50, p95))
    return sorted(rows, key=lambda row: row.pool)


def daily_waits(window: Window) -> list[DayWaits]:
    """By pool, then day."""
    table, places, unstarted = window.executions, _PoolIndex(window), window.unstarted
    days = table["start"] // DAY
    first, count = (int(days[0]), int(days[-1] - days[0]) + 1) if len(days) else (0, 1)
    cells = Groups(places.groups.of_row * count + (days - first))
    waits = {
        (places.names[key // count], first + key % count): each
        for key, *each in zip(cells.keys, cells.count(), *cells.percentiles(table["wait"], [0.5, 0.95]), strict=True)
    }
    missed = Groups(pair(unstarted["pool"], unstarted["start"] // DAY))
    never = {
        (name, day): jobs
        for (labels, day), jobs in zip(map(unpair, missed.keys), missed.count(), strict=True)
        for name in places.having(places.texts[labels])
    }
    rows = []
    for name, day in sorted(waits.keys() | never.keys()):
        executions, p50, p95 = waits.get((name, day), (0, None, None))
        rows.append(DayWaits(name, to_date(day), executions, never.get((name, day), 0), p50, p95))
    return rows


def _pool(window: Window, name: str, work: _Work) -> Pool:
    table, rows = window.executions, work.rows
    waits, oldest = np.maximum(table["wait"][rows], 0), work.queued[0] if work.queued else None
    on_gpu = table["gpus"][rows].any() or window.unstarted["gpus"][work.unstarted].any()
    return Pool(
        pool=name,
        gpu=bool(on_gpu) or any(job.config.gpu.present for job in (*work.queued, *work.running)),
        executions=len(rows),
        gpu_hours=round(float(table.gpu_hours()[rows].sum()), 4),
        wait_p50_seconds=work.p50,
        wait_p95_seconds=work.p95,
        wait_hours=None if work.p50 is None else _hours(float(waits.sum())),
        never_started=len(work.unstarted),
        waiting_now=len(work.queued),
        running_now=len(work.running),
        oldest_queued_id=oldest.job.github_id if oldest else None,
        oldest_queued_seconds=oldest.age if oldest else None,
        # GitHub cancels a job after a day in the queue, so an older one is a leftover record.
        backed_up=sum(_LONG_WAIT <= job.age <= DAY + HOUR for job in work.queued) >= _DEEP_QUEUE,
        dead=not work.running and _goes_unanswered(table, window.unstarted, work) and not _is_busy(window, name),
        runners_seen=int(np.count_nonzero(np.bincount(table["runner"][rows])[1:])),
        capacity=None,
        busy_share=None,
        wait_hours_all_busy=None,
        wait_hours_with_one_more=None,
        another_runner_helps=None,
        capacity_source=None,
        doubt=None,
    )


def _shared(window: Window, name: str) -> SharedPool | None:
    return owner_pools(window).named(window.repository, name)


def _is_busy(window: Window, name: str) -> bool:
    """Whether its machines are running a job now, for any pool or repository."""
    pool = _shared(window, name)
    return pool is not None and State.RUNNING in pool.work["state"][pool.rows]


def _with_capacity(window: Window, row: Pool) -> Pool:
    pool = _shared(window, row.pool)
    if pool is None or pool.capacity is None or pool.full_at is None:
        return row
    busy = pool.busy_share(*span_of(window, pool.work["start"]))
    row = replace(row, capacity=pool.capacity, capacity_source=pool.source, busy_share=busy)
    if row.wait_hours is None:
        return row
    own = window.changed(pool=row.pool)
    table = own.executions.where(own.executions["wait"] >= 0)
    starts = table["start"].astype(np.int64)
    all_busy = pool.seen.load.seconds_at_least(pool.full_at, starts - table["wait"], starts).sum()
    row = replace(row, wait_hours_all_busy=_hours(float(all_busy)))
    if len(table) < LEAST_EXECUTIONS:
        return row
    replays = Forecaster(own, pool)
    if replays.doubt:
        return replace(row, doubt=replays.doubt)
    more = replays.forecast(pool.capacity + 1)
    left, before = more.wait_hours or 0.0, more.replayed_wait_hours or 0.0
    helps = before - left >= max(_WORTH_SHARE * before, _WORTH_SECONDS_EACH * len(table) / HOUR)
    return replace(row, wait_hours_with_one_more=min(left, more.real_wait_hours or 0.0), another_runner_helps=helps)


def _goes_unanswered(executions: Table, unstarted: Table, work: _Work) -> bool:
    """Whether a job that came after the pool's last pick-up has waited long, with the pool idle."""
    if not work.queued and not len(work.unstarted):
        return False
    starts = executions["start"][work.rows].astype(np.int64)
    last_end = (starts + executions["duration"][work.rows]).max(initial=0)
    began = np.array([*unstarted["start"][work.unstarted].tolist(), *(job.since for job in work.queued)])
    waited = np.array([*unstarted["waited"][work.unstarted].tolist(), *(job.age for job in work.queued)])
    idle = (began + waited - np.maximum(began, last_end))[began >= starts.max(initial=0)]
    return bool(idle.max(initial=0) >= (_DEAD_AFTER if len(work.rows) else _LONG_WAIT))


def _hourly_busy_shares(window: Window, pool: SharedPool | None) -> list[float | None]:
    if pool is None or pool.capacity is None:
        return [None] * _WEEK_HOURS
    begin, end = span_of(window, pool.work["start"])
    edges = np.append(np.arange(begin, end, HOUR), end)
    busy, offered = (np.bincount(_hour_of_week(edges[:-1]), each, _WEEK_HOURS) for each in pool.busy_seconds(edges))
    return list(map(_share, busy, offered))


def _hour_of_week(moments: Column) -> Column:
    hours: Column = (moments // HOUR + 24 * _EPOCH_WEEKDAY) % _WEEK_HOURS
    return hours


def _share(busy: float, offered: float) -> float | None:
    return round(min(float(busy) / offered, 1.0), 4) if offered else None


def _hours(seconds: float) -> float:
    return round(seconds / HOUR, 4)
