"""Loading days' blocks, and keeping what was most recently used in memory until it is rebuilt."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from django.conf import settings

from ciboard.rollups.blocks.packing import kinds_from_text, unpack
from ciboard.rollups.blocks.pieces import Piece, Pieces, as_piece
from ciboard.rollups.blocks.turns import wait_for_turn
from ciboard.rollups.models import Rollup
from ingest.models import Repository
from ingest.store import bulk

_PARTS_A_QUERY = 100
_BYTES_A_NUMBER = 80  # of a part, once it is in a dict
_HEAD = ("columns", "block", "pieces")


class _Day(NamedTuple):
    stamp: int
    size: int
    pieces: list[Piece]


# Days by their row's id, and parts by their repository's id and their number.
_cache: LRUCache[Any, Any] = LRUCache(
    settings.ROLLUP_MEMORY_BYTES, getsizeof=lambda each: each.size if isinstance(each, _Day) else len(each)
)
# Guards the cache, and is never held during a query. Readers wait only for a day that they want themselves.
_guard = threading.Condition()
# So that readers who all lack a column do not each load it.
_loading_parts = threading.Lock()


def load_blocks(repository: Repository, first_day: int, last_day: int) -> Pieces:
    """A stale block is served until its successor is ready."""
    wait_for_turn()
    heads = Rollup.heads.filter(repository=repository, day__range=(first_day, last_day))
    stamps = dict(heads.order_by("day").values_list("id", "stamp"))
    # Taken before any is loaded, or a window larger than the cache would push out each block just before its turn.
    with _guard:
        kept = {id_: _cache.get(id_) for id_ in stamps}
    kept |= _load_lists_of_parts([id_ for id_, day in kept.items() if day is None])
    days = (
        day if (day := kept[id_]) and day.stamp == stamp else _fresh(repository.pk, id_, stamp)
        for id_, stamp in stamps.items()
    )
    pieces = Pieces([piece for day in days for piece in day.pieces], partial(_parts, repository.pk))
    return pieces.changing(price=lambda prices: np.full_like(prices, np.nan)) if repository.hides_money else pieces


def load_day(repository: Repository, day: int, **only: int) -> Pieces:
    """Past the cache, which a worker has no other use for. It has no pieces unless its row fits the filters `only`."""
    heads = Rollup.heads.filter(repository=repository, day=day, **only).values_list(*_HEAD)
    pieces = [piece for head in heads for piece in _pieces(*head)]
    return Pieces(pieces, lambda numbers: dict(_stored_parts(repository.pk, numbers)))


def forget_blocks() -> None:
    with _guard:
        _cache.clear()


def _fresh(repository_id: int, rollup_id: int, stamp: int) -> _Day:
    day = _load(rollup_id)
    if day.stamp == stamp:
        return day
    # It has been rebuilt since. What is now in the cache may also be another reader's load of the older block.
    with _guard:
        _cache.pop(rollup_id, None)
    rebuilt = _load(rollup_id)
    replaced = _numbers(day) - _numbers(rebuilt)
    with _guard:
        for number in replaced:
            _cache.pop((repository_id, number), None)
    return rebuilt


def _numbers(day: _Day) -> set[int]:
    return {each for piece in day.pieces for each in piece.columns.values() if isinstance(each, int)}


@cached(_cache, key=lambda rollup_id: rollup_id, condition=_guard)
def _load(rollup_id: int) -> _Day:
    head = Rollup.objects.filter(id=rollup_id).values_list("stamp", *_HEAD)
    for row in bulk.binary_rows(head):
        return _day(*row)
    return _Day(0, 1, [])  # Its repository has just been removed.


def _load_lists_of_parts(rollup_ids: list[int]) -> dict[int, _Day]:
    """A large day's head is short, so a query for each would take longer than the answer that needs them."""
    if not rollup_ids:
        return {}
    heads = Rollup.objects.filter(id__in=bulk.among(rollup_ids), pieces__gt=0).values_list("id", "stamp", *_HEAD)
    days = {id_: _day(*row) for id_, *row in heads}
    with _guard, suppress(ValueError):  # One is larger than the cache.
        _cache.update(days)
    return days


def _day(stamp: int, columns: str, block: bytes | memoryview, count: int) -> _Day:
    return _Day(stamp, len(block) * (_BYTES_A_NUMBER // 8 if count else 1), _pieces(columns, block, count))


def _pieces(columns: str, block: bytes | memoryview, count: int) -> list[Piece]:
    tables = kinds_from_text(columns)
    if not count:
        return [as_piece(unpack(bytes(block), tables), tables)]
    keys = [(table, name, kind) for table, kinds in tables.items() for name, kind in kinds.items()]
    return [
        Piece(dict(zip(tables, row, strict=False)), dict(zip(keys, row[len(tables) :], strict=True)))
        for row in np.frombuffer(block, "<i8").reshape(count, -1).tolist()
    ]


def _parts(repository_id: int, numbers: set[int]) -> dict[int, bytes]:
    found = _kept_parts(repository_id, numbers)
    if len(found) < len(numbers):
        with _loading_parts:
            found |= _kept_parts(repository_id, numbers - found.keys())
            for number, packed in _stored_parts(repository_id, numbers - found.keys()):
                found[number] = packed
                with _guard, suppress(ValueError):  # It is larger than the cache.
                    _cache[repository_id, number] = packed
    return found


def _kept_parts(repository_id: int, numbers: Iterable[int]) -> dict[int, bytes]:
    with _guard:
        return {number: packed for number in numbers if (packed := _cache.get((repository_id, number)))}


def _stored_parts(repository_id: int, numbers: set[int]) -> Iterator[tuple[int, bytes]]:
    for batch in bulk.batches(numbers, _PARTS_A_QUERY):
        parts = Rollup.objects.filter(repository=repository_id, part__in=batch)
        rows = bulk.binary_rows(parts.values_list("part", "block"))
        if len(rows) < len(batch):
            raise LookupError("A day's figures were deleted while they were being read. If it recurs: ciboard rebuild")
        yield from ((number, bytes(packed)) for number, packed in rows)
