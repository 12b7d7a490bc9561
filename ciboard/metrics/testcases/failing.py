"""The tests that logs name as failed, each across its jobs. Logs do not name passes, so there are no rates."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import numpy as np

from ciboard.metrics.failures.causes import INFRASTRUCTURE_CLASSES
from ciboard.metrics.failures.health import health
from ciboard.metrics.testcases.owners import Owners, owners_of
from ciboard.metrics.usage.prices import Price, mean_price
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import WEEK, at_least, end_of
from ciboard.rollups.table import Table
from ciboard.rollups.window import DEFAULT_DAYS, Naming, Window
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import distinct, rows_by_group
from ingest.base import clock
from ingest.base.clock import to_date, to_datetime
from ingest.store.active_rules import rules_for

Status = Literal["failing", "flaky", "failed", "quiet"]

DAYS_SEEN = 90


@dataclass(frozen=True)
class FailedTest:
    """`failures` are the executions whose log names it; in `flakes` of them its step later passed on the same code.

    `infrastructure_failures` had a cause such as a broken GPU, and make no test flaky. Each execution's hours are
    shared equally by the tests that it names. `first_seen_at` looks back 90 days, or over a longer window.

    It is `failing` if a job that is red on the default branch names it, `quiet` if no log has for the last 7 days,
    and otherwise `flaky` or only `failed`. `owners` is null until CODEOWNERS has been read.
    """

    test: str
    status: Status
    failures: int
    flakes: int
    infrastructure_failures: int
    jobs: int
    commits: int
    gpu_hours_lost: float
    gpu_hours_assumed: float
    price: Price | None
    first_seen_at: datetime
    last_failed_at: datetime
    execution_id: int
    owners: Owners | None


@dataclass(frozen=True)
class FailuresInJob:
    workflow: str
    job: str
    failures: int
    flakes: int


@dataclass(frozen=True)
class FailuresOnDay:
    day: date
    flakes: int
    other_failures: int


@dataclass(frozen=True)
class FailedTestDetail(FailedTest):
    """As in the list of tests, with its jobs and days."""

    by_job: list[FailuresInJob]
    by_day: list[FailuresOnDay]


@dataclass(frozen=True)
class Mentions:
    """Each time that a log names a test, oldest first: the test, and its execution's position in `red`."""

    red: Table
    test: Column
    row: Column

    def __getitem__(self, column: str) -> Column:
        return self.red[column].take(self.row)

    @property
    def is_infrastructure(self) -> Column:
        return np.isin(self["failure_class"], [CLASS_NAMES.index(name) for name in INFRASTRUCTURE_CLASSES])

    @property
    def is_own_flake(self) -> Column:
        """A timeout that passed on a re-run is a hang or a tight limit."""
        own: Column = self["flake"] & ~self.is_infrastructure & (self["outcome"] != Outcome.TIMEOUT)
        return own


@once_per_window
def mentions(window: Window) -> Mentions:
    named = window.failed_tests
    red = window.executions.where(window.executions["red"])
    named = named.where(np.isin(named["id"], red["id"]))
    by_id = np.argsort(red["id"])
    rows = by_id[np.searchsorted(red["id"], named["id"], sorter=by_id)]
    order = np.argsort(rows, kind="stable")
    return Mentions(red, named["test"][order], rows[order])


def failed_tests(window: Window) -> list[FailedTest]:
    """Most GPU-hours lost first."""
    rows = _failed_tests(window.named_by(Naming.SERIES), None)
    return sorted(rows, key=lambda row: (-row.gpu_hours_lost, -row.failures, row.test))


def failed_test(window: Window, test: str) -> FailedTestDetail | None:
    series, ids = window.named_by(Naming.SERIES), window.ids_of(test)
    if not (rows := _failed_tests(series, ids)):
        return None
    named = mentions(series)
    table = named.red.where(np.isin(named.red["id"], named["id"][np.isin(named.test, ids)]))
    jobs, days, flake = table.groups("job"), table.days(), table["flake"]
    job_names = (series if window.naming is Naming.SERIES else window.named_by(Naming.NEWEST)).job_names(jobs.keys)
    by_job = [
        FailuresInJob(*job_names[job], failures, flakes)
        for job, failures, flakes in zip(jobs.keys, jobs.count(), jobs.count(flake), strict=True)
    ]
    return FailedTestDetail(
        **vars(rows[0]),
        by_job=sorted(by_job, key=lambda row: (-row.failures, row.workflow, row.job)),
        by_day=list(map(FailuresOnDay, map(to_date, days.keys), days.count(flake), days.count(~flake))),
    )


def _failed_tests(window: Window, only: list[int] | None) -> list[FailedTest]:
    named = mentions(window)
    wanted = np.ones(len(named.test), bool) if only is None else np.isin(named.test, only)
    if not wanted.any():
        return []
    tests = Groups(named.test)
    hours = (named.red.gpu_hours() / np.maximum(np.bincount(named.row, minlength=len(named.red)), 1))[named.row]
    flake, faults, gpus, prices = named["flake"], named.is_infrastructure, named["gpus"], named["price"]
    starts, ids, assumed = named["start"], named["id"], tests.sum(hours, named["gpus_assumed"])
    jobs, commits = distinct(tests, named["job"]), distinct(tests, named["commit"])
    texts = window.texts(np.unique(named.test[wanted]).tolist())
    owners, currency = owners_of(window.repository, texts.values()), rules_for(window.repository).currency
    first_seen, flaky = _history(window)
    failing = set(named.test[np.isin(ids, [job.execution_id for job in health(window)]) & ~flake].tolist())
    quiet_since = min(end_of(window), clock.now()) - WEEK

    def status(test: int, last: int) -> Status:
        if test in failing:
            return "failing"
        return "quiet" if last < quiet_since else "flaky" if test in flaky else "failed"

    return [
        FailedTest(
            test=texts[test],
            status=status(test, int(starts[rows[-1]])),
            failures=len(rows),
            flakes=int(flake[rows].sum()),
            infrastructure_failures=int(faults[rows].sum()),
            jobs=jobs[at],
            commits=commits[at],
            gpu_hours_lost=round(float(hours[rows].sum()), 4),
            gpu_hours_assumed=round(assumed[at], 4),
            price=mean_price(hours[rows], gpus[rows], prices[rows], currency),
            first_seen_at=to_datetime(first_seen[test]),
            last_failed_at=to_datetime(int(starts[rows[-1]])),
            execution_id=int(ids[rows[-1]]),
            owners=owners[texts[test]],
        )
        for at, (test, rows) in enumerate(zip(tests.keys, rows_by_group(tests, wanted), strict=True))
        if len(rows)
    ]


def _history(window: Window) -> tuple[dict[int, int], set[int]]:
    """When each test was first named, and which flaked within a month. Neither depends on the filters."""
    everything = at_least(window.unfiltered(), DAYS_SEEN).failed_tests
    tests = everything.groups("test")
    first = np.full(len(tests.keys), 2**32)
    np.minimum.at(first, tests.of_row, everything["start"])
    lately = mentions(at_least(window.unfiltered(), DEFAULT_DAYS))
    return dict(zip(tests.keys, first.tolist(), strict=True)), set(lately.test[lately.is_own_flake].tolist())
