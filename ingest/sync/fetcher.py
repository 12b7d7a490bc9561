"""One turn of fetching: this thread chooses tasks and stores answers, while the pool's threads ask GitHub."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress

from django.db import connection
from django.db.models import Max

from ingest import github
from ingest.github import DownloadBlocked, Halted, InstallationHalted, Refused
from ingest.models import Budget, Kind, SyncState, Task, TaskState
from ingest.store import planning
from ingest.sync import batching, installations, outcomes, queue, tally
from ingest.sync.channels import Channel, Channels
from ingest.sync.downloads import Downloads
from ingest.sync.handler import Scope
from ingest.sync.lease import Lease, LeaseLost, budget
from ingest.sync.outcomes import HANDLERS, Outcome
from ingest.sync.pool import THREADS, Pool
from ingest.sync.queue import Work
from ingest.work.retries import DATABASE_AWAY

TURN = 30.0
# Enough to keep the threads busy while a batch is stored. It is also the most that a kill can waste.
_UNDER_WAY = 4 * THREADS
# Of those, this many may be lists of runs that are not yet due: only the lists tell how long a backfill will take.
_EARLY_LISTS = 12
_BATCH_SECONDS = 0.2
_DRAIN_SECONDS = 5.0
_OVERTIME = 900.0
_DATABASE_PATIENCE = 30.0
_OTHERS_ARE_FETCHING = 300.0
# Tasks of these kinds need a permission that a working token may lack, or a host that a firewall may block.
_GUARDED = {Kind.ANNOTATIONS, Kind.LISTING, Kind.LOG, Kind.BLOB}
# The answers to these call for more tasks of the kinds that go in batches.
_SOURCES = {Kind.WINDOW, Kind.JOBS}


def fetch(seconds: float = TURN, should_stop: Callable[[], bool] = lambda: False) -> bool:
    """Works until nothing is ready or the time is up. Returns whether there is more to do at once."""
    row = budget()
    if not _is_worth_a_turn(row) or not (lease := Lease.take(installations.list_if_due(row))):
        return False
    try:
        if lease.is_halted:
            return False
        with closing(Pool(lease.channels.limiter)) as pool:
            has_more = FetchLoop(lease, pool).run(time.monotonic() + seconds, should_stop)
    except LeaseLost:
        return False
    finally:
        with suppress(*DATABASE_AWAY):
            lease.release()
    planning.renew_statistics()
    return has_more


def _is_worth_a_turn(row: Budget) -> bool:
    """Only reads, since it is asked every few seconds for years."""
    now = time.time()
    if row.held_until > now:
        return False
    if github.missing_credentials():
        # Its turn could only report the lack, which is no news while another process is being answered.
        if now - row.answered_at < _OTHERS_ARE_FETCHING:
            return False
    elif row.identity != github.identity():
        return queue.followed().exists() or Task.objects.exists()
    if row.retry_at > now:
        return False
    if not github.missing_credentials() and installations.is_due(row):
        return queue.followed().exists() or Task.objects.exists()
    channels = Channels(row)
    return any(each.rank_limit() for each in channels) and (queue.due().exists() or bool(_ready(channels)))


def _ready(channels: Channels) -> list[tuple[Work, int]]:
    """The work that its own quota allows now, and the rank below which it does."""
    limits = {channel: channel.rank_limit() for channel in channels}
    return [
        (work, below)
        for below in set(limits.values()) - {0}
        for work in queue.repositories_with_work(below)
        if limits[channels.of(work.name)] == below
    ]


class FetchLoop:
    def __init__(self, lease: Lease, pool: Pool) -> None:
        self._lease, self._pool = lease, pool
        self._under_way: dict[int, Task] = {}
        self._channel_of: dict[int, Channel] = {}  # by task
        self._riders: set[int] = set()  # those under way that share another's request
        self._gathering = batching.Gathering()
        self._unsaved: list[Outcome] = []
        self._served: dict[int | None, float] = defaultdict(float)
        self._allowed: set[tuple[int | None, str]] = set()
        self._tallies, self._downloads = tally.Keeper(), Downloads()
        self._halted = self._healthy = False
        self._woken_at = 0.0

    def run(self, deadline: float, should_stop: Callable[[], bool]) -> bool:
        # Tasks begun before the deadline may finish. After a stop, only the requests already sent may.
        stopped, abandon_at = False, deadline + _OVERTIME
        database_seen_at = time.monotonic()
        while True:
            now = time.monotonic()
            try:
                if not stopped and (self._halted or should_stop()):
                    stopped, abandon_at = True, now + _DRAIN_SECONDS
                    self._lease.channels.limiter.close()
                self._save()
                if now < deadline and installations.is_asked_for():  # which the next turn begins with
                    deadline = now
                if not (stopped or self._halted) and now < deadline:
                    self._start_more()
                if not self._under_way or now > abandon_at:
                    with self._lease.writing():
                        self._tallies.write(at_once=True)
                    return not stopped and now >= deadline
                database_seen_at = time.monotonic()
            except DATABASE_AWAY:
                # The answers in hand have been paid for, so they wait for the database to come back.
                if connection.in_atomic_block or now - database_seen_at > _DATABASE_PATIENCE:
                    raise
                connection.close()
                time.sleep(0.5)
            waiting = len(self._under_way) - len(self._unsaved)
            self._unsaved += self._pool.collect(min(waiting, _UNDER_WAY // 2), _BATCH_SECONDS)

    def _save(self) -> None:
        if not self._unsaved and not self._lease.is_due:
            return
        by_repository = defaultdict(list)
        for outcome in self._unsaved:
            by_repository[outcome.task.repository_id].append(outcome)
        halts = {self._channel_of[each.task.id]: each.error for each in self._unsaved if isinstance(each.error, Halted)}
        halt = next((each for each in halts.values() if not isinstance(each, InstallationHalted)), None)
        answered = [outcome.task for outcome in self._unsaved if outcome.value is not None]
        refused = [outcome.task for outcome in self._unsaved if isinstance(outcome.error, Refused)]
        asked = Counter(task.repository_id for task in answered + refused if task.id not in self._riders)
        with self._lease.writing():
            for repository_id in sorted(by_repository, key=lambda pk: pk or 0):
                outcomes.record(repository_id, by_repository[repository_id])
                self._downloads.note(by_repository[repository_id])
            if halt or (answered and not self._healthy and not self._halted):
                self._lease.note_health(halt)
            for channel in {self._channel_of[task.id] for task in answered}:
                if channel.rank_limit():  # or else it has been set aside since that request
                    channel.note_health("", 0)
            for channel, error in halts.items():
                if isinstance(error, InstallationHalted):
                    self._lease.set_aside(channel, error)
            self._tallies.note(by_repository, asked)
            self._tallies.write()
        self._halted |= halt is not None
        self._healthy |= bool(answered)
        for outcome in self._unsaved:
            task = self._under_way.pop(outcome.task.id)
            del self._channel_of[task.id]
            self._riders.discard(task.id)
            refusal = outcome.error if isinstance(outcome.error, Refused) else None
            if (refusal and not refusal.is_absent) or isinstance(outcome.error, DownloadBlocked):
                self._allowed.discard((task.repository_id, task.kind))
            elif refusal or outcome.value is not None:
                self._allowed.add((task.repository_id, task.kind))
        self._unsaved = []

    def _room(self) -> int:
        return _UNDER_WAY - len(self._under_way) + len(self._riders)

    def _start_more(self) -> None:
        if not self._under_way or time.monotonic() - self._woken_at > 0.5:
            self._woken_at = time.monotonic()
            queue.due().update(not_before=0)
        if self._room() < THREADS // 2:
            return
        waiting = sorted(_ready(self._lease.channels), key=lambda each: self._served[each[0].repository_id])
        for turn, (work, below) in enumerate(waiting):
            room = self._room()
            if room <= 0:
                return
            self._served[work.repository_id] = time.monotonic()
            with suppress(SyncState.DoesNotExist):  # removed just now
                self._start(Scope(work.repository_id), work, below, max(1, room // (len(waiting) - turn)))

    def _start(self, scope: Scope, work: Work, below: int, count: int) -> None:
        repository_id, blocked = work.repository_id, work.is_blocked
        mine = [task for task in self._under_way.values() if task.repository_id == repository_id]
        # Until one has succeeded, tasks that may be refused go one at a time.
        untried = {kind for kind in _GUARDED if (repository_id, kind) not in self._allowed}
        kinds = {Kind.REPOSITORY} if blocked else set(Kind) - (untried & {task.kind for task in mine})
        busy = [task.id for task in mine]
        channel = self._lease.channels.of(work.name)
        batched = [kind for kind in batching.SIZES if channel.has_graphql()]
        tasks = queue.next_tasks(work, below, count, busy, kinds, batched)
        listing = sum(task.kind == Kind.WINDOW for task in mine + tasks)
        if not blocked and len(tasks) == count and (early := min(_EARLY_LISTS - listing, count // 2)) > 0:
            windows = queue.next_windows(repository_id, below, early, busy + [task.id for task in tasks])
            tasks[count - len(windows) :] = windows
        more_to_come = any(task.kind in _SOURCES for task in mine + tasks)
        for kind in kinds.intersection(batched).difference(task.kind for task in mine):
            if gathered := self._gathering.take(repository_id, kind, busy, more_to_come=more_to_come):
                if kind in untried and self._set_aside_if_refused(repository_id, kind):
                    self._start(scope, work, below, count)
                    return
                self._submit(scope, channel, kind, gathered, may_join=True)
        self._gathering.note_requests(repository_id, len(tasks))
        for kind, group in itertools.groupby(tasks, key=lambda task: Kind(task.kind)):
            batch = [task for task in group if task.id not in self._under_way]  # or it is in an earlier one's zip
            if kind not in kinds or not batch:
                continue
            if kind in untried:
                kinds.discard(kind)
                batch = batch[:1]
                if self._set_aside_if_refused(repository_id, kind):
                    self._start(scope, work, below, count)
                    return
            self._submit(scope, channel, kind, batch, may_join=kind not in batching.SIZES)

    def _set_aside_if_refused(self, repository_id: int | None, kind: Kind) -> bool:
        refused = queue.repository_queue(repository_id).filter(state=TaskState.REFUSED, kind=kind, not_before__gt=0)
        standing = refused.aggregate(until=Max("not_before"), error=Max("error"))
        if standing["until"]:
            with self._lease.writing():
                outcomes.set_aside(repository_id, kind, standing["error"], standing["until"])
                self._tallies.note([repository_id])
        return bool(standing["until"])

    def _submit(self, scope: Scope, channel: Channel, kind: Kind, tasks: list[Task], *, may_join: bool) -> None:
        # A private repository that has moved to another account is found only through that account's installation.
        channels = [channel, *(self._lease.channels.others(channel) if kind == Kind.REPOSITORY else [])]
        try:
            joined = HANDLERS[kind].join(scope, tasks, set(self._under_way)) if may_join else []
            taken = {task.id for batch in joined for task in batch.tasks}
            single = [task for task in tasks if task.id not in taken]
            fetches = HANDLERS[kind].prepare(scope, single) if single else []
        except (*DATABASE_AWAY, SyncState.DoesNotExist):
            raise
        except Exception as error:
            self._pool.report(*(Outcome(task, error=error) for task in tasks))
        else:
            for task, fetch_ in zip(single, fetches, strict=True):
                self._pool.submit(task, fetch_, channels)
            for batch in joined:
                self._pool.submit_batch(batch, channels)
                self._riders.update(task.id for task in batch.tasks[1:])
            tasks = single + [task for batch in joined for task in batch.tasks]
        self._under_way |= {task.id: task for task in tasks}
        self._channel_of |= {task.id: channel for task in tasks}
