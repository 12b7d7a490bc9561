"""What is waiting, running or stuck now. Read from the facts, whatever the window's days; its other filters apply."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db.models import Q

from ciboard.rollups.codes import Outcome
from ciboard.rollups.judging.context import JobConfig, JobContext
from ciboard.rollups.judging.outcomes import limit_of, start_of
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Filters, JobName, Window
from ingest.base import clock
from ingest.base.clock import DAY, HOUR, to_datetime
from ingest.models import Job, Repository, Run, SyncState
from ingest.store import names
from ingest.sync.coverage import stale_run_before

StuckReason = Literal["past_limit", "past_usual", "queued", "waiting", "stale_run"]

_PAST_LIMIT_SECONDS = 900
_PAST_USUAL_SECONDS = HOUR // 2
_PAST_USUAL_TIMES = 3
_LEAST_SUCCESSES = 5


@dataclass(frozen=True)
class WaitingJob:
    """A job queued for a runner. It has no runner group yet, so `pool` names only its labels."""

    id: int
    run_id: int
    workflow: str
    job: str
    pool: str
    gpu: bool
    queued_at: datetime
    wait_seconds: int
    html_url: str | None


@dataclass(frozen=True)
class StuckJob:
    """`waiting` is for an approval or a concurrency group. A `stale_run` never finished, and has no `id` or `job`.

    `usual_seconds` is the 95th percentile of a running job's passes in the window.
    """

    id: int | None
    run_id: int
    workflow: str
    job: str | None
    reason: StuckReason
    pool: str | None
    runner: str | None
    since: datetime
    age_seconds: int
    limit_minutes: float | None
    usual_seconds: float | None
    html_url: str | None


@dataclass(frozen=True)
class LiveJob:
    job: Job
    run: Run
    config: JobConfig
    since: int
    age: int


@dataclass(frozen=True)
class Unfinished:
    """Jobs come oldest first."""

    as_of: int
    jobs: list[LiveJob]
    stale_runs: list[tuple[Run, str]]

    def with_status(self, status: str) -> list[LiveJob]:
        return [each for each in self.jobs if each.job.status == status]


def waiting_jobs(window: Window) -> list[WaitingJob]:
    """Longest wait first."""
    return [
        WaitingJob(
            id=each.job.github_id,
            run_id=each.job.run_id,
            workflow=each.config.workflow,
            job=window.name_for(each.config.workflow, each.config.job),
            pool=each.config.labels,
            gpu=each.config.gpu.present,
            queued_at=to_datetime(each.since),
            wait_seconds=each.age,
            html_url=_link(window, each.job.run_id, each.job.github_id),
        )
        for each in unfinished(window).with_status("queued")
    ]


def stuck_jobs(window: Window) -> list[StuckJob]:
    """Oldest first, with stale runs last."""
    live = unfinished(window)
    running = [each for each in live.with_status("in_progress") if each.age > _PAST_LIMIT_SECONDS]
    usual = usual_seconds(window, 0.95) if running else {}
    runner_names = names.texts_of(each.job.runner_id for each in running)
    rows = []
    for each in live.jobs:
        job, config = each.job, each.config
        limit = limit_of(config, each.run)[0]
        seconds = (
            usual.get(JobName(config.workflow, window.name_for(config.workflow, config.job)))
            if job.status == "in_progress"
            else None
        )
        if reason := _reason(each, limit or config.ceiling_minutes, seconds):
            rows.append(
                StuckJob(
                    id=job.github_id,
                    run_id=job.run_id,
                    workflow=config.workflow,
                    job=window.name_for(config.workflow, config.job),
                    reason=reason,
                    pool=config.pool,
                    runner=runner_names.get(job.runner_id) or None,
                    since=to_datetime(each.since),
                    age_seconds=each.age,
                    limit_minutes=limit,
                    usual_seconds=seconds,
                    html_url=_link(window, job.run_id, job.github_id),
                )
            )
    return rows + [_stale_run(window, run, workflow, live.as_of) for run, workflow in live.stale_runs]


def known_until(repository: Repository) -> int:
    """When GitHub was last read. Ages are measured up to then, or a stalled sync would look like a stuck queue."""
    polled = SyncState.objects.filter(repository=repository).values_list("polled_at", flat=True).first()
    return polled or clock.now()


@once_per_window
def unfinished(window: Window) -> Unfinished:
    repository, filters, now = window.repository, window.filters, known_until(window.repository)
    # Worded as the partial indexes are, so that both databases use them.
    not_completed = Q(repository=repository) & ~Q(status="completed")
    runs = {run.github_id: run for run in Run.objects.filter(not_completed) if _run_matches(run, filters)}
    stale = {id_: run for id_, run in runs.items() if run.updated_at < stale_run_before()}
    jobs = [
        job
        for job in (Job.objects.filter(not_completed) if runs else ())
        if job.run_id in runs and job.run_id not in stale and job.attempt >= runs[job.run_id].attempt
    ]
    context = JobContext(repository, runs.values(), jobs)
    labels = _labels_of_pool(window) if jobs and filters.pool is not None else set()
    live = []
    for job in jobs:
        run, config, running = runs[job.run_id], context.config(job), job.status == "in_progress"
        in_pool = filters.pool in (None, config.pool) or (not running and config.labels in labels)
        if in_pool and _job_matches(config, window):
            since = start_of(job, run) if running else job.created_at or start_of(job, run)
            live.append(LiveJob(job, run, config, since, max(now - since, 0)))
    stale_runs = [
        (run, workflow)
        for run in sorted(stale.values(), key=lambda run: (run.updated_at, run.github_id))
        if filters.workflow in (None, workflow := context.texts[run.workflow_id])
        and not filters.picks_jobs
        and not context.rules.ignores_workflow(workflow)
    ]
    return Unfinished(now, sorted(live, key=lambda each: (each.since, each.job.github_id)), stale_runs)


def _run_matches(run: Run, filters: Filters) -> bool:
    return filters.event in (None, run.event) and filters.branch in (None, None if run.fork else run.branch)


def _job_matches(config: JobConfig, window: Window) -> bool:
    named = window.keeps_job(config.workflow, config.job)
    return named and window.filters.gpu in (None, config.gpu.present) and not config.ignored


def _labels_of_pool(window: Window) -> set[str]:
    return set(window.texts(window.executions.groups("labels").keys).values())


def usual_seconds(window: Window, share: float) -> dict[JobName, float | None]:
    """That percentile of each job's passes, for those that have enough."""
    table = window.executions
    jobs, passed = table.groups("job"), table["outcome"] == Outcome.SUCCESS
    [usual] = jobs.percentiles(table["duration"], [share], passed)
    job_names = window.job_names(jobs.keys)
    return {
        job_names[job]: seconds
        for job, seconds, count in zip(jobs.keys, usual, jobs.count(passed), strict=True)
        if count >= _LEAST_SUCCESSES
    }


def _reason(live: LiveJob, limit_minutes: float, usual: float | None) -> StuckReason | None:
    if live.job.status != "in_progress":
        return None if live.age < DAY else "queued" if live.job.status == "queued" else "waiting"
    if live.age > 60 * limit_minutes + _PAST_LIMIT_SECONDS:
        return "past_limit"
    if usual is not None and live.age > max(_PAST_USUAL_TIMES * usual, usual + _PAST_USUAL_SECONDS):
        return "past_usual"
    return None


def _stale_run(window: Window, run: Run, workflow: str, now: int) -> StuckJob:
    return StuckJob(
        id=None,
        run_id=run.github_id,
        workflow=workflow,
        job=None,
        reason="stale_run",
        pool=None,
        runner=None,
        since=to_datetime(run.updated_at),
        age_seconds=now - run.updated_at,
        limit_minutes=None,
        usual_seconds=None,
        html_url=_link(window, run.github_id),
    )


def _link(window: Window, run_id: int, job_id: int | None = None) -> str | None:
    site = window.repository.html_url
    return f"{site}/actions/runs/{run_id}{f'/job/{job_id}' if job_id else ''}" if site else None
