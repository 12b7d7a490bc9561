"""A repository at a glance: what is wrong now, what to fix first, and whether it is getting better."""

from collections.abc import Sequence
from dataclasses import replace

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.findings.fix_first import fix_first
from ciboard.findings.standing import split_red
from ciboard.metrics.caches.rates import daily_caches
from ciboard.metrics.durations.percentiles import daily_durations
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.health import RedJob, deciding_executions, health
from ciboard.metrics.failures.totals import daily_setbacks, setbacks
from ciboard.metrics.usage.prices import cost_words
from ciboard.metrics.usage.summary import Summary, can_compare, judged_for, summary
from ciboard.rollups.coverage import period_to_compare
from ciboard.text import formats
from ciboard.web.charts import Chart
from ciboard.web.pages.caches import why_unmeasured
from ciboard.web.pages.fixes import owners
from ciboard.web.pages.overview_now import alarms, red_table
from ciboard.web.pages.parts import branch_state, unjudged, wording
from ciboard.web.pages.parts.figures import Count, cache_bars, daily_bars, duration_trend
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.stats import Stat, change
from ingest.base import clock

_FIXES = 5
# "Fix first" needs every other metric. Beyond this many executions the page comes without it, and then fetches it.
LARGE = 50_000


@repository_page("overview", "Overview", needs_executions=False)
def show(page: Page) -> HttpResponse:
    window = page.window
    # Queues are of this moment, which a page about the past should not mix in.
    is_current = window.filters.until >= clock.today()
    now = alarms(page) if is_current else []
    if not len(window.executions):
        return page.render("pages/overview.html", alarms=now)
    (red, aside), totals = split_red(window, health(window)), summary(window)
    previous = period_to_compare(page.coverage, window)
    earlier = summary(previous) if previous else None
    is_large = totals.executions > LARGE
    no_caches = why_unmeasured(setbacks(window).logs_sampled)
    return page.render(
        "pages/overview.html",
        answer=_answer(page, red, aside),
        action="Compare periods",
        action_url=page.link("compare"),
        red=red_table(page, red),
        alarms=now,
        stats=_stats(page, totals, earlier, no_caches),
        compared=earlier is not None,
        fixes=[] if is_large else fix_first(window, _FIXES),
        owners=owners(page),
        later_url=page.link("fixes", most=_FIXES) if is_large else "",
        charts=_charts(page, totals, no_caches),
    )


def _answer(page: Page, red: Sequence[RedJob], aside: Sequence[RedJob]) -> str:
    branch = wording.link(page.repository.default_branch, page.link("commits"))
    if not red and not len(deciding_executions(page.window)):
        return format_html("No job of {} passed or failed {}.", branch, page.scope)
    if aside and not red:
        count = formats.plural(branch_state.count_red(aside), "job")
        return format_html(
            "No job is red on {}, but for {}.", branch, wording.link(f"{count} set aside", page.link("fixes-aside"))
        )
    if not red:
        return branch_state.no_red_job(page, page.window, branch)
    others = sum(not row.mirror for row in red[1:])
    return format_html(
        "{}: {} has failed {}{}.",
        branch_state.is_red(page.window, branch),
        wording.link(job_label(page.window, red[0].job), page.execution_url(red[0].execution_id)),
        f"{formats.count(red[0].streak)} runs in a row" if red[0].streak > 1 else "its latest run",
        f", and {formats.plural(others, 'more job')} failed too" if others else "",
    )


def _stats(page: Page, now: Summary, before: Summary | None, no_caches: str) -> list[Stat]:
    def part(count: int, url: str, total: int, noun: str) -> str:
        return format_html("{} of {}", wording.counted(count, url) if count else 0, formats.plural(total, noun))

    def rate(label: str, field: str, url: str, listed: str, lack: unjudged.Lack | None = None) -> Stat:
        share, was = getattr(now, field) / now.executions, None
        if before and can_compare(now, before, field):
            was = getattr(before, field) / before.executions
        note = part(getattr(now, field), listed, now.executions, "execution")
        stat = Stat(label, formats.percent(share), note, url=url)
        if lack:
            stat = lack.stat(label, share, judged_for(now, field), note, url, formats.percent)
        return replace(stat, change=change(share, was, better="lower", points=True))

    return [
        *(_gpu_stats if now.gpu_executions else _general_stats)(page, now, before),
        rate("Failures", "failures", page.link("causes"), page.executions_url(outcome="failure")),
        rate("Flakes", "flakes", page.link("flakiness"), page.executions_url(flake=True), unjudged.FLAKES),
        rate("Timeouts", "timeouts", page.link("timeouts"), page.executions_url(outcome="timeout"), unjudged.TIMEOUTS),
        Stat(
            "Cache hits",
            formats.percent(now.cache_hit_rate),
            part(now.cache_hits, page.executions_url(cache_result="hit"), now.cache_restores, "restore")
            if now.cache_restores
            else no_caches.capitalize(),
            change(now.cache_hit_rate, before.cache_hit_rate if before else None, better="higher", points=True),
            page.link("caches"),
        ),
    ]


def _gpu_stats(page: Page, now: Summary, before: Summary | None) -> list[Stat]:
    cost = cost_words(now.price, now.gpu_hours, whole=True)
    note = wording.beside_hours(now.gpu_hours, now.gpu_hours_assumed, cost) or formats.plural(
        now.gpu_executions, "GPU execution"
    )
    hours = unjudged.GPU_HOURS.stat(
        "GPU-hours", now.gpu_hours, now.gpu_hours_judged, note, page.link("usage"), formats.hours
    )
    return [
        Stat(
            "Median GPU job",
            formats.duration(now.gpu_p50_seconds),
            "No GPU job succeeded" if now.gpu_p50_seconds is None else f"p95 {formats.duration(now.gpu_p95_seconds)}",
            change(now.gpu_p50_seconds, before.gpu_p50_seconds if before else None, better="lower"),
            page.link("durations"),
        ),
        replace(hours, change=change(now.gpu_hours, before.gpu_hours))
        if before and can_compare(now, before, "gpu_hours")
        else hours,
    ]


def _general_stats(page: Page, now: Summary, before: Summary | None) -> list[Stat]:
    return [
        Stat(
            "Executions",
            formats.count(now.executions),
            "None on a GPU",
            change(now.executions, before.executions if before else None),
            page.executions_url(),
            now.executions,
        ),
        Stat(
            "Median wait",
            formats.duration(now.wait_p50_seconds),
            "No queue times" if now.wait_p50_seconds is None else f"p95 {formats.duration(now.wait_p95_seconds)}",
            change(now.wait_p50_seconds, before.wait_p50_seconds if before else None, better="lower"),
            page.link("pools"),
        ),
    ]


def _charts(page: Page, totals: Summary, no_caches: str) -> list[Chart]:
    timed = page.window.changed(gpu=True) if totals.gpu_p50_seconds is not None else page.window
    days = daily_setbacks(page.window)
    flakes = [Count("flakes", "Flakes", "flake", {"flake": True}, "flakes_judged")]
    limits = [
        Count("timeouts", "Timeouts", "timeout", {"outcome": "timeout"}, "timeouts_judged"),
        Count("near_misses", "Near misses", "flake", {"near_miss": True}, "near_misses_judged"),
    ]
    return [
        Chart(
            "durations",
            "GPU job duration" if timed.filters.gpu else "Job duration",
            duration_trend(page, daily_durations(timed), gpu=timed.filters.gpu),
            "All successes, by day.",
            page.link("durations"),
            "No job succeeded in this period.",
        ),
        Chart(
            "flakiness",
            "Flakiness",
            daily_bars(page, days, flakes, lambda row: row.executions),
            "Failed, then passed unchanged.",
            page.link("flakiness"),
            unjudged.FLAKES.sentence(totals.flakes_judged) or "No flake in this period.",
        ),
        Chart(
            "caches",
            "Cache hit rate",
            cache_bars(page, daily_caches(page.window), shares=True),
            "Of each day's restores.",
            page.link("caches"),
            f"Not measured: {no_caches}.",
        ),
        Chart(
            "timeouts",
            "Timeout breaches",
            daily_bars(page, days, limits, lambda row: row.executions),
            "Timeouts and near misses.",
            page.link("timeouts"),
            unjudged.TIMEOUTS.sentence(totals.timeouts_judged)
            or unjudged.NEAR_MISSES.sentence(totals.near_misses_judged)
            or "No timeout or near miss in this period.",
        ),
    ]
