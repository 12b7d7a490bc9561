"""Columns as bytes: a small day's block in one, or each column by itself and as narrow as its values allow."""

import json
from functools import lru_cache

import numpy as np

from ciboard.rollups.blocks.layout import Block, Column, Kinds

_BASE_BYTES = 8
_UNSIGNED = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}


def pack(block: Block, tables: Kinds) -> bytes:
    lengths = [len(next(iter(block[table].values()))) for table in tables]
    pieces = [np.array(lengths, "<i8").tobytes()]
    for table, kinds in tables.items():
        for name, kind in kinds.items():
            piece = block[table][name].astype(kind, copy=False).tobytes()
            pieces += [piece, bytes(-len(piece) % 8)]  # aligned columns are quicker to read
    return b"".join(pieces)


def unpack(packed: bytes, tables: Kinds) -> Block:
    """`tables` are those that it was packed with. The columns are views of `packed`, and so read-only."""
    block: dict[str, dict[str, Column]] = {table: {} for table in tables}
    offset = 8 * len(tables)
    for (table, kinds), length in zip(tables.items(), np.frombuffer(packed, "<i8", len(tables)).tolist(), strict=True):
        for name, kind in kinds.items():
            column = block[table][name] = np.frombuffer(packed, kind, length, offset)
            offset += column.nbytes + -column.nbytes % 8
    return block


def pack_column(values: Column) -> bytes:
    """The least value, then how far each is above it, in 0, 1, 2, 4 or 8 bytes. A float is taken by its bits."""
    bits = values.view(f"<i{values.itemsize}")
    least, most = (int(bits.min()), int(bits.max())) if len(bits) else (0, 0)
    width = next(width for width in (0, 1, 2, 4, 8) if most - least < 256**width)
    if width == values.itemsize:
        return bytes(_BASE_BYTES) + values.tobytes()
    above = (bits - least).astype(_UNSIGNED[width]).tobytes() if width else b""
    return least.to_bytes(_BASE_BYTES, "little", signed=True) + above


def unpack_column(packed: bytes, kind: str, length: int, rows: Column | None = None) -> Column:
    """All of its `length` values, or those in `rows`."""
    least = int.from_bytes(packed[:_BASE_BYTES], "little", signed=True)
    whole, width = _bits_of(kind), (len(packed) - _BASE_BYTES) // max(length, 1)
    if not width:
        return np.full(length if rows is None else len(rows), least, whole).view(kind)
    above = np.frombuffer(packed, _UNSIGNED[width], length, _BASE_BYTES)
    above = above if rows is None else above.take(rows)
    if width == whole.itemsize:
        return above.view(kind)
    bits = above.astype(whole)
    bits += least
    return bits.view(kind)


def kinds_as_text(tables: Kinds) -> str:
    """Stored beside a block, so that any later layout can still read it."""
    return json.dumps(tables, separators=(",", ":"))


@lru_cache(maxsize=8)
def kinds_from_text(text: str) -> Kinds:
    tables: Kinds = json.loads(text)
    return tables


@lru_cache
def _bits_of(kind: str) -> np.dtype[np.signedinteger]:
    return np.dtype(f"<i{np.dtype(kind).itemsize}")
