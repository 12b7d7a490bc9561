"""Reading jobs' annotations and logs."""

from collections import defaultdict
from functools import partial

from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github import Client, Refused, api
from ingest.logs import LogFindings, LogStep, read_log
from ingest.models import Job, Kind, LogState, Task, TaskState
from ingest.models.steps import unpack_steps
from ingest.rules import Rules
from ingest.store import log_steps, store_annotations, store_log_absence, store_logs
from ingest.store.names import texts_of
from ingest.store.records import runs_by_id
from ingest.sync import code_owners, plan, queue
from ingest.sync.handler import Done, Fetch, Handler, Scope

# A log is uploaded after its job has ended. These are the waits between asking for one that is not there yet.
LOG_WAITS = (2.0, 30.0, 120.0, 600.0)
_FRESH = HOUR


def _jobs(scope: Scope, tasks: list[Task]) -> dict[str, Job]:
    ids = [int(task.key) for task in tasks]
    return {str(job.github_id): job for job in Job.objects.filter(repository=scope.repository, github_id__in=ids)}


def _wanted(scope: Scope, tasks: list[Task]) -> dict[str, Job]:
    """Since it was planned, a job may have been ignored, or have turned out to be a copy."""
    jobs = [job for job in _jobs(scope, tasks).values() if job.is_execution]
    if scope.rules.ignored:
        jobs = plan.without_ignored(scope.rules, runs_by_id(scope.repository, {job.run_id for job in jobs}), jobs)
    return {str(job.github_id): job for job in jobs}


def _prepare_annotations(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    wanted = _wanted(scope, tasks)
    return [
        partial(api.annotations, base=scope.base, job_id=int(task.key)) if task.key in wanted else None
        for task in tasks
    ]


def _save_annotations(scope: Scope, done: Done) -> None:
    jobs = _jobs(scope, [task for task, _ in done])
    for task, annotations in done:
        if annotations is not None:
            store_annotations(scope.repository, jobs[task.key], annotations)
    # Only now is it known which of them timed out, or ended for no stated reason.
    cancelled = [job for job in jobs.values() if job.conclusion == "cancelled" and job.annotations is not None]
    runs = runs_by_id(scope.repository, {job.run_id for job in cancelled})
    plan.for_jobs(scope.repository, scope.rules, runs.values(), cancelled)


def _annotations_refused(scope: Scope, task: Task, refusal: Refused) -> bool:
    if refusal.lacks_permission or refusal.status == 403:
        plan.without_annotations(scope.repository, int(task.key))
    return False


def _prepare_logs(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    wanted = _wanted(scope, tasks)
    names = texts_of(unpack_steps(b"".join(job.steps for job in wanted.values()))["name"].tolist())
    return [
        partial(_fetch_log, scope.base, job, log_steps(job, names), scope.rules) if job else None
        for job in (wanted.get(task.key) for task in tasks)
    ]


def _fetch_log(base: str, job: Job, steps: list[LogStep], rules: Rules, client: Client) -> tuple[LogFindings, str]:
    read = partial(read_log, steps=steps, failed=job.conclusion != "success", rules=rules.log_rules)
    return api.log(client, base, job.github_id, read), rules.log_fingerprint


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
        queue.add([later])
        return True
    store_log_absence(scope.repository, job, LogState.EXPIRED if refusal.status == 410 else LogState.MISSING)
    return False


ANNOTATIONS = Handler(_prepare_annotations, _save_annotations, "Checks", _annotations_refused)
LOG = Handler(_prepare_logs, _save_logs, "Actions", _log_refused)
