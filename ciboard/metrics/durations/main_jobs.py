"""The few jobs that take most of the time, day by day and step by step."""

from dataclasses import dataclass

import numpy as np

from ciboard.metrics.durations.percentiles import DayDuration, StepDuration, daily_durations, step_durations
from ciboard.rollups.codes import Outcome
from ciboard.rollups.window import JobName, Window
from ciboard.stats.groups import Groups, percentile


@dataclass(frozen=True)
class MainJob:
    workflow: str
    job: str
    wait_p50_seconds: float | None
    days: list[DayDuration]
    steps: list[StepDuration]


def main_jobs(window: Window, most: int = 8) -> list[MainJob]:
    """Those whose successes took most GPU-hours, and then most time."""
    table = window.executions
    jobs, passed = table.groups("job"), (table["outcome"] == Outcome.SUCCESS) & (table["duration"] >= 0)
    weights = zip(jobs.sum(table.gpu_hours(), passed), jobs.sum(table["duration"], passed), jobs.keys, strict=True)
    ranked = sorted((-hours, -seconds, job) for hours, seconds, job in weights if seconds)
    chosen = [job for *_, job in ranked[:most]]
    few = window.narrowed(np.isin(table["job"], chosen))
    names, steps, rows = window.job_names(chosen), list(step_durations(few)), []
    for job in chosen:
        one = few.narrowed(few.executions["job"] == job)
        own = [step for step in steps if (step.workflow, step.job) == names[job]]
        rows.append(MainJob(*names[job], percentile(one.executions["wait"], 0.5), daily_durations(one), own))
    return rows


def jobs_with_assumed_gpus(window: Window) -> set[JobName]:
    """The jobs whose GPU-hours take an unknown GPU count as 1."""
    table = window.executions
    return set(window.job_names(Groups(table["job"][table["gpus_assumed"]]).keys).values())
