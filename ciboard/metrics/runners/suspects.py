"""Each persistent runner against the other runners of the same jobs."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ciboard.metrics.failures.causes import in_outage
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import marked
from ciboard.stats.groups import Groups, cross
from ciboard.stats.proportions import excess_p_value, rate_change_point
from ciboard.stats.tallies import commonest, is_repeated
from ingest.base.clock import HOUR, to_datetime

_SUSPECT_BELOW = 0.001
_EXACT_BELOW = 0.01
# Standard errors by which a runner must differ from its peers, allowing for chance in their rate too.
_LEAST_CONTRAST = 2.58
_LEAST_FAILURES = 3
_LEAST_COMPARED = 5
_LEAST_TIMED = 5
_HOSTED_NAME = re.compile(r"GitHub Actions(?: \d+)?|Hosted Agent")


@dataclass(frozen=True)
class Runner:
    """`failures` include timeouts. `p_value` is the chance of so many at the other runners' rate on the same jobs.

    It is null where there is too little data to tell, and for a `hosted` name, which GitHub gives to one fresh
    machine after another. `since` is when a suspect runner's failures rose. `slowness` is 1.2 for a runner whose
    passes usually take a fifth longer than its peers'.
    """

    runner: str
    pool: str
    executions: int
    failures: int
    suspect: bool
    p_value: float | None
    expected_failures: float | None
    main_cause: str | None
    since: datetime | None
    busy_hours: float
    slowness: float | None
    hosted: bool
    last_seen_at: datetime


@dataclass(frozen=True)
class Fleet:
    """Group 0, if there is one, holds the executions of all single-use and unnamed runners."""

    groups: Groups
    names: dict[int, str]
    # For each group: whether it is one machine.
    is_machine: Column


@dataclass(frozen=True)
class _Comparison:
    p_value: float
    expected: float
    excess: float


class _Peers:
    """Executions in cells of one runner and job."""

    def __init__(self, runners: Groups, jobs: Groups) -> None:
        self.cells = Groups(cross(runners, jobs))
        self.runner, self._job = np.divmod(self.cells.key_column.astype(np.intp), max(len(jobs.keys), 1))

    def split(self, where: Column | None = None, values: Column | None = None) -> tuple[Column, Column]:
        """For each cell, the count or sum over its own executions, and that over other runners' of its job."""
        own = np.array(self.cells.sizes(where) if values is None else self.cells.sum(values, where), float)
        return own, np.bincount(self._job, own)[self._job] - own

    def by_runner(self, values: Column) -> Column:
        return np.bincount(self.runner, values)


@once_per_window
def runners(window: Window) -> list[Runner]:
    """Suspects first, then the most failures."""
    return _runners(window, fleet(window).groups.key_column > 0)


@once_per_window
def suspects(window: Window) -> list[Runner]:
    """Much quicker than `runners`, above all in the usual case that there are none."""
    found = [at for at, comparison in _comparisons(window).items() if comparison.p_value < _SUSPECT_BELOW]
    return _runners(window, marked(np.array(found), len(fleet(window).groups.keys))) if found else []


def _runners(window: Window, wanted: Column) -> list[Runner]:
    """`wanted` is a mask over the fleet."""
    table, fleet_ = window.executions, fleet(window)
    groups, failed, comparisons = fleet_.groups, table.failed(), _comparisons(window)
    theirs = groups.spread(wanted)
    pools, causes = commonest(groups, table["pool"], theirs), commonest(groups, table["failure_class"], failed & theirs)
    last = groups.last_row()
    pool_names, last_seen = window.texts(pools), table["start"][last].astype(np.int64) + table["duration"][last].clip(0)
    executions, failures = groups.count(), groups.count(failed)
    busy, slowness, rows = groups.sum(table["duration"].clip(0), theirs), _slowness(window, theirs), []
    for at in np.flatnonzero(wanted).tolist():
        id_, is_machine = groups.keys[at], fleet_.is_machine[at]
        comparison = comparisons.get(at)
        suspect = comparison is not None and comparison.p_value < _SUSPECT_BELOW
        rows.append(
            Runner(
                runner=fleet_.names[id_],
                pool=pool_names[pools[at]],
                executions=executions[at],
                failures=failures[at],
                suspect=suspect,
                p_value=comparison.p_value if comparison else None,
                expected_failures=round(comparison.expected, 2) if comparison else None,
                main_cause=CLASS_NAMES[causes[at]],
                since=_onset(table, failed, np.flatnonzero(groups.narrow == at)) if suspect else None,
                busy_hours=round(busy[at] / HOUR, 4),
                slowness=slowness[at] if is_machine else None,
                hosted=not is_machine,
                last_seen_at=to_datetime(int(last_seen[at])),
            )
        )
    return sorted(rows, key=lambda row: (not row.suspect, row.hosted, -row.failures, row.runner))


def excess_failure_hours(window: Window) -> Column:
    """For each of the window's executions, its part of the GPU-hours that suspect runners lost beyond the expected."""
    table, groups, failed = window.executions, fleet(window).groups, window.executions.failed()
    shares, failures = np.zeros(len(groups.keys)), groups.count(failed)
    for at, comparison in _comparisons(window).items():
        if comparison.p_value < _SUSPECT_BELOW:
            shares[at] = comparison.excess / failures[at]
    hours: Column = table.gpu_hours() * failed * groups.spread(shares)
    return hours


@once_per_window
def fleet(window: Window) -> Fleet:
    """The window's executions by persistent runner."""
    ids = window.executions.once("runner")
    groups = Groups(ids * is_repeated(ids))
    names = window.texts(groups.keys)
    is_machine = [id_ > 0 and not _HOSTED_NAME.fullmatch(names[id_]) for id_ in groups.keys]
    return Fleet(groups, names, np.array(is_machine, bool))


@once_per_window
def _peers(window: Window) -> _Peers:
    return _Peers(fleet(window).groups, window.executions.groups("job"))


@once_per_window
def _comparisons(window: Window) -> dict[int, _Comparison]:
    """By position in the fleet, for the machines that can be compared."""
    peers = _peers(window)
    tries, peer_tries = peers.split()
    failures, peer_failures = peers.split(window.executions.failed())
    tries, failures = tries * (peer_tries > 0), failures * (peer_tries > 0)
    # Smooth each job's rate with one extra execution at the peers' overall rate, so that it is never 0 or 1.
    overall = (peers.by_runner(peer_failures) + 0.5) / (peers.by_runner(peer_tries) + 1)
    rates = (peer_failures + overall[peers.runner]) / (peer_tries + 1)
    # Peers that never failed show only that their rate is below about one in as many executions.
    rates = np.maximum(rates, 1 / (peers.by_runner(peer_tries) + 2)[peers.runner])

    stands_out = _stands_out(window)
    compared, observed, expected = (peers.by_runner(each).tolist() for each in (tries, failures, tries * rates))
    comparisons = {}
    for at in np.flatnonzero(fleet(window).is_machine & (peers.by_runner(peer_tries) >= _LEAST_COMPARED)).tolist():
        count, trials = int(observed[at]), int(compared[at])
        # One mean rate never understates the tail, and is far quicker than a rate for each job.
        p_value = excess_p_value(count, [trials], [expected[at] / trials]) if count else 1.0
        if p_value < _EXACT_BELOW:
            cells = slice(*np.searchsorted(peers.runner, [at, at + 1]))
            p_value = excess_p_value(count, tries[cells].astype(int).tolist(), rates[cells].tolist())
        if p_value >= _SUSPECT_BELOW or stands_out[at]:
            comparisons[at] = _Comparison(p_value, expected[at], count - expected[at])
    return comparisons


def _stands_out(window: Window) -> Column:
    """By runner, Mantel and Haenszel's test over its jobs.

    Outages are left out: a runner that fails fast in one is free to fail the next job too.
    """
    peers, counted = _peers(window), ~in_outage(window)
    tries, peer_tries = peers.split(counted)
    failures, peer_failures = peers.split(window.executions.failed() & counted)
    total = np.maximum(tries + peer_tries, 1)
    joint = (failures + peer_failures) / total
    surplus = peers.by_runner(failures - tries * joint)
    variance = peers.by_runner(tries * peer_tries * joint * (1 - joint) / np.maximum(total - 1, 1))
    enough = peers.by_runner(failures * (peer_tries > 0)) >= _LEAST_FAILURES
    stands_out: Column = enough & (surplus > _LEAST_CONTRAST * np.sqrt(variance))
    return stands_out


def _slowness(window: Window, where: Column) -> list[float | None]:
    table, groups, peers = window.executions, fleet(window).groups, _peers(window)
    passed = (table["outcome"] == Outcome.SUCCESS) & (table["duration"] > 0)
    seconds = np.where(passed, table["duration"], 1)
    passes, logs = peers.split(passed)[1], peers.split(values=np.log(seconds))[1]
    timed = where & passed & peers.cells.spread(passes > 0)
    typical = np.exp(logs / np.maximum(passes, 1))[peers.cells.narrow[timed]]
    thousandths = np.zeros(len(table), np.int64)
    thousandths[timed] = np.rint(1000 * seconds[timed].astype(float) / typical)
    [medians] = groups.percentiles(thousandths, [0.5], timed)
    return [
        round(median / 1000, 3) if median is not None and count >= _LEAST_TIMED else None
        for median, count in zip(medians, groups.count(timed), strict=True)
    ]


def _onset(table: Table, failed: Column, rows: Column) -> datetime:
    """Where no rise stands out, its first failure in the window."""
    flags = failed[rows]
    return to_datetime(int(table["start"][rows[rate_change_point(flags) or flags.argmax()]]))
