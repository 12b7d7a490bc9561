"""Storing what came of some tasks: an answer, a refusal, or a failure to try again."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from ingest.base.clock import DAY, HOUR
from ingest.github import DownloadBlocked, GitHubError, Halted, Postponed, Refused
from ingest.models import Kind, Repository, SyncState, Task, TaskState
from ingest.store import PayloadError, bulk
from ingest.store.names import clean
from ingest.sync import (
    batching,
    caches,
    code_owners,
    counts,
    evidence,
    files,
    lists,
    pulls,
    queue,
    repositories,
    runs,
    sweeps,
)
from ingest.sync.handler import Scope, Unanswered
from ingest.work.retries import DATABASE_AWAY, retry_at

logger = logging.getLogger(__name__)

HANDLERS = {
    Kind.OWNER: repositories.OWNER,
    Kind.POLL: lists.POLL,
    Kind.WALK: lists.WALK,
    Kind.WINDOW: lists.WINDOW,
    Kind.AUDIT: lists.AUDIT,
    Kind.PULLS: pulls.PULLS,
    Kind.JOBS: runs.JOBS,
    Kind.COUNT: counts.COUNT,
    Kind.PIN: files.PIN,
    Kind.LISTING: files.LISTING,
    Kind.BLOB: files.BLOB,
    Kind.ANNOTATIONS: evidence.ANNOTATIONS,
    Kind.LOG: evidence.LOG,
    Kind.CODE_OWNERS: code_owners.CODE_OWNERS,
    Kind.CACHES: caches.CACHES,
    # Last, since it may delete the repository's row.
    Kind.REPOSITORY: repositories.REPOSITORY,
}
FIRST_BACKOFF = 1.0
# Whoever waits for the sync waits through these tries. After them the task is a gap, and is tried seldom.
_QUICK_TRIES = 4
_SET_ASIDE = (TaskState.REFUSED, TaskState.FAILED)


@dataclass(frozen=True)
class Outcome:
    task: Task
    value: Any = None
    error: Exception | None = None


def record(repository_id: int | None, outcomes: list[Outcome]) -> None:
    """To be called in a transaction, with the outcomes of one repository."""
    if repository_id is not None:
        bulk.lock(Repository(pk=repository_id))
        if not SyncState.objects.filter(pk=repository_id).exists():  # removed meanwhile
            return
    scope = Scope(repository_id)
    answered = defaultdict(list)
    if unanswered := [outcome.task for outcome in outcomes if isinstance(outcome.error, Unanswered)]:
        queue.unchanged(unanswered).update(goes_alone=True)
    for outcome in outcomes:
        if outcome.error is None:
            answered[outcome.task.kind].append(outcome)
        elif isinstance(outcome.error, Refused):
            _refuse(scope, outcome.task, outcome.error)
        elif not isinstance(outcome.error, Postponed | Halted | Unanswered):
            _fail(outcome.task, outcome.error)
    for kind in HANDLERS:
        if kind in answered:
            _save(scope, answered[kind])
            if kind in batching.SIZES and any(each.task.state in _SET_ASIDE for each in answered[kind]):
                # The cause has passed, so the others can go in batches again.
                alike = queue.repository_queue(repository_id).filter(kind=kind, state__in=_SET_ASIDE)
                queue.revive(alike.filter(not_before=0))
    if any(outcome.task.kind in sweeps.KINDS for outcome in outcomes):
        for state in SyncState.objects.filter(pk=repository_id or 0).select_related("repository"):
            sweeps.advance(state)


def set_aside(
    repository_id: int | None, kind: str, error: str, until: float, state: TaskState = TaskState.REFUSED
) -> None:
    """For a cause, such as a missing permission, that holds for all tasks of a kind."""
    alike = queue.repository_queue(repository_id).filter(kind=kind).exclude(state=TaskState.GONE)
    alike.filter(not_before__lt=until).update(state=state, not_before=until, error=error)


def _save(scope: Scope, outcomes: list[Outcome]) -> None:
    try:
        with transaction.atomic():
            queue.unchanged(outcome.task for outcome in outcomes).delete()
            HANDLERS[Kind(outcomes[0].task.kind)].save(scope, [(each.task, each.value) for each in outcomes])
    except DATABASE_AWAY:
        raise
    except Exception as error:
        if len(outcomes) == 1:
            _fail(outcomes[0].task, error)
        else:  # One bad answer must not take the others with it.
            for outcome in outcomes:
                _save(scope, [outcome])


def _refuse(scope: Scope, task: Task, refusal: Refused) -> None:
    if not queue.unchanged([task]).delete()[0] or HANDLERS[Kind(task.kind)].refused(scope, task, refusal):
        return
    task.state, task.not_before, task.error = TaskState.GONE, queue.FOREVER, str(refusal)
    if task.kind in sweeps.KINDS:
        task.state, task.not_before = TaskState.FAILED, time.time() + HOUR
    elif _lacks_permission(task, refusal):
        task.state, task.not_before = TaskState.REFUSED, time.time() + DAY
        set_aside(task.repository_id, task.kind, task.error, task.not_before)
    queue.add([task])


def _lacks_permission(task: Task, refusal: Refused) -> bool:
    if task.data.get("source") or (task.kind == Kind.LISTING and not task.key.startswith(":")):
        return False  # what another repository refuses says nothing of this one
    return refusal.lacks_permission or (refusal.status == 403 and task.kind in (Kind.ANNOTATIONS, Kind.PULLS))


def _fail(task: Task, error: Exception) -> None:
    expected = isinstance(error, GitHubError | PayloadError)
    if not expected and not task.tries:
        logger.error("The task %s %s failed.", task.kind, task.key, exc_info=error)
    # A blocked download has had its quick tries, with one link.
    tries = max(task.tries, _QUICK_TRIES if isinstance(error, DownloadBlocked) else 0) + 1
    if tries <= _QUICK_TRIES:
        state, not_before = task.state, retry_at(tries, FIRST_BACKOFF)
    elif task.kind == Kind.POLL:  # new runs should show soon after an outage
        state, not_before = TaskState.FAILED, retry_at(1)
    else:
        state, not_before = TaskState.FAILED, retry_at(tries - _QUICK_TRIES, HOUR / 4, DAY)
    reason = clean(error if expected else f"{type(error).__name__}: {error}").partition("\n")[0][:300]
    queue.unchanged([task]).update(state=state, tries=tries, not_before=not_before, error=reason)
