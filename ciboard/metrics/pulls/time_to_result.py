"""How long a push waits for all of its results, and which jobs keep it waiting."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import with_margins
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import marked
from ciboard.stats.groups import Groups, looked_up, pair, percentile, unpair
from ciboard.stats.tallies import most_by, positions_in
from ingest.base.clock import DAY, to_date
from ingest.store.pulls import HEAD_EVENTS

Trigger = Literal["pull_request", "default_branch"]
_TRIGGERS: tuple[Trigger, ...] = ("pull_request", "default_branch")

# A later run on the same commit was set off by something else, such as a label.
_SAME_PUSH_SECONDS = 15 * 60
_LONGEST_SUMMARY_SECONDS = 120
_LATE = 2**40  # after every end


@dataclass(frozen=True)
class TimeToResult:
    """From a push's first run to the end of its last first-attempt job, over all workflows.

    The percentiles cover `pushes`. Those with a run that is `unfinished`, or was `superseded` or cancelled before it
    had a result, are left out and counted. The `gpu_` fields are the same for the pushes that ran GPU jobs.
    """

    trigger: Trigger
    pushes: int
    p50_seconds: float | None
    p95_seconds: float | None
    unfinished: int
    superseded: int
    gpu_pushes: int = 0
    gpu_p50_seconds: float | None = None
    gpu_p95_seconds: float | None = None
    gpu_unfinished: int = 0
    gpu_superseded: int = 0


@dataclass(frozen=True)
class DayTimeToResult:
    day: date
    trigger: Trigger
    pushes: int
    p50_seconds: float | None
    p95_seconds: float | None
    gpu_pushes: int = 0
    gpu_p50_seconds: float | None = None
    gpu_p95_seconds: float | None = None


@dataclass(frozen=True)
class DecidingJob:
    """A job that ended last in `times_last` pushes, which is `share` of them. The medians cover those pushes.

    `lead_p50_seconds` is how long after every other job it ended: null if there was none. The wait for a runner is
    no part of the duration. `result_p50_seconds` is those pushes' time to result.
    """

    trigger: Trigger
    workflow: str
    job: str
    times_last: int
    share: float
    lead_p50_seconds: float | None
    wait_p50_seconds: float | None
    duration_p50_seconds: float | None
    result_p50_seconds: float | None


class _Runs:
    """The runs that pushes set off, and what their first attempts did. Arrays have an entry for each run or job.

    `of_job` is each job's run, or -1 unless it is of the first attempt of one of these.
    """

    def __init__(self, wide: Window) -> None:
        runs, jobs = wide.runs, wide.executions
        pull_events = [id_ for event in HEAD_EVENTS for id_ in wide.ids_of(event)]
        pushed = runs["on_default_branch"] & np.isin(runs["event"], wide.ids_of("push"))
        self.table = runs = runs.where((pushed | np.isin(runs["event"], pull_events)) & (runs["commit"] > 0))
        self.pushes = Groups(2 * runs["commit"].astype(np.int64) + runs["on_default_branch"])
        self.jobs, self.ends, self.timed = jobs, jobs.ends(), jobs["duration"] >= 0
        self.of_job = positions_in(runs["run_id"], jobs.once("run_id"))
        self.of_job[jobs.once("attempt") != 1] = -1

        self.on_gpus = self._having(jobs["gpus"] > 0)
        never_started = np.isin(runs["run_id"], wide.unstarted["run_id"]) & (runs["attempts"] == 1)
        stopped = never_started | self._having(jobs["outcome"] == Outcome.CANCELLED)
        # A push with a failed job has its result, even if fail-fast cancelled the other matrix jobs.
        self.stopped = (stopped & ~self._having(jobs["red"])) | self._having(jobs["outcome"] == Outcome.SUPERSEDED)
        self.last_end = most_by(self.of_job, len(runs) + 1, self.ends, self.timed)[:-1]

    def _having(self, where: Column) -> Column:
        """Whether each run has such a job. The jobs of no run fall on an extra entry, which is cut off."""
        return marked(self.of_job[where], len(self.table) + 1)[:-1]


class _Pushes:
    """Arrays with an entry for each commit and trigger. `of_run` is the push of each of `runs` that counts, or -1.

    With `gpu`, only pushes that ran GPU jobs count. Where a label started those later, the wait begins then.
    """

    def __init__(self, window: Window, runs: _Runs, *, gpu: bool) -> None:
        self.runs, table, groups = runs, runs.table, runs.pushes
        self.count, self.trigger = len(groups.keys), np.array(groups.keys, int) % 2
        created = table["run_created"].astype(np.int64)
        eligible = np.ones(len(table), bool)
        if gpu:
            eligible = created >= _earliest(groups, created, runs.on_gpus)[groups.of_row] - _SAME_PUSH_SECONDS
        self.began = _earliest(groups, created, eligible)
        began = self.began[groups.of_row]
        inside = (began // DAY >= window.first_day) & (began // DAY <= window.last_day)
        counted = inside & eligible & (created - _SAME_PUSH_SECONDS <= began)
        self.of_run = np.where(counted, groups.of_row, -1)

        self.superseded = groups.sizes(counted & runs.stopped) > 0
        running = counted & ~table["finished"] & (table["attempts"] == 1)
        self.unfinished = (groups.sizes(running) > 0) & ~self.superseded
        self.seconds = most_by(groups.of_row, self.count, runs.last_end, counted) - self.began
        self.measured = (self.seconds >= 0) & ~self.superseded & ~self.unfinished


@once_per_window
def _pushes(window: Window) -> tuple[_Pushes, _Pushes]:
    """All, and those that ran GPU jobs."""
    runs = _Runs(with_margins(window, days_before=1, days_after=2))
    return _Pushes(window, runs, gpu=False), _Pushes(window, runs, gpu=True)


def time_to_result(window: Window) -> list[TimeToResult]:
    """A row for pull requests and one for pushes to the default branch, whether or not there were any."""
    every, gpu = _pushes(window)
    return [TimeToResult(name, *_totals(every, code), *_totals(gpu, code)) for code, name in enumerate(_TRIGGERS)]


def _totals(pushes: _Pushes, trigger: int) -> tuple[int, float | None, float | None, int, int]:
    own = pushes.trigger == trigger
    seconds = pushes.seconds[own & pushes.measured]
    left_out = int(pushes.unfinished[own].sum()), int(pushes.superseded[own].sum())
    return len(seconds), percentile(seconds, 0.5), percentile(seconds, 0.95), *left_out


def daily_time_to_result(window: Window) -> list[DayTimeToResult]:
    """By the day of the push. Only days with a push that was measured."""
    every, gpu = map(_by_day, _pushes(window))
    none = 0, None, None
    return [
        DayTimeToResult(to_date(key // 2), _TRIGGERS[key % 2], *every.get(key, none), *gpu.get(key, none))
        for key in sorted(every | gpu)
    ]


def _by_day(pushes: _Pushes) -> dict[int, tuple[int, float | None, float | None]]:
    days = Groups((2 * (pushes.began // DAY) + pushes.trigger)[pushes.measured])
    p50, p95 = days.percentiles(pushes.seconds[pushes.measured], (0.5, 0.95))
    return dict(zip(days.keys, zip(days.count(), p50, p95, strict=True), strict=True))


def deciding_jobs(window: Window, *, gpu_pushes: bool = False) -> list[DecidingJob]:
    """Most often last first. A brief job off the GPUs that follows others, as a summary does, is passed over."""
    pushes = _pushes(window)[gpu_pushes]
    # The index -1 stands for no push, so each array by push or by run has one more entry at its end.
    jobs, ends, places = pushes.runs.jobs, pushes.runs.ends, pushes.count + 1
    measured = np.where(np.append(pushes.measured, False)[pushes.of_run], pushes.of_run, -1)
    of_job = looked_up(np.append(measured, -1).astype(np.int32), pushes.runs.of_job)
    contenders, waits = (of_job >= 0) & pushes.runs.timed, jobs["wait"].clip(0)
    is_brief = (jobs["gpus"] == 0) & (jobs["duration"] <= _LONGEST_SUMMARY_SECONDS - waits)
    if len(brief := np.flatnonzero(contenders & is_brief)):
        first_end = (_LATE - most_by(of_job, places, _LATE - ends, contenders))[of_job[brief]]
        created = jobs["start"][brief].astype(np.int64) - waits[brief]
        contenders[brief[(created >= first_end) & (ends[brief] > first_end)]] = False

    tied = np.flatnonzero(contenders & (ends == looked_up(most_by(of_job, places, ends, contenders), of_job)))
    decided, first = np.unique(of_job[tied], return_index=True)
    last = tied[first]
    contenders[last] = False
    runner_up = most_by(of_job, places, ends, contenders)[decided]
    groups = Groups(pair(pushes.trigger[decided], jobs["job"][last]))
    lead, wait, duration, result = (
        groups.percentiles(seconds, (0.5,))[0]
        for seconds in (
            np.where(runner_up, ends[last] - runner_up, -1),
            jobs["wait"][last],
            jobs["duration"][last],
            pushes.seconds[decided],
        )
    )
    keys, totals = list(map(unpair, groups.keys)), np.bincount(pushes.trigger[decided]).tolist()
    job_names = window.job_names(job for _, job in keys)
    rows = [
        DecidingJob(
            _TRIGGERS[code], *job_names[job], count, count / totals[code], lead[at], wait[at], duration[at], result[at]
        )
        for at, ((code, job), count) in enumerate(zip(keys, groups.count(), strict=True))
    ]
    return sorted(rows, key=lambda row: (-row.times_last, row.trigger, row.workflow, row.job))


def _earliest(groups: Groups, moments: Column, where: Column) -> Column:
    """For each group; the largest integer where it has none."""
    earliest = np.full(len(groups.keys), np.iinfo(np.int64).max)
    np.minimum.at(earliest, groups.of_row[where], moments[where])
    return earliest
