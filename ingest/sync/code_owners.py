"""Reading the default branch's CODEOWNERS once a day, from the time that a log first names a test."""

from functools import partial

from ingest.base.clock import DAY
from ingest.github import Refused, api
from ingest.models import Kind, Repository, Task, TaskState
from ingest.store.files import store_code_owners
from ingest.sync import queue, ranks
from ingest.sync.handler import Done, Fetch, Handler, Scope
from ingest.workflows.code_owners import PLACES

_RANK = ranks.at(ranks.Band.OLD_LISTS)


def ask(repository: Repository) -> None:
    queue.add([queue.new(repository, Kind.CODE_OWNERS, rank=_RANK)])


def _prepare(scope: Scope, _: list[Task]) -> list[Fetch | None]:
    return [partial(api.first_file, base=scope.base, paths=PLACES, ref=scope.repository.default_branch)]


def _save(scope: Scope, done: Done) -> None:
    store_code_owners(scope.repository, *(done[0][1] or ("", b"")))
    _ask_tomorrow(scope)


def _refused(scope: Scope, _: Task, __: Refused) -> bool:
    """Owners then read as unknown. A missing permission shows as the gap of the workflow files."""
    _ask_tomorrow(scope)
    return True


def _ask_tomorrow(scope: Scope) -> None:
    queue.add([queue.new(scope.repository, Kind.CODE_OWNERS, rank=_RANK, delay=DAY, state=TaskState.WATCHING)])


CODE_OWNERS = Handler(_prepare, _save, "Contents", _refused)
