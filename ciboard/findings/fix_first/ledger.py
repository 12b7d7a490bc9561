"""Divides each execution's GPU-hours among the candidate fixes, so that no hour is counted twice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ciboard.findings.ids import FixKind
from ciboard.metrics.what_if.policies import Policy
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.spans import WEEK, end_of, weeks_since
from ciboard.rollups.window import JobName, Window
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import rows_by_group
from ciboard.text.paths import Parameter, filtered_path
from ingest.base import clock


@dataclass(frozen=True)
class Candidate:
    """A possible fix, before its hours are counted and those of a matrix's legs are merged."""

    kind: FixKind
    # The words before and after the job's name.
    title: tuple[str, str]
    action: str
    evidence: str
    page: str
    job: JobName | None = None
    step: str | None = None
    runner: str | None = None
    since: datetime | None = None
    at_most: bool = False
    # With the kind and the job's matrix, it tells this problem from others, in words that do not change.
    subject: str = ""
    workflow: str | None = None  # where it concerns a whole workflow, and no job
    policy: Policy | None = None
    pool: str | None = None
    wait_hours: float | None = None
    is_promoted: bool = False  # ranked above its hours
    # Called only for the fixes that are shown.
    patch: Callable[[], str | None] | None = None


@dataclass(frozen=True)
class Charge:
    """`rows` are positions among the window's executions, and `hours` has what is charged for each."""

    candidate: Candidate
    rows: Column
    hours: Column
    gpu_hours: float
    gpu_hours_assumed: float
    gpu_hours_per_week: float

    @property
    def executions(self) -> int:
        return len(self.rows)


class Ledger:
    def __init__(self, window: Window) -> None:
        self.window, self.executions = window, window.executions
        self.left = self.executions.gpu_hours().copy()
        self._charged = np.zeros(len(self.left), bool)
        self.end = min(end_of(window), clock.now())
        self.jobs = self.executions.groups("job")
        self.job_ids = {name: id_ for id_, name in window.job_names(self.jobs.keys).items()}

    def is_recent(self, moment: datetime) -> bool:
        """Within the last week. An older problem may have been fixed since."""
        return moment.timestamp() >= self.end - WEEK

    def page(self, route: str, *arguments: int | str, **parameters: Parameter) -> str:
        """With the window's filters, on which the figures there depend."""
        repository, filters = self.window.repository.full_name, vars(self.window.filters)
        return filtered_path(repository, filters, route, *arguments, **parameters)

    def by_job(self, values: Mapping[int, float], default: float = 0) -> Column:
        """For each execution, its job's value."""
        return self.jobs.spread(np.array([values.get(job, default) for job in self.jobs.keys], float))

    def charge(
        self, candidates: Mapping[int, Candidate], keys: Column, where: Column, hours: Column | None = None
    ) -> list[Charge]:
        """Charges each execution in `where` to the candidate whose key it has in `keys`.

        The charge is `hours`, by default all of the execution's, but never more than it has left uncharged.
        """
        rows = np.flatnonzero(where)
        rows = rows[np.isin(keys[rows], list(candidates))]
        paid = self.left[rows] if hours is None else np.minimum(hours[rows], self.left[rows])
        # Skip executions already fully charged. One without a GPU has no hours, and is counted once.
        own = (paid > 0) | ((self.executions["gpus"][rows] == 0) & ~self._charged[rows])
        rows, paid = rows[own], paid[own]
        self.left[rows] -= paid
        self._charged[rows] = True
        owners = Groups(keys[rows])
        assumed = owners.sum(paid, self.executions["gpus_assumed"][rows])
        charges, places = [], rows_by_group(owners, np.ones(len(rows), bool))
        for key, total, unsure, its in zip(owners.keys, owners.sum(paid), assumed, places, strict=True):
            weeks = self._weeks(candidates[key].since)
            charges.append(Charge(candidates[key], rows[its], paid[its], total, unsure, total / weeks))
        return charges

    def _weeks(self, since: datetime | None) -> float:
        return weeks_since(self.window, max(int(self.executions["start"][0]), since.timestamp() if since else 0))
