"""The headline figures of a window."""

from dataclasses import dataclass

import numpy as np

from ciboard.metrics import judged
from ciboard.metrics.caches.rates import whole_restores
from ciboard.metrics.judged import Judged
from ciboard.metrics.usage.prices import Price, price_of
from ciboard.rollups.codes import Outcome, RestoreResult
from ciboard.rollups.window import Window
from ciboard.stats.groups import percentiles, ratio


@dataclass(frozen=True)
class Summary:
    """`gpu_hours_assumed` is the part of `gpu_hours` that takes an unknown GPU count as 1."""

    runs: int
    executions: int
    gpu_executions: int
    gpu_hours: float
    gpu_hours_assumed: float
    price: Price | None
    successes: int
    failures: int
    timeouts: int
    flakes: int
    near_misses: int
    never_started: int
    gpu_p50_seconds: float | None
    gpu_p95_seconds: float | None
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None
    cache_restores: int
    cache_hits: int
    cache_hit_rate: float | None
    cache_restore_rate: float | None
    gpu_hours_judged: Judged
    timeouts_judged: Judged
    flakes_judged: Judged
    near_misses_judged: Judged


def summary(window: Window) -> Summary:
    executions = window.executions
    outcomes = [int(np.count_nonzero(executions["outcome"] == each)) for each in Outcome]
    results = np.bincount(whole_restores(window)["result"], minlength=len(RestoreResult)).tolist()
    on_gpu, hours = executions["gpus"] > 0, executions.gpu_hours()
    gpu_durations = executions["duration"][on_gpu & (executions["outcome"] == Outcome.SUCCESS)]
    gpu_p50, gpu_p95 = percentiles(gpu_durations, (0.5, 0.95))
    wait_p50, wait_p95 = percentiles(executions["wait"], (0.5, 0.95))
    return Summary(
        runs=len(window.runs),
        executions=len(executions),
        gpu_executions=int(np.count_nonzero(on_gpu)),
        gpu_hours=round(float(hours.sum()), 4),
        gpu_hours_assumed=round(float(hours[executions["gpus_assumed"]].sum()), 4),
        price=price_of(window.repository, executions),
        successes=outcomes[Outcome.SUCCESS],
        failures=outcomes[Outcome.FAILURE],
        timeouts=outcomes[Outcome.TIMEOUT],
        flakes=int(np.count_nonzero(executions["flake"])),
        near_misses=int(np.count_nonzero(executions["near_miss"])),
        never_started=len(window.unstarted),
        gpu_p50_seconds=gpu_p50,
        gpu_p95_seconds=gpu_p95,
        wait_p50_seconds=wait_p50,
        wait_p95_seconds=wait_p95,
        cache_restores=sum(results),
        cache_hits=results[RestoreResult.HIT],
        cache_hit_rate=ratio(results[RestoreResult.HIT], sum(results)),
        cache_restore_rate=ratio(results[RestoreResult.HIT] + results[RestoreResult.PARTIAL], sum(results)),
        gpu_hours_judged=judged.of_gpu_hours(executions).in_all(),
        timeouts_judged=judged.of_timeouts(executions).in_all(),
        flakes_judged=judged.of_flakes(executions).in_all(),
        near_misses_judged=judged.of_near_misses(executions).in_all(),
    )


def judged_for(totals: Summary, figure: str) -> Judged:
    """For a figure that needs no special evidence, nothing is unknown."""
    return getattr(totals, f"{figure}_judged", Judged(0, 0))


def can_compare(now: Summary, before: Summary, figure: str) -> bool:
    """Evidence that one period lacks would read as a change."""
    return judged_for(now, figure).is_enough and judged_for(before, figure).is_enough
