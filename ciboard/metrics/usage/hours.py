"""Where the GPU-hours went. Each is in exactly one bucket."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np

from ciboard.metrics import judged
from ciboard.metrics.judged import Judged
from ciboard.rollups.codes import Outcome
from ciboard.rollups.judging.step_kinds import StepKind, step_kind
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import JobName, Window
from ciboard.stats.groups import Groups, ratio
from ingest.base.clock import to_date
from ingest.store.active_rules import rules_for

Dimension = Literal["workflow", "job", "pool", "event"]

_BUCKETS = (*(outcome.word for outcome in Outcome), "flake")
_EVIDENCE = {
    "gpu_hours_judged": judged.of_gpu_hours,
    "flakes_judged": judged.of_flakes,
    "timeouts_judged": judged.of_timeouts,
    "superseded_judged": judged.of_superseded,
    "setup_judged": judged.of_setup,
}


@dataclass(frozen=True)
class Buckets:
    """GPU-hours by outcome. A failure that later passed on the same code is under `flake`, not `failure`."""

    success: float
    flake: float
    failure: float
    timeout: float
    superseded: float
    cancelled: float


@dataclass(frozen=True)
class Usage:
    """Wasted hours told nothing about the code: flakes, timeouts, and superseded or cancelled executions.

    Set-up and build hours cut across the buckets. `cost` covers only runners with a price in the rules file, CPU
    runners included, and `priced_share` is the share of the GPU-hours that they account for. `cost_wasted` is that of
    the wasted GPU-hours. Each `_judged` counts GPU executions. The hours of one that could not be judged stay under
    `failure` or `cancelled`.
    """

    gpu_hours: Buckets
    gpu_hours_total: float
    gpu_hours_assumed: float
    gpu_hours_wasted: float
    wasted_share: float | None
    gpu_hours_setup: float
    setup_share: float | None
    gpu_hours_build: float
    build_share: float | None
    executions: int
    gpu_executions: int
    cost: float | None
    cost_wasted: float | None
    currency: str | None
    priced_share: float | None
    gpu_hours_judged: Judged
    flakes_judged: Judged
    timeouts_judged: Judged
    superseded_judged: Judged
    setup_judged: Judged

    @property
    def may_waste_more(self) -> bool:
        """Whether a failure may be a flake or a step's timeout. A cancelled job is wasted whatever ended it."""
        return bool(self.flakes_judged.unknown or (self.timeouts_judged.unknown and self.gpu_hours.failure))

    @property
    def measured_waste(self) -> float | None:
        is_unknown = self.gpu_hours_judged.is_blind or self.flakes_judged.is_blind
        return None if is_unknown and not self.gpu_hours_wasted else self.gpu_hours_wasted

    def measured_hours(self, bucket: str) -> float | None:
        """None where nothing could have shown that an hour belongs in it."""
        needs = {"flake": self.flakes_judged, "timeout": self.timeouts_judged, "superseded": self.superseded_judged}
        hours: float = getattr(self.gpu_hours, bucket)
        return None if self.gpu_hours_judged.is_blind else needs.get(bucket, self.gpu_hours_judged).measured(hours)


@dataclass(frozen=True)
class UsageRow(Usage):
    """The usage of the workflow, job, pool or event that `name` names. `workflow` is given for jobs."""

    name: str
    workflow: str | None


@dataclass(frozen=True)
class DayUsage(Usage):
    day: date


@dataclass(frozen=True)
class SetupStep:
    """A step that held GPUs without needing them. `kind` is `setup` or `build`, going by its name."""

    workflow: str
    job: str
    step: str
    kind: str
    executions: int
    mean_seconds: float
    gpu_hours: float
    share_of_job: float | None


@once_per_window
def usage(window: Window) -> Usage:
    return Usage(**_figures(window, Groups.whole(len(window.executions)))[0])


def usage_by(window: Window, dimension: Dimension) -> list[UsageRow]:
    """Most GPU-hours first."""
    groups = window.executions.groups(dimension)
    texts = window.texts(groups.keys)
    jobs = window.job_names(groups.keys) if dimension == "job" else {}
    texts |= {id_: name.job for id_, name in jobs.items()}
    rows = [
        UsageRow(**figures, name=texts[key], workflow=jobs[key].workflow if jobs else None)
        for key, figures in zip(groups.keys, _figures(window, groups), strict=True)
    ]
    return sorted(rows, key=lambda row: (-row.gpu_hours_total, -row.executions, row.workflow or "", row.name))


def daily_usage(window: Window) -> list[DayUsage]:
    """Only days with executions."""
    days = window.executions.days()
    figures = _figures(window, days)
    return [DayUsage(**each, day=to_date(day)) for day, each in zip(days.keys, figures, strict=True)]


def setup_steps(window: Window, most: int = 100) -> list[SetupStep]:
    """The set-up and build steps that took the most GPU-hours."""
    executions = window.executions
    preparing = (executions["setup_seconds"] > 0) | (executions["build_seconds"] > 0)
    table = executions.where((executions["gpus"] > 0) & preparing)
    steps = table.steps("step", "seconds")
    ids, seconds = steps["step"].astype(np.intp), np.maximum(steps["seconds"], 0).astype(float)
    hours = np.bincount(ids, seconds * np.repeat(table["gpus"], table["step_count"])) / 3600
    totals, counts = np.bincount(ids, seconds), np.bincount(ids, steps["seconds"] >= 0)
    used = np.flatnonzero(hours)
    ranked = used[np.argsort(-hours[used], kind="stable")].tolist()

    jobs = executions.groups("job")
    job_names = window.job_names(jobs.keys)
    job_hours = {job_names[job]: total for job, total in zip(jobs.keys, jobs.sum(executions.gpu_hours()), strict=True)}
    rows: list[SetupStep] = []
    # Only a name tells a step's kind, so names are read a batch at a time until there are enough.
    batch = 10 * most
    while ranked and len(rows) < most:
        chosen, ranked = ranked[:batch], ranked[batch:]
        names = window.step_names(chosen)
        for id_ in chosen:
            name = names[id_]
            if len(rows) < most and (kind := step_kind(name.step)) != StepKind.WORK:
                spent, count = float(hours[id_]), int(counts[id_])
                share = ratio(spent, job_hours[JobName(name.workflow, name.job)])
                mean = round(float(totals[id_]) / count, 1)
                rows.append(SetupStep(*name, kind.name.lower(), count, mean, round(spent, 4), share))
    return sorted(rows, key=lambda row: (-row.gpu_hours, row.workflow, row.job, row.step))


def _figures(window: Window, groups: Groups) -> list[dict[str, Any]]:
    """The fields of `Usage` for each group."""
    table = window.executions
    hours, seconds, on_gpu = table.gpu_hours(), np.maximum(table["duration"], 0), table["gpus"] > 0
    flaked = table["flake"] & (table["outcome"] == Outcome.FAILURE)
    masks = [*((table["outcome"] == each) & ~flaked for each in Outcome), flaked]
    buckets = zip(*(groups.sum(hours, on_gpu & mask) for mask in masks), strict=True)

    counts, gpu_counts, assumed = groups.count(), groups.count(on_gpu), groups.sum(hours, table["gpus_assumed"])
    # Steps' clocks can disagree with their job's, but a part is never more than the whole.
    setup, build = (
        groups.sum(np.minimum(table[part], seconds) * (table["gpus"] / 3600), on_gpu)
        for part in ("setup_seconds", "build_seconds")
    )
    priced = ~np.isnan(table["price"])
    has_price, priced_hours = set(np.flatnonzero(groups.sizes(priced)).tolist()), groups.sum(hours, priced)
    spent = seconds / 3600 * table["price"]
    is_waste = (flaked | ((table["outcome"] != Outcome.SUCCESS) & (table["outcome"] != Outcome.FAILURE))) & on_gpu
    costs, costs_wasted = groups.sum(spent, priced), groups.sum(spent, priced & is_waste)
    currency = rules_for(window.repository).currency if has_price else None
    extents = {name: of(table).by_group(groups, on_gpu) for name, of in _EVIDENCE.items()}

    figures = []
    for at, values in enumerate(buckets):
        by_bucket, total = dict(zip(_BUCKETS, values, strict=True)), sum(values)
        wasted = sum(value for name, value in by_bucket.items() if name not in ("success", "failure"))
        figures.append(
            {
                "gpu_hours": Buckets(**{name: round(value, 4) for name, value in by_bucket.items()}),
                "gpu_hours_total": round(total, 4),
                "gpu_hours_assumed": round(assumed[at], 4),
                "gpu_hours_wasted": round(wasted, 4),
                "wasted_share": _share(wasted, total),
                "gpu_hours_setup": round(setup[at], 4),
                "setup_share": _share(setup[at], total),
                "gpu_hours_build": round(build[at], 4),
                "build_share": _share(build[at], total),
                "executions": counts[at],
                "gpu_executions": gpu_counts[at],
                "cost": round(costs[at], 2) if at in has_price else None,
                "cost_wasted": round(costs_wasted[at], 2) if at in has_price else None,
                "currency": currency if at in has_price else None,
                "priced_share": _share(priced_hours[at], total) if at in has_price else None,
                **{name: each[at] for name, each in extents.items()},
            }
        )
    return figures


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None
