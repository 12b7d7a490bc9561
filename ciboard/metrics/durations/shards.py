"""Shards as one job: their durations summed over each run in which all of them passed."""

from collections import defaultdict

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import marked
from ciboard.stats.groups import Groups, pair


def shard_sets(window: Window) -> dict[int, list[int]]:
    """The window's jobs that are shards, set by set. Each set goes by the id of its first."""
    sets = defaultdict(list)
    for job in window.executions.groups("job").keys:
        if (series := window.catalog.of_job.get(job)) and series.shard_key:
            sets[series.workflow, series.shard_key].append(job)
    return {shards[0]: shards for shards in sets.values()}


def with_all_shards(window: Window) -> Window:
    """Brings back the shards that a filter on jobs has left out, where it has kept others of their set."""
    own = {job for shards in shard_sets(window).values() for job in shards}
    if not own or (window.filters.job, window.filters.series) == (None, None):
        return window
    wide = window.changed(job=None, series=None)
    wanted = [job for shards in shard_sets(wide).values() if own.intersection(shards) for job in shards]
    return wide.narrowed(np.isin(wide.executions["job"], [*wanted, *window.executions.groups("job").keys]))


class Passes:
    """A window's timed successes, in which the shards of a run are one row of `table`, under their set's id."""

    def __init__(self, window: Window) -> None:
        executions, self.sets = window.executions, shard_sets(window)
        passed = (executions["outcome"] == Outcome.SUCCESS) & (executions["duration"] >= 0)
        set_of_row = self._set_of(executions)
        rows = np.flatnonzero(set_of_row)
        rows = rows[self._whole(executions.where(set_of_row > 0), passed[rows], window)]
        # Each shard apart, in the runs that count.
        self.shards = executions.where(marked(rows, len(executions)))
        runs = Groups(pair(set_of_row[rows], self.shards.groups("run_id").of_row))
        firsts = rows[runs.first_row()]
        kept = (passed & (set_of_row == 0)) | marked(firsts, len(executions))
        self.table = executions.where(kept)
        if len(rows):
            summed = {
                "job": set_of_row[firsts],
                "duration": runs.sum(self.shards["duration"]),
                "setup_seconds": runs.sum(self.shards["setup_seconds"]),
                "cache_missed": runs.count(self.shards["cache_missed"]),
                "log_read": np.equal(runs.count(self.shards["log_read"]), runs.count()),
            }
            columns, places = {name: self.table[name].copy() for name in summed}, np.cumsum(kept)[firsts] - 1
            for name, values in summed.items():
                columns[name][places] = values
            self.table = self.table.replacing(columns)

    def _set_of(self, table: Table) -> Column:
        """For each row, the id of its set of shards; 0 for a job that is no shard."""
        set_of_job, jobs = {job: id_ for id_, shards in self.sets.items() for job in shards}, table.groups("job")
        return jobs.spread(np.array([set_of_job.get(job, 0) for job in jobs.keys], np.uint32))

    def _whole(self, shards: Table, passed: Column, window: Window) -> Column:
        """The position of each shard's last pass, in the runs where all passed, in whichever attempt."""
        if not len(shards):
            return np.empty(0, np.intp)
        run_ids = shards.groups("run_id")
        runs = Groups(pair(self._set_of(shards), run_ids.of_row))
        cells = Groups(pair(shards["job"], run_ids.of_row))
        last_pass, run_of_cell = cells.last_row(passed), runs.of_row[cells.last_row()]
        present = np.bincount(run_of_cell)
        whole = np.bincount(run_of_cell[last_pass >= 0], minlength=len(present)) == present

        # A shard that never got a runner has no execution.
        unstarted = window.unstarted.where(np.isin(window.unstarted["run_id"], run_ids.keys))
        run = np.searchsorted(run_ids.keys, unstarted["run_id"])
        never_ran = ~np.isin(pair(unstarted["job"], run), cells.keys)
        whole &= ~np.isin(runs.keys, pair(self._set_of(unstarted), run)[never_ran])
        # Nor has one that is still running.
        whole &= ~np.isin(shards["run_id"][runs.first_row()], window.runs["run_id"][~window.runs["finished"]])
        # Nor one that began outside the window. Its run has fewer than those around it.
        set_of_run = np.array(runs.keys) >> 32
        order = np.lexsort((shards["run_created"][runs.first_row()], set_of_run))
        counts, same_set = present[order], set_of_run[order][1:] == set_of_run[order][:-1]
        fewer_than_last = np.append(True, (counts[1:] < counts[:-1]) | ~same_set)
        fewer_than_next = np.append((counts[:-1] < counts[1:]) | ~same_set, True)
        whole[order] &= ~(fewer_than_last & fewer_than_next)
        return np.sort(last_pass[whole[run_of_cell]])
