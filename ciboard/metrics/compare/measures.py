"""What a comparison measures of each series, and how large a difference must be to matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ciboard.metrics import judged
from ciboard.metrics.caches.rates import whole_restores
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome, RestoreResult
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, pair
from ciboard.stats.two_samples import Sample, chance_of_means, chance_of_rates, chance_of_shift

MeasureName = Literal[
    "duration_seconds",
    "wait_seconds",
    "failure_rate",
    "timeout_rate",
    "flake_rate",
    "cache_hit_rate",
    "cache_restore_rate",
    "gpu_hours_per_run",
]


@dataclass(frozen=True)
class Measure:
    """A difference matters from `least` on, and from that share of the earlier figure."""

    chance: Callable[[Sample, Sample], float]
    least: float
    least_share: float = 0
    is_median: bool = False
    higher_is_better: bool = False
    needs_days: bool = False  # a queue is alike for hours, so the runs of one day tell little


MEASURES: dict[MeasureName, Measure] = {
    "duration_seconds": Measure(chance_of_shift, 10, 0.05, is_median=True),
    "wait_seconds": Measure(chance_of_shift, 60, 0.2, is_median=True, needs_days=True),
    "failure_rate": Measure(chance_of_rates, 0.01),
    "timeout_rate": Measure(chance_of_rates, 0.01),
    "flake_rate": Measure(chance_of_rates, 0.01),
    "cache_hit_rate": Measure(chance_of_rates, 0.03, higher_is_better=True),
    "cache_restore_rate": Measure(chance_of_rates, 0.03, higher_is_better=True),
    "gpu_hours_per_run": Measure(chance_of_means, 0.01, 0.1),
}


class Observed(NamedTuple):
    """One value for each row of `table` that `where` keeps."""

    table: Table
    values: Column
    where: Column


def observe(side: Window) -> Iterator[tuple[MeasureName, Observed]]:
    table, restores = side.executions, whole_restores(side)
    outcome, every = table["outcome"], np.ones(len(table), bool)
    yield (
        "duration_seconds",
        Observed(table, table["duration"], (outcome == Outcome.SUCCESS) & (table["duration"] >= 0)),
    )
    yield "wait_seconds", Observed(table, table["wait"], table["wait"] >= 0)
    yield "failure_rate", Observed(table, outcome == Outcome.FAILURE, every)
    yield "timeout_rate", Observed(table, outcome == Outcome.TIMEOUT, _in_judged_jobs(table, judged.of_timeouts(table)))
    yield "flake_rate", Observed(table, table["flake"], _in_judged_jobs(table, judged.of_flakes(table)))
    result, all_restores = restores["result"], np.ones(len(restores), bool)
    yield "cache_hit_rate", Observed(restores, result == RestoreResult.HIT, all_restores)
    yield "cache_restore_rate", Observed(restores, result <= RestoreResult.PARTIAL, all_restores)
    yield "gpu_hours_per_run", _hours_of_runs(table)


def _in_judged_jobs(table: Table, evidence: judged.Evidence) -> Column:
    """Evidence that one side lacks would read as a change."""
    jobs = table.groups("job")
    enough = np.array([each.is_enough for each in evidence.by_group(jobs)], bool)
    return jobs.spread(enough)


def _hours_of_runs(table: Table) -> Observed:
    """All that a job took in a run, re-runs included, on the row of its first execution there."""
    timed = table.where((table["gpus"] > 0) & (table["duration"] >= 0))
    pieces = Groups(pair(timed.groups("run_id").narrow, timed["job"]))
    is_first = np.zeros(len(timed), bool)
    is_first[pieces.first_row()] = True
    return Observed(timed, np.array(pieces.sum(timed.gpu_hours()))[pieces.of_row], is_first)
