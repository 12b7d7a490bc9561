"""Lasting slowdowns and speed-ups of jobs, with the step that explains each and the first commit that shows it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from ciboard.metrics.durations.shards import Passes, with_all_shards
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import weeks_since, with_margins
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.changepoints import MIN_POINTS, MIN_SECONDS, MIN_SHARE, may_shift
from ciboard.stats.grouped_rows import GroupedRows
from ciboard.stats.groups import Groups, cross, pair, unpair
from ciboard.stats.like_for_like import UNSURE, FairShift, fair_shifts
from ingest.base import clock
from ingest.base.clock import DAY

# Steps are compared over this many successes on each side.
_STEP_SAMPLE = 30
# Once the share of cache misses has moved this far, an unread log may well hide one.
_MISS_SHARE_MOVE = 0.25


@dataclass(frozen=True)
class Regression:
    """A lasting change in a job's median successful duration; `step` is the one that changed most.

    `commit` is the first on the default branch to show it and `previous_commit` the last not to. Both are null for a
    job that does not run there. For a speed-up, `change_share` and `extra_gpu_hours_per_week` are negative.

    Where `shards` is over 1, the medians are of the sum of that many, and `job` is the one that changed most.
    """

    workflow: str
    job: str
    step: str | None
    day: date
    started_at: datetime
    commit: str | None
    previous_commit: str | None
    compare_url: str | None
    before_seconds: float
    after_seconds: float
    change_share: float | None
    step_before_seconds: float | None
    step_after_seconds: float | None
    successes_before: int
    successes_after: int
    gpu: bool
    extra_gpu_hours_per_week: float
    shards: int = 1


@dataclass(frozen=True)
class _Change:
    job: int
    shards: tuple[int, ...]  # the jobs whose sum changed; only `job`, unless it is a shard
    rows: Column  # the successes in order, as positions in the table that was searched
    shift: FairShift
    since: int
    # GitHub's ids of some of `job`'s successes on each side, whose steps are compared.
    samples: tuple[Column, Column]

    @property
    def seconds(self) -> float:
        return self.shift.after - self.shift.before


def regressions(window: Window) -> list[Regression]:
    """Those that began in the window, costliest first."""
    return _describe(window, [change for change in _search(window).changes if change.seconds > 0])


def speedups(window: Window) -> list[Regression]:
    """Those that began in the window, greatest saving first."""
    return _describe(window, [change for change in _search(window).changes if change.seconds < 0])


def hours_added_by_slowdowns(window: Window) -> tuple[Column, Column]:
    """For each execution, the GPU-hours that `regressions` added to it, and the job that they are listed under.

    Only successes are counted.
    """
    executions = window.executions
    seconds, listed_under = np.zeros(len(executions)), executions["job"].copy()
    slowdowns = [change for change in _search(window).changes if change.seconds > 0]
    for change, rows in zip(slowdowns, _successes_since(executions, slowdowns), strict=True):
        seconds[rows] += change.seconds / len(change.shards)
        listed_under[rows] = change.job
    return np.minimum(seconds, np.maximum(executions["duration"], 0)) * (executions["gpus"] / 3600), listed_under


class _Search(NamedTuple):
    executions: Table  # from some days before the window on
    table: Table  # the successes that were searched
    changes: list[_Change]  # those that began in the window


@once_per_window
def _search(window: Window) -> _Search:
    wide = with_all_shards(with_margins(window))
    passes = Passes(wide)
    table = _comparable(passes.table)
    jobs, pools = table.groups("job"), table.groups("pool")
    durations, start = table["duration"], table["start"]
    # A re-run repeats old code, so it takes its run's place in the order.
    in_order = np.argsort(table["run_created"], kind="stable")
    kinds = 2 * pools.narrow.astype(np.int32) + table["cache_missed"]
    alike = Groups(2 * cross(jobs, pools).astype(np.int64) + table["cache_missed"])
    searched: dict[int, list[int]] = defaultdict(list)
    for at in _worth_searching(GroupedRows(alike, in_order), durations):
        job, kind = divmod(alike.keys[at], 2 * len(pools.keys))
        searched[job].append(kind)
    mixed = np.bincount(np.array(alike.keys, int) // max(2 * len(pools.keys), 1), minlength=len(jobs.keys)) > 1
    by_job = GroupedRows(jobs, in_order)
    whole = set(_worth_searching(by_job, durations, among=mixed))

    changes = []
    for at in sorted(searched.keys() | whole):
        job, rows = jobs.keys[at], by_job.of(at)
        for shift in _shifts(table, rows, kinds[rows].astype(np.intp), searched[at], at in whole):
            since = int(start[rows[shift.index :]].min())
            if since < window.first_day * DAY or _is_one_branch(table, rows[shift.later]):
                continue
            sides = rows[shift.earlier[-_STEP_SAMPLE:]], rows[shift.later[:_STEP_SAMPLE]]
            change = _Change(job, (job,), rows, shift, since, (table["id"][sides[0]], table["id"][sides[1]]))
            found = _of_shards(change, passes, table, sides) if job in passes.sets else change
            if found and not window.is_retired(found.job):
                changes.append(found)
    return _Search(wide.executions, table, changes)


def _comparable(successes: Table) -> Table:
    """The default branch's for each job that has enough there: pull requests' changes may never be merged."""
    jobs, on_default = successes.groups("job"), successes["on_default_branch"]
    too_few = np.array(jobs.count(on_default), int) < 2 * MIN_POINTS
    return successes.where(on_default | jobs.spread(too_few))


def _of_shards(change: _Change, passes: Passes, table: Table, sides: tuple[Column, Column]) -> _Change | None:
    """The change of a sum, under the shard that changed most. None if it is only the set-up of more or fewer."""
    own = passes.shards.where(np.isin(passes.shards["job"], passes.sets[change.job]))
    before, after = (own.where(np.isin(own["run_id"], table["run_id"][side])) for side in sides)
    were, are = (
        dict(zip(jobs.keys, jobs.percentiles(side["duration"], (0.5,))[0], strict=True))
        for side in (before, after)
        for jobs in [side.groups("job")]
    )
    if were.keys() != are.keys():
        work = [np.median((table["duration"] - table["setup_seconds"])[side]) for side in sides]
        if (work[1] - work[0]) * np.sign(change.seconds) < max(MIN_SECONDS, MIN_SHARE * change.shift.before):
            return None
    moves = {job: ((are[job] or 0) - (were[job] or 0)) / change.seconds for job in were.keys() & are.keys()}
    job = max(sorted(moves), key=moves.__getitem__, default=next(iter(are)))
    samples = before["id"][before["job"] == job], after["id"][after["job"] == job]
    return replace(change, job=job, shards=tuple(are), samples=samples)


def _worth_searching(by_job: GroupedRows, durations: Column, among: Column | bool = True) -> list[int]:
    sizes = by_job.sizes * among
    present, rows = np.flatnonzero(sizes), by_job.rows[np.repeat(sizes > 0, by_job.sizes)]
    found: list[int] = present[may_shift(durations[rows], (np.cumsum(sizes) - sizes)[present])].tolist()
    return found


def _shifts(table: Table, rows: Column, kinds: Column, searched: list[int], whole: bool) -> list[FairShift]:
    durations = table["duration"][rows]
    shifts = fair_shifts(durations, kinds, searched, whole)
    read, missed = table["log_read"][rows], table["cache_missed"][rows]

    def miss_share(side: slice) -> float:
        return float(missed[side].sum() / max(read[side].sum(), 1))

    moves = (abs(miss_share(slice(shift.index)) - miss_share(slice(shift.index, None))) for shift in shifts)
    if read.all() or max(moves, default=0) < _MISS_SHARE_MOVE:
        return shifts
    return fair_shifts(durations, np.where(read, kinds, UNSURE), searched, whole)


def _is_one_branch(table: Table, rows: Column) -> bool:
    """One pull request's many pushes say nothing about the job on other branches."""
    heads = table["head"][rows]
    # A block from an older layout has no heads, so only their commits tell forks' branches apart.
    same = heads if heads[0] else table["commit"][rows]
    return not table["on_default_branch"][rows].any() and bool((same == same[0]).all())


def _describe(window: Window, changes: list[_Change]) -> list[Regression]:
    if not changes:
        return []
    executions, table, _ = _search(window)
    steps, commits = _steps_that_moved(executions, changes), [_commits(table, change) for change in changes]
    texts = window.texts([*(step for step, _, _ in steps), *(id_ for both in commits for id_ in both)])
    names = window.job_names(change.job for change in changes)
    held = [int(executions["gpus"][rows].sum()) for rows in _successes_since(executions, changes)]
    site = window.repository.html_url
    rows = []
    for change, (step, step_before, step_after), both, gpus in zip(changes, steps, commits, held, strict=True):
        shift, (previous, commit) = change.shift, (texts[id_] or None for id_ in both)
        added_hours = change.seconds / len(change.shards) * gpus / 3600
        comparable = site and previous and commit and previous != commit
        rows.append(
            Regression(
                *names[change.job],
                step=texts[step] or None,
                day=clock.to_date(change.since // DAY),
                started_at=clock.to_datetime(change.since),
                commit=commit,
                previous_commit=previous,
                compare_url=f"{site}/compare/{previous}...{commit}" if comparable else None,
                before_seconds=shift.before,
                after_seconds=shift.after,
                change_share=round(change.seconds / shift.before, 4) if shift.before else None,
                step_before_seconds=step_before,
                step_after_seconds=step_after,
                successes_before=len(shift.earlier),
                successes_after=len(shift.later),
                gpu=gpus > 0,
                extra_gpu_hours_per_week=round(added_hours / weeks_since(window, change.since), 4) or 0.0,
                shards=len(change.shards),
            )
        )
    return sorted(
        rows,
        key=lambda row: (
            -abs(row.extra_gpu_hours_per_week),
            -abs(row.after_seconds - row.before_seconds),
            (row.workflow, row.job, row.started_at),
        ),
    )


def _commits(table: Table, change: _Change) -> tuple[int, int]:
    """The default branch's last commit before the change and its first after; 0 for none."""
    on_default, commit = table["on_default_branch"], table["commit"]
    before, after = (rows[on_default[rows]] for rows in np.split(change.rows, [change.shift.index]))
    if not len(after):
        return 0, 0
    return int(commit[before[-1]]) if len(before) else 0, int(commit[after[0]])


def _successes_since(executions: Table, changes: list[_Change]) -> Iterator[Column]:
    """For each change, the positions of its job's successes since then, or of all its shards'."""
    jobs, start = executions.groups("job"), executions["start"]
    successes = GroupedRows(jobs, np.flatnonzero(executions["outcome"] == Outcome.SUCCESS))
    positions = {job: at for at, job in enumerate(jobs.keys)}
    for change in changes:
        found = [successes.of(positions[job]) for job in change.shards if job in positions]
        rows = np.concatenate([np.empty(0, np.intp), *found])
        yield rows[start[rows] >= change.since]


def _steps_that_moved(table: Table, changes: list[_Change]) -> list[tuple[int, float | None, float | None]]:
    """For each change, the step whose median moved furthest its way, with both medians. A missing step takes 0 s."""
    sides = [ids for change in changes for ids in change.samples]
    wanted = np.concatenate(sides)
    sample = table.where(np.isin(table["id"], wanted))
    steps, all_counts = sample.steps("step", "seconds"), sample["step_count"].astype(np.int64)
    # One execution can be after one change and before the next, so each side gathers its own copy of the steps.
    by_id = np.argsort(sample["id"])
    positions = by_id[np.searchsorted(sample["id"], wanted, sorter=by_id)]
    counts = all_counts[positions]
    gathered = np.repeat(np.cumsum(all_counts)[positions] - np.cumsum(counts), counts) + np.arange(counts.sum())
    side_of_step = np.repeat(np.repeat(np.arange(len(sides)), list(map(len, sides))), counts)
    groups, seconds = Groups(pair(side_of_step, steps["step"][gathered])), steps["seconds"][gathered]

    medians: list[dict[int, Any]] = [{} for _ in sides]
    for key, count, median in zip(
        groups.keys, groups.count(seconds >= 0), groups.percentiles(seconds, (0.5,))[0], strict=True
    ):
        side, step = unpair(key)
        if 2 * count > len(sides[side]):
            medians[side][step] = median
    moved: list[tuple[int, float | None, float | None]] = []
    for change, before, after in zip(changes, medians[::2], medians[1::2], strict=True):
        moves = {step: (after.get(step, 0) - before.get(step, 0)) / change.seconds for step in (*before, *after)}
        step = max(moves, key=moves.__getitem__, default=0)
        moved.append((step, before.get(step, 0.0), after.get(step, 0.0)) if moves.get(step, 0) > 0 else (0, None, None))
    return moved
