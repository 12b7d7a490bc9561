"""Adding to the table of tasks, and choosing what is next."""

import random
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from ingest import github
from ingest.models import Kind, Repository, SyncState, Task, TaskState
from ingest.store import bulk

# The delay of a task that is kept only as the record of a gap.
FOREVER = 1e12
_WINDOWS_IN_VIEW = 50
# A task that was refused or has failed is first tried again alone.
_BATCHED_STATES = (TaskState.PENDING, TaskState.WATCHING)
_KEY = ["repository_id", "kind", "key"]


def new(
    repository: Repository,
    kind: Kind,
    key: object = "",
    rank: int = 0,
    *,
    delay: float = 0,
    state: TaskState = TaskState.PENDING,
    goes_alone: bool = False,
    **data: Any,
) -> Task:
    not_before = time.time() + delay if delay else 0
    return Task(
        repository_id=repository.pk,
        kind=kind,
        key=str(key),
        rank=rank,
        not_before=not_before,
        state=state,
        data=data,
        goes_alone=goes_alone,
    )


def add(tasks: Sequence[Task]) -> None:
    """Leaves alone any that is there already, in whatever state."""
    bulk.upsert(tasks, _KEY)


def renew(tasks: Sequence[Task]) -> None:
    """Starts over any that is there already, even if its request is under way: there is news since."""
    for task in tasks:
        task.stamp = random.getrandbits(62)
    bulk.upsert(tasks, _KEY, ["data", "rank", "state", "not_before", "tries", "error", "stamp", "created_at"])


def rerank(tasks: Sequence[Task]) -> None:
    """For tasks that were read under the repository's lock."""
    bulk.upsert(tasks, _KEY, ["rank"])


def unchanged(tasks: Iterable[Task]) -> QuerySet[Task]:
    """The rows of those that have not been renewed since they were read."""
    listed = list(tasks)
    return Task.objects.filter(id__in=bulk.among(task.id for task in listed), stamp__in={task.stamp for task in listed})


def with_keys(repository: Repository, kind: Kind, keys: Iterable[str]) -> list[Task]:
    of_kind = Task.objects.filter(repository=repository, kind=kind)
    return [task for batch in bulk.batches(keys) for task in of_kind.filter(key__in=batch)]


def revive(tasks: QuerySet[Task]) -> None:
    tasks.update(state=TaskState.PENDING, not_before=0, tries=0, goes_alone=False)


def repository_queue(repository_id: int | None) -> QuerySet[Task]:
    """One repository's tasks; for None, those that list owners' repositories."""
    return Task.objects.filter(Q(repository_id=repository_id))


def pending(repository: Repository) -> QuerySet[Task]:
    return Task.objects.filter(repository=repository, state=TaskState.PENDING)


def due(within: float = 0) -> QuerySet[Task]:
    """Those put off until now, or until a moment from now."""
    return Task.objects.filter(not_before__gt=0, not_before__lte=time.time() + within)


def followed() -> QuerySet[SyncState]:
    return SyncState.objects.filter(repository__host=github.host(), repository__is_demo=False)


class Work(NamedTuple):
    repository_id: int | None  # None for the list of an owner's repositories
    name: str  # OWNER/REPO, or OWNER
    is_blocked: bool


def repositories_with_work(below_rank: int) -> list[Work]:
    """Each repository and owner that has a task ready."""
    own = Task.objects.filter(repository_id=OuterRef("repository_id"))
    ready = own.filter(not_before=0, rank__lt=below_rank)
    # With the key, this is one row of the unique index.
    identifying = own.filter(kind=Kind.REPOSITORY, key="", not_before=0)
    states = followed().filter(Q(Exists(ready), error="") | Exists(identifying))
    owners = Task.objects.filter(repository=None, not_before=0).values_list("key", flat=True)
    return [
        *(
            Work(pk, name, bool(error))
            for pk, name, error in states.values_list("pk", "repository__full_name", "error")
        ),
        *(Work(None, name, False) for name in owners),
    ]


def next_tasks(
    work: Work, below_rank: int, count: int, busy: Collection[int], kinds: Collection[str], batched: Collection[str]
) -> list[Task]:
    """Nothing is written: only one fetcher runs, and it knows which tasks it has under way.

    Those that `next_batch` would give for the `batched` kinds are left out.
    """
    ready = repository_queue(work.repository_id).filter(not_before=0, rank__lt=below_rank)
    ready = ready.exclude(id__in=bulk.among(busy))
    if batched:
        ready = ready.exclude(kind__in=batched, state__in=_BATCHED_STATES, goes_alone=False)
    if work.repository_id is None:
        ready = ready.filter(key=work.name)
    # As an exclusion, so that no planner prefers the index by kind to the one by rank.
    if others := set(Kind.values) - set(kinds):
        ready = ready.exclude(kind__in=others)
    return list(ready.order_by("rank")[:count])


def next_batch(repository_id: int | None, kind: Kind, count: int, busy: Collection[int]) -> list[Task]:
    """In no order, since all will go within moments."""
    alike = repository_queue(repository_id).filter(state__in=_BATCHED_STATES, kind=kind, goes_alone=False)
    # Not `not_before=0`, for which a planner might walk the index by rank.
    return list(alike.exclude(not_before__gt=0).exclude(id__in=bulk.among(busy))[:count])


def next_windows(repository_id: int | None, below_rank: int, count: int, busy: Collection[int]) -> list[Task]:
    # Narrowed and sorted here, or the index by rank would be walked past every other task to find none.
    windows = repository_queue(repository_id).filter(state=TaskState.PENDING, kind=Kind.WINDOW)[:_WINDOWS_IN_VIEW]
    ready = (task for task in windows if not task.not_before and task.rank < below_rank and task.id not in busy)
    return sorted(ready, key=lambda task: task.rank)[:count]
