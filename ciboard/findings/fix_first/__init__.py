"""One list of fixes, ranked by the GPU-hours a week that each fix would return."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from ciboard.findings.fix_first import replayed, sources
from ciboard.findings.fix_first.ledger import Charge, Ledger
from ciboard.findings.ids import OF_FAILURES, FixKind, Topic
from ciboard.findings.standing import red_id, set_aside, stops_by
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.executions.listing import CHARGED
from ciboard.metrics.what_if.policies import Policy
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import at_least, end_of
from ciboard.rollups.window import DEFAULT_DAYS, Naming, Window
from ciboard.text import formats
from ingest.base import clock
from ingest.base.clock import to_datetime
from ingest.store.active_rules import rules_for

_MOST_EVIDENCE = 3
_MOST_STRAGGLERS = 2
# An hour that two fixes could claim goes to the one listed first: the more specific cause, or the surer fix.
_SOURCES = (
    sources.sick_runners,
    sources.time_limits,
    sources.red_default_branch,
    sources.lost_runners,
    sources.infrastructure,
    sources.flaky_tests,
    sources.flaky_steps,
    sources.slowdowns,
    sources.cache_misses,
    sources.preparation,
    replayed.policies,
    replayed.pool_waits,
)
# The digest has five fixes. A project's own crowded pool costs no GPU-hours, but belongs among them.
_POOL_PLACE = 5


@dataclass(frozen=True)
class Fix:
    """`gpu_hours` is what the problem cost in the window, less any hour that another fix counts.

    `gpu_hours_per_week` is that as a rate, since the problem began if `since` is known. Where `at_most` is true, no fix
    would return all of it. `gpu_hours_assumed` is the part that takes an unknown GPU count as 1. A finding that holds
    for several jobs of a matrix is one fix, and `job` is then its costliest. `page` is the path on the dashboard
    of exactly its `executions`, `details_page` that of the problem's charts or log, and `finding_page` its own.

    `id` stays the same from day to day, and when the job's name changes. `job` is the newest name of `series`.

    `cost_per_week` covers the runners that have a price. `patch` is for `git apply` on the default branch.
    `wait_hours` is how long the jobs of a crowded `pool` waited.
    """

    id: str
    kind: FixKind
    title: str
    action: str
    evidence: list[str]
    gpu_hours_per_week: float
    gpu_hours: float
    gpu_hours_assumed: float
    at_most: bool
    executions: int
    since: datetime | None
    workflow: str | None
    job: str | None
    series: str | None
    step: str | None
    runner: str | None
    page: str
    details_page: str
    finding_page: str
    cost_per_week: float | None
    currency: str | None
    patch: str | None
    pool: str | None
    wait_hours: float | None


@dataclass(frozen=True)
class Ranked:
    """A fix, still without its patch, and what is needed to follow it."""

    fix: Fix
    topic: Topic
    charges: list[Charge]  # the costliest job's first, whose words the fix has

    @property
    def policy(self) -> Policy | None:
        return self.charges[0].candidate.policy

    def with_patch(self) -> Fix:
        make = self.charges[0].candidate.patch
        return replace(self.fix, patch=make()) if make else self.fix


def fix_first(window: Window, most: int = 50) -> list[Fix]:
    """Without those that are fixed or set aside. See also `_POOL_PLACE`."""
    window, aside = window.named_by(Naming.SERIES), set_aside(window.repository)
    stops = stops_by(window.repository, to_datetime(min(end_of(window), clock.now())))
    found = [
        each for each in ranked(window) if not _is_aside(window, each, aside) and not _is_over(window, each, stops)
    ]
    crowded = next((at for at, each in enumerate(found) if each.charges[0].candidate.is_promoted), 0)
    if crowded >= _POOL_PLACE:
        found.insert(_POOL_PLACE - 1, found.pop(crowded))
    return [each.with_patch() for each in found[:most]]


def ranked(window: Window) -> list[Ranked]:
    """Problems that cost no GPU-hours come last, by how many executions they affect."""
    ledger = Ledger(window.named_by(Naming.SERIES))
    alike: dict[Topic, list[Charge]] = defaultdict(list)
    for source in _SOURCES if len(ledger.executions) else ():
        for charge in source(ledger):
            candidate = charge.candidate
            if candidate.job is None:
                alike[Topic(candidate.kind, candidate.workflow, None, candidate.subject)].append(charge)
            elif not (series := ledger.window.series_called(candidate.job)).retired:
                alike[Topic.of_series(candidate.kind, series, candidate.subject)].append(charge)
    found = [Ranked(_merged(ledger, topic.id, charges), topic, charges) for topic, charges in alike.items()]
    return sorted(found, key=lambda each: _rank(each.fix))


def ranked_as(window: Window, id_: str) -> Ranked | None:
    return next((each for each in ranked(window) if each.fix.id == id_), None)


def charged_to(window: Window, id_: str) -> tuple[Fix | None, Window]:
    """The fix with this id, if the window has it, and only its executions, with their hours in the column `CHARGED`."""
    window = window.named_by(Naming.SERIES)
    found, hours = ranked_as(window, id_), np.full(len(window.executions), np.nan)
    for charge in found.charges if found else ():
        hours[charge.rows] = charge.hours
    own = window.changed()
    own.executions = window.executions.replacing({CHARGED: hours}).where(~np.isnan(hours))
    return found.with_patch() if found else None, own


@once_per_window
def executions_set_aside(window: Window) -> Column:
    """The ids of the failures that are charged to a finding that is set aside, over a month at least."""
    month, aside = at_least(window, DEFAULT_DAYS).named_by(Naming.SERIES), set_aside(window.repository)
    if not aside:
        return np.empty(0, int)
    found = (each for each in ranked(month) if each.fix.id in aside and each.fix.kind in OF_FAILURES)
    rows = [charge.rows for each in found for charge in each.charges]
    ids: Column = month.executions["id"][np.concatenate([np.empty(0, int), *rows])]
    return ids


def has_shown_since(window: Window, listed: Ranked, stop: datetime) -> bool:
    """But for a few stragglers. A red job is listed only while it is red."""
    created = window.executions["run_created"][np.concatenate([each.rows for each in listed.charges])]
    most = 0 if listed.fix.kind == "red_default_branch" else _MOST_STRAGGLERS
    return bool(np.count_nonzero(created >= stop.timestamp()) > most)


def _is_aside(window: Window, listed: Ranked, aside: set[str]) -> bool:
    if listed.fix.id not in aside or listed.fix.kind != "red_default_branch":
        return listed.fix.id in aside
    return all(red_id(window.series_called(job)) in aside for each in listed.charges if (job := each.candidate.job))


def _is_over(window: Window, listed: Ranked, stops: dict[str, datetime]) -> bool:
    """What is left of a problem, or has come back, stays listed."""
    return listed.fix.id in stops and not has_shown_since(window, listed, stops[listed.fix.id])


def _rank(fix: Fix) -> tuple[float, float, int, str]:
    return -fix.gpu_hours_per_week, -(fix.wait_hours or 0), -fix.executions, fix.title


def _merged(ledger: Ledger, id_: str, charges: list[Charge]) -> Fix:
    charges.sort(key=lambda charge: (-charge.gpu_hours, -charge.executions, charge.candidate.job or ("", "")))
    window, first = ledger.window, charges[0].candidate
    workflow, job = first.job or (first.workflow, None)
    legs = len({charge.candidate.job for charge in charges})
    subject = job_label(window, job or "")
    evidence = [first.evidence]
    if legs > 1:
        matrices = {window.series_called(each.candidate.job).matrix_key for each in charges if each.candidate.job}
        subject = (
            f"{subject} (and {formats.plural(legs - 1, 'other job' if len(matrices) > 1 else 'other matrix job')})"
        )
        evidence = [
            f"{job_label(window, each.candidate.job.job)}: {each.candidate.evidence}"
            for each in charges
            if each.candidate.job
        ]
    before, after = first.title
    if not (is_one_step := all(each.candidate.step == first.step for each in charges)):
        after = after.partition(' in "')[0]
    cost = _cost_per_week(ledger, charges)
    return Fix(
        id=id_,
        kind=first.kind,
        title=f"{before}{subject}{after}",
        action=first.action,
        evidence=evidence[:_MOST_EVIDENCE],
        gpu_hours_per_week=round(sum(charge.gpu_hours_per_week for charge in charges), 4),
        gpu_hours=round(sum(charge.gpu_hours for charge in charges), 4),
        gpu_hours_assumed=round(sum(charge.gpu_hours_assumed for charge in charges), 4),
        at_most=first.at_most,
        executions=sum(charge.executions for charge in charges),
        since=min((charge.candidate.since for charge in charges if charge.candidate.since), default=None),
        workflow=workflow,
        job=window.series_called(first.job).newest_name if first.job else None,
        series=job,
        step=first.step if is_one_step else None,
        runner=first.runner,
        page=ledger.page("executions", fix=id_),
        details_page=first.page,
        finding_page=ledger.page("finding", id_),
        cost_per_week=cost,
        currency=None if cost is None else rules_for(window.repository).currency,
        patch=None,
        pool=first.pool,
        wait_hours=first.wait_hours,
    )


def _cost_per_week(ledger: Ledger, charges: list[Charge]) -> float | None:
    """A price is for an hour of the runner, however many GPUs it has."""
    table, costs = ledger.executions, []
    for charge in charges:
        each = charge.hours / np.maximum(table["gpus"][charge.rows], 1) * table["price"][charge.rows]
        if charge.gpu_hours and not np.isnan(each).all():
            costs.append(float(np.nansum(each)) * charge.gpu_hours_per_week / charge.gpu_hours)
    return round(sum(costs), 2) if costs else None
