"""How full GitHub's cache storage is, and whose entries fill it."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window
from ingest.base.clock import to_datetime
from ingest.models import CacheListing

GIGABYTE = 2**30  # as GitHub's limit counts it
PULL_REFS = "refs/pull/"
_FULL = 0.9


class Entry(NamedTuple):
    key: str
    ref: str
    size: int
    created_at: int


@dataclass(frozen=True)
class CacheStorage:
    """As of `read_at`, whatever the window. All is null until GitHub has answered.

    It `is_full` from 90% of the limit, or once there is no room for another entry like its largest.
    `pull_request_bytes` are in entries that only their own pull request can read; null above 1,000 entries.
    """

    read_at: datetime | None = None
    entries: int | None = None
    used_bytes: int | None = None
    limit_bytes: int | None = None
    is_full: bool | None = None
    pull_request_bytes: int | None = None


def _read(window: Window) -> tuple[CacheStorage, list[Entry]]:
    row = CacheListing.objects.filter(repository=window.repository).first()
    if row is None or row.read_at is None:
        return CacheStorage(), []
    entries = [Entry(*each) for each in row.entries]
    limit = round(row.limit_gb * GIGABYTE) if row.limit_gb else None
    # Eviction frees whole entries, so a few large ones can leave it well under the limit.
    largest = max((each.size for each in entries), default=0)
    is_full = row.used_bytes >= min(_FULL * limit, limit - largest) if limit else None if row.count else False
    of_pulls = sum(each.size for each in entries if each.ref.startswith(PULL_REFS))
    is_whole = len(entries) >= row.count
    totals = row.count, row.used_bytes, limit, is_full, of_pulls if is_whole else None
    return CacheStorage(to_datetime(row.read_at), *totals), entries


storage_with_entries = once_per_window(_read)


def cache_storage(window: Window) -> CacheStorage:
    return storage_with_entries(window)[0]
