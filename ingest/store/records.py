"""Storing runs and jobs, a page at a time."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import models, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from ingest.base.clock import DAY
from ingest.models import Job, Repository, Run
from ingest.store import bulk, marks
from ingest.store.merge import JOB_FIELDS, RUN_FIELDS, merge_jobs, merge_runs, settle_jobs
from ingest.store.payloads import Payload, parse_jobs, parse_runs

# Learning about its commit or its check suite does not change a run: that would have its jobs fetched again.
_RUN_STATE = [name for name in RUN_FIELDS if name not in ("commit_title", "committed_at", "suite_node_id")]
# What a run contributes to its jobs' rows; see `settle_jobs`.
_RUN_TIMES = ["created_at", "attempt_starts"]
_KEY = ["repository_id", "github_id"]


@dataclass(frozen=True)
class Stored:
    """The rows that are new or changed. Know them by `github_id`: a new one has no primary key here."""

    runs: list[Run]
    jobs: list[Job]


def store(repository: Repository, runs: Sequence[Payload] = (), jobs: Sequence[Payload] = ()) -> Stored:
    """Merges REST objects into the facts and marks the days whose figures they change. All or nothing."""
    with transaction.atomic():
        bulk.lock(repository)
        new_runs, new_jobs = parse_runs(repository, runs), parse_jobs(repository, jobs)
        run_ids = {run.github_id for run in new_runs} | {job.run_id for job in new_jobs}

        runs_before = runs_by_id(repository, run_ids)
        runs_after = dict(runs_before)
        for run in new_runs:
            known = runs_after.get(run.github_id)
            runs_after[run.github_id] = merge_runs(repository, known, run) if known else run
        written_runs = [run for id_, run in runs_after.items() if _differs(runs_before.get(id_), run, RUN_FIELDS)]
        changed_runs = [run for run in written_runs if _differs(runs_before.get(run.github_id), run, _RUN_STATE)]

        changed = {run.github_id for run in changed_runs}
        held = _days_held(repository, changed | {job.run_id for job in new_jobs})
        retimed = {id_ for id_ in changed if _differs(runs_before.get(id_), runs_after[id_], _RUN_TIMES)}
        jobs_before = _jobs_concerned(
            repository, [job for job in new_jobs if job.run_id in held], retimed & held.keys()
        )
        jobs_after = _merged_jobs(jobs_before, new_jobs, runs_after)
        changed_jobs = [job for job in jobs_after if _differs(jobs_before.get(job.github_id), job, JOB_FIELDS)]

        bulk.upsert(written_runs, _KEY, RUN_FIELDS)
        bulk.upsert(changed_jobs, _KEY, JOB_FIELDS)

        days = {runs[id_].created_at // DAY for runs in (runs_before, runs_after) for id_ in changed & runs.keys()}
        # A whole run is touched, since a pass in a later attempt turns an earlier one's failure into a flake.
        finished = {job.run_id for job in changed_jobs if job.status == "completed"}
        touched = changed | finished
        days.update(day for run_id in touched & held.keys() for day in held[run_id])
        days.update(job.day for job in changed_jobs if job.status == "completed" and job.day)
        with_jobs = touched & (held.keys() | {job.run_id for job in new_jobs}) & runs_after.keys()
        days |= marks.days_failed_on_same_commit(repository, [runs_after[id_] for id_ in with_jobs])
        marks.touch(repository, days)
    return Stored(changed_runs, changed_jobs)


def refile_late_starts() -> None:
    """Moves each job to the day on which it really started. Older archives have it under GitHub's `started_at`."""
    overnight = Job.objects.filter(completed_at__gte=(F("day") + 1) * DAY).select_related("repository")
    for job in [job for job in overnight.iterator() if job.start and job.start // DAY != job.day]:
        day = (job.start or 0) // DAY
        Job.objects.filter(pk=job.pk).update(day=day)
        marks.touch(job.repository, [job.day, day])


def runs_by_id(repository: Repository, run_ids: Iterable[int]) -> dict[int, Run]:
    return {run.github_id: run for run in Run.objects.filter(repository=repository, github_id__in=bulk.among(run_ids))}


def jobs_of_runs(repository: Repository, run_ids: Iterable[int]) -> list[Job]:
    return list(Job.objects.filter(repository=repository, run_id__in=bulk.among(run_ids)))


def jobs_named(repository: Repository, workflow_id: int, name_id: int) -> QuerySet[Job]:
    """Other workflows can have jobs of the same name."""
    run = Run.objects.filter(repository=repository, github_id=OuterRef("run_id"), workflow_id=workflow_id)
    return Job.objects.filter(Exists(run), repository=repository, name_id=name_id)


def _days_held(repository: Repository, run_ids: set[int]) -> dict[int, set[int]]:
    """For each of these runs that has jobs here, the days of those that are completed."""
    jobs = Job.objects.filter(repository=repository, run_id__in=bulk.among(run_ids))
    days: dict[int, set[int]] = defaultdict(set)
    for run_id, status, day in jobs.values_list("run_id", "status", "day").distinct() if run_ids else ():
        days[run_id] |= {day} if status == "completed" and day else set()
    return days


def _jobs_concerned(repository: Repository, new: list[Job], retimed_run_ids: set[int]) -> dict[int, Job]:
    """The stored jobs that these reports can change, with their namesakes, which tell copies from originals.

    The rest of a run is not loaded, or each of a large run's many deliveries would be slow.
    """
    if not (new or retimed_run_ids):
        return {}
    run_ids = retimed_run_ids | {job.run_id for job in new}
    jobs = Job.objects.filter(repository=repository, run_id__in=bulk.among(run_ids))
    timeless = Q(created_at=None, started_at=None, completed_at=None)
    # Adding 0 keeps the database from using its index by name, which spans all of history, in place of that by run.
    jobs = jobs.alias(name=F("name_id") + 0, job=F("github_id") + 0)
    concerned = Q(job__in=bulk.among(job.github_id for job in new))
    if retimed_run_ids:
        concerned |= Q(Q(attempt__gt=1) | timeless, run_id__in=bulk.among(retimed_run_ids))
    names = Q(name__in=bulk.among({job.name_id for job in new})) | Q(name__in=jobs.filter(concerned).values("name_id"))
    return {job.github_id: job for job in jobs.filter(names)}


def _merged_jobs(before: dict[int, Job], new: list[Job], runs: dict[int, Run]) -> list[Job]:
    after = {id_: copy.copy(job) for id_, job in before.items()}
    for job in new:
        known = after.get(job.github_id)
        after[job.github_id] = merge_jobs(known, job) if known else job
    by_run = defaultdict(list)
    for job in after.values():
        by_run[job.run_id].append(job)
    for run_id, jobs in by_run.items():
        settle_jobs(jobs, runs.get(run_id))
    return list(after.values())


def _differs(before: models.Model | None, after: models.Model, fields: list[str]) -> bool:
    return before is None or any(getattr(before, name) != getattr(after, name) for name in fields)
