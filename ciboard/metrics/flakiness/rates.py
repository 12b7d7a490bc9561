"""How often each step fails, and how often that was a flake."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.rollups.codes import StepResult
from ciboard.rollups.table import Table
from ciboard.rollups.window import JobName, StepName, Window
from ciboard.stats.groups import Groups, pair, unpair
from ingest.base.clock import DAY, to_date
from ingest.store.names import find_children


@dataclass(frozen=True)
class StepFlakiness:
    """`executions` are the step's passes plus its `failures`, of which `flakes` later passed on the same code."""

    workflow: str
    job: str
    step: str
    executions: int
    failures: int
    flakes: int
    flake_rate: float


@dataclass(frozen=True)
class StepDayFlakiness:
    workflow: str
    job: str
    step: str
    day: date
    executions: int
    failures: int
    flakes: int

    @property
    def other_failures(self) -> int:
        return self.failures - self.flakes


@dataclass(frozen=True)
class HiddenFailures:
    """Failures that `continue-on-error` reported as passes. Only logs show them, and not every log is read."""

    workflow: str
    job: str
    step: str
    hidden_failures: int
    logs_read: int


@dataclass(frozen=True)
class StepCounts:
    executions: int
    failures: int
    flakes: int


def flakiness(window: Window) -> list[StepFlakiness]:
    """Each step with a failure, most flakes first."""
    counts = failing_step_counts(window.executions)
    names = window.step_names(counts)
    rows = [
        StepFlakiness(*names[step], each.executions, each.failures, each.flakes, each.flakes / each.executions)
        for step, each in counts.items()
    ]
    return sorted(rows, key=lambda row: (-row.flakes, -row.failures, row.workflow, row.job, row.step))


def failing_step_counts(executions: Table) -> dict[int, StepCounts]:
    """By the id of each step that has a failure."""
    red = executions.where(executions["red"]).steps("step", "result")
    failed = np.isin(red["result"], (StepResult.FAILED, StepResult.FLAKED))
    failing = Groups(red["step"][failed])
    if not failing.keys:
        return {}
    failures, flakes = failing.count(), failing.count(red["result"][failed] == StepResult.FLAKED)
    [counted] = executions.step_counts(failing.keys, at_most=StepResult.FLAKED).tolist()
    return {step: StepCounts(*counts) for step, *counts in zip(failing.keys, counted, failures, flakes, strict=True)}


def daily_flakiness(window: Window, most_steps: int = 30) -> list[StepDayFlakiness]:
    """Day by day, for the steps with the most flakes and then failures."""
    red = window.executions.where(window.executions["failed_step"] > 0)
    failing = red.groups("failed_step")
    names = window.step_names(failing.keys)
    ranked = sorted(
        zip(
            failing.count(red["flake"]),
            failing.count(),
            failing.keys,
            red["job"][failing.last_row()].tolist(),
            strict=True,
        ),
        key=lambda each: (-each[0], -each[1], names[each[2]]),
    )[:most_steps]
    return _days(window, {step: job for _, _, step, job in ranked})


def daily_flakiness_of(window: Window, steps: Iterable[StepName]) -> list[StepDayFlakiness]:
    """Day by day, for a few given steps."""
    jobs = {name: id_ for id_, name in window.job_names(window.executions.groups("job").keys).items()}
    known = [(jobs[name], step) for *job, step in steps if (name := JobName(*job)) in jobs]
    return _days(window, {id_: job for (job, _), id_ in find_children(window.repository, known).items()})


def _days(window: Window, job_of_step: dict[int, int]) -> list[StepDayFlakiness]:
    names = window.step_names(job_of_step)
    executions = window.executions.where(np.isin(window.executions["job"], list(job_of_step.values())))
    steps = executions.steps("step", "result")
    chosen = np.isin(steps["step"], list(job_of_step)) & (steps["result"] != StepResult.UNCOUNTED)
    results = steps["result"][chosen]
    cells = Groups(pair(steps["step"][chosen], (executions["start"] // DAY)[executions.step_owners()[chosen]]))
    counts = zip(
        cells.count(), cells.count(results >= StepResult.FAILED), cells.count(results == StepResult.FLAKED), strict=True
    )
    rows = [
        StepDayFlakiness(*names[step], to_date(day), *each)
        for (step, day), each in zip(map(unpair, cells.keys), counts, strict=True)
    ]
    return sorted(rows, key=lambda row: (row.workflow, row.job, row.step, row.day))


def hidden_failures(window: Window) -> list[HiddenFailures]:
    steps = window.executions.where(window.executions["log_read"]).steps("step", "result")
    hidden = Groups(steps["step"][steps["result"] == StepResult.HIDDEN])
    logs_read = np.bincount(steps["step"][steps["result"] != StepResult.UNCOUNTED])
    names = window.step_names(hidden.keys)
    rows = [
        HiddenFailures(*names[step], count, int(logs_read[step]))
        for step, count in zip(hidden.keys, hidden.count(), strict=True)
    ]
    return sorted(rows, key=lambda row: (-row.hidden_failures, row.workflow, row.job, row.step))
