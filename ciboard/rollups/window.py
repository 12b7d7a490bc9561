"""The rollups of a repository over some days, less what the filters leave out. Every metric starts from one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from django.utils.functional import cached_property

from ciboard.rollups.blocks.layout import TABLES, Column
from ciboard.rollups.blocks.pieces import Pieces
from ciboard.rollups.blocks.reading import load_blocks
from ciboard.rollups.series.catalog import Catalog, Series, catalog_of
from ciboard.rollups.table import Table
from ingest.base import clock
from ingest.models import Repository
from ingest.store import names

DEFAULT_DAYS = 30


@dataclass(frozen=True)
class Filters:
    """Both days are included, in UTC. None leaves nothing out."""

    since: date
    until: date
    gpu: bool | None = None
    event: str | None = None
    workflow: str | None = None
    job: str | None = None
    pool: str | None = None
    branch: str | None = None
    series: str | None = None

    @classmethod
    def last(cls, days: int = DEFAULT_DAYS, until: date | None = None, **others: Any) -> "Filters":
        until = until or clock.today()
        return cls(_days_before(until, days - 1), until, **others)

    @property
    def picks_jobs(self) -> bool:
        """Whether it leaves out some of a run's jobs, and not only whole runs."""
        return (self.gpu, self.job, self.series, self.pool) != (None, None, None, None)

    @property
    def is_narrowed(self) -> bool:
        """By anything but the period."""
        return self != Filters(self.since, self.until)

    @property
    def days(self) -> int:
        return (self.until - self.since).days + 1


class Naming(Enum):
    """What a window's `job` column stands for, and what its jobs are called."""

    JOB = auto()  # each name apart, as the API's plain tables have it
    NEWEST = auto()  # each series, under its newest name, as the API's judgements have it
    SERIES = auto()  # each series, under its short name, for people


class JobName(NamedTuple):
    workflow: str
    job: str


class StepName(NamedTuple):
    workflow: str
    job: str
    step: str


class Window:
    """Its tables are those of `blocks.layout`, oldest day first. For one request: it never sees later changes."""

    def __init__(self, repository: Repository, filters: Filters, naming: Naming = Naming.JOB) -> None:
        self.repository, self.filters, self.naming = repository, filters, naming
        self.first_day, self.last_day = clock.day_number(filters.since), clock.day_number(filters.until)
        self._entries: dict[int, tuple[int, str]] = {}
        self._ids: dict[str, list[int]] = {}
        self._whole: dict[str, Table] = {}  # unfiltered, and shared by the windows that have the same blocks
        self._catalogs: list[Catalog] = []  # read once, for this window and all that are made from it

    def changed(self, **filters: Any) -> "Window":
        """A window with some filters replaced."""
        return self._derived(replace(self.filters, **filters), self.naming)

    def unfiltered(self) -> "Window":
        """The same days, with nothing left out."""
        return self._derived(Filters(self.filters.since, self.filters.until), self.naming)

    def named_by(self, naming: Naming) -> "Window":
        """Where jobs are series, a job's name as a filter means its whole series. That holds on the way back too."""
        if naming is self.naming:
            return self
        filters = self.filters
        if naming is Naming.JOB and filters.job is not None and filters.series is None:
            filters = replace(filters, job=None, series=filters.job)
        return self._derived(filters, naming)

    def narrowed(self, mask: Column) -> "Window":
        """A window with only some of this one's executions. Its other tables are not narrowed."""
        window = self.changed()
        window.executions = self.executions.where(mask)
        return window

    def previous(self) -> "Window":
        """As many days again, just before."""
        since = self.filters.since
        return self.changed(since=_days_before(since, self.filters.days), until=_days_before(since, 1))

    @cached_property
    def executions(self) -> Table:
        return self._table("executions")

    @cached_property
    def restores(self) -> Table:
        return self._table("restores")

    @cached_property
    def counters(self) -> Table:
        return self._table("counters")

    @cached_property
    def failed_tests(self) -> Table:
        return self._table("failed_tests")

    @cached_property
    def unstarted(self) -> Table:
        """A job that never got a runner has no group, so it belongs to each pool that has its labels."""
        table = self._table("unstarted", skip="pool")
        if self.filters.pool is None:
            return table
        everything = self._whole_table("executions")
        labels = np.unique(everything["labels"][np.isin(everything["pool"], self._wanted["pool"])])
        return table.where(np.isin(table["pool"], [*labels.tolist(), *self._wanted["pool"]]))

    @cached_property
    def runs(self) -> Table:
        """Those created in the window. Under a filter on jobs, those with an execution that passes it."""
        table = self._table("runs")
        if not self.filters.picks_jobs:
            return table
        return table.where(np.isin(table["run_id"], self.executions["run_id"]))

    def texts(self, ids: Iterable[int]) -> dict[int, str]:
        """The texts behind a NAME column's values, in one query. Pass `np.unique(column).tolist()`."""
        ids = set(ids)
        if missing := ids - self._entries.keys():
            self._entries.update(names.entries_of(missing))
        return {id_: self._entries[id_][1] for id_ in ids}

    def ids_of(self, text: str) -> list[int]:
        """Of a workflow, an event or the like: one, or none if it is not known."""
        if text not in self._ids:
            self._ids[text] = names.find(self.repository, text)
        return self._ids[text]

    @property
    def catalog(self) -> Catalog:
        if not self._catalogs:
            self._catalogs.append(catalog_of(self.repository))
        return self._catalogs[0]

    def series_of(self, job: int) -> Series:
        if series := self.catalog.of_job.get(job):
            return series
        workflow, name = self.own_names([job])[job]
        return Series(workflow, name, job, {job: name}, key=name, matrix_key=name)

    def series_named(self, workflow: str, job: str) -> Series | None:
        """By any name that it has or had."""
        return self.catalog.named(job).get(workflow)

    def series_called(self, name: JobName) -> Series:
        """For a name that this window gave."""
        return self.series_named(*name) or Series(name.workflow, name.job, 0, {0: name.job}, name.job, name.job)

    def is_retired(self, job: int) -> bool:
        return job in self.catalog.of_job and self.catalog.of_job[job].retired

    def name_for(self, workflow: str, job: str) -> str:
        """What this window calls a job that GitHub calls so."""
        series = None if self.naming is Naming.JOB else self.series_named(workflow, job)
        return self._name_of(series) if series else job

    def keeps_job(self, workflow: str, job: str) -> bool:
        """Whether the filters on names keep a job that GitHub calls so. For jobs that are in no block yet."""
        filters, series = self.filters, self.series_named(workflow, job)

        def fits(name: str | None, whole_series: bool) -> bool:
            return name in (None, job) or (
                whole_series and series is not None and series is self.series_named(workflow, name or "")
            )

        named = fits(filters.job, self.naming is not Naming.JOB) and fits(filters.series, True)
        return named and filters.workflow in (None, workflow)

    def job_names(self, ids: Iterable[int]) -> dict[int, JobName]:
        ids, of_job = set(ids), {} if self.naming is Naming.JOB else self.catalog.of_job
        found = {id_: JobName(series.workflow, self._name_of(series)) for id_ in ids if (series := of_job.get(id_))}
        return found | self.own_names(ids - found.keys())

    def own_names(self, ids: Iterable[int]) -> dict[int, JobName]:
        """As GitHub shows them, whatever their series."""
        jobs = self.texts(ids)
        workflows = self.texts(self._entries[id_][0] for id_ in jobs)
        return {id_: JobName(workflows[self._entries[id_][0]], job) for id_, job in jobs.items()}

    def step_names(self, ids: Iterable[int]) -> dict[int, StepName]:
        steps = self.texts(ids)
        jobs = self.job_names(self._entries[id_][0] for id_ in steps)
        return {id_: StepName(*jobs[self._entries[id_][0]], step) for id_, step in steps.items()}

    def step_ids(self, step: str) -> list[int]:
        """The ids that a step's name has in the window's jobs."""
        jobs = self.executions.groups("job").keys
        if self.naming is Naming.JOB:
            return names.find(self.repository, step, jobs)
        found = names.find(self.repository, step, (each for job in jobs for each in self.series_of(job).jobs))
        return list(set(self.catalog.mapped(np.array(found, int)).tolist()))

    def _derived(self, filters: Filters, naming: Naming) -> "Window":
        window = Window(self.repository, filters, naming)
        window._entries, window._ids, window._catalogs = self._entries, self._ids, self._catalogs
        if (window.first_day, window.last_day) == (self.first_day, self.last_day):
            window._stored_blocks = self._stored_blocks
            if (naming is Naming.JOB) == (self.naming is Naming.JOB):
                window._blocks, window._whole = self._blocks, self._whole
        return window

    def _name_of(self, series: Series) -> str:
        return series.name if self.naming is Naming.SERIES else series.newest_name

    @cached_property
    def _stored_blocks(self) -> Pieces:
        return load_blocks(self.repository, self.first_day, self.last_day)

    @cached_property
    def _blocks(self) -> Pieces:
        blocks = self._stored_blocks
        return blocks if self.naming is Naming.JOB else self.catalog.applied_to(blocks)

    @cached_property
    def _wanted(self) -> dict[str, list[int]]:
        """For each filtered column, the ids that pass."""
        texts = {column: getattr(self.filters, column) for column in ("event", "workflow", "pool", "branch")}
        wanted = {column: self.ids_of(text) for column, text in texts.items() if text is not None}
        chosen = []
        if self.filters.job is not None:
            chosen.append(self._job_ids(self.filters.job, whole_series=self.naming is not Naming.JOB))
        if self.filters.series is not None:
            chosen.append(self._job_ids(self.filters.series, whole_series=True))
        if chosen:
            wanted["job"] = list(set.intersection(*chosen))
        return wanted

    def _job_ids(self, name: str, *, whole_series: bool) -> set[int]:
        if self.filters.workflow is not None:
            workflows = set(self.ids_of(self.filters.workflow))
        else:
            tables = map(self._whole_table, ("executions", "unstarted", "restores"))
            workflows = {id_ for each in tables for id_ in each.groups("workflow").keys}
        ids = set(names.find(self.repository, name, workflows))
        return ids.union(*(each.jobs for each in self.catalog.named(name).values())) if whole_series else ids

    def _whole_table(self, name: str) -> Table:
        if name not in self._whole:
            self._whole[name] = Table(name, self._blocks)
        return self._whole[name]

    def _table(self, name: str, skip: str = "") -> Table:
        table = self._whole_table(name)
        if "unsampled" in TABLES[name] and table["unsampled"].any():
            table = table.where(~table["unsampled"])
        for column, ids in self._wanted.items():
            if column in TABLES[name] and column != skip:
                table = table.where(table[column] == ids[0] if len(ids) == 1 else np.isin(table[column], ids))
        if self.filters.gpu is not None and "gpus" in TABLES[name]:
            table = table.where((table["gpus"] > 0) == self.filters.gpu)
        return table


def _days_before(day: date, days: int) -> date:
    return day - timedelta(min(days, (day - date.min).days))
