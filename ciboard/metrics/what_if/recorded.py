"""A window's runs and executions, in the form that replays take."""

from dataclasses import dataclass, replace

import numpy as np
from django.utils.functional import cached_property

from ciboard.metrics.parameters import BadParameterError
from ciboard.replay.history import History, Jobs, Runs
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.changes import change_keys
from ciboard.rollups.codes import Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import with_margins
from ciboard.rollups.table import Table
from ciboard.rollups.window import Naming, Window
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import positions_in
from ingest.base.clock import HOUR
from ingest.models import Run
from ingest.store.default_branch import current_workflows
from ingest.workflows.patches import Files

# GitHub re-runs a run for this long, so what bears on a commit lies within it.
_MARGIN_DAYS = 30


@dataclass(frozen=True)
class Recorded:
    """All workflows' runs, and all executions on the commits that the window tried outside the default branch."""

    runs: Runs
    jobs: Jobs
    workflow: Column  # of each job's run
    rows: Column  # each job's position among the window's executions; -1 unless it is counted

    def of_series(self, series: int) -> Jobs:
        return self.jobs.take(np.flatnonzero(self.jobs.series == series))


class WorkflowReplay:
    """One workflow's history, and the way back from its jobs to the window's executions."""

    def __init__(self, window: Window, workflow: str, *, with_retired: bool = True) -> None:
        ids, known = window.ids_of(workflow), recorded(window)
        is_own = np.isin(known.runs.workflow, ids)
        # The text may be known as something else: a job, a branch, or a workflow that only others call.
        if not (is_own.any() or Run.objects.filter(repository=window.repository, workflow_id__in=ids).exists()):
            raise BadParameterError(
                "workflow", "No workflow has that path and a run of its own. Give it as in `.github/workflows/ci.yml`."
            )
        own = np.flatnonzero(np.isin(known.workflow, ids))
        if not with_retired:
            own = own[~np.isin(known.jobs.series[own], [each.job for each in window.catalog.series if each.retired])]
        jobs = replace(known.jobs.take(own), run=(np.cumsum(is_own) - 1)[known.jobs.run[own]])
        self.window, self.workflow, self.ids = window, workflow, ids
        self.history, self.rows = History(known.runs.take(np.flatnonzero(is_own)), jobs), known.rows[own]

    @cached_property
    def executions(self) -> Table:
        """All of the workflow's in the window, the default branch's included."""
        return self.window.executions.where(np.isin(self.window.executions["workflow"], self.ids))

    @cached_property
    def gpu_jobs(self) -> list[str]:
        """The newest names of those that are counted and not retired."""
        jobs, window = self.history.jobs, self.window
        ids = np.unique(jobs.series[jobs.counted & (jobs.gpus > 0)]).tolist()
        return [window.series_of(id_).newest_name for id_ in ids if not window.is_retired(id_)]

    @property
    def files(self) -> Files:
        return default_branch_files(self.window)

    def column(self, name: str) -> Column:
        """Each job's value in a column of the window's executions. Meaningless unless the job is counted."""
        found: Column = self.window.executions[name][self.rows]
        return found

    def by_execution(self, values: Column) -> Column:
        """The jobs' values at their places among the window's executions; 0 for all others."""
        placed, counted = np.zeros(len(self.window.executions)), self.history.jobs.counted
        placed[self.rows[counted]] = values[counted]
        return placed

    def gpu_hours(self, seconds: Column) -> Column:
        hours: Column = seconds * self.history.jobs.gpus / HOUR
        return hours


@once_per_window
def default_branch_files(window: Window) -> Files:
    return current_workflows(window.repository).files


@once_per_window
def recorded(window: Window) -> Recorded:
    """Filters say whose time counts, but any job can set a saving off."""
    wide = with_margins(window.unfiltered().named_by(Naming.SERIES), _MARGIN_DAYS, _MARGIN_DAYS)
    shown = window.executions
    tried = shown["commit"][~shown["on_default_branch"]]
    table = wide.executions.where(np.isin(wide.executions["commit"], tried, kind="table"))
    runs = _runs(wide, table)
    start, rows = table["start"].astype(np.int64), positions_in(shown["id"], table["id"])
    jobs = Jobs(
        id=table["id"],
        run=positions_in(runs.id, table["run_id"]).astype(np.intp),
        attempt=table["attempt"].astype(np.int64),
        series=table["job"],
        matrix=_matrices(wide, table),
        commit=table["commit"],
        created=start - np.maximum(table["wait"], 0),
        start=start,
        end=table.ends(),
        has_end=table["duration"] >= 0,
        gpus=table["gpus"],
        passed=table["outcome"] == Outcome.SUCCESS,
        failed=table.failed(),
        flake=table["flake"],
        counted=rows >= 0,
    )
    return Recorded(runs, jobs, runs.workflow[jobs.run], rows)


def is_event(window: Window, events: Column, event: str) -> Column:
    return np.isin(events, window.ids_of(event))


def _runs(wide: Window, executions: Table) -> Runs:
    """A run whose own day has no block yet is known from its executions alone."""
    listed, strays = wide.runs, executions.where(~np.isin(executions["run_id"], wide.runs["run_id"]))
    strays = strays.where(np.isin(np.arange(len(strays)), strays.groups("run_id").last_row()))

    def both(column: str) -> Column:
        return np.concatenate([listed[column], strays[column]])

    def flag(column: str) -> Column:
        return np.concatenate([listed[column], np.zeros(len(strays), bool)])

    runs = Runs(
        id=both("run_id"),
        created=both("run_created").astype(np.int64),
        workflow=both("workflow"),
        change=change_keys(both("pull_request"), both("head")),
        commit=both("commit"),
        for_pull_request=is_event(wide, both("event"), "pull_request"),
        for_branch=is_event(wide, both("event"), "push") & ~both("on_default_branch"),
        attempts=np.concatenate([listed["attempts"], strays["attempt"]]).astype(np.int64),
        finished=flag("finished"),
        passed=flag("passed"),
        cancelled=flag("cancelled"),
    )
    return runs.take(np.lexsort((runs.id, runs.created)))


def _matrices(wide: Window, table: Table) -> Column:
    """Legs of one matrix have one calling job, and one name before their values."""
    jobs, numbers = Groups(table["ran_as"]), dict[tuple[str, str], int]()
    called, of_job = wide.own_names(jobs.keys), []
    for id_ in jobs.keys:
        caller, _, name = called[id_].job.rpartition(" / ")
        of_job.append(numbers.setdefault((caller, name.partition(" (")[0]), len(numbers)))
    return np.array(of_job, np.int64)[jobs.of_row]
