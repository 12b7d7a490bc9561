"""Failures that look like flakes, but are unproven or are the runner's."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ciboard.metrics.failures.health import deciding_executions, run_by_run
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, pair, unpair
from ingest.base.clock import to_datetime


@dataclass(frozen=True)
class SuspectedFlake:
    """Failures that were never passed on provably the same code. `step` is null where none failed.

    `lone_reds` lay between green runs of the default branch; `passed_in_other_run` counts those of a pull request
    whose commit passed in another run.
    """

    workflow: str
    job: str
    step: str | None
    suspected: int
    lone_reds: int
    passed_in_other_run: int
    gpu_hours: float
    last_at: datetime
    execution_id: int


@dataclass(frozen=True)
class InfrastructureFlake:
    """Of a pool's `lost_runners`, `reruns` were re-run, and `flakes` then passed."""

    pool: str
    lost_runners: int
    reruns: int
    flakes: int
    gpu_hours_lost: float
    last_flake_at: datetime
    execution_id: int


def suspected_flakes(window: Window) -> list[SuspectedFlake]:
    """Most first."""
    branch = deciding_executions(window)
    order = run_by_run(branch)
    red, job = branch["red"][order], branch["job"][order]
    lone_ids = branch["id"][order[1:-1][red[1:-1] & ~red[:-2] & ~red[2:] & (job[:-2] == job[2:])]]
    table = window.executions
    table = table.where(table["red"] & ~table["flake"] & ~table["mirror"])
    table = table.where(np.isin(table["id"], lone_ids) | table["passed_in_other_run"])
    steps = Groups(pair(table["job"], table["failed_step"]))
    jobs, texts = window.job_names(table["job"].tolist()), window.texts(table["failed_step"].tolist())
    rows = [
        SuspectedFlake(*jobs[job], texts[step] or None, count, count - passed, passed, round(hours, 4), *last)
        for (job, step), count, passed, hours, last in zip(
            map(unpair, steps.keys),
            steps.count(),
            steps.count(table["passed_in_other_run"]),
            steps.sum(table.gpu_hours()),
            _moments(table, steps.last_row()),
            strict=True,
        )
    ]
    return sorted(rows, key=lambda row: (-row.suspected, -row.gpu_hours, row.workflow, row.job, row.step or ""))


def infrastructure_flakes(window: Window) -> list[InfrastructureFlake]:
    """Most GPU-hours lost first."""
    lost = window.executions.where(window.executions["failure_class"] == CLASS_NAMES.index("runner_lost"))
    pools, passed = lost.groups("pool"), lost["retry_passed"]
    names = window.texts(pools.keys)
    rows = [
        InfrastructureFlake(names[pool], count, reruns, flakes, round(hours, 4), *last)
        for pool, count, reruns, flakes, hours, last in zip(
            pools.keys,
            pools.count(),
            pools.count(lost["retried_at"] > 0),
            pools.count(passed),
            pools.sum(lost.gpu_hours(), passed),
            _moments(lost, pools.last_row(passed)),
            strict=True,
        )
        if flakes
    ]
    return sorted(rows, key=lambda row: (-row.gpu_hours_lost, -row.flakes, row.pool))


def _moments(table: Table, positions: Column) -> list[tuple[datetime, int]]:
    """The start and id of each."""
    return list(zip(map(to_datetime, table["start"][positions].tolist()), table["id"][positions].tolist(), strict=True))
