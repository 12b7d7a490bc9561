"""All that is known of one execution."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from ciboard.metrics.executions.job_facts import facts_of
from ciboard.metrics.executions.listing import Execution, describe
from ciboard.metrics.usage.prices import Price, price_of
from ciboard.rollups.codes import StepResult
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.judging.outcomes import Judged, judge
from ciboard.rollups.table import Table
from ciboard.rollups.window import Filters, Window
from ingest.base.clock import to_date, to_datetime
from ingest.models import Job, LogState, Repository, Run
from ingest.models.steps import StepState, unpack_steps
from ingest.store.definitions import ON_DAY

LARGEST_ID = 2**63 - 1

LogStateName = Literal["read", "unread", "missing", "expired"]
_LOG_STATES: dict[str, tuple[LogStateName, str | None]] = {
    LogState.READ: ("read", None),
    LogState.UNREAD: ("unread", "The log has not been read. Failures come first, and passing jobs are only sampled."),
    LogState.MISSING: ("missing", "GitHub has no log for this job, or does not give it to this token."),
    LogState.EXPIRED: ("expired", "GitHub had already deleted the log."),
}


@dataclass(frozen=True)
class JobStep:
    """`result` is `success`, `failure`, `cancelled`, `skipped`, `running`, `waiting` or `other`.

    `timed_out` marks the step that a time limit ended. One that `caused` a red execution was the first to fail, or
    timed out: what fails after it only follows from it.
    """

    number: int
    step: str
    result: str
    started_at: datetime | None
    ended_at: datetime | None
    duration_seconds: int | None
    timed_out: bool
    caused: bool


@dataclass(frozen=True)
class Annotation:
    level: str
    path: str
    message: str


@dataclass(frozen=True)
class ToleratedFailure:
    """A step's failure that `continue-on-error` made GitHub report as a pass."""

    step: str | None
    line: str


@dataclass(frozen=True)
class ExecutionDetail:
    """`annotations` is null until they are read. `log_reason` says why the log was not.

    `telling_line` is the one that best names the cause, and `excerpt` the lines around it. `file_ref` is the
    commit or branch at which the run's own workflow files were read. Where a step's own limit ended it, that is
    `step_limit_minutes`, set on `step_limit_line` of `file`.
    """

    execution: Execution
    price: Price | None
    steps: list[JobStep]
    flaky_steps: list[str]
    annotations: list[Annotation] | None
    log_state: LogStateName
    log_reason: str | None
    telling_line: str | None
    excerpt: list[str]
    silent_seconds: int | None
    failed_tests: list[str]
    hidden_failures: list[ToleratedFailure]
    gpu_evidence: list[str]
    file: str | None
    line: int | None
    file_ref: str
    step_limit_minutes: float | None
    step_limit_line: int | None


def locate(repository: Repository, job_id: int) -> tuple[Window, Table] | None:
    """The window of the execution's day, and its one row there. None if it is no execution, or not yet rolled up."""
    if not 0 <= job_id <= LARGEST_ID:
        return None
    day = Job.objects.filter(repository=repository, github_id=job_id).values_list("day", flat=True).first()
    if day is None:
        return None
    window = Window(repository, Filters(to_date(day), to_date(day)))
    table = window.executions.where(window.executions["id"] == job_id)
    return (window, table) if len(table) else None


def execution_detail(repository: Repository, job_id: int) -> ExecutionDetail | None:
    if (located := locate(repository, job_id)) is None:
        return None
    window, table = located
    job = Job.objects.get(repository=repository, github_id=job_id)
    context = JobContext(repository, [Run.objects.get(repository=repository, github_id=job.run_id)], [job])
    judged = judge(context, job)
    steps, spec = steps_of(context, job, judged), judged.config.spec
    limited = next((step.step for step in steps if step.timed_out and judged.step_breach), "")
    log, failure, facts = judged.log, judged.failure, facts_of(judged.config)
    names = dict(enumerate(step.step for step in steps))
    rolled_up = table.steps("step", "result")
    flaked = rolled_up["step"][rolled_up["result"] == StepResult.FLAKED].tolist()
    state, reason = _LOG_STATES[job.log_state]
    return ExecutionDetail(
        execution=describe(window, table, np.arange(1))[0],
        price=price_of(repository, table),
        steps=steps,
        flaky_steps=sorted(window.texts(flaked).values()),
        annotations=None
        if job.annotations is None
        else [Annotation(each["level"], each["path"], each["message"]) for each in job.annotations],
        log_state=state,
        log_reason=reason,
        telling_line=(failure.line or None) if failure else None,
        excerpt=list(failure.context) if failure else [],
        silent_seconds=log.silent_seconds if log else None,
        failed_tests=list(failure.tests) if failure else [],
        hidden_failures=[
            ToleratedFailure(None if each.step is None else names.get(each.step), each.line)
            for each in (log.hidden_failures if log else ())
        ],
        gpu_evidence=facts.evidence,
        file=facts.file,
        line=facts.line,
        file_ref=context.runs[job.run_id].workflow_ref.partition(ON_DAY)[0],
        step_limit_minutes=judged.step_limit_minutes,
        step_limit_line=spec.step_limit_lines.get(limited) if spec else None,
    )


def steps_of(context: JobContext, job: Job, judged: Judged | None) -> list[JobStep]:
    """`judged` is None for a job that is no execution."""
    steps = unpack_steps(job.steps).tolist()
    names = context.step_names(step[0] for step in steps)
    return [
        JobStep(
            number,
            name,
            StepState(state).name.lower(),
            moment(start),
            moment(end),
            None if state == StepState.SKIPPED else seconds_between(start, end),
            timed_out=judged is not None and at == judged.timed_out_step,
            caused=at in judged.failed_steps if judged else state == StepState.FAILURE,
        )
        for at, (name, (_, number, state, start, end)) in enumerate(zip(names, steps, strict=True))
    ]


def moment(seconds: int | None) -> datetime | None:
    return to_datetime(seconds) if seconds else None


def seconds_between(start: int | None, end: int | None) -> int | None:
    return end - start if start and end and end >= start else None
