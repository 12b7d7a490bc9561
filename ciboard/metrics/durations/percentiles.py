"""How long jobs take and wait: by job, by day and by step."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.rollups.codes import Outcome
from ciboard.rollups.judging.step_kinds import step_kind
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import marked
from ciboard.stats.groups import Groups, pair, unpair
from ingest.base.clock import DAY, to_date

# Steps are worked out for so many jobs at first, then for ever more at a time, within these bounds on memory.
_FIRST_JOBS, _MOST_JOBS, _MOST_EXECUTIONS = 16, 1024, 200_000


@dataclass(frozen=True)
class JobDuration:
    """Duration percentiles cover successes; waits cover all executions, beside the jobs that never started."""

    workflow: str
    job: str
    gpu: bool
    gpu_model: str | None
    gpu_count: int | None
    executions: int
    successes: int
    p50_seconds: float | None
    p95_seconds: float | None
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None
    never_started: int
    gpu_hours: float
    gpu_hours_assumed: float


@dataclass(frozen=True)
class DayDuration:
    day: date
    executions: int
    successes: int
    p50_seconds: float | None
    p95_seconds: float | None
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None
    gpu_hours: float


@dataclass(frozen=True)
class StepDuration:
    """Over the job's successful executions. `kind` is `setup`, `build` or `work`, going by the name."""

    workflow: str
    job: str
    step: str
    kind: str
    executions: int
    p50_seconds: float | None
    p95_seconds: float | None
    total_seconds: float


@dataclass(frozen=True)
class StepDay:
    workflow: str
    job: str
    step: str
    day: date
    executions: int
    p50_seconds: float | None


def durations(window: Window) -> list[JobDuration]:
    """Most GPU-hours first."""
    executions = window.executions
    jobs = executions.groups("job")
    count, successes, p50, p95, wait_p50, wait_p95, hours = _figures(executions, jobs)
    assumed = jobs.sum(executions.gpu_hours(), executions["gpus_assumed"])
    newest_on_gpu = jobs.last_row(executions["gpus"] > 0)
    on_gpu = (newest_on_gpu >= 0).tolist()
    models, gpus, unsure = (
        executions[column][newest_on_gpu].tolist() for column in ("gpu_model", "gpus", "gpus_assumed")
    )
    unstarted = window.unstarted.groups("job")
    never_started = dict(zip(unstarted.keys, unstarted.count(), strict=True))
    texts, names = window.texts([*models, *jobs.keys]), window.job_names(jobs.keys)
    rows = [
        JobDuration(
            *names[job],
            gpu=on_gpu[at],
            gpu_model=(texts[models[at]] or None) if on_gpu[at] else None,
            gpu_count=gpus[at] if on_gpu[at] and not unsure[at] else None,
            executions=count[at],
            successes=successes[at],
            p50_seconds=p50[at],
            p95_seconds=p95[at],
            wait_p50_seconds=wait_p50[at],
            wait_p95_seconds=wait_p95[at],
            never_started=never_started.get(job, 0),
            gpu_hours=round(hours[at], 4),
            gpu_hours_assumed=round(assumed[at], 4),
        )
        for at, job in enumerate(jobs.keys)
    ]
    return sorted(rows, key=lambda row: (-row.gpu_hours, -(row.p50_seconds or 0), row.workflow, row.job))


def daily_durations(window: Window) -> list[DayDuration]:
    """Only days with executions. Filter on a job for percentiles that compare like with like."""
    days = window.executions.days()
    count, successes, p50, p95, wait_p50, wait_p95, hours = _figures(window.executions, days)
    return [
        DayDuration(
            to_date(day), count[at], successes[at], p50[at], p95[at], wait_p50[at], wait_p95[at], round(hours[at], 4)
        )
        for at, day in enumerate(days.keys)
    ]


def step_durations(window: Window) -> Iterator[StepDuration]:
    """Each job's steps in the order in which they ran."""
    for successes in _successes_by_name(window):
        steps = successes.steps("step", "seconds")
        groups, timed = Groups(steps["step"]), steps["seconds"] >= 0
        count, total = groups.count(timed), groups.sum(steps["seconds"], timed)
        p50, p95 = groups.percentiles(steps["seconds"], (0.5, 0.95))
        names = window.step_names(groups.keys)
        rows = [
            StepDuration(*names[step], step_kind(names[step].step).name.lower(), count[at], p50[at], p95[at], total[at])
            for at in np.argsort(groups.last_row()).tolist()
            if count[at] and (step := groups.keys[at])
        ]
        yield from sorted(rows, key=lambda row: (row.workflow, row.job))


def daily_step_durations(window: Window) -> Iterator[StepDay]:
    """A row for each step and day, so meant for a window filtered to a job."""
    for successes in _successes_by_name(window):
        steps = successes.steps("step", "seconds")
        groups = Groups(pair(steps["step"], (successes["start"] // DAY)[successes.step_owners()]))
        count, (p50,) = groups.count(steps["seconds"] >= 0), groups.percentiles(steps["seconds"], (0.5,))
        keys = list(map(unpair, groups.keys))
        names = window.step_names(step for step, _ in keys)
        order = sorted((names[step], day, at) for at, (step, day) in enumerate(keys) if count[at])
        yield from (StepDay(*name, to_date(day), count[at], p50[at]) for name, day, at in order)


def _successes_by_name(window: Window) -> Iterator[Table]:
    """Those of a few jobs at a time, in the order of their names. A page of a list then costs only its own jobs."""
    table = window.executions
    jobs, passed = table.groups("job"), table["outcome"] == Outcome.SUCCESS
    names = window.job_names(jobs.keys)
    waiting, most = np.array(sorted(range(len(names)), key=lambda at: names[jobs.keys[at]]), np.intp), _FIRST_JOBS
    while len(waiting):
        fitting = np.count_nonzero(np.cumsum(jobs.sizes()[waiting[:most]]) <= _MOST_EXECUTIONS)
        batch, waiting = np.split(waiting, [max(int(fitting), 1)])
        yield table.where(passed & jobs.spread(marked(batch, len(names))))
        most = min(4 * most, _MOST_JOBS)


_Percentiles = list[float | None]


def _figures(
    executions: Table, groups: Groups
) -> tuple[list[int], list[int], _Percentiles, _Percentiles, _Percentiles, _Percentiles, list[float]]:
    passed = executions["outcome"] == Outcome.SUCCESS
    p50, p95 = groups.percentiles(executions["duration"], (0.5, 0.95), passed)
    wait_p50, wait_p95 = groups.percentiles(executions["wait"], (0.5, 0.95))
    return groups.count(), groups.count(passed), p50, p95, wait_p50, wait_p95, groups.sum(executions.gpu_hours())
