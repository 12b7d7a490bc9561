"""What stands in the way of a sync, for those who wait for it."""

from collections.abc import Iterable

from ingest import github
from ingest.models import Kind, Owner, Repository, Stage, SyncState, Task, TaskState
from ingest.sync import queue, ranks
from ingest.sync.lease import budget, budget_of

# A repository that is kept up with always has a few tasks open. More than this is a backlog.
BACKLOG = 200


def problems(repositories: Iterable[Repository]) -> list[str]:
    """One line for each thing that only the user can fix, or that stops all fetching for now."""
    repositories = list(repositories)
    states = SyncState.objects.filter(repository__in=[repository.pk for repository in repositories])
    # One that has just been asked for again has had no answer yet.
    own = states.filter(stage=Stage.IDLE).values_list("error", flat=True)
    lines = [budget().error, *(installation_problem(each.full_name) for each in repositories), *own]
    return [line for line in dict.fromkeys(lines) if line]


def installation_problem(name: str) -> str:
    """What stops the installation that reads OWNER or OWNER/REPO, while any others carry on."""
    row = budget_of(name)
    return row.error if row.error_is_lasting and row.error != budget().error else ""


def owner_problems() -> list[str]:
    return list(Owner.objects.filter(host=github.host()).exclude(error="").values_list("error", flat=True))


def is_settled(repository: Repository) -> bool:
    """Whether nothing more will happen soon: all is read, or what is left cannot be had now."""
    if installation_problem(repository.full_name):
        return True
    waiting = queue.pending(repository)
    if SyncState.objects.filter(repository=repository).exclude(error="").exists():
        waiting = waiting.filter(kind=Kind.REPOSITORY)
    return not waiting.exists()


def recent_runs_are_read(state: SyncState) -> bool:
    """Whether the newest week's runs and jobs are here, however much older history or how many logs are not."""
    lists_and_jobs = queue.pending(state.repository).filter(kind__in=[Kind.WALK, Kind.WINDOW, Kind.JOBS])
    unread = lists_and_jobs.filter(ranks.of_newest_week())
    if state.has_read_recent_runs or state.is_backfilled:
        return not unread[BACKLOG:].exists()
    return (state.listed_since is not None or state.stage >= Stage.FIRST_LOOK) and not unread.exists()


def owner_task(name: str) -> Task | None:
    return Task.objects.filter(repository=None, key=name.lower()).first()


def is_listing_owner(name: str) -> bool:
    task = owner_task(name)
    return task is not None and task.state == TaskState.PENDING and not installation_problem(name)
