"""A pool's capacity, and all the work that competes for its machines."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from django.utils.functional import cached_property

from ciboard.metrics.fleet.work import Work, neighbours, surroundings
from ciboard.replay.observed import Observed
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Filters, Window
from ciboard.stats.groups import pair
from ingest.base.clock import DAY
from ingest.models import Repository
from ingest.rules import CapacityRule
from ingest.store.active_rules import rules_for, rules_in_force

# From the rules file; the level at which the pool stops while jobs wait; the persistent runners seen in a day.
CapacitySource = Literal["declared", "queue", "runner_names"]

_LEAST_ON_MACHINES = 0.9


class SharedPool:
    """`rows` lists the jobs of `work` that compete for the pool's machines, whichever pool they asked for.

    `ran` lists those that it ran itself.
    """

    def __init__(self, work: Work, number: int, name: str, rule: CapacityRule | None, sharing: list[int]) -> None:
        self.work, self.number, self.name, self.rule = work, number, name, rule
        own = work.rows(number)
        self.ran = own[work.got_runner(own)]
        self._sharing = sharing

    @cached_property
    def rows(self) -> Column:
        """In order of start."""
        work = self.work
        rows = np.concatenate([work.rows(pool) for pool in self._sharing])
        if self._machines is not None and not self.rule:
            rows = np.concatenate([rows, np.flatnonzero(self._machines & (work["pool"] != self.number))])
        return rows[np.argsort(work["start"][rows], kind="stable")]

    @cached_property
    def served(self) -> Column:
        """Of `rows`, those that got a runner."""
        rows: Column = self.rows[self.work.got_runner(self.rows)]
        return rows

    @cached_property
    def seen(self) -> Observed:
        work, rows = self.work, self.served
        return Observed(work["arrival"][rows], work["start"][rows], work["end"][rows], self.sizes(rows))

    @property
    def nodes(self) -> int | None:
        return self.rule.nodes if self.rule else None

    @cached_property
    def usual_gpus(self) -> int:
        return int(np.bincount(self.work["gpus"][self.work.rows(self.number)]).argmax())

    @property
    def job_size(self) -> int:
        """What a usual job takes of `room`."""
        return max(self.usual_gpus, 1) if self.nodes else 1

    def sizes(self, rows: Column) -> Column:
        return self.work["gpus"][rows] if self.nodes else np.ones(len(rows), np.int64)

    @property
    def capacity(self) -> int | None:
        """How many of its jobs can run at once."""
        return self._capacity[0]

    @property
    def source(self) -> CapacitySource | None:
        return self._capacity[1]

    @property
    def room(self) -> int | None:
        """In GPUs where nodes are declared, else in jobs."""
        return self.nodes * self._node_size if self.nodes else self.capacity

    @property
    def full_at(self) -> int | None:
        """The load from which a usual job no longer fits."""
        return self.room and max(self.room - self.job_size + 1, 1)

    def runners_on(self, nodes: int) -> int:
        """How many usual jobs so many nodes run at once."""
        size, node = self.job_size, self._node_size
        return nodes * (node // size) if size <= node else max(nodes // math.ceil(size / node), 1)

    def layout(self, runners: int | None = None, nodes: int | None = None) -> list[int] | None:
        """The room on each node, for that capacity or today's. None where there is no known limit."""
        if not self.nodes:
            return [count] if (count := runners or self.capacity) else None
        size, node = self.job_size, self._node_size
        if runners in (None, self.capacity):
            return [node] * (nodes or self.nodes)
        assert runners is not None
        if size > node:
            return [node] * runners * math.ceil(size / node)
        whole, rest = divmod(runners, node // size)
        return [node] * whole + [rest * size] * bool(rest)

    def busy_seconds(self, edges: Column) -> tuple[Column, Column]:
        """Between each two moments, the seconds of room that were used, and those on offer."""
        return np.diff(self.seen.load.busy_until(edges)), np.diff(edges) * (self.room or 0)

    def busy_share(self, begin: int, end: int) -> float | None:
        [used], [offered] = self.busy_seconds(np.array([begin, end]))
        return round(min(float(used / offered), 1.0), 4) if offered else None

    @property
    def _node_size(self) -> int:
        assert self.rule is not None
        return self.rule.gpus_per_node or 1

    @cached_property
    def _machines(self) -> Column | None:
        """For a pool of persistent runners, a mask of all the work that those did."""
        machines = self.work["machine"][self.ran]
        if not len(machines) or np.count_nonzero(machines) < _LEAST_ON_MACHINES * len(machines):
            return None
        return np.isin(self.work["machine"], machines[machines > 0], kind="table")

    @cached_property
    def _capacity(self) -> tuple[int | None, CapacitySource | None]:
        if self.rule:
            return self.runners_on(self.nodes) if self.nodes else self.rule.runners, "declared"
        if level := self.seen.ceiling():
            return level, "queue"
        if self._machines is None:
            return None, None
        # Machines get replaced, so those of the fullest day count, not all that were ever seen.
        days = np.unique(pair(self.work["start"][self._machines] // DAY, self.work["machine"][self._machines])) >> 32
        return int(np.bincount(days - days[0]).max()), "runner_names"


class OwnerPools:
    """The pools of one owner's repositories. Where their rules disagree, those of the first repository win."""

    def __init__(self, repositories: Sequence[Repository], days: Filters) -> None:
        self.work, book = Work(repositories, days), rules_in_force()
        rules = list(rules_for(repositories[0]).capacities)
        # Another repository's price may be in another currency, and is not this one's to see.
        for other in repositories[1:]:
            rules += book.for_repository(other.full_name).without_prices().capacities
        declared = {
            number: next((rule for rule in rules if rule.covers(key.name)), None)
            for key, number in self.work.pools.items()
        }
        self.pools = []
        for key, number in self.work.pools.items():
            rule = declared[number]
            sharing = [each for each, its in declared.items() if its is rule] if rule else [number]
            self.pools.append(SharedPool(self.work, number, key.name, rule, sharing))

    def named(self, repository: Repository, name: str) -> SharedPool | None:
        number = self.work.pool_of(repository, name)
        return None if number is None else self.pools[number]


@once_per_window
def owner_pools(window: Window) -> OwnerPools:
    """No filter applies, since a runner is as busy with a job that the filters hide."""
    return OwnerPools(neighbours(window.repository), surroundings(window))
