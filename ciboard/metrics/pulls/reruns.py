"""What re-running an attempt's failed jobs would cost, and what came of it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciboard.metrics.failures.precedents import HISTORY_DAYS
from ciboard.metrics.pulls.attempts import Attempt, attempts_of
from ciboard.metrics.pulls.standing import FailedRun, Standings
from ciboard.rollups.codes import FAILED, PASSED, Outcome
from ciboard.rollups.table import Table
from ciboard.rollups.window import Filters, Window
from ciboard.stats.groups import Groups
from ingest.base.clock import DAY, to_date
from ingest.models import Job, Repository
from ingest.store.records import jobs_of_runs, runs_by_id

RerunResult = Literal["passed", "failed", "cancelled", "running"]


@dataclass(frozen=True)
class RerunEnding:
    """`gpu_hours` is null until all of it is in the figures."""

    result: RerunResult
    gpu_hours: float | None


def expected_gpu_hours(standings: Standings, failed: FailedRun) -> float:
    """If it passes: a job that failed early then runs to its end, and the jobs that it held back run too."""
    attempt, ended = failed.attempt, failed.attempt.ended_at or 0
    window = standings.window.changed(workflow=failed.workflow)
    table = window.executions

    def spent(jobs: Collection[Job]) -> float:
        return float(table.gpu_hours()[np.isin(table["id"], [job.github_id for job in jobs])].sum())

    def recent(of: Table) -> Table:
        ends = of.ends()
        return of.where((ends <= ended) & (ends > ended - HISTORY_DAYS * DAY))

    hours = 0.0
    for job in attempt.troubled:
        own = recent(window.changed(job=standings.job_name(job)[1]).executions)
        usual = own.gpu_hours()[own["outcome"] == Outcome.SUCCESS]
        hours += max(spent([job]), float(np.median(usual)) if len(usual) else 0)
    if _held_jobs_back(attempt):
        # A skipped matrix has no names to look up, so go by what whole runs take.
        known = recent(table)
        firsts = known.where((known["attempt"] == 1) & (known["gpus"] > 0))
        whole = firsts.where(~np.isin(firsts["run_id"], known["run_id"][known["outcome"] != Outcome.SUCCESS]))
        if len(firsts):
            # A workflow that has never been green still has its cost.
            runs, typical = (whole, np.median) if len(whole) else (firsts, np.max)
            usual_run = float(typical(Groups(runs["run_id"]).sum(runs.gpu_hours())))
            hours = max(hours, usual_run - spent([job for job in attempt.jobs if job.conclusion in PASSED]))
    return round(hours, 4)


def _held_jobs_back(attempt: Attempt) -> bool:
    """Whether a job was skipped after another had failed."""
    first = min((job.completed_at or 0 for job in attempt.troubled), default=0)
    skipped = [job for job in attempt.jobs if job.conclusion == "skipped"]
    return any(max(job.created_at or 0, job.completed_at or 0) >= first for job in skipped)


def rerun_endings(repository: Repository, failed: Collection[tuple[int, int]]) -> dict[tuple[int, int], RerunEnding]:
    """For pairs of a run's id and an attempt's number: of the attempt after it, where one is known."""
    runs = {id_: run for id_, run in runs_by_id(repository, {id_ for id_, _ in failed}).items() if run.attempt > 1}
    jobs = defaultdict(list)
    for job in jobs_of_runs(repository, runs):
        jobs[job.run_id].append(job)
    attempts = {(id_, each.number - 1): each for id_, run in runs.items() for each in attempts_of(run, jobs[id_])}
    wanted = {key: attempts[key] for key in failed if key in attempts}
    ran = {
        key: [job for job in each.jobs if job.attempt == each.number and job.is_execution]
        for key, each in wanted.items()
    }
    figures = _figures(repository, [job for own in ran.values() for job in own])
    endings = {}
    for key, attempt in wanted.items():
        is_counted = attempt.ended_at is not None and ran[key] and all(job.github_id in figures for job in ran[key])
        total = round(sum(figures[job.github_id][0] for job in ran[key]), 4) if is_counted else None
        endings[key] = RerunEnding(_result(attempt, figures), total)
    return endings


def _result(attempt: Attempt, executions: dict[int, tuple[float, bool]]) -> RerunResult:
    if attempt.ended_at is None:
        return "running"
    if attempt.conclusion in PASSED:
        return "passed"
    # A timeout leaves its run cancelled.
    is_red = any(executions[job.github_id][1] for job in attempt.troubled if job.github_id in executions)
    return "failed" if is_red or attempt.conclusion in FAILED else "cancelled"


def _figures(repository: Repository, jobs: list[Job]) -> dict[int, tuple[float, bool]]:
    """By id, the GPU-hours of those that are in the figures, and whether each is red."""
    if not jobs:
        return {}
    days = [job.day for job in jobs]
    table = Window(repository, Filters(to_date(min(days)), to_date(max(days)))).executions
    table = table.where(np.isin(table["id"], [job.github_id for job in jobs]))
    figures = zip(table.gpu_hours().tolist(), table["red"].tolist(), strict=True)
    return dict(zip(table["id"].tolist(), figures, strict=True))
