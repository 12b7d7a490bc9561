"""Failures, flakes and timeouts in all and by day, with what they cost."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from ciboard.metrics import judged
from ciboard.metrics.judged import Judged
from ciboard.rollups.codes import Outcome
from ciboard.rollups.window import Window
from ingest.base.clock import to_date


@dataclass(frozen=True)
class Setbacks:
    """Each `_assumed` is the part of those hours that takes an unknown GPU count as 1.

    `logs_sampled` are the executions whose logs the cache rates rest on.
    """

    executions: int
    failures: int
    flakes: int
    timeouts: int
    near_misses: int
    flake_gpu_hours: float
    flake_gpu_hours_assumed: float
    timeout_gpu_hours: float
    timeout_gpu_hours_assumed: float
    logs_sampled: int
    timeouts_judged: Judged
    flakes_judged: Judged
    near_misses_judged: Judged


@dataclass(frozen=True)
class DaySetbacks:
    """`flakes` are also among the `failures` or the `timeouts`."""

    day: date
    executions: int
    failures: int
    flakes: int
    timeouts: int
    near_misses: int
    timeouts_judged: Judged
    flakes_judged: Judged
    near_misses_judged: Judged


def setbacks(window: Window) -> Setbacks:
    table = window.executions
    flake, timeout, assumed = table["flake"], table["outcome"] == Outcome.TIMEOUT, table["gpus_assumed"]
    counted = (table["outcome"] == Outcome.FAILURE, flake, timeout, table["near_miss"])
    failures, flakes, timeouts, near_misses = (int(np.count_nonzero(mask)) for mask in counted)
    flaked, flaked_assumed, timed_out, timed_out_assumed = (
        round(float(table.gpu_hours()[mask].sum()), 4) for mask in (flake, flake & assumed, timeout, timeout & assumed)
    )
    return Setbacks(
        executions=len(table),
        failures=failures,
        flakes=flakes,
        timeouts=timeouts,
        near_misses=near_misses,
        flake_gpu_hours=flaked,
        flake_gpu_hours_assumed=flaked_assumed,
        timeout_gpu_hours=timed_out,
        timeout_gpu_hours_assumed=timed_out_assumed,
        logs_sampled=int(np.count_nonzero(table["sampled"])),
        timeouts_judged=judged.of_timeouts(table).in_all(),
        flakes_judged=judged.of_flakes(table).in_all(),
        near_misses_judged=judged.of_near_misses(table).in_all(),
    )


def daily_setbacks(window: Window) -> list[DaySetbacks]:
    """Only days with executions."""
    table = window.executions
    days, outcome = table.days(), table["outcome"]
    masks = (None, outcome == Outcome.FAILURE, table["flake"], outcome == Outcome.TIMEOUT, table["near_miss"])
    evidence = (judged.of_timeouts(table), judged.of_flakes(table), judged.of_near_misses(table))
    columns: list[list[Any]] = list(map(days.count, masks))
    columns += [each.by_group(days) for each in evidence]
    return [DaySetbacks(to_date(day), *values) for day, *values in zip(days.keys, *columns, strict=True)]
