"""Writing a day's block. A large one is cut into pieces, and each column of a piece is stored as a part by itself.

A part is numbered by a hash of its bytes. So a new build writes only the parts that changed, and a server keeps the
others in memory.
"""

import hashlib
import itertools
import secrets
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ciboard.rollups.blocks import layout
from ciboard.rollups.blocks.layout import TABLES, Column
from ciboard.rollups.blocks.merging import MergedDay
from ciboard.rollups.blocks.packing import kinds_as_text, pack, pack_column
from ciboard.rollups.blocks.pieces import LISTED, piece_tables, stretches
from ciboard.rollups.models import Rollup
from ingest.store import bulk

# Up to this many executions, reading the whole block costs less than asking for its columns one by one.
_MOST_IN_ONE_ROW = 2000
_PIECE_ROWS = 32_768
# A request that began before a rebuild may still ask for the parts that it replaced.
_KEEP_REPLACED_SECONDS = 600
_PARTS_AT_ONCE = 50
_KEY = ["repository_id", "part", "day"]


class PackedDay(NamedTuple):
    head: Rollup
    parts: Mapping[int, bytes]


def packed_day(repository_id: int, day: int, merged: MergedDay) -> PackedDay:
    head = Rollup(repository_id=repository_id, day=day, layout=layout.LAYOUT, stamp=secrets.randbits(62))
    if merged.length("executions") <= _MOST_IN_ONE_ROW:
        block = {table: {name: merged.column(table, name) for name in kinds} for table, kinds in TABLES.items()}
        head.columns, head.block = kinds_as_text(TABLES), pack(block, TABLES)
        return PackedDay(head, {})

    head.pieces = -(-max(merged.length(table) for table in TABLES if table != "steps") // _PIECE_ROWS)
    tables, parts = piece_tables(), dict[int, bytes]()
    cutter = _Cutter(merged, head.pieces)
    lengths, numbers = {}, []
    for table, kinds in tables.items():
        for name, kind in kinds.items():
            pieces = cutter.cut(table, name)
            lengths[table] = list(map(len, pieces))
            packed = [pack_column(piece.astype(kind, copy=False)) for piece in pieces]
            numbers.append([_number(day, each) for each in packed])
            parts.update(zip(numbers[-1], packed, strict=True))
    # For each piece: the length of each table, then the number of each column's part.
    head.columns, head.block = kinds_as_text(tables), np.array([*lengths.values(), *numbers], "<i8").T.tobytes()
    return PackedDay(head, parts)


def save(packed: PackedDay) -> None:
    """Inside a transaction that is the day's only writer."""
    head, wanted = packed.head, bulk.among(packed.parts)
    own = Rollup.objects.filter(repository=head.repository_id, day=head.day).exclude(part=0)
    own.filter(replaced_at=None).exclude(part__in=wanted).update(replaced_at=time.time())
    bulk.upsert([head], _KEY, ["layout", "stamp", "block", "columns", "pieces"])
    if not packed.parts:
        return
    # Before looking which are there, or one could be deleted in between.
    own.filter(part__in=wanted).exclude(replaced_at=None).update(replaced_at=None)
    for numbers in bulk.batches(packed.parts.keys() - set(own.values_list("part", flat=True)), _PARTS_AT_ONCE):
        day = {"repository_id": head.repository_id, "day": head.day}
        bulk.upsert([Rollup(**day, part=number, block=packed.parts[number]) for number in numbers], _KEY)


def delete_replaced_parts() -> None:
    unused = Rollup.objects.filter(replaced_at__lt=time.time() - _KEEP_REPLACED_SECONDS)
    if unused.exists():  # On SQLite, even deleting nothing waits for the writer.
        unused.delete()


class _Cutter:
    """Steps go with their executions. Any other table is cut by its own rows."""

    def __init__(self, merged: MergedDay, pieces: int) -> None:
        self._merged, self._cuts = merged, np.arange(1, pieces) * _PIECE_ROWS
        counts = np.split(merged.column("executions", "step_count"), self._cuts)
        self._step_cuts = np.cumsum([each.sum(dtype=np.intp) for each in counts])[:-1]
        steps, results = (np.split(merged.column("steps", name), self._step_cuts) for name in LISTED)
        self._lists = list(map(_shared_lists, counts, steps, results))

    def cut(self, table: str, name: str) -> list[Column]:
        if table == "step_lists" or name == "list_start":
            return [each[name] for each in self._lists]
        return np.split(self._merged.column(table, name), self._step_cuts if table == "steps" else self._cuts)


def _shared_lists(counts: Column, steps: Column, results: Column) -> dict[str, Column]:
    """A piece's `step_lists`, with each different list once, and the `list_start` of its executions."""
    bounds = np.append(0, np.cumsum(counts, dtype=np.intp))
    both = (steps.astype(np.int64) << 8 | results).tobytes()
    seen: dict[bytes, int] = {}
    edges = itertools.pairwise((8 * bounds).tolist())
    first_alike = np.array([seen.setdefault(both[begin:end], row) for row, (begin, end) in enumerate(edges)], np.intp)
    own_counts = np.where(first_alike == np.arange(len(counts)), counts, 0).astype(np.intp)
    kept = stretches(bounds[:-1], own_counts)
    return {"step": steps[kept], "result": results[kept], "list_start": (own_counts.cumsum() - own_counts)[first_alike]}


def _number(day: int, packed: bytes) -> int:
    """Above 0, and different on each day, so that no two days share a part."""
    digest = hashlib.sha256(day.to_bytes(8, signed=True))
    digest.update(packed)
    return 1 + (int.from_bytes(digest.digest()[:8]) >> 2)
