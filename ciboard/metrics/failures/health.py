"""Which jobs are red on the default branch, and since which commit."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from ciboard.metrics.executions.commits import commits_of
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome
from ciboard.rollups.coverage import unread_on_default_branch
from ciboard.rollups.spans import at_least, end_of
from ciboard.rollups.table import Row, Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, pair
from ciboard.stats.tallies import most_by
from ingest.base.clock import to_datetime

# Days before the window in which a streak's start is sought, in two goes since most are short.
_LOOKS_BACK = (7, 35)
_OUTCOMES = [outcome.word for outcome in Outcome]


@dataclass(frozen=True)
class RedJob:
    """`streak` counts red runs in a row; `step`, `failure_class` and `execution_id` are the newest one's.

    Where no green run was found, or a run just before the streak is still unread, `open_ended` is true and the streak
    may have begun before `first_bad_commit`.
    `since` is when its first red run was created, and `last_red_at` when it last ran to a result.
    A `mirror` is a summary job that failed only because another had.
    """

    workflow: str
    job: str
    step: str | None
    streak: int
    last_good_commit: str | None
    first_bad_commit: str
    open_ended: bool
    since: datetime
    last_red_at: datetime
    failure_class: str | None
    signature: str | None
    execution_id: int
    compare_url: str | None
    mirror: bool


@dataclass(frozen=True)
class GridCommit:
    """`at` is when its first run in the window was created. `title` is the first line of its message."""

    commit: str
    title: str | None
    at: datetime
    finished: bool


@dataclass(frozen=True)
class GridCell:
    """An execution's outcome, or `flake` where it failed and then passed on this commit."""

    outcome: str
    execution_id: int


@dataclass(frozen=True)
class GridRow:
    """One cell for each commit; null where the job did not run."""

    workflow: str
    job: str
    cells: list[GridCell | None]


@dataclass(frozen=True)
class CommitGrid:
    """Commits newest first; jobs with the most red cells first."""

    commits: list[GridCommit]
    jobs: list[GridRow]


class _Streak(NamedTuple):
    length: int
    newest: Row
    first: Row
    good: Row | None
    open_ended: bool


def health(window: Window) -> list[RedJob]:
    """As of the window's end, the newest break first. Then come jobs with no green run to date a break, and mirrors."""
    streaks = {job: streak for job, streak in _streaks(window).items() if not window.is_retired(job)}
    for days in _LOOKS_BACK:
        if unbounded := [job for job, streak in streaks.items() if streak.good is None]:
            bounded = {job: streak for job, streak in streaks.items() if streak.good}
            streaks = bounded | _streaks(at_least(window, window.filters.days + days), unbounded)
    names = window.job_names(streaks)
    rows = [row for streak in streaks.values() for row in (streak.newest, streak.first, streak.good) if row]
    texts = window.texts(row[column] for row in rows for column in ("commit", "failed_step", "signature"))
    jobs = [_red_job(names[job], streak, texts, window.repository.html_url) for job, streak in streaks.items()]
    return sorted(jobs, key=lambda row: (row.mirror, row.open_ended, -row.since.timestamp(), row.workflow, row.job))


def unread_within_reach(window: Window) -> list[tuple[int, int]]:
    """The unread runs that could cut one of its streaks short."""
    return unread_on_default_branch(at_least(window, window.filters.days + _LOOKS_BACK[-1]))


def deciding_executions(window: Window) -> Table:
    """Those that make a job red or green in a run of the default branch, as of the window's end."""
    table = window.executions
    decides = table["red"] | (table["outcome"] == Outcome.SUCCESS)
    return table.where(table["on_default_branch"] & decides & _latest(window, table))


def run_by_run(table: Table) -> Column:
    """The position of one execution for each job and run, a red one if there is any; by job, then run's creation."""
    order = np.lexsort((table["red"], table["run_id"], pair(table["job"], table["run_created"])))
    jobs, runs = table["job"][order], table["run_id"][order]
    is_last = np.ones(len(order), bool)
    is_last[:-1] = (jobs[1:] != jobs[:-1]) | (runs[1:] != runs[:-1])
    return order[is_last]


def commit_grid(window: Window, most_commits: int = 40) -> CommitGrid:
    runs = window.runs.where(window.runs["on_default_branch"])
    by_commit = runs.groups("commit")
    created = np.full(len(by_commit.keys), 2**32)
    np.minimum.at(created, by_commit.of_row, runs["run_created"].astype(np.int64))
    newest = np.argsort(-created, kind="stable")[:most_commits].tolist()
    ids, unfinished = [by_commit.keys[at] for at in newest], by_commit.count(~runs["finished"])
    hashes = window.texts(ids)
    known = commits_of(window)
    known.load(hashes.values())
    commits = [
        GridCommit(hashes[id_], known[hashes[id_]].title, to_datetime(int(created[at])), not unfinished[at])
        for at, id_ in zip(newest, ids, strict=True)
    ]
    return CommitGrid(commits, _grid_rows(window, ids))


def _latest(window: Window, table: Table) -> Column:
    latest: Column = table["latest"] | (table.once("retried_at") >= end_of(window))
    return latest


def _streaks(window: Window, only: list[int] | None = None) -> dict[int, _Streak]:
    table = deciding_executions(window)
    if only is None:
        # Only a job whose newest run has a red execution is worth sorting.
        jobs = table.groups("job")
        red, green = (
            most_by(jobs.narrow, len(jobs.keys), table["run_created"], mask) for mask in (table["red"], ~table["red"])
        )
        table = table.where(jobs.spread(red >= green))
    else:
        table = table.where(np.isin(table["job"], only))
    order = run_by_run(table)
    jobs = Groups(table["job"][order])
    last, good = jobs.last_row(), jobs.last_row(~table["red"][order])
    first = np.maximum(good + 1, jobs.first_row())
    last, good, first = (positions[last != good] for positions in (last, good, first))
    open_ended, created = good < 0, table["run_created"][order]
    holes = unread_on_default_branch(window) if len(last) else []
    for at, workflow in enumerate(table["workflow"][order[last]].tolist()):
        after, before = created[good[at]] if good[at] >= 0 else 0, created[last[at]]
        # An unread run may be green or red, so only the reds after it are known to be in a row.
        if hole := max((moment for of, moment in holes if of == workflow and after < moment < before), default=0):
            first[at] += np.searchsorted(created[first[at] : last[at]], hole)
            open_ended[at] = True
    rows = zip(*(table.rows(order[positions]) for positions in (last, first, good)), strict=True)
    return {
        newest_row["job"]: _Streak(length, newest_row, first_row, good_row if was_green else None, is_open)
        for length, was_green, is_open, (newest_row, first_row, good_row) in zip(
            (last - first + 1).tolist(), (good >= 0).tolist(), open_ended.tolist(), rows, strict=True
        )
    }


def _red_job(name: tuple[str, str], streak: _Streak, texts: dict[int, str], site: str) -> RedJob:
    good, bad = texts[streak.good["commit"]] if streak.good else None, texts[streak.first["commit"]]
    return RedJob(
        *name,
        step=texts[streak.newest["failed_step"]] or None,
        streak=streak.length,
        last_good_commit=good,
        first_bad_commit=bad,
        open_ended=streak.open_ended,
        since=to_datetime(streak.first["run_created"]),
        last_red_at=to_datetime(streak.newest["start"]),
        failure_class=CLASS_NAMES[streak.newest["failure_class"]],
        signature=texts[streak.newest["signature"]] or None,
        execution_id=streak.newest["id"],
        compare_url=f"{site}/compare/{quote(good)}...{quote(bad)}" if site and good and good != bad else None,
        mirror=streak.newest["mirror"],
    )


def _grid_rows(window: Window, commits: list[int]) -> list[GridRow]:
    table = window.executions
    table = table.where(table["on_default_branch"] & np.isin(table["commit"], commits))
    passed = table["outcome"] == Outcome.SUCCESS
    cells = Groups(pair(table["job"], table["commit"]))
    order = np.lexsort((table["red"], table["run_created"], table["red"] | passed, _latest(window, table)))
    shown = np.zeros(len(cells.keys), np.intp)
    np.maximum.at(shown, cells.of_row[order], np.arange(len(order)))
    shown, flake = order[shown], cells.last_row(table["flake"])
    is_flake = (flake >= 0) & passed[shown]
    shown = np.where(is_flake, flake, shown)
    is_red = table["red"][shown] & ~is_flake
    outcomes = np.where(is_red & (table["outcome"][shown] != Outcome.TIMEOUT), Outcome.FAILURE, table["outcome"][shown])

    jobs = Groups(table["job"][shown])
    names, places = window.job_names(jobs.keys), {commit: at for at, commit in enumerate(commits)}
    rows = [GridRow(*names[job], [None] * len(commits)) for job in jobs.keys]
    columns = jobs.of_row, table["commit"][shown], table["id"][shown], outcomes, is_flake
    for row, commit, id_, outcome, flaked in zip(*(column.tolist() for column in columns), strict=True):
        rows[row].cells[places[commit]] = GridCell("flake" if flaked else _OUTCOMES[outcome], id_)
    ranked = sorted(zip(jobs.count(is_red), rows, strict=True), key=lambda e: (-e[0], e[1].workflow, e[1].job))
    return [row for _, row in ranked]
