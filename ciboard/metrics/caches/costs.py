"""What a cache miss costs, and which caches have stopped being hit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from ciboard.metrics.caches.rates import cache_groups, cache_names
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import RestoreResult
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import with_margins
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import GroupedRows, marked, median_error, quantiles
from ciboard.stats.groups import Groups, pair
from ciboard.stats.proportions import rate_change_point, rate_drop_p_value
from ingest.base.clock import DAY, to_datetime

MIN_SUCCESSES = 5

_LEAST_ERRORS = 2.5  # a smaller gap between two medians, in standard errors, is noise
_LEAST_RESTORES = 8
_LEAST_DROP = 0.2
_LEAST_COMMITS = 4
# Strict, since the likeliest of all splits is the one that is tested.
_MOST_CHANCE = 1e-4
_LEAST_SCORE = 3.0


@dataclass(frozen=True)
class CacheCost:
    """The job's median successful duration with and without the cache. Each is null below five such successes.

    `miss_cost_seconds` is their gap, or 0 where that is within noise. `gpu_hours_lost` covers the `missed_executions`
    whose logs were read. Where two caches miss together, each is charged the whole gap, so rows do not add up.
    """

    workflow: str
    job: str
    step: str | None
    tool: str
    hit_successes: int
    miss_successes: int
    hit_p50_seconds: float | None
    miss_p50_seconds: float | None
    miss_cost_seconds: float | None
    missed_executions: int
    gpu_hours_lost: float | None


@dataclass(frozen=True)
class CacheDrop:
    """A fall that has lasted. `measure` is `restore_rate` for a cache whose keys change by design."""

    workflow: str
    job: str
    step: str | None
    tool: str
    measure: Literal["hit_rate", "restore_rate"]
    since: datetime
    rate_before: float
    rate_after: float
    restores_before: int
    restores_after: int
    p_value: float


class _Costs:
    """Arrays with an entry for each cache, and `misses`: one row of `restores` for each cache and execution."""

    def __init__(self, window: Window) -> None:
        restores = window.restores
        self.groups = groups = cache_groups(restores)
        result, seconds = restores["result"], restores["passed_seconds"]
        # An execution's restores are next to each other.
        execution = np.cumsum(np.diff(restores["id"], prepend=-1) != 0)
        keys, missed = pair(execution, groups.of_row), np.flatnonzero(result >= RestoreResult.MISS)
        missed_keys, first = np.unique(keys[missed], return_index=True)
        self.misses = missed[first]
        # A step can restore several archives, and is warm only if it missed none.
        warm = ~marked(execution[missed], len(restores) + 1)[execution]
        warm[~warm] = ~np.isin(keys[~warm], missed_keys)
        warm &= (seconds >= 0) & (np.diff(keys, prepend=-1) != 0)
        exact = result == RestoreResult.HIT
        rarely_exact = np.array(groups.count(warm & exact), int) < MIN_SUCCESSES
        warm &= exact | restores["prefix_match"] | rarely_exact[groups.of_row]
        cold = marked(self.misses, len(restores)) & (seconds >= 0)

        self.warm_count, self.warm, warm_error = _median(groups, seconds, warm)
        self.cold_count, self.cold, cold_error = _median(groups, seconds, cold)
        gap = self.cold - self.warm
        self.seconds = np.where(gap <= _LEAST_ERRORS * np.hypot(warm_error, cold_error), 0, gap)

        executions = window.executions
        missers = np.flatnonzero(executions["cache_missed"])
        missers = missers[np.argsort(executions["id"][missers])]
        # A miss that comes from a rule (a job that ran instead of being skipped) has no log, and no cost.
        self.charged = self.misses[self.seconds[groups.of_row[self.misses]] > 0]
        self.payers = missers[np.searchsorted(executions["id"][missers], restores["id"][self.charged])]
        paid = np.minimum(self.seconds[groups.of_row[self.charged]], executions["duration"][self.payers].clip(0))
        self.hours = paid * restores["gpus"][self.charged] / 3600


_costs = once_per_window(_Costs)


def cache_costs(window: Window) -> list[CacheCost]:
    """Most GPU-hours lost first."""
    costs = _costs(window)
    groups = costs.groups
    lost = np.bincount(groups.of_row[costs.charged], costs.hours, len(groups.keys))
    columns = (
        costs.warm_count.tolist(),
        costs.cold_count.tolist(),
        *map(_or_none, (costs.warm, costs.cold, costs.seconds)),
        groups.count(costs.misses),
        _or_none(np.where(np.isnan(costs.seconds), np.nan, lost)),
    )
    names = cache_names(window, window.restores, groups.last_row())
    rows = [CacheCost(*name, *figures) for name, figures in zip(names, zip(*columns, strict=True), strict=True)]
    return sorted(
        rows,
        key=lambda row: (
            -(row.gpu_hours_lost or 0),
            -(row.miss_cost_seconds or 0),
            (row.workflow, row.job, row.step or "", row.tool),
        ),
    )


def hours_lost_to_misses(window: Window) -> Column:
    """For each execution, the GPU-hours of its costliest miss: caches tend to miss together, so costs overlap."""
    costs, hours = _costs(window), np.zeros(len(window.executions))
    np.maximum.at(hours, costs.payers, costs.hours)
    return hours


def cache_drops(window: Window) -> list[CacheDrop]:
    """Those that began in the window, deepest first."""
    restores = with_margins(window).restores
    groups = cache_groups(restores)
    newest = groups.last_row()
    by_design = restores["prefix_match"][newest]
    bad = restores["result"] > np.where(by_design, RestoreResult.PARTIAL, RestoreResult.HIT)[groups.of_row]
    by_cache = GroupedRows(groups, np.arange(len(restores)))
    found = []
    for at in _may_have_dropped(by_cache, bad[by_cache.rows]):
        rows = by_cache.of(at)
        if (split := rate_change_point(bad[rows])) is None:
            continue
        since, later = int(restores["start"][rows[split]]), rows[split:]
        # One change of a lock file misses in every execution of its commit, and is no trend.
        commits = len(np.unique(restores["commit"][later[bad[later]]]))
        if since >= window.first_day * DAY and commits >= _LEAST_COMMITS and (drop := _drop(~bad[rows], split)):
            found.append((at, since, drop))
    names = cache_names(window, restores, newest[[at for at, _, _ in found]])
    drops = [
        CacheDrop(workflow, job, step, tool, "restore_rate" if by_design[at] else "hit_rate", to_datetime(since), *drop)
        for (workflow, job, step, tool), (at, since, drop) in zip(names, found, strict=True)
    ]
    return sorted(
        drops, key=lambda row: (row.rate_after - row.rate_before, row.workflow, row.job, row.step or "", row.tool)
    )


def _may_have_dropped(by_cache: GroupedRows, bad: Column) -> list[int]:
    """The caches with a split before which there are far fewer bad restores than their share."""
    if not len(bad):
        return []
    rates = np.add.reduceat(bad, by_cache.starts, dtype=np.int64) / by_cache.sizes
    # Each cache's deviations sum to zero, so one running sum serves them all.
    shortfall = np.cumsum(np.repeat(rates, by_cache.sizes) - bad).clip(0)
    before, total = by_cache.ranks() + 1, np.repeat(by_cache.sizes, by_cache.sizes)
    peaks = np.maximum.reduceat(shortfall**2 * total / np.maximum(before * (total - before), 1), by_cache.starts)
    found: list[int] = np.flatnonzero((rates > 0) & (peaks >= _LEAST_SCORE**2 * rates * (1 - rates))).tolist()
    return found


def _drop(good: Column, split: int) -> tuple[float, float, int, int, float] | None:
    before, after = good[:split], good[split:]
    if min(len(before), len(after)) < _LEAST_RESTORES:
        return None
    rate_before, rate_after = float(before.mean()), float(after.mean())
    recovered = after[-max(len(after) // 4, _LEAST_RESTORES) :].mean() > rate_before - (rate_before - rate_after) / 4
    chance = rate_drop_p_value(int(before.sum()), len(before), int(after.sum()), len(after))
    if recovered or rate_before - rate_after < _LEAST_DROP or chance > _MOST_CHANCE:
        return None
    return rate_before, rate_after, len(before), len(after), chance


def _median(groups: Groups, seconds: Column, where: Column) -> tuple[Column, Column, Column]:
    """Each cache's count, its median (NaN with too few), and that median's error."""
    count = np.array(groups.count(where), int)
    low, median, high = quantiles(groups, seconds, (0.25, 0.5, 0.75), where)
    return count, np.where(count >= MIN_SUCCESSES, median, np.nan), median_error(low, high, count)


def _or_none(values: Column) -> list[float | None]:
    known = (~np.isnan(values)).tolist()
    return [round(value, 4) if is_known else None for value, is_known in zip(values.tolist(), known, strict=True)]
