"""Asking each source for its fixes, merging those of a matrix, and putting them in order."""

from collections import defaultdict

import numpy as np

from ciboard.findings.fix_first import replayed, sources
from ciboard.findings.fix_first.entries import Fix, Ranked
from ciboard.findings.fix_first.ledger import Charge, Ledger
from ciboard.findings.ids import Topic
from ciboard.metrics.executions.job_labels import job_label
from ciboard.rollups.window import Naming, Window
from ciboard.text import formats
from ingest.store.active_rules import rules_for

_MOST_EVIDENCE = 3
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


def work_out(window: Window) -> list[Ranked]:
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
    found = [_entry(ledger, topic, charges) for topic, charges in alike.items()]
    return sorted(found, key=lambda each: _rank(each.fix))


def _rank(fix: Fix) -> tuple[float, float, int, str]:
    return -fix.gpu_hours_per_week, -(fix.wait_hours or 0), -fix.executions, fix.title


def _entry(ledger: Ledger, topic: Topic, charges: list[Charge]) -> Ranked:
    """It has the words of its costliest job."""
    charges.sort(key=lambda charge: (-charge.gpu_hours, -charge.executions, charge.candidate.job or ("", "")))
    first = charges[0].candidate
    return Ranked(
        fix=_merged(ledger, topic.id, charges),
        topic=topic,
        policy=first.policy,
        is_promoted=first.is_promoted,
        jobs=[job for each in charges if (job := each.candidate.job)],
        rows=np.concatenate([each.rows for each in charges]),
        hours=np.concatenate([each.hours for each in charges]),
        make_patch=first.patch,
    )


def _merged(ledger: Ledger, id_: str, charges: list[Charge]) -> Fix:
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
