"""The jobs that are failing for everybody right now."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ciboard.metrics.failures.widespread import LEAST_OTHER_CHANGES, Results, ended_at
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.table import Table
from ciboard.rollups.window import Naming, Window
from ciboard.stats.tallies import most_by
from ingest.base import clock
from ingest.base.clock import DAY, HOUR, to_datetime

# A failure of a day ago looks a day further back, at jobs that may have begun the day before.
_DAYS_BACK = 3
# In a busy project a linter fails on four changes in a row by chance, and passes again within minutes.
_LEAST_SECONDS = HOUR


@dataclass(frozen=True)
class Outage:
    """A series whose failure of the last day was widespread, and that has been failing for an hour or more.

    `execution_id` is the newest such failure. `changes` counts its own and the others that failed like it.
    """

    workflow: str
    job: str
    step: str
    changes: int
    execution_id: int
    last_failed_at: datetime


def outages(window: Window) -> list[Outage]:
    """Of the present, whatever the period. A pass on any branch or pool ends one, so only filters on jobs count."""
    today, now = clock.today(), clock.now()
    recent = window.changed(since=today - timedelta(_DAYS_BACK), until=today).named_by(Naming.SERIES)
    shown, table = recent.changed(branch=None, event=None).executions, recent.unfiltered().executions
    jobs, failures = np.unique(shown["job"][shown["red"] & ~shown["mirror"]], return_counts=True)
    found = []
    for job in np.intersect1d(jobs[failures > LEAST_OTHER_CHANGES], _failing_for_long(table, now)).tolist():
        results = Results(table.where(table["job"] == job))
        if not recent.is_retired(job) and (outage := _outage(recent, results, now)):
            found.append(outage)
    return sorted(found, key=lambda each: (-each.changes, each.workflow, each.job))


def _failing_for_long(table: Table, now: int) -> Column:
    """The jobs with a red execution that ended after their last pass, and not just now."""
    jobs, ends = table.groups("job"), table.ends()
    last_pass = most_by(jobs.narrow, len(jobs.keys), ends, (table["outcome"] == Outcome.SUCCESS) & (ends <= now))
    standing = table["red"] & (ends > jobs.spread(last_pass)) & (ends <= now - _LEAST_SECONDS)
    failing: Column = jobs.key_column[jobs.sizes(standing) > 0]
    return failing


def _outage(window: Window, results: Results, now: int) -> Outage | None:
    table, ends = results.table, results.ends
    standing = np.flatnonzero(table["red"] & ~table["mirror"] & (ends > max(results.last_pass(now), now - DAY)))
    for row in table.rows(standing[np.argsort(-ends[standing], kind="stable")]):
        if (others := len(results.elsewhere(row))) >= LEAST_OTHER_CHANGES:
            name, step = window.job_names([row["job"]])[row["job"]], window.texts([row["failed_step"]])
            return Outage(*name, step[row["failed_step"]], others + 1, row["id"], to_datetime(ended_at(row)))
    return None
