"""Cutting lists into pages that neither repeat nor hide a row while the data changes."""

import hashlib
import pickle
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.core import signing
from django.core.cache import caches
from django.core.cache.backends.locmem import LocMemCache
from django.db import Error as DatabaseError
from django.http import HttpRequest

from ciboard.api.problems import bad_parameters
from ciboard.rollups.window import Filters

Row = TypeVar("Row")

_HASH_BYTES = 8
_MOST_ROWS_REMEMBERED = 20_000
# This process's copy of the shared `cursors` cache, for when that cannot be written. An entry is 160 kB at most.
_local_copy = LocMemCache("api-cursors", {"TIMEOUT": 3600, "OPTIONS": {"MAX_ENTRIES": 200}})
# A full disk, a read-only database or a damaged cache file must not fail a read.
_STORAGE_ERRORS = (DatabaseError, OSError, EOFError, pickle.UnpicklingError, zlib.error)


class Pager:
    """Reads and writes the cursors of one list under one set of filters. They are valid for no other."""

    def __init__(self, request: HttpRequest, limit: int, filters: Filters | None = None) -> None:
        self.limit, self._request = limit, request
        self._query = {name: str(value) for name, value in request.GET.items()}
        if filters:
            # Spelt out, so that midnight does not shift the default window between pages.
            self._query |= {"since": str(filters.since), "until": str(filters.until)}
        cursor = self._query.pop("cursor", None)
        question = sorted((name, value) for name, value in self._query.items() if name != "limit")
        self._signer = signing.Signer(salt=f"cursor {request.path.lower()!a} {urlencode(question)}", sep=".")
        try:
            self.position: list[Any] | None = None if cursor is None else self._signer.unsign_object(cursor)
        except signing.BadSignature:
            fault = "It is damaged, or belongs to another list or other filters. Follow `next` unchanged."
            raise bad_parameters({"cursor": fault}) from None

    def link(self, *position: object) -> str:
        query = urlencode(self._query | {"cursor": self._signer.sign_object(position)})
        return f"{self._request.build_absolute_uri('?').removesuffix('?')}?{query}"

    def ranked(self, rows: Iterable[Row], key: Sequence[str]) -> tuple[Sequence[Row], str | None]:
        """The best rows not yet served, and the link to the rest. `key` names the fields that identify a row.

        Resuming from a rank would repeat or skip rows that move between pages. So a cursor names the set of
        rows already served, by their number and a digest. The set itself is too large for an address.
        It takes no more of `rows` than the page needs, so a metric with very many can make them as it goes.
        """
        hashed = _with_hashes(rows, key)
        served = self._served(hashed)
        fresh = list(islice((each for each in hashed if each[0] not in served), self.limit + 1))
        page = [row for _, row in fresh[: self.limit]]
        if len(fresh) <= self.limit:
            return page, None
        served.update(row_hash for row_hash, _ in fresh[: self.limit])
        packed = b"".join(sorted(served))
        if len(served) <= _MOST_ROWS_REMEMBERED:
            _remember(packed)
        return page, self.link(len(served), _digest(packed))

    def _served(self, hashed: Iterator[tuple[bytes, object]]) -> set[bytes]:
        if self.position is None:
            return set()
        count, digest = self.position
        # If its set has expired or was never stored, a cursor still works while the same rows lead the list.
        packed = _recall(digest) or b"".join(sorted(row_hash for row_hash, _ in islice(hashed, count)))
        if _digest(packed) != digest:
            fault = "The list has been reordered since the last page. Start again from the first."
            raise bad_parameters({"cursor": fault}, status=409)
        return {packed[at : at + _HASH_BYTES] for at in range(0, len(packed), _HASH_BYTES)}


def _remember(packed: bytes) -> None:
    digest = _digest(packed)
    _local_copy.set(digest, packed)
    with suppress(*_STORAGE_ERRORS):
        caches["cursors"].set(digest, packed)


def _recall(digest: str) -> bytes | None:
    packed: bytes | None = _local_copy.get(digest)
    with suppress(*_STORAGE_ERRORS):
        packed = packed or caches["cursors"].get(digest)
    return packed


def _with_hashes(rows: Iterable[Row], key: Sequence[str]) -> Iterator[tuple[bytes, Row]]:
    """Each row after a short digest of its key. Rows that share a key are told apart by their order."""
    seen: Counter[str] = Counter()
    key_of = attrgetter(*key)
    for row in rows:
        identity = ascii(key_of(row))
        seen[identity] += 1
        yield hashlib.blake2b(f"{identity}{seen[identity]}".encode(), digest_size=_HASH_BYTES).digest(), row


def _digest(packed: bytes) -> str:
    return hashlib.blake2b(packed, digest_size=12).hexdigest()
