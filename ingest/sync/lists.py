"""Reading lists of runs: the newest page, windows of time, and the audit of one against the other."""

from dataclasses import dataclass
from functools import partial

from ingest.base import clock
from ingest.base.clock import parse_time
from ingest.github import Client, Refused, api
from ingest.github.app import reader
from ingest.models import Kind, ListPage, Run, Task, TaskState
from ingest.store import PayloadError, bulk, store
from ingest.sync import plan, queue, ranks, repositories, sweeps
from ingest.sync.handler import Done, Fetch, Handler, Scope

# A poll reads on this far to meet the runs that it knows. A sweep finds any more.
_MOST_POLLED_PAGES = 10
_MOST_AUDITED = 30_000
# The list may not be in order to the second.
_DISORDER = 60
_LAST_PAGE = api.MOST_UNFILTERED // api.PAGE


@dataclass(frozen=True)
class _Page:
    number: int
    summary: ListPage
    runs: list[api.Json] | None  # None when nothing has changed

    @property
    def oldest(self) -> int:
        return int(min(self.summary.created, default=0))

    @property
    def is_full(self) -> bool:
        return len(self.summary.created) >= api.PAGE


def _fetcher(scope: Scope, number: int, window: range | None = None) -> "partial[_Page]":
    key = sweeps.page_key(number, window)
    known = ListPage.objects.filter(repository=scope.repository, key=key).first()
    blank = ListPage(repository=scope.repository, key=key, ends_at=window.stop if window else None)
    return partial(_fetch, scope.base, number, window, known or blank)


def _fetch(base: str, number: int, window: range | None, summary: ListPage, client: Client) -> _Page:
    page = api.runs(client, base, number, summary.etag, window)
    if page is None:
        return _Page(number, summary, None)
    summary.etag, summary.total = page.etag, page.total
    summary.created = [parse_time(run.get("created_at")) or clock.now() for run in page.runs]
    return _Page(number, summary, page.runs)


def _store(scope: Scope, page: _Page) -> None:
    if page.runs is None:
        return
    wanted = [run for run, at in zip(page.runs, page.summary.created, strict=True) if at >= scope.state.since]
    try:
        changed = store(scope.repository, runs=wanted).runs
    except PayloadError:
        changed = [stored for run in wanted for stored in _store_alone(scope, run)]
    plan.for_runs(scope.repository, scope.rules, changed)
    bulk.upsert([page.summary], ["repository_id", "key"], ["etag", "total", "created"])


def _store_alone(scope: Scope, run: api.Json) -> list[Run]:
    """A run that cannot be read gets a task of its own, to end as a gap and not take its page with it."""
    try:
        return store(scope.repository, runs=[run]).runs
    except PayloadError:
        if not isinstance(run.get("id"), int):
            raise
        queue.add([queue.new(scope.repository, Kind.JOBS, run["id"], ranks.at(ranks.Band.OLD_RUNS))])
        return []


def _save_poll(scope: Scope, done: Done) -> None:
    page, before = done[0][1], sweeps.first_page(scope.repository)
    _store(scope, page)
    scope.state.polled_at = scope.state.listed_at = clock.now()
    scope.state.save(update_fields=["polled_at", "listed_at"])
    if before and page.runs is not None:
        _walk_on(scope, page, max([scope.state.since, *before.created]), _MOST_POLLED_PAGES, rank=0)


def _walk_on(scope: Scope, page: _Page, until: int, last: int, rank: int) -> None:
    if page.is_full and page.oldest >= until and page.number < last:
        queue.renew([queue.new(scope.repository, Kind.WALK, f"{until}:{last}:{page.number + 1}", rank)])


def _save_walks(scope: Scope, done: Done) -> None:
    for task, page in done:
        until, last, _ = map(int, task.key.split(":"))
        _store(scope, page)
        _walk_on(scope, page, until, last, task.rank)
        if page.number == _LAST_PAGE and page.is_full and page.oldest >= until:
            gap = queue.new(scope.repository, Kind.WALK, task.key, delay=queue.FOREVER, state=TaskState.GONE)
            queue.add([gap])


def _window_of(task: Task) -> tuple[int, range]:
    start, stop, number = map(int, task.key.split(":"))
    return number, range(start, stop)


def _save_windows(scope: Scope, done: Done) -> None:
    for task, page in done:
        number, window = _window_of(task)
        _store(scope, page)
        if number > 1:
            continue
        if page.summary.total >= api.MOST_FILTERED and len(window) > 1:
            queue.renew(list(sweeps.window_tasks(scope.state, window)))
        elif page.oldest >= scope.state.since:
            last, rank = -(-min(page.summary.total, api.MOST_FILTERED) // api.PAGE), ranks.of_list(page.oldest)
            keys = [sweeps.page_key(later, window) for later in range(2, last + 1)]
            queue.renew([queue.new(scope.repository, Kind.WINDOW, key, rank) for key in keys])


def _prepare_audit(scope: Scope, _: list[Task]) -> list[Fetch | None]:
    """Asks the unfiltered list, which is never stale, for the page on which our runs should end."""
    start = sweeps.start_of(scope.state)
    times = Run.objects.filter(repository=scope.repository).order_by("-created_at").values_list("created_at", flat=True)
    start = max([start, *(at + 1 for at in times[_MOST_AUDITED : _MOST_AUDITED + 1])])
    number = _held_since(scope, start) // api.PAGE + 1
    if first := sweeps.first_page(scope.repository):  # The list ends sooner where GitHub has deleted runs that we hold.
        number = min(number, max(-(-first.total // api.PAGE), 1))
    probe, head = _fetcher(scope, number), _fetcher(scope, 1)
    # The newest page comes second, so that we hold every new run that has pushed the others down.
    return [lambda client: (start, probe(client), head(client))]


def _save_audit(scope: Scope, done: Done) -> None:
    task, (start, probe, head) = done[0]
    _save_poll(scope, [(task, head)])
    times, before = [at for at in probe.summary.created if at >= start], (probe.number - 1) * api.PAGE
    listed_since = {start: before + len(times)} if times else {}
    if times and len(times) == len(probe.summary.created):
        # Older runs that only we hold would make up for the missing, so the count stops where GitHub's runs do.
        # The page's first run is a second mark, in case a few have outlasted the rest.
        listed_since = {max(times) - _DISORDER: before + 1, min(times): before + len(times)}
    is_short = any(listed > _held_since(scope, at) for at, listed in listed_since.items())
    _store(scope, probe)
    if is_short:
        _walk_on(scope, head, start, _LAST_PAGE, task.rank)
    elif len(times) == api.PAGE and probe.number * api.PAGE < head.summary.total:
        queue.add([queue.new(scope.repository, Kind.AUDIT, rank=task.rank)])


def _held_since(scope: Scope, start: int) -> int:
    return Run.objects.filter(repository=scope.repository, created_at__gte=start).count()


def _refused(scope: Scope, _: Task, refusal: Refused) -> bool:
    if refusal.is_absent:
        repositories.mark_gone(scope.state)
    else:
        name = scope.repository.full_name
        message = f"GitHub refuses the runs of {name} ({refusal}). Give {reader()} read access to Actions there."
        repositories.block(scope.state, message)
    return True


POLL = Handler(lambda scope, _: [_fetcher(scope, 1)], _save_poll, "Actions", _refused)
WALK = Handler(
    lambda scope, tasks: [_fetcher(scope, int(task.key.rpartition(":")[2])) for task in tasks], _save_walks, "Actions"
)
WINDOW = Handler(lambda scope, tasks: [_fetcher(scope, *_window_of(task)) for task in tasks], _save_windows, "Actions")
AUDIT = Handler(_prepare_audit, _save_audit, "Actions")
