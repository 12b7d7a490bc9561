"""Reading jobs' annotations and logs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github import Client, Postponed, Refused, api, graphql
from ingest.logs import LogFindings, LogStep, read_log
from ingest.models import Job, Kind, LogState, Task, TaskState
from ingest.models.steps import unpack_steps
from ingest.rules import Rules
from ingest.store import bulk, log_steps, store_log_absence, store_logs
from ingest.store.evidence import store_many_annotations
from ingest.store.names import texts_of
from ingest.store.records import runs_by_id
from ingest.sync import code_owners, plan, queue, zips
from ingest.sync.handler import Batch, Done, Fetch, Handler, Scope, by_graphql

# A log is uploaded after its job has ended. These are the waits between asking for one that is not there yet.
LOG_WAITS = (2.0, 30.0, 120.0, 600.0)
_FRESH = HOUR


def _jobs(scope: Scope, tasks: list[Task]) -> dict[str, Job]:
    ids = bulk.among(int(task.key) for task in tasks)
    return {str(job.github_id): job for job in Job.objects.filter(repository=scope.repository, github_id__in=ids)}


def _wanted(scope: Scope, jobs: Iterable[Job]) -> dict[str, Job]:
    """Since it was planned, a job may have been ignored, or have turned out to be a copy."""
    jobs = [job for job in jobs if job.is_execution]
    if scope.rules.ignored:
        jobs = plan.without_ignored(scope.rules, runs_by_id(scope.repository, {job.run_id for job in jobs}), jobs)
    return {str(job.github_id): job for job in jobs}


def _prepare_annotations(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    wanted = _wanted(scope, _jobs(scope, tasks).values())
    return [
        partial(api.annotations, base=scope.base, job_id=int(task.key)) if task.key in wanted else None
        for task in tasks
    ]


def _join_annotations(scope: Scope, tasks: list[Task], _: set[int]) -> list[Batch]:
    wanted = _wanted(scope, _jobs(scope, tasks).values())
    job_ids, base = {job.node_id: job.github_id for job in wanted.values()}, scope.base

    def ask(client: Client, node_ids: list[str]) -> list[Any]:
        found: list[Any] = graphql.annotations(client, node_ids)
        if all(each is None for each in found):
            # If a permission is lacking, REST says so, and no more batches are sent.
            try:
                found[0] = api.annotations(client, base, job_ids[node_ids[0]])
            except Refused as refusal:
                found[0] = refusal
            except Postponed:
                pass
        return found

    return by_graphql({task: wanted[task.key].node_id for task in tasks if task.key in wanted}, ask)


def _save_annotations(scope: Scope, done: Done) -> None:
    jobs = _jobs(scope, [task for task, _ in done])
    store_many_annotations(scope.repository, [(jobs[task.key], read) for task, read in done if read is not None])
    # Only now is it known which of them timed out, or ended for no stated reason.
    cancelled = [job for job in jobs.values() if job.conclusion == "cancelled" and job.annotations is not None]
    runs = runs_by_id(scope.repository, {job.run_id for job in cancelled})
    plan.for_jobs(scope.repository, scope.rules, runs.values(), cancelled)


def _annotations_refused(scope: Scope, task: Task, refusal: Refused) -> bool:
    if refusal.lacks_permission or refusal.status == 403:
        plan.without_annotations(scope.repository, int(task.key))
    return False


def _prepare_logs(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    readers = _readers(scope, list(_jobs(scope, tasks).values()))
    return [
        partial(api.log, base=scope.base, job_id=job_id, read=readers[job_id]) if job_id in readers else None
        for job_id in (int(task.key) for task in tasks)
    ]


def _join_logs(scope: Scope, tasks: list[Task], busy: set[int]) -> list[Batch]:
    return zips.gather(scope, tasks, busy, partial(_readers, scope))


def _readers(scope: Scope, jobs: list[Job]) -> dict[int, zips.Read]:
    """By job id, for those whose logs are still wanted."""
    wanted = _wanted(scope, jobs).values()
    names = texts_of(unpack_steps(b"".join(job.steps for job in wanted))["name"].tolist())
    return {job.github_id: partial(_read_log, job, log_steps(job, names), scope.rules) for job in wanted}


def _read_log(job: Job, steps: list[LogStep], rules: Rules, chunks: Iterator[bytes]) -> tuple[LogFindings, str]:
    return read_log(chunks, steps, failed=job.conclusion != "success", rules=rules.log_rules), rules.log_fingerprint


def _save_logs(scope: Scope, done: Done) -> None:
    jobs = _jobs(scope, [task for task, _ in done])
    by_rules = defaultdict(list)
    for task, read in done:
        if read:
            findings, fingerprint = read
            by_rules[fingerprint].append((jobs[task.key], findings))
    first_caches = [job for rules, logs in by_rules.items() for job in store_logs(scope.repository, logs, rules)]
    runs = runs_by_id(scope.repository, {job.run_id for job in first_caches})
    for job in first_caches:
        plan.for_cache(scope.repository, runs[job.run_id].workflow_id, job.name_id)
    if any(
        found.slow_tests or (found.failure and found.failure.tests) for each in by_rules.values() for _, found in each
    ):
        code_owners.ask(scope.repository)


def _log_refused(scope: Scope, task: Task, refusal: Refused) -> bool:
    if refusal.lacks_permission:
        return False
    job, asked = _jobs(scope, [task])[task.key], task.data.get("asked", 0)
    if refusal.status == 404 and clock.now() - plan.ended_at(job) < _FRESH and asked < len(LOG_WAITS):
        state = TaskState.WATCHING if asked else TaskState.PENDING
        later = queue.new(
            scope.repository, Kind.LOG, task.key, task.rank, delay=LOG_WAITS[asked], state=state, asked=asked + 1
        )
        later.goes_alone = True
        queue.add([later])
        return True
    store_log_absence(scope.repository, job, LogState.EXPIRED if refusal.status == 410 else LogState.MISSING)
    return False


ANNOTATIONS = Handler(_prepare_annotations, _save_annotations, "Checks", _annotations_refused, _join_annotations)
LOG = Handler(_prepare_logs, _save_logs, "Actions", _log_refused, _join_logs)
