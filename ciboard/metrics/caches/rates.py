"""How often caches are hit. Archives count restores and compilers count files, so the two are never added."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.metrics.caches.margins import effective_trials, margin
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import RestoreResult
from ciboard.rollups.once import once_per_window
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, cross, pair, ratio, unpair
from ingest.base.clock import DAY, to_date
from ingest.store import names


@dataclass(frozen=True)
class CacheRate:
    """The counts rest on `logs_read` of the job's `executions`: a sample blind to outcome, while logs are missing.

    Where `keys_change_by_design`, a partial hit is the best result, and `restore_rate` is the fair figure. A margin
    is how far the rate of all executions may be from the sample's, at 95%; 0 once all their logs are read.
    """

    workflow: str
    job: str
    step: str | None
    tool: str
    hits: int
    partial_hits: int
    misses: int
    errors: int
    hit_rate: float | None
    restore_rate: float | None
    executions: int
    logs_read: int
    keys_change_by_design: bool
    size_bytes: int | None
    hit_rate_margin: float | None
    restore_rate_margin: float | None


@dataclass(frozen=True)
class DayCacheRate:
    day: date
    hits: int
    partial_hits: int
    misses: int
    errors: int
    hit_rate: float | None
    restore_rate: float | None


@dataclass(frozen=True)
class CompilerCacheRate:
    workflow: str
    job: str
    tool: str
    hits: int
    misses: int
    hit_rate: float | None
    executions: int
    logs_read: int
    hit_rate_margin: float | None


def caches(window: Window) -> list[CacheRate]:
    """Most misses first."""
    restores = window.restores
    groups = cache_groups(restores)
    newest, sized = groups.last_row(), groups.last_row(restores["size"] >= 0).tolist()
    jobs, steps, tools, by_design = (
        restores[column][newest].tolist() for column in ("job", "step", "tool", "prefix_match")
    )
    texts, job_names, basis = window.texts([*steps, *tools]), window.job_names(jobs), _basis(window)
    trials = _trials(restores, groups, basis)
    rows = [
        CacheRate(
            job_names[jobs[at]].workflow,
            job_names[jobs[at]].job,
            texts[steps[at]] or None,
            texts[tools[at]],
            *figures,
            executions=basis[jobs[at]][0],
            logs_read=basis[jobs[at]][1],
            keys_change_by_design=by_design[at],
            size_bytes=int(restores["size"][sized[at]]) if sized[at] >= 0 else None,
            hit_rate_margin=margin(figures[4], trials[at], *basis[jobs[at]]),
            restore_rate_margin=margin(figures[5], trials[at], *basis[jobs[at]]),
        )
        for at, figures in enumerate(_figures(restores, groups))
    ]
    return sorted(rows, key=lambda row: (-row.misses - row.errors, row.workflow, row.job, row.step or "", row.tool))


@once_per_window
def cache_groups(restores: Table) -> Groups:
    """Restores grouped by cache: its job, step and tool."""
    # A step's id already tells its job, so the job is needed only where the step is unknown.
    place = restores["step"] + restores["job"] * (restores["step"] == 0)
    return Groups(cross(Groups(place), restores.groups("tool")))


def cache_names(window: Window, restores: Table, rows: Column) -> list[tuple[str, str, str | None, str]]:
    jobs, steps, tools = (restores[column][rows].tolist() for column in ("job", "step", "tool"))
    texts, names = window.texts([*jobs, *steps, *tools]), window.job_names(jobs)
    return [(*names[job], texts[step] or None, texts[tool]) for job, step, tool in zip(jobs, steps, tools, strict=True)]


@once_per_window
def whole_restores(window: Window) -> Table:
    """For rates over all caches. Gradle restores one cache as a dozen archives, which would swamp the others."""
    return window.restores.where(~np.isin(window.restores["tool"], names.find(window.repository, "gradle-parts")))


def hit_rate_margin(window: Window) -> float | None:
    """Of the rate over all caches, among the executions of the jobs that restore one."""
    restores, executions = whole_restores(window), window.executions
    if not len(restores):
        return None
    jobs = executions.groups("job")
    of_cached = jobs.spread(np.isin(jobs.key_column, restores.groups("job").keys))
    basis = int(of_cached.sum()), int(executions["sampled"][of_cached].sum())
    (trials,) = effective_trials(Groups(np.zeros(len(restores), int)), restores["id"], np.ones(len(restores)))
    return margin(float((restores["result"] == RestoreResult.HIT).mean()), trials, *basis)


def daily_caches(window: Window) -> list[DayCacheRate]:
    restores = whole_restores(window)
    days = Groups(restores["start"] // DAY)
    return [DayCacheRate(to_date(day), *each) for day, each in zip(days.keys, _figures(restores, days), strict=True)]


def days_without_logs(window: Window) -> list[date]:
    """Those with executions, of which none is in the sample that the rates are based on."""
    days = window.executions.days()
    counts = days.count(window.executions["sampled"])
    return [to_date(day) for day, sampled in zip(days.keys, counts, strict=True) if not sampled]


def compiler_caches(window: Window) -> list[CompilerCacheRate]:
    counters = window.counters
    groups = Groups(pair(counters["job"], counters["tool"]))
    keys, basis = list(map(unpair, groups.keys)), _basis(window)
    texts, job_names = window.texts(tool for _, tool in keys), window.job_names(job for job, _ in keys)
    trials = effective_trials(groups, counters["id"], counters["hits"] + counters["misses"])
    rows = []
    for (job, tool), hits, misses, count in zip(
        keys, groups.sum(counters["hits"]), groups.sum(counters["misses"]), trials, strict=True
    ):
        rate = ratio(hits, hits + misses)
        figures = int(hits), int(misses), rate, *basis[job], margin(rate, count, *basis[job])
        rows.append(CompilerCacheRate(job_names[job].workflow, job_names[job].job, texts[tool], *figures))
    return sorted(rows, key=lambda row: (-row.misses, row.workflow, row.job, row.tool))


def _figures(restores: Table, groups: Groups) -> list[tuple[int, int, int, int, float | None, float | None]]:
    figures = []
    for hits, partial, misses, errors in zip(
        *(groups.count(restores["result"] == each) for each in RestoreResult), strict=True
    ):
        total = hits + partial + misses + errors
        figures.append((hits, partial, misses, errors, ratio(hits, total), ratio(hits + partial, total)))
    return figures


def _trials(restores: Table, groups: Groups, basis: dict[int, tuple[int, int]]) -> list[float]:
    if all(read >= executions for executions, read in basis.values()):  # No margin needs them.
        return [0.0] * len(groups.keys)
    return effective_trials(groups, restores["id"], np.ones(len(restores)))


def _basis(window: Window) -> dict[int, tuple[int, int]]:
    """For each job, its executions and how many of their logs the rates rest on."""
    jobs = window.executions.groups("job")
    counts = zip(jobs.count(), jobs.count(window.executions["sampled"]), strict=True)
    # Where a rule counts a skipped job as a cache hit, the job may have no executions.
    return defaultdict(lambda: (0, 0), zip(jobs.keys, counts, strict=True))
