"""What the monthly report says: a calendar month across repositories, beside the month before."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from ciboard.findings.fix_first import fix_first
from ciboard.findings.fix_first.entries import Fix
from ciboard.findings.fixed.returns import Fixed, Returned, fixed, total_of
from ciboard.metrics.completeness import missing_from
from ciboard.metrics.fleet.totals import FleetUsage, total_usage, usage_across
from ciboard.rollups.coverage import coverage, stops_short
from ciboard.rollups.window import Filters, Naming, Window
from ciboard.stats.groups import percentile
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import Repository

_MOST_FIXED, _MOST_NEXT = 10, 5


@dataclass(frozen=True)
class Spending:
    """`wait_hours` is how long executions were queued in all."""

    usage: FleetUsage
    wait_hours: float | None
    wait_p95_seconds: float | None
    never_started: int


@dataclass(frozen=True)
class RepositoryMonth:
    """`missing` says why its figures may be too low. `before` is null unless the month before is whole."""

    repository: str
    month: Spending
    before: Spending | None
    missing: str | None


@dataclass(frozen=True)
class ModelMonth:
    """`model` is null where it is unknown."""

    model: str | None
    month: FleetUsage
    before: FleetUsage | None


@dataclass(frozen=True)
class FixedIn(Fixed):
    repository: str


@dataclass(frozen=True)
class FixIn(Fix):
    repository: str


@dataclass(frozen=True)
class MonthlyReport:
    """A calendar month in UTC. `before` is null unless every repository's month before is whole.

    `fixed` are the ten fixes that returned most in the month, and `returned` sums all. `next_fixes` are the five that
    would save most, as of today. Money is null where currencies differ, and covers only what the reader may see.
    """

    since: date
    until: date
    is_over: bool
    month: Spending
    before: Spending | None
    repositories: list[RepositoryMonth]
    models: list[ModelMonth]
    returned: Returned
    fixed: list[FixedIn]
    next_fixes: list[FixIn]


def month_before(day: date) -> date:
    """The first day of the month before that day's."""
    return (day.replace(day=1) - timedelta(1)).replace(day=1)


def month_after(day: date) -> date:
    return (day.replace(day=1) + timedelta(31)).replace(day=1)


def monthly_report(repositories: Iterable[Repository], month: date | None = None) -> MonthlyReport:
    """`month` is its first day. By default it is the last that is over."""
    month = month or month_before(clock.today())
    period, earlier = (Filters(first, month_after(first) - timedelta(1)) for first in (month, month_before(month)))
    pairs = [(Window(each, period), Window(each, earlier)) for each in repositories]
    # One that is still being read, or no longer can be, may look idle.
    pairs = [(now, then) for now, then in pairs if len(now.executions) or len(then.executions) or _unread(now)]
    rows = [
        RepositoryMonth(
            now.repository.full_name,
            _spending([now]),
            None if missing_from(then) else _spending([then]),
            missing_from(now),
        )
        for now, then in pairs
    ]
    windows, windows_before = [now for now, _ in pairs], [then for _, then in pairs]
    is_compared = bool(rows) and all(row.before for row in rows)
    fixes = [FixedIn(**vars(each), repository=now.repository.full_name) for now in windows for each in fixed(now)]
    return MonthlyReport(
        since=period.since,
        until=period.until,
        is_over=period.until < clock.today(),
        month=_spending(windows),
        before=_spending(windows_before) if is_compared else None,
        repositories=sorted(rows, key=lambda row: (-(row.month.usage.gpu_hours or 0), row.repository)),
        models=_models(windows, windows_before if is_compared else None),
        returned=_returned(fixes),
        fixed=sorted(fixes, key=lambda each: -each.gpu_hours_returned)[:_MOST_FIXED],
        next_fixes=_next_fixes(now.repository for now in windows),
    )


def _unread(window: Window) -> bool:
    known = coverage(window.repository)
    return known.behind or known.days_pending > 0 or (known.state != "gone" and stops_short(known, window))


def _spending(windows: Sequence[Window]) -> Spending:
    waits = np.concatenate([np.empty(0, int), *(each.executions["wait"] for each in windows)])
    return Spending(
        usage=total_usage(windows),
        wait_hours=round(float(waits.clip(0).sum()) / HOUR, 4) if (waits >= 0).any() else None,
        wait_p95_seconds=percentile(waits, 0.95),
        never_started=sum(len(each.unstarted) for each in windows),
    )


def _models(windows: Sequence[Window], before: Sequence[Window] | None) -> list[ModelMonth]:
    now, then = ({row.name: row for row in usage_across(each or [], "model")} for each in (windows, before))

    def idle(model: str | None) -> FleetUsage:
        return FleetUsage(model, None, False, 0, 0.0, 0.0, 0.0)

    return [
        ModelMonth(model, now.get(model) or idle(model), None if before is None else then.get(model) or idle(model))
        for model in now | then
        if any(side[model].gpu_hours != 0 for side in (now, then) if model in side)
    ]


def _returned(fixes: list[FixedIn]) -> Returned:
    # Two repositories can have findings of the same id.
    total = replace(total_of(list(fixes)), fixes=len({(each.repository, each.id) for each in fixes}))
    has_one_currency = len({each.currency for each in fixes if each.currency}) <= 1
    return total if has_one_currency else replace(total, cost_returned=None, currency=None)


def _next_fixes(repositories: Iterable[Repository]) -> list[FixIn]:
    # One more, since a crowded pool takes a place without saving any GPU time.
    found = [
        FixIn(**vars(fix), repository=each.full_name)
        for each in repositories
        for fix in fix_first(Window(each, Filters.last(), Naming.SERIES), _MOST_NEXT + 1)
        if fix.gpu_hours_per_week
    ]
    return sorted(found, key=lambda each: -each.gpu_hours_per_week)[:_MOST_NEXT]
