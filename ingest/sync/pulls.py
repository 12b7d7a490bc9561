"""Keeping the list of pull requests current: the last changed first, back to where the last reading began."""

from functools import partial

from django.db.models import Min

from ingest.base import clock
from ingest.base.clock import HOUR, parse_time
from ingest.github import Refused, Reply, api
from ingest.models import Kind, ListPage, PullRequest, Repository, Run, Task, TaskState
from ingest.store import bulk
from ingest.store.pulls import PULL_EVENTS, store_pulls
from ingest.sync import queue, ranks
from ingest.sync.handler import Done, Fetch, Handler, Scope

_KEY = "pulls"
# A push starts several runs, and one reading serves them all.
_GATHERING_SECONDS = 30


def ask(repository: Repository) -> None:
    """At the end of a sweep, which is not over until the answer is stored."""
    if Run.objects.filter(repository=repository, event__in=PULL_EVENTS).exists():
        queue.add([queue.new(repository, Kind.PULLS, rank=ranks.at(ranks.Band.OLD_LISTS))])
        queue.revive(Task.objects.filter(repository=repository, kind=Kind.PULLS, state=TaskState.WATCHING))


def ask_if_pushed(repository: Repository, changed: list[Run], delivered: set[int]) -> None:
    """Where deliveries come, one that is already known to be open is left to them and to the sweeps."""
    pushed = (run for run in changed if run.event in PULL_EVENTS and run.created_at > clock.now() - HOUR)
    still_open = PullRequest.objects.filter(repository=repository, closed_at=None)
    if any(
        run.github_id not in delivered or not still_open.filter(fork=run.fork, branch=run.branch).exists()
        for run in pushed
    ):
        rank = ranks.at(ranks.Band.FOLLOW_UPS)
        queue.add([queue.new(repository, Kind.PULLS, rank=rank, delay=_GATHERING_SECONDS, state=TaskState.WATCHING)])


def _last_reading(scope: Scope) -> ListPage | None:
    """Its `created` holds the time of the newest change that it saw."""
    return ListPage.objects.filter(repository=scope.repository, key=_KEY).first()


def _prepare(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    number, last = tasks[0].data.get("page", 1), _last_reading(scope)
    return [partial(api.pulls, base=scope.base, number=number, etag=last.etag if last and number == 1 else "")]


def _save(scope: Scope, done: Done) -> None:
    """A pull request that changes meanwhile moves to the first page, where the next reading finds it."""
    task, repository = done[0][0], scope.repository
    reply: Reply = done[0][1]
    if reply.data is None:
        return
    store_pulls(repository, reply.data)
    times = [parse_time(pull.get("updated_at")) or 0 for pull in reply.data]
    reading = {"page": 1, "etag": reply.etag, "newest": max(times, default=0)} | task.data
    if reply.has_next and times and min(times) >= _back_to(scope):
        reading["page"] += 1
        queue.renew([queue.new(repository, Kind.PULLS, rank=task.rank, **reading)])
    else:
        page = ListPage(repository=repository, key=_KEY, etag=reading["etag"], total=0, created=[reading["newest"]])
        bulk.upsert([page], ["repository_id", "key"], ["etag", "created"])


def _back_to(scope: Scope) -> int:
    """A push changes its pull request, so one that has not changed since the oldest run has no runs here."""
    if last := _last_reading(scope):
        return int(last.created[0])
    oldest = Run.objects.filter(repository=scope.repository).aggregate(at=Min("created_at"))["at"]
    state = scope.state
    return int(min(oldest or state.since, clock.now() if state.is_listed else state.since)) - HOUR


def _refused(_: Scope, __: Task, refusal: Refused) -> bool:
    """A repository can have its pull requests switched off."""
    return refusal.is_absent


PULLS = Handler(_prepare, _save, "Pull requests", _refused)
