"""What stands in the way of a sync, for those who wait for it."""

from collections.abc import Iterable

from ingest import github
from ingest.models import Kind, Owner, Repository, Stage, SyncState, Task, TaskState
from ingest.sync import queue
from ingest.sync.lease import budget


def problems(repositories: Iterable[Repository]) -> list[str]:
    """One line for each thing that only the user can mend, or that stops all fetching for now."""
    states = SyncState.objects.filter(repository__in=[repository.pk for repository in repositories])
    # One that has just been asked for again has had no answer yet.
    lines = [budget().error, *states.filter(stage=Stage.IDLE).values_list("error", flat=True)]
    return [line for line in lines if line]


def owner_problems() -> list[str]:
    return list(Owner.objects.filter(host=github.host()).exclude(error="").values_list("error", flat=True))


def is_settled(repository: Repository) -> bool:
    """Whether nothing more will happen soon: all is read, or what is left cannot be had now."""
    waiting = queue.pending(repository)
    if SyncState.objects.filter(repository=repository).exclude(error="").exists():
        waiting = waiting.filter(kind=Kind.REPOSITORY)
    return not waiting.exists()


def owner_task(name: str) -> Task | None:
    return Task.objects.filter(repository=None, key=name.lower()).first()


def is_listing_owner(name: str) -> bool:
    task = owner_task(name)
    return task is not None and task.state == TaskState.PENDING
