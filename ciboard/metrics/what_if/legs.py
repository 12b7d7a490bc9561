"""Matrix jobs that could leave pull requests: which has a twin, and what it would cost where it goes."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciboard.metrics.what_if.recorded import WorkflowReplay, is_event
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.series.catalog import Series
from ciboard.rollups.spans import end_of
from ciboard.rollups.window import Naming
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import largest_first
from ingest.base import clock
from ingest.base.clock import DAY

Destination = Literal["nightly", "merge_queue"]

# Of a larger matrix, the legs with most GPU-hours are compared.
_MOST_LEGS = 12


@dataclass(frozen=True)
class Leg:
    """`twin` is the job of its matrix that it most often ended like, in `agreed` of `pairs` first attempts.

    Where they differ by a calling job's matrix, `series` has all the jobs under that call, which can only move as one.
    """

    job: int
    series: list[int]
    twin: int | None = None
    pairs: int = 0
    agreed: int = 0
    failed_together: int = 0


@once_per_window
def legs_with_twins(replay: WorkflowReplay) -> list[Leg]:
    """Most GPU-hours first. Shards are no twins: they run different tests."""
    jobs, window, groups = replay.history.jobs, replay.window, Groups(replay.history.jobs.series)
    tried = replay.history.in_first_try & jobs.counted & (jobs.gpus > 0)
    ranked = [id_ for id_, _ in largest_first(groups, replay.gpu_hours(jobs.end - jobs.start), tried)]
    living, matrices = {id_: window.series_of(id_) for id_ in ranked if not window.is_retired(id_)}, defaultdict(list)
    for id_, series in living.items():
        matrices[series.matrix_key].append(id_)
    found = {}
    for members in (each[:_MOST_LEGS] for each in matrices.values() if len(each) > 1):
        endings = np.array([_endings(replay, id_) for id_ in members], np.int32)
        ended, failed = abs(endings), (endings < 0).astype(np.int32)
        # For each two, the runs in which they ended alike less those in which they differed.
        balance, pairs, together = ((each @ each.T).tolist() for each in (endings, ended, failed))
        for at, id_ in enumerate(members):
            twins = [to for to, other in enumerate(members) if _are_twins(living[id_], living[other])]
            if twins:
                to = max(twins, key=balance[at].__getitem__)
                counts = pairs[at][to], (pairs[at][to] + balance[at][to]) // 2, together[at][to]
                found[id_] = Leg(id_, _under_call(id_, members[to], living), members[to], *counts)
    return [found[id_] for id_ in ranked if id_ in found]


def leg_of(replay: WorkflowReplay, job: int) -> Leg:
    return next((leg for leg in legs_with_twins(replay) if leg.job == job), Leg(job, [job]))


def has_merge_queue(replay: WorkflowReplay) -> bool:
    return bool(is_event(replay.window, replay.window.unfiltered().runs["event"], "merge_group").any())


def runs_elsewhere(replay: WorkflowReplay, leg: Leg, to: Destination) -> tuple[Column, Column]:
    """When the workflow would have run besides, and the seconds of each of the window's executions in such a run.

    A new trigger starts all of the workflow's jobs. If the leg ran there already, nothing is added.
    """
    window, table = replay.window, replay.executions
    everything = window.unfiltered().named_by(Naming.SERIES)
    ran, runs = everything.executions, everything.runs
    event = "schedule" if to == "nightly" else "merge_group"
    if not len(table) or is_event(window, ran["event"][ran["job"] == leg.job], event).any():
        return np.empty(0, np.int64), np.zeros(len(table))
    if to == "nightly":
        moments = np.arange(int(table["start"][0]), min(end_of(window), clock.now()), DAY)
    else:
        queued = is_event(window, runs["event"], event)
        merges = runs.where(
            queued if queued.any() else is_event(window, runs["event"], "push") & runs["on_default_branch"]
        )
        moments = merges["run_created"][merges.groups("commit").first_row()].astype(np.int64)
    # Each job that pull requests still run takes its mean successful time.
    jobs, passed = (
        table.groups("job"),
        (table["outcome"] == Outcome.SUCCESS) & is_event(window, table["event"], "pull_request"),
    )
    passed &= ~np.array([window.is_retired(job) for job in jobs.keys], bool)[jobs.of_row]
    return moments, passed * np.maximum(table["duration"], 0) / np.maximum(jobs.count(passed), 1)[jobs.of_row]


def _are_twins(one: Series, other: Series) -> bool:
    """Their names differ in one call or job only, and not as shards' do."""
    parts = one.newest_name.split(" / "), other.newest_name.split(" / ")
    differences = sum(a != b for a, b in zip(*parts, strict=False))
    return differences == 1 and (one.shard_key is None or one.shard_key != other.shard_key)


def _endings(replay: WorkflowReplay, series: int) -> Column:
    """For each run, 1 if the series passed in its first attempt, -1 if it failed, and otherwise 0."""
    history, jobs = replay.history, replay.history.jobs
    own = history.in_first_try & jobs.counted & (jobs.series == series)
    return np.where(history.having(own & jobs.failed), -1, history.having(own & jobs.passed))


def _under_call(job: int, twin: int, living: dict[int, Series]) -> list[int]:
    own, other = (living[id_].newest_name.split(" / ") for id_ in (job, twin))
    depth = 1 + next(at for at, (a, b) in enumerate(zip(own, other, strict=False)) if a != b)
    return [id_ for id_, each in living.items() if each.newest_name.split(" / ")[:depth] == own[:depth]]
