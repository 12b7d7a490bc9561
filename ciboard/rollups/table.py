"""One table of the rollups over many days, read a column at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ciboard.rollups.blocks.layout import TABLES, Column
from ciboard.rollups.blocks.pieces import Choice, Pieces
from ciboard.rollups.blocks.step_counts import count_steps
from ciboard.rollups.codes import Outcome, StepResult
from ciboard.stats.grouped_rows import GroupedRows
from ciboard.stats.groups import Groups, looked_up
from ingest.base.clock import DAY

Row = dict[str, Any]  # by column

# Turning to a piece takes as long as joining this many of its rows.
_ROWS_A_VISIT = 10_000


class Table:
    """`table["duration"]` is a NumPy array, joined from the days when first asked for. Never write to one."""

    def __init__(self, name: str, pieces: Pieces, rows: Column | None = None) -> None:
        self._name, self._pieces, self._rows = name, pieces, rows
        self._starts = pieces.starts(name)
        self._columns: dict[str, Column] = {}
        self._replaced: dict[str, Column] = {}
        self._groups: dict[str, Groups] = {}
        self._grouped_rows: dict[str, GroupedRows] = {}
        # The columns that the table of all rows has joined so far.
        self._whole = self._columns if rows is None else {}
        # By column, what its narrower tables have spent on picking their rows out of the pieces.
        self._spent = Counter[str]()

    def __len__(self) -> int:
        return int(self._starts[-1]) if self._rows is None else len(self._rows)

    def added(self, column: str) -> Column | None:
        """A column that only `replacing` can have given it."""
        return self._replaced.get(column)

    def __getitem__(self, column: str) -> Column:
        if column in self._replaced:
            return self._replaced[column]
        if column not in self._columns:
            self._columns[column] = self._read(column)
        return self._columns[column]

    def once(self, column: str) -> Column:
        """A column that is not wanted again, and so is not kept."""
        return self[column] if column in self._replaced or column in self._columns else self._read(column)

    def where(self, mask: Column) -> "Table":
        """The rows where `mask` is true, in the same order."""
        return self._only(np.flatnonzero(mask).astype(np.int32))

    def replacing(self, columns: Mapping[str, Column]) -> "Table":
        """The same rows with other values in some columns. `rows` and the steps still give the stored ones."""
        table = self._only(np.arange(len(self), dtype=np.int32))
        table._replaced = dict(columns)
        return table

    def groups(self, column: str) -> Groups:
        """The rows grouped by a column. Kept, since most metrics of one page group by job."""
        if column not in self._groups:
            self._groups[column] = Groups(self.once(column))
        return self._groups[column]

    def rows_by(self, column: str) -> GroupedRows:
        """The positions of each of those groups' rows. Kept too."""
        if column not in self._grouped_rows:
            self._grouped_rows[column] = GroupedRows(self.groups(column), np.arange(len(self), dtype=np.int32))
        return self._grouped_rows[column]

    def days(self) -> Groups:
        """The rows grouped by the day on which they began."""
        if "day" not in self._groups:
            self._groups["day"] = Groups(self.once("start") // DAY)
        return self._groups["day"]

    def rows(self, positions: Column) -> list[Row]:
        """Every column of a few rows, as Python values, without joining any column whole."""
        distinct, order = np.unique(positions, return_inverse=True)
        choices, names = self._only(distinct.astype(np.int32))._choices(), list(TABLES[self._name])
        names += ["ran_as"] if "job" in names else []
        values = zip(*(self._pieces.joined(self._name, name, choices)[order].tolist() for name in names), strict=True)
        return [dict(zip(names, each, strict=True)) for each in values]

    def gpu_hours(self) -> Column:
        """Of each execution; 0 where its duration is unknown."""
        if "gpu_hours" not in self._columns:
            hours = self._columns["gpu_hours"] = self["gpus"] / 3600
            hours *= np.maximum(self["duration"], 0)
        return self._columns["gpu_hours"]

    def failed(self) -> Column:
        """Whether each execution failed or timed out."""
        failed: Column = (self["outcome"] == Outcome.FAILURE) | (self["outcome"] == Outcome.TIMEOUT)
        return failed

    def ends(self) -> Column:
        """When each execution ended; its start where that is unknown."""
        ends: Column = np.add(self["start"], np.maximum(self["duration"], 0), dtype=np.int64)
        return ends

    def steps(self, *columns: str) -> dict[str, Column]:
        """Columns of the steps of these executions, in order. `step_owners` says whose each is."""
        return self._pieces.joined_steps(columns, self._choices())

    def step_counts(self, steps: list[int], at_most: StepResult, after: Sequence[Column | int] = (-1,)) -> Column:
        """How often each of `steps` had a result up to `at_most`, in the executions that began after some moment.

        It gives a row of counts for each of `after`, which is one moment for all steps or one for each.
        """
        return count_steps(self._pieces, self._choices(), steps, at_most, after)

    def step_owners(self) -> Column:
        """For each row of `steps`, the position of its execution in this table."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self["step_count"])

    def _read(self, column: str) -> Column:
        """Narrower tables pick their rows from the pieces, until that has cost as much as joining them all would."""
        if self._rows is not None and column not in self._whole and self._spent[column] > self._starts[-1]:
            self._whole[column] = self._pieces.joined(self._name, column, self._pieces.all_of(self._name))
        if self._rows is not None and column in self._whole:
            return looked_up(self._whole[column], self._rows)
        choices = self._choices()
        self._spent[column] += len(self) + _ROWS_A_VISIT * len(choices)
        return self._pieces.joined(self._name, column, choices)

    def _only(self, positions: Column) -> "Table":
        table = Table(self._name, self._pieces, positions if self._rows is None else looked_up(self._rows, positions))
        table._whole, table._spent = self._whole, self._spent
        table._replaced = {name: values[positions] for name, values in self._replaced.items()}
        return table

    def _choices(self) -> list[Choice]:
        """The pieces that hold any of its rows."""
        if self._rows is None:
            return self._pieces.all_of(self._name)
        starts = self._starts.astype(np.int32)
        bounds = np.searchsorted(self._rows, starts)
        return [
            (at, self._rows[bounds[at] : bounds[at + 1]] - starts[at])
            for at in np.flatnonzero(np.diff(bounds)).tolist()
        ]
