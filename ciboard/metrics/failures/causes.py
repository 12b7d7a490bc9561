"""Failures grouped by what their logs say, so that an outage reads as one event."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import at_least
from ciboard.rollups.table import Table
from ciboard.rollups.window import JobName, Window
from ciboard.stats.groups import Groups, pair, unpair
from ciboard.stats.tallies import distinct
from ingest.base.clock import DAY, to_date, to_datetime
from ingest.logs import LogFindings, reclassify
from ingest.models import Job
from ingest.store import bulk
from ingest.store.active_rules import rules_for

# Failures that are seldom the fault of the code under test.
INFRASTRUCTURE_CLASSES = ("runner_lost", "gpu_hardware", "network", "docker", "disk_full")

# Enough days to tell a burst from the usual.
USUAL_DAYS = 28

_MOST_SAMPLES = 200
_BURST_FAILURES = 5
_BURST_JOBS = 3
_BURST_DENSITY = 3


@dataclass(frozen=True)
class JobFailures:
    workflow: str
    job: str
    failures: int


@dataclass(frozen=True)
class Burst:
    """The 24 hours or less in which most of a cause's failures ended, as far as they lie in the period."""

    began_at: datetime
    ended_at: datetime
    failures: int
    jobs: int
    by_job: list[JobFailures]


@dataclass(frozen=True)
class Cause:
    """Failures and timeouts with one signature. Those whose log was not read share a row with no class, and those
    whose log has no error message one with no signature: neither is a cause, so they come last.

    `branches` leaves out forks'. `execution_id` is the newest, and `sample_line` comes from its log, for the 200
    most common causes. Of `reruns`, `reruns_passed` passed. `by_job` names the `jobs`, most failures first.
    """

    failure_class: str | None
    signature: str | None
    failures: int
    first_seen_at: datetime
    last_seen_at: datetime
    jobs: int
    by_job: list[JobFailures]
    branches: int
    commits: int
    runners: int
    gpu_hours: float
    gpu_hours_assumed: float
    reruns: int
    reruns_passed: int
    sample_line: str | None
    execution_id: int
    burst: Burst | None


@dataclass(frozen=True)
class DayFailures:
    """`failure_class` is null for failures whose log was not read."""

    day: date
    failure_class: str | None
    failures: int
    gpu_hours: float


@once_per_window
def failure_causes(window: Window) -> list[Cause]:
    """Most failures first."""
    table = _failures(window)
    causes = _causes(table)
    keys, counts, texts = list(map(unpair, causes.keys)), causes.count(), window.texts(table["signature"].tolist())
    ranked = sorted(range(len(keys)), key=lambda at: (not keys[at][1], -counts[at], keys[at][0], texts[keys[at][1]]))
    ends = table.ends()
    order = np.lexsort((ends, causes.of_row))
    bounds = np.cumsum([0, *counts])
    first, last = ends[order[bounds[:-1]]].tolist(), ends[order[bounds[1:] - 1]].tolist()
    ids = table["id"][order[bounds[1:] - 1]].tolist()
    jobs, branches, commits, runners = (distinct(causes, table[name]) for name in ("job", "branch", "commit", "runner"))
    hours, reruns = causes.sum(table.gpu_hours()), causes.count(table["retried_at"] > 0)
    assumed = causes.sum(table.gpu_hours() * table["gpus_assumed"])
    passed, bursts = causes.count(table["retry_passed"]), _bursts_in(window, table, causes)
    names, job_ids = window.job_names(np.unique(table["job"]).tolist()), table["job"][order]
    lines = _sample_lines(window, [ids[at] for at in ranked[:_MOST_SAMPLES]])
    return [
        Cause(
            failure_class=CLASS_NAMES[keys[at][0]],
            signature=texts[keys[at][1]] or None,
            failures=counts[at],
            first_seen_at=to_datetime(first[at]),
            last_seen_at=to_datetime(last[at]),
            jobs=jobs[at],
            by_job=_by_job(job_ids[bounds[at] : bounds[at + 1]], names),
            branches=branches[at],
            commits=commits[at],
            runners=runners[at],
            gpu_hours=round(hours[at], 4),
            gpu_hours_assumed=round(assumed[at], 4),
            reruns=reruns[at],
            reruns_passed=passed[at],
            sample_line=lines.get((ids[at], texts[keys[at][1]])),
            execution_id=ids[at],
            burst=_burst(table, ends, bursts[at], names) if at in bursts else None,
        )
        for at in ranked
    ]


def daily_failure_classes(window: Window) -> list[DayFailures]:
    table = _failures(window)
    cells = Groups(pair(table["start"] // DAY, table["failure_class"]))
    return [
        DayFailures(to_date(day), CLASS_NAMES[code], count, round(hours, 4))
        for (day, code), count, hours in zip(
            map(unpair, cells.keys), cells.count(), cells.sum(table.gpu_hours()), strict=True
        )
    ]


@once_per_window
def in_outage(window: Window) -> Column:
    """For each of the window's executions, whether it failed in a burst of which no one runner had most."""
    longer = at_least(window, USUAL_DAYS)
    table, ids = _failures(longer), []
    for rows in _bursts(longer, table, _causes(table)).values():
        if 2 * max(Groups(table["runner"][rows]).count()) <= len(rows):
            ids += table["id"][rows].tolist()
    return np.isin(window.executions["id"], ids) if ids else np.zeros(len(window.executions), bool)


def _causes(failures: Table) -> Groups:
    return Groups(pair(failures["failure_class"], failures["signature"]))


@once_per_window
def _failures(window: Window) -> Table:
    table = window.executions
    return table.where(table.failed() & ~table["mirror"])


def _sample_lines(window: Window, ids: list[int]) -> dict[tuple[int, str], str]:
    """By execution and signature, since a timeout's or a lost runner's signature does not come from its log."""
    rules = rules_for(window.repository).log_rules
    jobs = Job.objects.filter(repository=window.repository, github_id__in=bulk.among(ids), log__isnull=False)
    return {
        (id_, failure.signature): failure.line
        for id_, log in jobs.values_list("github_id", "log")
        if (failure := reclassify(LogFindings.from_json(log or {}), rules).failure) and failure.line
    }


def _bursts_in(window: Window, table: Table, causes: Groups) -> dict[int, Column]:
    """As `_bursts`. In a few days alone an outage does not stand out, so those of a longer period count too."""
    bursts, longer = _bursts(window, table, causes), at_least(window, USUAL_DAYS)
    if longer is window or max(causes.count(), default=0) < 2:
        return bursts
    all_failures, ends = _failures(longer), table.ends()
    for rows in _bursts(longer, all_failures, _causes(all_failures)).values():
        here = np.flatnonzero(np.isin(table["id"], all_failures["id"][rows]))
        if len(here) > 1:
            bursts.setdefault(int(causes.of_row[here[0]]), here[np.argsort(ends[here], kind="stable")])
    return bursts


def _bursts(window: Window, table: Table, causes: Groups) -> dict[int, Column]:
    """By cause, the positions of the failures in its burst, in order of end."""
    keys = pair(causes.of_row, table.ends())
    order = np.argsort(keys, kind="stable")
    keys, cause, ends, positions = keys[order], causes.of_row[order], table.ends()[order], np.arange(len(order))
    within_a_day = np.searchsorted(keys, keys + DAY) - positions
    best = np.zeros(len(causes.keys), np.int64)
    np.maximum.at(best, cause, pair(within_a_day, positions))
    sizes, first, totals = best >> 32, best & 0xFFFFFFFF, np.bincount(cause)
    starts = window.executions["start"]
    # A busy day has more of every failure, so the measure is that day's share of all executions.
    began, day_later = table["start"][order[first]], np.minimum(ends[first] + DAY, 2**32 - 1).astype(starts.dtype)
    activity = (np.searchsorted(starts, day_later) - np.searchsorted(starts, began)) / max(len(starts), 1)
    dense = (sizes >= _BURST_FAILURES) & (sizes >= totals * np.maximum(0.5, _BURST_DENSITY * activity))
    bursts = {}
    for at in np.flatnonzero(dense & (table["signature"][order[first]] > 0)).tolist():
        span = slice(first[at], first[at] + sizes[at])
        jobs, commits, branches = (len(set(table[name][order[span]].tolist())) for name in ("job", "commit", "branch"))
        # One broken branch fails many jobs at once too, and is no outage.
        spread = branches > 1 or CLASS_NAMES[unpair(causes.keys[at])[0]] in INFRASTRUCTURE_CLASSES
        if jobs >= _BURST_JOBS and commits > 1 and spread:
            bursts[at] = order[span]
    return bursts


def _burst(table: Table, ends: Column, rows: Column, names: dict[int, JobName]) -> Burst:
    began, ended = ends[rows[[0, -1]]].tolist()
    by_job = _by_job(table["job"][rows], names)
    return Burst(to_datetime(began), to_datetime(ended), len(rows), len(by_job), by_job)


def _by_job(jobs: Column, names: dict[int, JobName]) -> list[JobFailures]:
    rows = [JobFailures(*names[job], count) for job, count in Counter(jobs.tolist()).items()]
    return sorted(rows, key=lambda row: (-row.failures, row.job, row.workflow))
