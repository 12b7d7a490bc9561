"""Storing `benchmarks.history` with all its evidence, through the usual functions. Needs Django set up."""

import itertools
import random
import sys
import time

from django.db import transaction

from benchmarks import history
from benchmarks.versions import end_turn, refresh, store_pulls
from ingest.logs import Failure, LogFindings, Restore
from ingest.models import Job, Repository, SyncState
from ingest.store import store, store_listings, store_logs, store_workflow_file
from ingest.sync import tally

NAME = "bench/large"
_CAUSES = [("test", f"FAILED tests/test_{n}.py::test_case") for n in range(300)] + [
    ("network", "502 Bad Gateway"),
    ("gpu_oom", "CUDA out of memory"),
] * 30


def large_repository(
    jobs: int, steps: int, workflows: int = history.WORKFLOWS, between: tuple[int, int] | None = None
) -> Repository:
    """One that an earlier run left is used again."""
    repository = Repository.objects.named(NAME)
    if repository is None:
        repository = Repository.objects.create(host="benchmark", github_id=1, full_name=NAME)
        _fill(repository, jobs, steps, workflows, between)
    stored = Job.objects.filter(repository=repository).count()
    if not jobs <= stored < 1.01 * jobs + 2 * history.JOBS_PER_RUN:
        sys.exit(f"This database holds {stored:,} jobs, not {jobs:,}. Give an empty one.")
    # As a finished sync leaves it.
    now = int(time.time())
    synced = {"since": now - history.DAYS * 86400, "polled_at": now, "is_backfilled": True}
    SyncState.objects.update_or_create(repository=repository, defaults=synced)
    tally.write(repository.pk)
    refresh(repository)
    return repository


def one_large_day(jobs: int, steps: int) -> tuple[Repository, int]:
    """All of its runs were created on one day: yesterday, unless an earlier run left them."""
    midnight = int(time.time()) // 86400 * 86400
    # Late enough for a second attempt to begin before midnight.
    repository = large_repository(jobs, steps, between=(midnight - 86400, midnight - 7200))
    return repository, Job.objects.earliest("id").day


def _fill(repository: Repository, jobs: int, steps: int, workflows: int, between: tuple[int, int] | None) -> None:
    files = {history.workflow_path(number): f"{number:040}" for number in range(workflows)}
    for path, sha in files.items():
        store_workflow_file(repository, sha, path, history.workflow_file())
    made, dice = history.runs_with_jobs(jobs, steps, workflows=workflows, between=between), random.Random(1)
    while page := list(itertools.islice(made, 100)):
        listed = {job["id"]: job for _, each in page for job in each}
        with transaction.atomic():
            store_listings(repository, {("", run["head_sha"]): files for run, _ in page})
            store_pulls(repository, history.pull_requests([run for run, _ in page]))
            stored = store(repository, [run for run, _ in page], list(listed.values()))
            logs = [(job, _findings(dice, listed[job.github_id])) for job in stored.jobs]
            store_logs(repository, [(job, findings) for job, findings in logs if findings != LogFindings()])
        end_turn()


def _findings(dice: random.Random, job: history.Payload) -> LogFindings:
    result = dice.choices(["hit", "partial", "miss"], [7, 2, 1])[0]
    restores = (Restore("actions/cache", result, f"deps-{job['head_sha']}", 10**9, 2),) * history.has_cache(job)
    if job["conclusion"] == "success":
        return LogFindings(restores)
    kind, line = dice.choice(_CAUSES)
    tests = (line.split()[1],) if kind == "test" else ()
    return LogFindings(restores, failure=Failure(kind, line, (line,) * 8, line, tests))
