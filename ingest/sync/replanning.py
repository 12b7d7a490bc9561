"""Finding work from the facts alone, after an upgrade, a change of rules or an import."""

import time

from django.db import transaction
from django.db.models import F, Q, QuerySet

from ingest import github
from ingest.base import clock
from ingest.base.clock import DAY
from ingest.models import Job, Kind, LogState, Replan, Repository, Run, SyncState, Task
from ingest.models.work import PLAN_VERSION
from ingest.store import bulk
from ingest.store.records import jobs_of_runs
from ingest.sync import false_caches, plan, priority, queue, tally
from ingest.sync.adding import DEFAULT_DAYS, default_start
from ingest.sync.handler import Scope
from ingest.work.claims import Claim
from ingest.work.retries import attempt

KEPT_AT_MOST = DEFAULT_DAYS * DAY
_RUNS_AT_ONCE = 100
# A task stops after this long, so that it keeps no other waiting. The next carries on from there.
_SLICE_SECONDS = 5.0
_CLAIM_SECONDS = 60


def due_repository_ids() -> list[int]:
    now = time.time()
    busy = Q(replan__held_until__gt=now) | Q(replan__retry_at__gt=now)
    return list(_unplanned().filter(host=github.host()).exclude(busy).values_list("pk", flat=True))


def replan_some(repository_id: int) -> None:
    for repository in _unplanned().filter(pk=repository_id):
        Replan.objects.get_or_create(repository=repository)
        attempt(Replan.objects.filter(repository=repository), _carry_on, claim_seconds=_CLAIM_SECONDS)


def replan(repository: Repository) -> None:
    """Queues all that is wanted but was never read, such as the jobs of a workflow that is no longer ignored."""
    for current in _unplanned().filter(pk=repository.pk):
        _plan_runs(current)


def reread_logs(repository: Repository) -> int:
    """Like `replan`, and also queues the logs read under other rules. Returns how many logs are now to be read."""
    for current in Repository.objects.filter(pk=repository.pk, is_demo=False):
        _plan_runs(current, reread=True)
    return queue.pending(repository).filter(kind=Kind.LOG).count()


def _unplanned() -> QuerySet[Repository]:
    """Those under new rules, and those that were stored by an earlier version or without a sync."""
    planned = Q(sync_state__planned_rules=F("rules_fingerprint"), sync_state__plan_version=PLAN_VERSION)
    return Repository.objects.filter(is_demo=False).exclude(planned)


def _carry_on(claim: Claim[Replan]) -> None:
    progress, repository = claim.row, claim.row.repository
    after = progress.last_run_id if progress.rules == repository.rules_fingerprint else 0
    reached = _plan_runs(repository, after, deadline=time.monotonic() + _SLICE_SECONDS)
    claim.renew(rules=repository.rules_fingerprint, last_run_id=reached)


def _plan_runs(repository: Repository, after: int = 0, deadline: float = float("inf"), reread: bool = False) -> int:
    """Returns GitHub's id of the last run that it came to, or 0 once it has planned them all."""
    SyncState.objects.get_or_create(repository=repository, defaults={"since": default_start()})
    scope = Scope(repository.pk)
    if not after:
        false_caches.forget(repository)
    runs = Run.objects.filter(repository=repository, created_at__gte=clock.now() - KEPT_AT_MOST).order_by("github_id")
    while True:
        with bulk.making_way(), transaction.atomic():
            bulk.lock(repository)
            if not (batch := list(runs.filter(github_id__gt=after)[:_RUNS_AT_ONCE])):
                break
            _plan(scope, plan.not_ignored(scope.rules, batch), reread)
        after = batch[-1].github_id
        if time.monotonic() > deadline:
            return after
    SyncState.objects.filter(pk=repository.pk).update(
        planned_rules=repository.rules_fingerprint, plan_version=PLAN_VERSION
    )
    tally.write(repository.pk)
    return 0


def _plan(scope: Scope, runs: list[Run], reread: bool) -> None:
    repository = scope.repository
    jobs = jobs_of_runs(repository, (run.github_id for run in runs))
    read = {(job.run_id, job.attempt) for job in jobs}
    unfinished = {job.run_id for job in jobs if job.status != "completed"}
    unread = [
        run
        for run in runs
        if run.github_id in unfinished or not (plan.ran_nothing(run) or (run.github_id, run.attempt) in read)
    ]
    queue.add([queue.new(repository, Kind.JOBS, *each) for each in priority.ranks_of(repository, unread).items()])
    plan.for_jobs(repository, scope.rules, runs, jobs)
    if reread:
        current = scope.rules.log_fingerprint
        queue.add([_reread(repository, j) for j in jobs if j.log_state == LogState.READ and j.log_rules != current])


def _reread(repository: Repository, job: Job) -> Task:
    return (plan.cache_log_task if job.conclusion == "success" else plan.log_task)(repository, job)
