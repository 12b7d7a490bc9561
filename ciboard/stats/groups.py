"""Counts, sums and exact percentiles by group, over whole columns."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

# Up to this many, or four for each row, a table with a place for every key is quicker than sorting.
_DENSE_KEYS = 1 << 22
# Long columns are worked through this many rows at a time, so that what is made on the way stays in the processor's
# cache, and takes no memory to speak of.
_CHUNK = 1 << 16


class Groups:
    """Rows grouped by a column of whole numbers, none negative.

    `keys` lists the distinct values in rising order, and every method returns one entry for each. `of_row` gives each
    row's position in `keys`. `where` is a mask over the rows; counts also take their positions.
    """

    def __init__(self, column: Column) -> None:
        self.key_column, self.narrow = _numbered(column)  # `keys` as an array, and `of_row` in the fewest bytes
        self._keys: list[int] | None = None
        self._of_row: Column | None = None
        self._sizes: Column | None = None

    @classmethod
    def whole(cls, length: int) -> "Groups":
        """One group, even of no rows."""
        groups = cls(np.zeros(1, np.uint8))
        groups.narrow = np.zeros(length, np.uint8)
        return groups

    @property
    def keys(self) -> list[int]:
        if self._keys is None:
            self._keys = self.key_column.tolist()
        return self._keys

    @property
    def of_row(self) -> Column:
        if self._of_row is None:
            self._of_row = self.narrow.astype(np.intp, copy=False)
        return self._of_row

    def spread(self, values: Column) -> Column:
        """For each row, its group's value. As `values[of_row]`, in less memory."""
        return looked_up(values, self.narrow)

    def count(self, where: Column | None = None) -> list[int]:
        counts: list[int] = self.sizes(where).tolist()
        return counts

    def sizes(self, where: Column | None = None) -> Column:
        """`count` as an array. Never write to it."""
        if where is None:
            if self._sizes is None:
                self._sizes = self._totals(None, None)
            return self._sizes
        if where.dtype != np.bool_:
            return np.bincount(self.narrow[where], minlength=len(self.key_column))
        if 2 * np.count_nonzero(where) > len(where):
            return np.subtract(self.sizes(), self._totals(None, ~where))
        return self._totals(None, where)

    def sum(self, values: Column, where: Column | None = None) -> list[float]:
        sums: list[float] = self._totals(values, where).tolist()
        return sums

    def last_row(self, where: Column | None = None) -> Column:
        """The position of each group's last row; -1 where it has none."""
        last = np.full(len(self.key_column), -1)
        for chunk in reversed(list(self._chunks())):
            rows = _chosen(chunk, where)
            np.maximum.at(last, self.narrow.take(rows), rows)
            if last.min() >= 0:
                break
        return last

    def first_row(self, where: Column | None = None) -> Column:
        """The position of each group's first row; -1 where it has none."""
        first = np.full(len(self.key_column), len(self.narrow))
        for chunk in self._chunks():
            rows = _chosen(chunk, where)
            np.minimum.at(first, self.narrow.take(rows), rows)
            if first.max() < len(self.narrow):
                break
        return np.where(first == len(self.narrow), -1, first)

    def percentiles(
        self, values: Column, shares: Sequence[float], where: Column | None = None
    ) -> list[list[float | None]]:
        """One list for each share (0 to 1), with linear interpolation. Negative values are unknown, and left out."""
        # One sort orders every group's values; 32 bits sort twice as fast, where they are enough.
        groups, bits = len(self.key_column), int(values.max(initial=0)).bit_length()
        kind: Any = np.uint32 if bits + groups.bit_length() <= 32 else np.uint64
        ordered, end = np.empty(len(values), kind), 0
        for chunk in self._chunks():
            known = values[chunk] >= 0 if where is None else (values[chunk] >= 0) & where[chunk]
            both = self.narrow[chunk].astype(kind) << kind(bits) | np.maximum(values[chunk], 0).astype(kind)
            both = both if known.all() else both.compress(known)
            ordered[end : end + len(both)] = both
            end += len(both)
        if not end:
            return [[None] * groups for _ in shares]
        ordered = ordered[:end]
        ordered.sort()
        bounds: Column = np.searchsorted(ordered, np.arange(groups + 1, dtype=kind) << kind(bits))
        sizes, mask = np.diff(bounds), kind((1 << bits) - 1)
        results = []
        for share in shares:
            rank = share * np.maximum(sizes - 1, 0)
            below, above = (
                (ordered.take(bounds[:-1] + edge(rank).astype(np.intp), mode="clip") & mask).astype(float)
                for edge in (np.floor, np.ceil)
            )
            found = np.round(below + (above - below) * (rank % 1), 6).tolist()
            results.append([value if size else None for value, size in zip(found, sizes.tolist(), strict=True)])
        return results

    def _chunks(self) -> Iterator[slice]:
        # Each chunk costs a pass over the groups.
        return chunks(len(self.narrow), max(_CHUNK, 4 * len(self.key_column)))

    def _totals(self, values: Column | None, where: Column | None) -> Column:
        totals = np.zeros(len(self.key_column), np.int64 if values is None else float)
        for chunk in self._chunks():
            rows = chunk if where is None else _chosen(chunk, where)
            totals += np.bincount(self.narrow[rows], None if values is None else values[rows], len(totals))
        return totals


def chunks(length: int, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def looked_up(table: Column, places: Column, least: int = 0) -> Column:
    """`table[places - least]`, without a copy of all the places as 64-bit numbers."""
    found = np.empty(len(places), table.dtype)
    for chunk in chunks(len(places)):
        found[chunk] = table.take(places[chunk] - least if least else places[chunk])
    return found


def _chosen(chunk: slice, where: Column | None) -> Column:
    return np.arange(chunk.start, chunk.stop) if where is None else np.flatnonzero(where[chunk]) + chunk.start


def _numbered(column: Column) -> tuple[Column, Column]:
    """The distinct values in rising order, and each row's position among them."""
    column = column.view(np.uint8) if column.dtype == np.bool_ else column
    least, most = (int(column.min()), int(column.max())) if len(column) else (0, 0)
    if most - least >= min(max(_DENSE_KEYS, 4 * len(column)), 1000 * len(column)):
        distinct, inverse = np.unique(column, return_inverse=True)
        return distinct, inverse.astype(np.min_scalar_type(len(distinct)))
    present = np.zeros(most - least + 1, np.bool_)
    for chunk in chunks(len(column)):
        present[np.subtract(column[chunk], least, dtype=np.intp)] = True
    distinct = np.flatnonzero(present)
    positions = np.zeros(len(present), np.min_scalar_type(len(distinct)))
    positions[distinct] = np.arange(len(distinct))
    return distinct + least, looked_up(positions, column, least)


def percentiles(values: Column, shares: Sequence[float]) -> list[float | None]:
    """Of one column, leaving out negative values as unknown. Sorting is several times quicker than `np.quantile`."""
    # NaN sorts last, and is left out too.
    known = np.sort(values)[np.count_nonzero(values < 0) :][: np.count_nonzero(values >= 0)]
    if not len(known):
        return [None] * len(shares)
    ranks = [share * (len(known) - 1) for share in shares]
    sides = [(float(known[math.floor(rank)]), float(known[math.ceil(rank)]), rank % 1) for rank in ranks]
    return [round(below + (above - below) * part, 6) for below, above, part in sides]


def percentile(values: Column, share: float) -> float | None:
    return percentiles(values, [share])[0]


def pair(first: Column, second: Column) -> Column:
    """One key for two columns of 31-bit numbers; `unpair` undoes it."""
    paired: Column = first.astype(np.int64) << 32 | second
    return paired


def cross(first: Groups, second: Groups) -> Column:
    """One key for two groupings of the same rows. `divmod` by the number of the second's groups undoes it."""
    width = len(second.key_column)
    keys: Column = first.narrow.astype(np.uint32 if len(first.key_column) * width < 2**32 else np.uint64)
    keys *= width
    keys += second.narrow
    return keys


def unpair(key: int) -> tuple[int, int]:
    return key >> 32, key & 0xFFFFFFFF


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
