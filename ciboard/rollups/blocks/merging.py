"""One day's block from the rows that its last block still has right, and those that were just judged."""

import numpy as np

from ciboard.rollups.blocks.layout import NEVER_SAMPLED, TABLES, Block, Column
from ciboard.rollups.blocks.pieces import Pieces, as_piece, starts_of, stretches

_ORDER = {"runs": ("run_created", "run_id"), "digests": ("run_id",)}
_ORDER_OF_JOBS = ("start", "id")


class MergedDay:
    """Gives one column at a time, so that a large day is never whole in memory."""

    def __init__(self, old: Pieces, unchanged_runs: Column, new: list[Block]) -> None:
        self._all = Pieces([*old.pieces, *(as_piece(block, TABLES) for block in new)], old.fetch)
        self._rows: dict[str, Column] = {}
        for table in TABLES.keys() - {"steps"}:
            is_kept = np.isin(self._unsorted(table, "run_id"), unchanged_runs)
            is_kept[old.starts(table)[-1] :] = True
            keys = [self._unsorted(table, key)[is_kept] for key in reversed(_ORDER.get(table, _ORDER_OF_JOBS))]
            self._rows[table] = np.flatnonzero(is_kept)[np.lexsort(keys)]
        # The logs that count for cache rates are those ranked before the day's first cache log that is unread.
        # Failures' logs are read first, so counting every log read so far would over-count them. So would a line drawn
        # for each job apart, where a job runs only once or twice a day.
        awaited = self.column("executions", "sample_rank")[self.column("executions", "log_awaited")]
        self._first_unread = int(awaited.min(initial=NEVER_SAMPLED))

    def length(self, table: str) -> int:
        return len(self._rows[table])

    def column(self, table: str, name: str) -> Column:
        if table == "steps":
            counts, rows = self._unsorted("executions", "step_count"), self._rows["executions"]
            values = self._all.joined_steps([name], self._all.all_of("executions"))[name]
            return values.take(stretches(starts_of(counts)[rows], counts[rows]))
        if not self.length(table):
            return np.empty(0, TABLES[table][name])
        if name == "sampled":
            return self.column(table, "sample_rank") < self._first_unread
        if name == "unsampled":
            return self.column(table, "sample_rank") >= self._first_unread
        return self._unsorted(table, name).take(self._rows[table])

    def _unsorted(self, table: str, name: str) -> Column:
        return self._all.joined(table, name, self._all.all_of(table))
