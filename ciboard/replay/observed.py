"""What a pool's history shows of its runners: how long they take to start, and how many jobs they run at once."""

import math

import numpy as np

from ciboard.replay.queues import Load
from ciboard.stats.groups import Column
from ingest.base.clock import DAY

# A wait is more than start-up once it is this many times the lower quartile on a quiet pool, within these bounds.
_STARTUP_FACTOR, _LEAST_STARTUP, _MOST_STARTUP = 4, 120, 900
_LEAST_QUEUED = 3
# While one runner hands over to the next, a large pool is a little below its capacity.
_NEARLY = 0.9
_RARE, _MINOR = 0.01, 0.1
_LASTING_DAYS = 3


class Observed:
    """The jobs that got a runner, in order of start. `size` is what each takes of the machines."""

    def __init__(self, arrival: Column, start: Column, end: Column, size: Column) -> None:
        self.arrival, self.start, self.end, self.size = arrival, start, end, size
        self.wait, self.load = start - arrival, Load(start, end, size)
        self.peak = int(self.load.levels.max())
        # The ends in order, and how much had been given back before each and after the last.
        order = np.argsort(end, kind="stable")
        self._ends, self._freed = end[order], np.concatenate([[0], np.cumsum(size[order])])
        # What was running or waiting when each job arrived, that job included.
        order, asked = np.argsort(arrival, kind="stable"), np.empty(len(start), np.int64)
        asked[order] = np.cumsum(size[order])
        self._demand = asked - self._freed[np.searchsorted(self._ends, arrival, "right")]

        quiet = self.wait[self._demand <= np.maximum(self.peak // 2, size)]
        usual = np.quantile(quiet, 0.25) if len(quiet) else 0
        self.longest_startup = int(np.clip(_STARTUP_FACTOR * usual, _LEAST_STARTUP, _MOST_STARTUP))
        self._days = _LevelsByDay(self) if np.count_nonzero(self.wait > self.longest_startup) >= _LEAST_QUEUED else None

    def startups(self, room: float) -> tuple[Column, int]:
        """Each job's start-up, and the usual one. A job's own is known only if it found room and started in time."""
        known = (self._demand <= room) & (self.wait <= self.longest_startup)
        usual = round(float(self.wait[known].mean())) if known.any() else 0
        return np.where(known, self.wait, usual), usual

    def handover(self, room: int) -> int:
        """The usual time from the end that made room for a waiting job to its start."""
        needed = np.searchsorted(self._freed, np.cumsum(self.size) - room)
        made_room = self._ends[np.maximum(needed - 1, 0)]
        gaps = (self.start - made_room)[(needed > 0) & (made_room > self.arrival)]
        gaps = gaps[(gaps >= 0) & (gaps <= self.longest_startup)]
        return round(float(gaps.mean())) if len(gaps) else 0

    def daily_ceilings(self) -> dict[int, int]:
        """By day since 1970, for the days on which the pool stopped at some level while jobs waited."""
        if self._days is None:
            return {}
        levels = {day: self._days.ceiling(day, day + 1) for day in self._days.with_a_queue()}
        return {day: level for day, level in levels.items() if level}

    def ceiling(self) -> int | None:
        """The level at which the pool stops taking jobs while others wait; after a lasting change, the new one."""
        if self._days is None:
            return None
        level, daily = self._days.ceiling(), self.daily_ceilings()
        if not daily:
            return level
        *_, last = daily
        since = max((day for day, each in daily.items() if each != daily[last]), default=0) + 1
        lasting = [day for day in daily if day >= since]
        raised = since > 1 and daily[last] >= self.peak
        if len(lasting) >= _LASTING_DAYS or raised:
            level = self._days.ceiling(lasting[0]) or level
        # Runners may have been added since, and ended the queues that would show how many there are.
        return None if level is None or self._days.is_exceeded(level, last + 1) else level


class _LevelsByDay:
    """For each day and level: the seconds spent there, those with a job overdue, and the overdue jobs that started."""

    def __init__(self, seen: Observed) -> None:
        late = seen.wait > seen.longest_startup
        overdue = Load(seen.arrival[late] + seen.longest_startup, seen.start[late])
        times = np.sort(np.concatenate([seen.load.times[1:], overdue.times[1:]]), kind="stable")
        self._first = int(times[0]) // DAY
        shape = int(times[-1]) // DAY - self._first + 1, seen.peak + 1

        def cells_of(moments: Column) -> Column:
            cells: Column = (moments // DAY - self._first) * shape[1] + seen.load.at(moments)
            return cells

        def tally(cells: Column, weights: Column | None = None) -> Column:
            return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

        cells, seconds = cells_of(times), np.diff(times, append=times[-1])
        self._spent, self._held = tally(cells, seconds), tally(cells, seconds * (overdue.at(times) > 0))
        self._started = tally(cells_of(seen.start[late]))
        # Waiting while nothing runs is an outage, and says nothing of capacity.
        self._held[:, 0] = 0

    def with_a_queue(self) -> list[int]:
        days: list[int] = (np.flatnonzero(self._started.sum(axis=1) >= _LEAST_QUEUED) + self._first).tolist()
        return days

    def ceiling(self, since: int = 0, before: int | None = None) -> int | None:
        held, started = (self._sum(each, since, before) for each in (self._held, self._started))
        if not held.any():
            return None
        level = int(np.flatnonzero(np.cumsum(held[::-1])[::-1] >= _RARE * held.sum())[-1])
        near = math.ceil(_NEARLY * level)
        is_shown = held[near:].sum() >= _MINOR * held.sum() and started[near:].sum() >= _LEAST_QUEUED
        return level if is_shown and not self.is_exceeded(level, since, before) else None

    def is_exceeded(self, level: int, since: int, before: int | None = None) -> bool:
        spent = self._sum(self._spent, since, before)
        return bool(spent[level + 1 :].sum() > _MINOR * spent[math.ceil(_NEARLY * level) :].sum())

    def _sum(self, table: Column, since: int, before: int | None) -> Column:
        found: Column = table[max(since - self._first, 0) : before and before - self._first].sum(axis=0)
        return found
