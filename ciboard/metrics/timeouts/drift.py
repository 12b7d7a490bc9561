"""Jobs whose passes are growing steadily toward their limit."""

from dataclasses import dataclass

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.table import Table
from ciboard.stats.grouped_rows import GroupedRows, median_error, quantiles
from ciboard.stats.groups import Groups
from ingest.base.clock import DAY

HORIZON_DAYS = 30

_PARTS = 4
_LEAST_PASSES = 24
_LEAST_DAYS = 4
_LEAST_ERRORS = 5
_LEAST_GROWTH = 0.03
# The least share of the whole rise from each part to the next. A single step up is a slowdown, not a trend.
_LEAST_STRIDE = 0.1


@dataclass(frozen=True)
class Drift:
    seconds_per_day: float
    reaches_limit_at: int


def drifts(executions: Table, jobs: Groups, limits: Column) -> dict[int, Drift]:
    """By position in `jobs`: those whose slower passes (p90) will reach their limit, in minutes, within the horizon."""
    duration = executions["duration"]
    passed = (executions["outcome"] == Outcome.SUCCESS) & (duration >= 0)
    halfway = np.array(jobs.count(passed & (duration >= jobs.spread(30 * limits))), int) >= _LEAST_PASSES // _PARTS
    watched = halfway & (np.array(jobs.count(passed), int) >= _LEAST_PASSES)
    if not watched.any():
        return {}
    by_job = GroupedRows(jobs, np.flatnonzero(passed & jobs.spread(watched)))
    parts = Groups(by_job.group * _PARTS + by_job.ranks() * _PARTS // np.repeat(by_job.sizes, by_job.sizes))
    start = executions["start"][by_job.rows]
    low, median, high, slow = quantiles(parts, duration[by_job.rows], (0.25, 0.5, 0.75, 0.9)).reshape(4, -1, _PARTS)
    counts = np.array(parts.count()).reshape(-1, _PARTS)
    times = np.array(parts.sum(start)).reshape(-1, _PARTS) / counts

    rise, span = median[:, -1] - median[:, 0], times[:, -1] - times[:, 0]
    error = np.sqrt(2 * (median_error(low, high, counts) ** 2).mean(axis=1))
    steady = np.diff(median).min(axis=1) >= _LEAST_STRIDE * rise
    real = (rise > _LEAST_ERRORS * error) & (rise > _LEAST_GROWTH * median[:, 0]) & (span >= _LEAST_DAYS * DAY)
    slope = np.where(steady & real, rise, np.nan) / np.maximum(span, 1)
    newest = start[(by_job.starts + by_job.sizes - 1)[watched]]
    reaches = np.maximum(times[:, -1] + (60 * limits[watched] - slow[:, -1]) / slope, newest)
    soon = reaches <= newest + HORIZON_DAYS * DAY
    found = zip(np.flatnonzero(watched)[soon].tolist(), slope[soon].tolist(), reaches[soon].tolist(), strict=True)
    return {at: Drift(round(per_second * DAY, 1), int(moment)) for at, per_second, moment in found}
