"""What the digest says: seven whole days against the seven before."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np

from ciboard.findings.fix_first import executions_set_aside, fix_first
from ciboard.findings.fix_first.entries import Fix
from ciboard.findings.fixed.returns import Returned, returned
from ciboard.findings.news import Finding, findings
from ciboard.findings.standing import limit_ids, set_aside, states_set_aside
from ciboard.findings.urgent import stall_sentence
from ciboard.metrics.caches.rates import whole_restores
from ciboard.metrics.durations.percentiles import durations
from ciboard.metrics.usage.hours import usage
from ciboard.metrics.usage.summary import Summary, can_compare, summary
from ciboard.rollups.codes import Outcome, RestoreResult
from ciboard.rollups.coverage import (
    Coverage,
    coverage,
    days_without_figures,
    lacks_runs,
    period_to_compare,
    stops_short,
)
from ciboard.rollups.window import Filters, JobName, Naming, Window
from ciboard.stats.proportions import rate_drop_p_value
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ingest.base import clock
from ingest.models import Repository

Trend = Literal["better", "worse"]

_MOST_ACTIONS = 5
_MOST_JOBS = 5
_MOST_HEADLINES = 4
_MOST_CHANCE = 0.025  # in each direction


@dataclass(frozen=True)
class Trends:
    """Null where the rate did not move by more than chance, or the weeks cannot be compared."""

    flakes: Trend | None = None
    timeouts: Trend | None = None
    cache_hit_rate: Trend | None = None


@dataclass(frozen=True)
class JobWeek:
    """A series' median successful duration in each of the two weeks. `job` is its newest name."""

    workflow: str
    job: str
    gpu_hours: float
    p50_seconds: float | None
    previous_p50_seconds: float | None
    series: str


@dataclass(frozen=True)
class WeeklyDigest:
    """`warning` says why the figures are not to be relied on. `previous` is null unless both weeks were read whole.

    Red jobs are as of now, and `actions` are the top of Fix first, which has 30 days. All else is of the days from
    `since` to `until`. `jobs` are the five with most GPU-hours, or else the longest. A `quiet` week has no warning, no
    timeout, and nothing new, red or worse.
    """

    repository: str
    since: date
    until: date
    headline: str
    warning: str | None
    quiet: bool
    actions: list[Fix]
    gpu_hours_wasted: float
    may_waste_more: bool
    returned: Returned
    findings: list[Finding]
    summary: Summary
    previous: Summary | None
    trends: Trends
    jobs: list[JobWeek]
    coverage: Coverage

    def title_of(self, status: str) -> str:
        """With no week before, some of the continuing findings may well be new."""
        return "Open" if status == "continuing" and not self.previous else status.capitalize()


def week_until(repository: Repository, until: date | None = None) -> Window:
    """Up to yesterday, in UTC, by default."""
    return Window(repository, Filters.last(7, until or clock.today() - timedelta(1)), Naming.SERIES)


def weekly_digest(repository: Repository, until: date | None = None) -> WeeklyDigest:
    week, known = week_until(repository, until), coverage(repository)
    compared = period_to_compare(known, week)
    now, then = summary(week), summary(compared) if compared else None
    found, trends, warning = findings(week, compared), _trends(now, then), _warning(known, week)
    news, used = _headlines(week, found, now, _trends_to_tell(week, compared, now, then)), usage(week)
    calm = "a quiet week" if now.executions else "no job ran"
    if now.timeouts_judged.is_blind or now.flakes_judged.is_blind:
        calm = "nothing new in what could be measured"
    return WeeklyDigest(
        repository=repository.full_name,
        since=week.filters.since,
        until=week.filters.until,
        headline=", ".join([*warning[:1], *news][:_MOST_HEADLINES]) or calm,
        warning=warning[1] if warning else None,
        quiet=not (warning or news),
        actions=fix_first(_as_on_the_page(week), _MOST_ACTIONS),
        gpu_hours_wasted=used.gpu_hours_wasted,
        may_waste_more=used.may_waste_more,
        returned=returned(week),
        findings=found,
        summary=now,
        previous=then,
        trends=trends,
        jobs=_jobs(week, compared),
        coverage=known,
    )


def _as_on_the_page(week: Window) -> Window:
    """The period with which Fix first opens or, for an earlier week, would have opened."""
    period = Filters.last(until=min(week.filters.until + timedelta(1), clock.today()))
    return week.changed(since=period.since, until=period.until)


def _timeouts_to_tell(week: Window, total: int) -> int:
    """Less those of jobs whose time limit is set aside."""
    if not (aside := set_aside(week.repository)):
        return total
    table = week.executions
    jobs = table["job"][table["outcome"] == Outcome.TIMEOUT].tolist()
    return sum(aside.isdisjoint(limit_ids(week.series_of(job))) for job in jobs)


def _trends_to_tell(week: Window, before: Window | None, now: Summary, then: Summary | None) -> Trends:
    """Those that hold also without the flakes and the caches that are set aside."""
    topics = [each.topic for each in states_set_aside(week.repository)]
    whole = _trends(now, then)
    if before is None or then is None or not topics:
        return whole
    caches = [each for each in topics if each.kind == "cache_misses"]

    def rest(window: Window, totals: Summary) -> Summary:
        table, restores = window.executions, whole_restores(window)
        flakes = int((table["flake"] & (table["mirror"] | np.isin(table["id"], executions_set_aside(week)))).sum())
        jobs = [job for job in restores.groups("job").keys if any(t.covers(window.series_of(job)) for t in caches)]
        results = restores["result"][~np.isin(restores["job"], jobs)]
        hits = int((results == RestoreResult.HIT).sum())
        return replace(totals, flakes=totals.flakes - flakes, cache_restores=len(results), cache_hits=hits)

    left = _trends(rest(week, now), rest(before, then))
    return Trends(**{name: trend for name, trend in vars(whole).items() if trend == getattr(left, name)})


def _warning(known: Coverage, week: Window) -> tuple[str, ...]:
    """A few words for the headline and the sentence behind them, or neither."""
    if known.state in ("stalled", "error", "gone") or stops_short(known, week):
        unread = " History was not read to the end, so these figures are incomplete." * known.behind
        return "the sync has stalled", stall_sentence(known) + unread
    if known.behind:
        return "history is still being read", "History is still being read, so these figures are incomplete."
    if known.since and known.since > week.filters.since:
        return "only part of the week is known", f"History was read from {known.since} only, so days are missing."
    if known.days_pending and (missing := days_without_figures(week)):
        days = ", ".join(map(str, missing))
        return "some days are missing", f"The figures of {days} are not calculated yet, so these totals may be too low."
    if lacks_runs(known, week):
        return "some runs are missing", "Some of the week's runs could not be read, so these totals may be too low."
    return ()


def _trends(now: Summary, then: Summary | None) -> Trends:
    if then is None:
        return Trends()
    misses, misses_before = now.cache_restores - now.cache_hits, then.cache_restores - then.cache_hits
    return Trends(
        flakes=_count_trend(now, then, "flakes"),
        timeouts=_count_trend(now, then, "timeouts"),
        cache_hit_rate=_trend(misses, now.cache_restores, misses_before, then.cache_restores, least_change=0.03),
    )


def _count_trend(now: Summary, then: Summary, figure: str) -> Trend | None:
    if not can_compare(now, then, figure):
        return None
    return _trend(getattr(now, figure), now.executions, getattr(then, figure), then.executions)


def _trend(bad: int, total: int, bad_before: int, total_before: int, least_change: float = 0) -> Trend | None:
    if not (total and total_before):
        return None
    if abs(bad / total - bad_before / total_before) < least_change:
        return None
    if rate_drop_p_value(bad_before, total_before, bad, total) < _MOST_CHANCE:
        return "better"
    return "worse" if rate_drop_p_value(bad, total, bad_before, total_before) < _MOST_CHANCE else None


def _headlines(week: Window, found: list[Finding], now: Summary, trends: Trends) -> list[str]:
    """The most serious first."""
    new = Counter(each.kind for each in found if each.status == "new")
    unfixed = Counter(each.kind for each in found if each.status != "fixed")
    caches_fell, timeouts = trends.cache_hit_rate == "worse", _timeouts_to_tell(week, now.timeouts)
    # One flake does not make a flaky step, so it is only counted.
    flaky = sum(each.status == "new" and (each.flakes or 0) > 1 for each in found)
    candidates = (
        (unfixed["red_job"], f"{one_line(week.repository.default_branch, 30)} is red"),
        (unfixed["sick_runner"], formats.plural(unfixed["sick_runner"], "failing runner")),
        (timeouts, formats.plural(timeouts, "timeout")),
        (flaky, formats.plural(flaky, "new flaky step")),
        (new["flake"] and not flaky, formats.plural(new["flake"], "new flake")),
        (trends.flakes == "worse" and not new["flake"], f"flakes up to {formats.count(now.flakes)}"),
        (caches_fell, f"cache hits down to {formats.percent(now.cache_hit_rate)}"),
        (new["slowdown"], formats.plural(new["slowdown"], "slowdown")),
        (new["cache_drop"] and not caches_fell, formats.plural(new["cache_drop"], "failing cache")),
        (unfixed["nearing_limit"], f"{formats.plural(unfixed['nearing_limit'], 'job')} nearing a time limit"),
    )
    return [words for holds, words in candidates if holds]


def _jobs(week: Window, before: Window | None) -> list[JobWeek]:
    earlier = {(each.workflow, each.job): each.p50_seconds for each in (durations(before) if before else ())}
    return [
        JobWeek(
            each.workflow,
            week.series_called(JobName(each.workflow, each.job)).newest_name,
            each.gpu_hours,
            each.p50_seconds,
            earlier.get((each.workflow, each.job)),
            each.job,
        )
        for each in durations(week)[:_MOST_JOBS]
    ]
