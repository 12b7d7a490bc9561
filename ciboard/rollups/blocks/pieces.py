"""Blocks as they are read: in pieces, whose columns are fetched and unpacked only when someone asks for them.

A piece is a small day's whole block, or some consecutive rows of a large day's. Most executions of a job have the same
steps with the same results, so a piece keeps those two columns in `step_lists`, where executions can share them. An
execution's begin at its `list_start`.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ciboard.rollups.blocks.layout import SECONDS, TABLES, Block, Column, Kinds
from ciboard.rollups.blocks.packing import unpack_column
from ciboard.rollups.codes import UNKNOWN

LISTED = ("step", "result")

# A piece's place among the others, and which of its rows are wanted: None for all.
Choice = tuple[int, Column | None]


class Piece(NamedTuple):
    lengths: Mapping[str, int]
    # By table, name and kind: the values, or the number of the stored part that has them.
    columns: Mapping[tuple[str, str, str], Column | int]


def piece_tables() -> Kinds:
    steps = TABLES["steps"]
    return TABLES | {
        "executions": TABLES["executions"] | {"list_start": "<i4"},
        "steps": {name: kind for name, kind in steps.items() if name not in LISTED},
        "step_lists": {name: steps[name] for name in LISTED},
    }


def as_piece(block: Block, tables: Kinds) -> Piece:
    """Here each execution has a list of its own."""
    lengths = {table: len(next(iter(columns.values()))) for table, columns in block.items()}
    columns = {(table, name, kind): block[table][name] for table in tables for name, kind in tables[table].items()}
    columns |= {("step_lists", name, tables["steps"][name]): block["steps"][name] for name in LISTED}
    columns["executions", "list_start", "<i4"] = starts_of(block["executions"]["step_count"]).astype("<i4")
    return Piece(lengths | {"step_lists": lengths["steps"]}, columns)


@dataclass(frozen=True)
class Pieces:
    """Those of some days, oldest first. `changes` are applied to the columns of those names as they are read."""

    pieces: Sequence[Piece]
    fetch: Callable[[set[int]], Mapping[int, bytes]]
    changes: Mapping[str, Callable[[Column], Column]] = field(default_factory=dict)
    tables: Kinds = field(default_factory=piece_tables)

    def changing(self, **changes: Callable[[Column], Column]) -> "Pieces":
        return Pieces(self.pieces, self.fetch, {**self.changes, **changes}, self.tables)

    def starts(self, table: str) -> Column:
        """Where each piece's rows begin among those of all, and where the last ends."""
        return np.cumsum([0, *(piece.lengths.get(table, 0) for piece in self.pieces)])

    def all_of(self, table: str) -> list[Choice]:
        return [(at, None) for at, piece in enumerate(self.pieces) if piece.lengths.get(table)]

    def length(self, table: str, choice: Choice) -> int:
        at, rows = choice
        return self.pieces[at].lengths.get(table, 0) if rows is None else len(rows)

    def read(self, table: str, column: str, chosen: Sequence[Choice]) -> Iterator[Column]:
        """For each choice in turn. The column `ran_as` is `job` without any change."""
        return itertools.starmap(self._reader(table, column, chosen), chosen)

    def joined(self, table: str, column: str, chosen: Sequence[Choice]) -> Column:
        """Unlike `np.concatenate`, it unpacks only one piece at a time."""
        whole, end = np.empty(sum(self.length(table, choice) for choice in chosen), self._kind(table, column)), 0
        for values in self.read(table, column, chosen):
            whole[end : end + len(values)] = values
            end += len(values)
        return whole

    def steps(self, columns: Sequence[str], chosen: Sequence[Choice]) -> Iterator[dict[str, Column]]:
        """For each choice of executions in turn, columns of their steps."""
        entire: list[Choice] = [(at, None) for at, _ in chosen]
        all_counts = self.read("executions", "step_count", entire)
        list_starts = self.read("executions", "list_start", chosen)
        readers = {name: self._reader("step_lists" if name in LISTED else "steps", name, chosen) for name in columns}
        for (at, rows), counts, starts in zip(chosen, all_counts, list_starts, strict=True):
            own = counts if rows is None else counts.take(rows)
            listed = stretches(starts, own) if readers.keys() & LISTED else None
            others = stretches(starts_of(counts)[rows], own) if rows is not None and readers.keys() - LISTED else None
            # The lists are short, so they are unpacked and changed before they are spread out.
            yield {
                name: read(at, None).take(listed) if listed is not None and name in LISTED else read(at, others)
                for name, read in readers.items()
            }

    def joined_steps(self, columns: Sequence[str], chosen: Sequence[Choice]) -> dict[str, Column]:
        length = sum(int(counts.sum()) for counts in self.read("executions", "step_count", chosen))
        whole, end = {name: np.empty(length, TABLES["steps"][name]) for name in columns}, 0
        for steps in self.steps(columns, chosen):
            begin, end = end, end + len(steps[columns[0]])
            for name in columns:
                whole[name][begin:end] = steps[name]
        return whole

    def _reader(self, table: str, column: str, chosen: Sequence[Choice]) -> Callable[[int, Column | None], Column]:
        """Fetches the column of the chosen pieces. The function reads any rows of one of them."""
        kind, change = self._kind(table, column), self.changes.get(column)
        key = table, "job" if column == "ran_as" else column, kind
        stored = {at: self.pieces[at].columns.get(key) for at, _ in chosen}
        parts = self.fetch({each for each in stored.values() if isinstance(each, int)})

        def read(at: int, rows: Column | None) -> Column:
            if (each := stored[at]) is None:
                values = _unknown(kind, self.length(table, (at, rows)))
            elif isinstance(each, int):
                values = unpack_column(parts[each], kind, self.pieces[at].lengths[table], rows)
            else:
                values = each if rows is None else each.take(rows)
            return change(values) if change else values

        return read

    def _kind(self, table: str, column: str) -> str:
        return self.tables[table]["job" if column == "ran_as" else column]


NO_PIECES = Pieces([], lambda _: {})


def starts_of(counts: Column) -> Column:
    """Where stretches of these lengths begin, if they lie end to end."""
    starts: Column = np.cumsum(counts, dtype=np.intp) - counts
    return starts


def stretches(starts: Column, counts: Column) -> Column:
    """The positions from each start on, as many as its count."""
    positions: Column = np.repeat(starts - starts_of(counts), counts)
    positions += np.arange(len(positions))
    return positions


def _unknown(kind: str, length: int) -> Column:
    """Stands in for a column that the block is too old to have."""
    return np.full(length, np.nan if np.dtype(kind).kind == "f" else UNKNOWN if kind == SECONDS else 0, kind)
