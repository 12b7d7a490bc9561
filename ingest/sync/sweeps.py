"""A sweep lists all runs that may have changed. Each stage begins when the last one's tasks are done."""

from collections.abc import Iterator

from ingest.base import clock
from ingest.base.clock import DAY
from ingest.github import api
from ingest.models import Kind, ListPage, Repository, Run, Stage, SyncState, Task
from ingest.sync import caches, pulls, queue, ranks, tip

# A run can be re-run for 30 days, and last for 35.
REACH = 35 * DAY
KINDS = (Kind.REPOSITORY, Kind.POLL, Kind.WALK, Kind.WINDOW, Kind.AUDIT)
_WEEK = 7 * DAY


def begin(state: SyncState, *, asked: bool = False) -> None:
    state.stage, state.sweep_began_at = Stage.IDENTIFYING, clock.now()
    state.save()
    queue.renew([queue.new(state.repository, Kind.REPOSITORY, asked=asked)])


def advance(state: SyncState) -> None:
    repository = state.repository
    if state.stage == Stage.IDLE or state.error or queue.pending(repository).filter(kind__in=KINDS).exists():
        return
    if repository.github_id is None:  # GitHub has kept failing to say which repository this is
        return
    if state.stage == Stage.POLLING and Run.objects.filter(repository=repository).exists():
        tip.ask(repository)
    if state.stage == Stage.IDENTIFYING:
        state.stage = Stage.POLLING
        queue.renew([_poll(repository)])
    elif state.stage == Stage.POLLING and not _first_page_is_all(state):
        # A filtered list can be stale. Recent weeks get another look in the next sweep; a backfill needs its own.
        state.stage = Stage.LAST_LOOK if state.is_listed else Stage.FIRST_LOOK
        _look(state)
    elif state.stage == Stage.FIRST_LOOK:
        state.stage = Stage.LAST_LOOK
        _look(state)
    elif state.stage == Stage.LAST_LOOK:
        state.stage = Stage.AUDITING
        queue.renew([queue.new(repository, Kind.AUDIT, rank=ranks.at(ranks.Band.OLD_LISTS))])
    else:
        ListPage.objects.filter(repository=repository, ends_at__lt=clock.now() - REACH).delete()
        pulls.ask(repository)
        caches.ask_if_due(repository)
        state.stage, state.listed_since, state.swept_at = Stage.IDLE, state.since, state.sweep_began_at
    state.save()


def start_of(state: SyncState) -> int:
    """The creation time of the oldest run that this sweep must see."""
    return max(state.since, state.swept_at - REACH) if state.is_listed else state.since


def page_key(number: int, window: range | None = None) -> str:
    return f"{window.start}:{window.stop}:{number}" if window else str(number)


def window_tasks(state: SyncState, window: range) -> Iterator[Task]:
    """For the window's first page; or for its halves', if it is known to hold more than GitHub will list."""
    if window.stop <= state.since or window.start > clock.now() + DAY:
        return
    first = ListPage.objects.filter(repository=state.repository, key=page_key(1, window))
    if len(window) > 1 and first.filter(total__gte=api.MOST_FILTERED).exists():
        middle = window.start + len(window) // 2
        yield from window_tasks(state, range(window.start, middle))
        yield from window_tasks(state, range(middle, window.stop))
    else:
        yield queue.new(state.repository, Kind.WINDOW, page_key(1, window), ranks.of_list(window.stop))


def first_page(repository: Repository) -> ListPage | None:
    return ListPage.objects.filter(repository=repository, key=page_key(1)).first()


def _poll(repository: Repository) -> Task:
    """It keeps the failures of the one that it replaces, since they are what shows an outage."""
    poll = queue.new(repository, Kind.POLL)
    for earlier in Task.objects.filter(repository=repository, kind=Kind.POLL, key=""):
        poll.tries, poll.error = earlier.tries, earlier.error
    return poll


def _first_page_is_all(state: SyncState) -> bool:
    page = first_page(state.repository)
    if page is None or state.listed_at < state.sweep_began_at:
        return False
    return page.total <= len(page.created) or min(page.created, default=clock.now()) < start_of(state)


def _look(state: SyncState) -> None:
    """Whole weeks keep the same address from one sweep to the next, and so their ETags."""
    now, start = clock.now(), start_of(state)
    weeks = range((now - REACH) // _WEEK * _WEEK, now + 1, _WEEK)
    windows = [range(week, week + _WEEK) for week in weeks]
    if start < weeks.start:
        windows.append(range(start, weeks.start))
    queue.renew([task for window in windows for task in window_tasks(state, window)])
