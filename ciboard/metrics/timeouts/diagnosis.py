"""Whether each timeout was a hang or a job that was merely slow, and in which step."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome, StepResult
from ciboard.rollups.table import Table
from ciboard.stats.grouped_rows import GroupedRows, marked, quantiles
from ciboard.stats.groups import Groups

TimeoutKind = Literal["hung", "slow", "timed_out"]

_LEAST_PASSES = 3
_USUAL_PASSES = 30
_LONG_SILENCE_SECONDS = 600
_LEAST_STALL_SECONDS = 120
_MOST_SLOWER = 1.5


@dataclass(frozen=True)
class Diagnosis:
    """Of the execution at `row`. `step` is 0 where none can be named; `usual_seconds` is that step's median."""

    row: int
    cause: TimeoutKind
    step: int
    step_seconds: int | None
    usual_seconds: float | None
    silent_seconds: int | None


def diagnose(executions: Table, jobs: Groups) -> list[Diagnosis]:
    """One for each timeout, oldest first."""
    timed_out = executions["outcome"] == Outcome.TIMEOUT
    if not timed_out.any():
        return []
    troubled = jobs.spread(jobs.sizes(timed_out) > 0)
    passes = GroupedRows(jobs, np.flatnonzero(troubled & (executions["outcome"] == Outcome.SUCCESS)))
    recent = marked(passes.newest(_USUAL_PASSES), len(executions))
    timeouts, rows = executions.where(timed_out), np.flatnonzero(timed_out)
    steps, owners = timeouts.steps("step", "seconds", "result"), timeouts.step_owners()
    usual = executions.where(recent).steps("step", "seconds")
    step_p50, step_p95 = _usual(usual["step"], usual["seconds"], steps["step"])
    _, job_p95 = _usual(executions["job"][recent], executions["duration"][recent], timeouts["job"])

    # The limit was reached in the last step that counts as failed; time was lost in the one furthest above its median.
    struck, slowest = np.full(len(rows), -1), np.full(len(rows), -1)
    failed = np.flatnonzero(np.isin(steps["result"], (StepResult.FAILED, StepResult.FLAKED)))
    np.maximum.at(struck, owners[failed], failed)
    excess, most = np.nan_to_num(steps["seconds"] - step_p50), np.zeros(len(rows))
    np.maximum.at(most, owners, excess)
    worst = np.flatnonzero((excess == most[owners]) & (excess >= _LEAST_STALL_SECONDS))
    np.maximum.at(slowest, owners[worst], worst)

    ids, seconds, p50, p95 = (column.tolist() for column in (steps["step"], steps["seconds"], step_p50, step_p95))
    columns = rows, struck, slowest, job_p95, timeouts["duration"], timeouts["silent"], timeouts["step_breach"]
    diagnoses = []
    for row, at, worst_at, job_usual, duration, silent, by_step in zip(*(c.tolist() for c in columns), strict=True):
        timed = at >= 0 and seconds[at] >= 0 and not math.isnan(p95[at])
        cause = _cause(seconds[at], p95[at], silent) if timed else _cause(duration, job_usual, silent)
        if cause == "slow" and worst_at >= 0 and not by_step:
            at = worst_at
        step, taken, median = (ids[at], seconds[at], p50[at]) if at >= 0 else (0, -1, math.nan)
        median = None if math.isnan(median) else median
        diagnoses.append(Diagnosis(row, cause, step, _known(taken), median, _known(silent)))
    return diagnoses


def _cause(seconds: int, usual: float, silent: int) -> TimeoutKind:
    """From how long the step had run, the p95 of its passes (NaN if unknown), and its silence (negative if unknown)."""
    if seconds < 0:
        usual = math.nan
    # A step that is quiet by nature looks hung, unless it had not yet had its usual time.
    if seconds <= usual:
        return "slow"
    if silent >= _LONG_SILENCE_SECONDS or silent >= max(seconds / 2, _LEAST_STALL_SECONDS):
        return "hung"
    # A loop that waits for ever may keep printing, so output makes a hang less likely but does not rule it out.
    if seconds >= (2 if silent < 0 else 4) * usual + _LEAST_STALL_SECONDS:
        return "hung"
    # Without its log, only a job that was not far past its usual time is known to have been at work.
    return "timed_out" if silent < 0 and not seconds <= _MOST_SLOWER * usual + _LEAST_STALL_SECONDS else "slow"


def _usual(ids: Column, seconds: Column, wanted: Column) -> Column:
    """The median and the p95 of each wanted id; NaN with too few passes."""
    groups = Groups(np.concatenate([ids, wanted]))
    seconds = np.concatenate([seconds, np.full(len(wanted), -1)])
    enough = np.array(groups.count(seconds >= 0), int) >= _LEAST_PASSES
    return np.where(enough, quantiles(groups, seconds, (0.5, 0.95)), np.nan)[:, groups.of_row[len(ids) :]]


def _known(seconds: int) -> int | None:
    return None if seconds < 0 else seconds
