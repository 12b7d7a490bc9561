"""One run from the facts, finished or not: its attempts, jobs and steps, and the chain of jobs that set its length."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, cast

import numpy as np

from ciboard.metrics.executions.detail import LARGEST_ID, JobStep, moment, seconds_between, steps_of
from ciboard.metrics.usage.prices import Price, mean_price
from ciboard.rollups.codes import OutcomeName
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.judging.outcomes import judge
from ingest.base import clock
from ingest.models import Job, Repository, Run
from ingest.store.names import texts_of
from ingest.store.records import jobs_of_runs

# GitHub creates a job when the last that it needs has ended: within this much before, and after, that end is reported.
_EARLY_SECONDS, _LATE_SECONDS = 5, 60


@dataclass(frozen=True)
class RunJob:
    """`outcome` is null unless the job is an execution; `status` and `conclusion` are GitHub's own words.

    A `copy` was carried over from an earlier attempt by "Re-run failed jobs", and did not run again.
    """

    id: int
    job: str
    status: str
    conclusion: str | None
    outcome: OutcomeName | None
    copy: bool
    created_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    wait_seconds: int | None
    duration_seconds: int | None
    pool: str
    runner: str | None
    gpu: bool
    gpu_hours: float | None
    critical: bool
    steps: list[JobStep]
    html_url: str | None


@dataclass(frozen=True)
class PathJob:
    """`exclusive_seconds` runs from the end of the job before it on the path to its own end, and includes its wait."""

    id: int
    job: str
    exclusive_seconds: int
    wait_seconds: int | None


@dataclass(frozen=True)
class Attempt:
    """The path follows `needs` where the workflow file is known, else the jobs' `times`. Unfinished, it ends now."""

    attempt: int
    started_at: datetime | None
    ended_at: datetime | None
    duration_seconds: int | None
    gpu_hours: float
    jobs: list[RunJob]
    critical_path: list[PathJob]
    critical_path_by: Literal["needs", "times"]
    html_url: str | None


@dataclass(frozen=True)
class RunDetail:
    """`fork` names the repository that `branch` lives in, unless that is this one. Attempts come oldest first."""

    id: int
    workflow: str
    title: str
    number: int | None
    event: str
    branch: str
    fork: str | None
    commit: str
    actor: str
    status: str
    conclusion: str | None
    created_at: datetime
    gpu_hours: float
    gpu_hours_assumed: float
    price: Price | None
    attempts: list[Attempt]
    html_url: str | None
    commit_url: str | None


def run_detail(repository: Repository, run_id: int) -> RunDetail | None:
    run = Run.objects.filter(repository=repository, github_id=run_id).first() if 0 <= run_id <= LARGEST_ID else None
    if run is None:
        return None
    jobs = jobs_of_runs(repository, [run_id])
    context, runners = JobContext(repository, [run], jobs), texts_of(job.runner_id for job in jobs)
    by_attempt: dict[int, list[Job]] = {run.attempt: []}
    for job in sorted(jobs, key=lambda job: (job.created_at or job.start or 0, job.github_id)):
        by_attempt.setdefault(job.attempt, []).append(job)
    site = repository.html_url
    url = f"{site}/actions/runs/{run_id}" if site else None
    attempts = [_attempt(context, run, number, by_attempt[number], runners, url) for number in sorted(by_attempt)]
    rows = [row for attempt in attempts for row in attempt.jobs]
    assumed = {job.github_id for job in jobs if not context.config(job).gpu.count}
    return RunDetail(
        id=run_id,
        workflow=context.texts[run.workflow_id],
        title=run.title,
        number=run.number,
        event=run.event,
        branch=run.branch,
        fork=run.fork or None,
        commit=run.commit,
        actor=run.actor,
        status=run.status,
        conclusion=run.conclusion or None,
        created_at=clock.to_datetime(run.created_at),
        gpu_hours=round(sum(attempt.gpu_hours for attempt in attempts), 4),
        gpu_hours_assumed=round(sum(row.gpu_hours or 0.0 for row in rows if row.id in assumed), 4),
        price=None if repository.hides_money else _price(context, jobs, rows),
        attempts=attempts,
        html_url=url,
        commit_url=f"{site}/commit/{run.commit}" if site and run.commit else None,
    )


def _price(context: JobContext, jobs: list[Job], rows: list[RunJob]) -> Price | None:
    hours = {row.id: row.gpu_hours or 0 for row in rows}
    each = [(hours[job.github_id], (config := context.config(job)).gpu.count or 1, config.hourly_price) for job in jobs]
    gpu_hours, gpus, hourly = np.array(each, float).reshape(-1, 3).T
    return mean_price(gpu_hours, gpus, hourly, context.rules.currency)


def _attempt(
    context: JobContext, run: Run, number: int, jobs: list[Job], runners: dict[int, str], url: str | None
) -> Attempt:
    own = [job for job in jobs if not job.is_copy]
    starts = [time for job in own for time in (job.created_at, job.start) if time]
    stated = run.created_at if number == 1 else run.attempt_starts.get(str(number))
    began = min([*starts, stated] if stated else starts, default=None)
    under_way = number == run.attempt and run.status != "completed"
    now = clock.now() if under_way else None
    ends = {job.github_id: end for job in own if (end := job.completed_at if job.status == "completed" else now)}
    # A skipped job is stamped as the run closes, but nobody waited for it.
    ran = [job for job in own if job.github_id in ends and job.conclusion != "skipped"]
    ended = None if under_way else max((ends[job.github_id] for job in ran), default=None)

    needs = _needs(context, run, number, jobs)
    path, previous_end = [], began
    for job in _critical_chain(context, ran, ends, needs):
        end = ends[job.github_id]
        exclusive = seconds_between(previous_end, end) or 0
        path.append(PathJob(job.github_id, context.config(job).job, exclusive, _wait(job)))
        previous_end = end
    critical = {each.id for each in path}
    rows = [_job(context, job, runners[job.runner_id], job.github_id in critical, url) for job in jobs]
    return Attempt(
        attempt=number,
        started_at=moment(began),
        ended_at=moment(ended),
        duration_seconds=seconds_between(began, ended),
        gpu_hours=round(sum(row.gpu_hours or 0.0 for row in rows), 4),
        jobs=rows,
        critical_path=path,
        critical_path_by="times" if needs is None else "needs",
        html_url=url and f"{url}/attempts/{number}",
    )


def _needs(context: JobContext, run: Run, attempt: int, jobs: list[Job]) -> dict[str, set[str]] | None:
    """None unless the file accounts for every job that ran. Skipped jobs are left out, so they pass on their needs."""
    index = context.definitions.index(run, attempt)
    if index is None or any(job.is_execution and context.config(job).spec is None for job in jobs):
        return None
    return index.dependencies([context.texts[job.name_id] for job in jobs if job.conclusion != "skipped"])


def _critical_chain(
    context: JobContext, jobs: list[Job], ends: dict[int, int], needs: dict[str, set[str]] | None
) -> list[Job]:
    """Back from the job that ended last, each time to the last to end of those that it waited for."""
    by_name = defaultdict(list)
    for job in jobs:
        by_name[context.texts[job.name_id]].append(job)

    def order(job: Job) -> tuple[int, int, int]:
        return ends[job.github_id], job.created_at or 0, job.github_id

    chain: list[Job] = []
    awaited = jobs
    while awaited:
        chain.append(job := max(awaited, key=order))
        if needs is not None:
            awaited = [other for name in needs[context.texts[job.name_id]] for other in by_name[name]]
        else:
            awaited = [other for other in jobs if _seems_to_need(job, other, ends[other.github_id])]
        awaited = [other for other in awaited if order(other) < order(job)]
    return chain[::-1]


def _seems_to_need(job: Job, other: Job, other_end: int) -> bool:
    created, other_created = job.created_at or job.start or 0, other.created_at or other.start or 0
    return other_created < created and -_EARLY_SECONDS <= created - other_end <= _LATE_SECONDS


def _has_started(job: Job) -> bool:
    """GitHub gives a job that is queued, skipped or never got a runner its creation as a start."""
    return job.conclusion != "skipped" and bool(job.runner_id or job.steps or job.status == "in_progress")


def _wait(job: Job) -> int | None:
    if job.is_copy or not (_has_started(job) and job.start and job.created_at):
        return None
    return max(job.start - job.created_at, 0)


def _job(context: JobContext, job: Job, runner: str, critical: bool, url: str | None) -> RunJob:
    config, judged = context.config(job), judge(context, job) if job.is_execution else None
    start = job.start if _has_started(job) else None
    duration = seconds_between(start, job.completed_at)
    gpus = (config.gpu.count or 1) if config.gpu.present else 0
    return RunJob(
        id=job.github_id,
        job=config.job,
        status=job.status,
        conclusion=job.conclusion or None,
        outcome=cast(OutcomeName, judged.outcome.word) if judged else None,
        copy=job.is_copy,
        created_at=moment(job.created_at),
        started_at=moment(start),
        ended_at=moment(job.completed_at),
        wait_seconds=_wait(job),
        duration_seconds=duration,
        pool=config.pool,
        runner=runner or None,
        gpu=config.gpu.present,
        gpu_hours=round(duration * gpus / 3600, 4) if job.is_execution and duration is not None else None,
        critical=critical,
        steps=steps_of(context, job, judged),
        html_url=url and f"{url}/job/{job.github_id}",
    )
