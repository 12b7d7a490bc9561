"""Finding work from the facts alone, after the rules have changed or history was imported."""

from django.db import transaction

from ingest import bulk, clock
from ingest.clock import DAY
from ingest.models import Job, Kind, LogState, Repository, Run, SyncState, Task
from ingest.store.records import jobs_of_runs
from ingest.sync import plan, queue, ranks, tally
from ingest.sync.adding import default_start
from ingest.sync.handler import Scope

# The longest that GitHub can be set to keep anything.
_KEPT_AT_MOST = 400 * DAY
_RUNS_AT_ONCE = 100


def reread_logs(repository: Repository) -> int:
    """Queues the logs read under other rules than today's, and all that is wanted but unread. Returns how many."""
    if repository.is_demo or repository.github_id is None:
        return 0
    SyncState.objects.get_or_create(repository=repository, defaults={"since": default_start()})
    scope, tasks = Scope(repository.pk), Task.objects.filter(repository=repository)
    before = tasks.count()
    runs = Run.objects.filter(repository=repository, created_at__gte=clock.now() - _KEPT_AT_MOST)
    for ids in bulk.batches(runs.values_list("id", flat=True), _RUNS_AT_ONCE):
        with transaction.atomic():
            bulk.lock(repository)
            _plan(scope, plan.not_ignored(scope.rules, Run.objects.filter(id__in=ids)))
    tally.write(repository.pk)
    return max(tasks.count() - before, 0)


def _plan(scope: Scope, runs: list[Run]) -> None:
    repository = scope.repository
    jobs = jobs_of_runs(repository, (run.github_id for run in runs))
    read = {(job.run_id, job.attempt) for job in jobs}
    unfinished = {job.run_id for job in jobs if job.status != "completed"}
    queue.add(
        [
            plan.jobs_task(repository, run)
            for run in runs
            if run.github_id in unfinished or not (plan.ran_nothing(run) or (run.github_id, run.attempt) in read)
        ]
    )
    plan.for_jobs(repository, scope.rules, runs, jobs)
    outdated = [job for job in jobs if job.log_state == LogState.READ and job.log_rules != scope.rules.log_fingerprint]
    queue.add([_reread(repository, job) for job in outdated])


def _reread(repository: Repository, job: Job) -> Task:
    failed = job.conclusion != "success"
    rank = ranks.of_evidence(plan.ended_at(job)) if failed else ranks.of_cache_log(job.github_id, job.day)
    return queue.new(repository, Kind.LOG, job.github_id, rank)
