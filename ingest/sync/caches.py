"""Reading GitHub's cache storage once an hour. That costs no quota while no entry is used or saved."""

from dataclasses import dataclass
from functools import partial

from ingest.base import clock
from ingest.base.clock import HOUR, parse_time
from ingest.github import Client, Refused, api
from ingest.logs import keepable
from ingest.models import CacheListing, Kind, Repository, Run, Task
from ingest.store.names import clean
from ingest.sync import queue, ranks
from ingest.sync.handler import Done, Fetch, Handler, Scope

# Only sweeps ask, half an hour apart. A full hour would just miss every second one.
_EVERY = HOUR - 300


@dataclass(frozen=True)
class _Read:
    listed: api.Caches | None  # None when nothing has changed
    limit_gb: float | None = None


def ask_if_due(repository: Repository) -> None:
    is_current = CacheListing.objects.filter(repository=repository, due_at__gt=clock.now()).exists()
    if not is_current and Run.objects.filter(repository=repository).exists():
        queue.add([queue.new(repository, Kind.CACHES, rank=ranks.at(ranks.Band.OLD_LISTS))])


def _prepare(scope: Scope, _: list[Task]) -> list[Fetch | None]:
    etag = CacheListing.objects.filter(repository=scope.repository).values_list("etag", flat=True).first()
    return [partial(_fetch, scope.base, etag or "")]


def _fetch(base: str, etag: str, client: Client) -> _Read:
    listed = api.caches(client, base, etag)
    return _Read(listed, api.cache_limit_gb(client, base) if listed and listed.count else None)


def _save(scope: Scope, done: Done) -> None:
    read, now = done[0][1], clock.now()
    if read.listed is None:
        CacheListing.objects.filter(repository=scope.repository).update(read_at=now, due_at=now + _EVERY)
        return
    entries = [
        [
            keepable(clean(each.get("key"))),  # as the keys in logs are
            clean(each.get("ref")),
            int(each.get("size_in_bytes") or 0),
            parse_time(each.get("created_at")) or now,
        ]
        for each in read.listed.entries
    ]
    CacheListing(
        repository=scope.repository,
        due_at=now + _EVERY,
        read_at=now,
        etag=read.listed.etag,
        count=read.listed.count,
        used_bytes=read.listed.used_bytes,
        limit_gb=read.limit_gb,
        entries=entries,
    ).save()


def _refused(scope: Scope, _: Task, __: Refused) -> bool:
    """An old Enterprise Server has no such list. What can no longer be kept current must not pass for it."""
    CacheListing(repository=scope.repository, due_at=clock.now() + _EVERY).save()
    return True


CACHES = Handler(_prepare, _save, "Actions", _refused)
