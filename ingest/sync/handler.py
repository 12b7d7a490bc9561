"""What each kind of task provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from django.utils.functional import cached_property

from ingest.github import Client, api
from ingest.models import Repository, SyncState, Task
from ingest.rules import Rules
from ingest.store.active_rules import rules_for

A = TypeVar("A")

# Runs in an HTTP thread, so it must not touch the database.
Fetch = Callable[[Client], Any]
Done = list[tuple[Task, Any]]


class Unanswered(Exception):
    """A batch did not answer this task, which now needs a request of its own."""


@dataclass(frozen=True)
class Batch:
    """Tasks that one request serves."""

    tasks: list[Task]
    # Gives for each task its answer, or an exception such as Unanswered.
    fetch: Callable[[Client], list[Any]]


@dataclass
class Scope:
    """The repository that some tasks belong to, read when first needed."""

    repository_id: int | None

    @cached_property
    def state(self) -> SyncState:
        return SyncState.objects.select_related("repository").get(pk=self.repository_id or 0)

    @property
    def repository(self) -> Repository:
        return self.state.repository

    @cached_property
    def rules(self) -> Rules:
        return rules_for(self.repository)

    @property
    def base(self) -> str:
        return api.by_id(self.repository.github_id or 0)


@dataclass(frozen=True)
class Handler:
    # For each task the requests to make, or None if it needs none.
    prepare: Callable[[Scope, list[Task]], list[Fetch | None]]
    # Stores what they returned, and adds the work that follows from it. The tasks' rows are deleted by then.
    save: Callable[[Scope, Done], None]
    # As GitHub's settings name it.
    permission: str
    # Records a refusal that will not change, and returns whether that settles the task. If not, it becomes a gap.
    refused: Callable[[Scope, Task, Any], bool] = lambda scope, task, refusal: False
    # Joins some of these tasks, and perhaps others that are not busy, into batches. The rest are prepared one by one.
    join: Callable[[Scope, list[Task], set[int]], list[Batch]] = lambda scope, tasks, busy: []


def by_graphql(asked: Mapping[Task, A | None], ask: Callable[[Client, list[A]], Sequence[Any]]) -> list[Batch]:
    """One query for the tasks of which it is known what to ask. An answer of None leaves its task to REST."""
    known = {task: item for task, item in asked.items() if item is not None}

    def fetch(client: Client) -> list[Any]:
        answers = dict(zip(known, ask(client, list(known.values())) if known else [], strict=True))
        return [Unanswered() if answers.get(task) is None else answers[task] for task in asked]

    return [Batch(list(asked), fetch)] if asked else []
