"""Whether the caches work, and what a miss costs."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.caches.costs import CacheCost, CacheDrop, cache_costs, cache_drops
from ciboard.metrics.caches.rates import (
    CacheRate,
    CompilerCacheRate,
    caches,
    compiler_caches,
    daily_caches,
    hit_rate_margin,
)
from ciboard.metrics.caches.reasons import MissReason, Reason, miss_reasons
from ciboard.metrics.caches.storage import GIGABYTE, CacheStorage, cache_storage
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.totals import setbacks
from ciboard.metrics.usage.summary import summary
from ciboard.text import formats
from ciboard.web.charts import Chart
from ciboard.web.pages.parts import columns, wording
from ciboard.web.pages.parts.figures import cache_bars
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.tables import Column, HtmlTable

_REASONS: dict[Reason, str] = {
    "evicted": "Evicted from full storage",
    "removed": "The entry disappeared",
    "never_found": "The entry never appeared",
    "other_branch": "Saved on another branch",
    "key_never_repeats": "The key never repeats",
}


@repository_page("caches", "Caches")
def show(page: Page) -> HttpResponse:
    costs, drops, totals = cache_costs(page.window), cache_drops(page.window), setbacks(page.window)
    days = daily_caches(page.window)
    return page.render(
        "pages/caches.html",
        answer=wording.sentences([_rate(page, totals.logs_sampled), _finding(page, costs, drops)]),
        charts=[
            Chart("rates", "Hit rate", cache_bars(page, days, shares=True), "A partial hit restored an older key."),
            Chart("restores", "Restores", cache_bars(page, days), "The counts behind each day's rate."),
        ],
        drops=_drops_table(page, drops),
        caches=caches_table(page, costs),
        reasons=_reasons_table(page),
        storage=(storage := cache_storage(page.window)),
        storage_text=_storage(storage),
        compilers=compilers_table(page),
        totals=totals,
    )


def why_unmeasured(logs_sampled: int) -> str:
    if not logs_sampled:
        return "only logs show caches, and none has been read"
    return f"no cache was restored in the {formats.plural(logs_sampled, 'log')} read"


def _rate(page: Page, logs_sampled: int) -> str:
    totals = summary(page.window)
    if not totals.cache_restores:
        return f"The hit rate is not measured: {why_unmeasured(logs_sampled)}."
    hits = f"The hit rate is {formats.rate(totals.cache_hits, totals.cache_restores)}"
    if margin := hit_rate_margin(page.window):
        hits += f" in a sample, give or take {_points(margin)}"
    if totals.cache_restore_rate == totals.cache_hit_rate:
        return f"{hits}."
    return f"{hits}, or {formats.percent(totals.cache_restore_rate)} with partial hits."


def _points(margin: float) -> str:
    return formats.plural(math.ceil(100 * margin), "point")


def _rate_note(row: CacheRate | CompilerCacheRate) -> str | None:
    notes = [f"± {_points(row.hit_rate_margin)}"] if row.hit_rate_margin else []
    if isinstance(row, CacheRate) and row.keys_change_by_design:
        notes.append(f"keys change by design: {formats.percent(row.restore_rate)} restored")
    return "; ".join(notes) or None


def _storage(storage: CacheStorage) -> str:
    held = f"GitHub's cache storage holds {formats.plural(storage.entries or 0, 'entry')}"
    if not storage.used_bytes:
        return f"{held}."
    if storage.limit_bytes:
        share, limit = formats.percent(storage.used_bytes / storage.limit_bytes), storage.limit_bytes / GIGABYTE
        held += f", which take {share} of its {limit:g} GB"
    else:
        held += f" of {formats.size(storage.used_bytes)} in all"
    if not storage.pull_request_bytes:
        return f"{held}."
    share = formats.percent(storage.pull_request_bytes / storage.used_bytes)
    return f"{held}. Of that, {share} was saved by pull requests, and only they can read it."


def _finding(page: Page, costs: Sequence[CacheCost], drops: Sequence[CacheDrop]) -> str:
    def named(row: CacheCost | CacheDrop) -> str:
        name = wording.link(row.step or row.tool, page.job_url(row.workflow, row.job))
        return format_html("{} in {}", name, job_label(page.window, row.job))

    if drops:
        before, after = formats.percent(drops[0].rate_before), formats.percent(drops[0].rate_after)
        return format_html(
            "The rate of {} fell from {} to {} on {}.", named(drops[0]), before, after, formats.day(drops[0].since)
        )
    if costs and costs[0].miss_cost_seconds:
        return format_html("A miss of {} costs {}.", named(costs[0]), formats.duration(costs[0].miss_cost_seconds))
    return ""


def _name_columns(page: Page) -> list[Column[Any]]:
    return [
        Column(
            "step",
            "Cache",
            text=lambda row: row.step or row.tool,
            link=lambda row: page.job_url(row.workflow, row.job),
            note=lambda row: f"{job_label(page.window, row.job)} · {row.tool}",
        ),
        *columns.hidden("job", "workflow", "tool"),
    ]


def _restores_url(page: Page, row: CacheRate | CacheDrop, result: str, **period: date) -> str:
    return columns.of_job(page, row, cache_result=result, cache_step=row.step, cache_tool=row.tool, **period)


def _logs_column(page: Page) -> Column[Any]:
    return Column(
        "logs_read",
        "Logs read",
        text=lambda row: f"{formats.count(row.logs_read)} of {formats.count(row.executions)}",
        link=lambda row: columns.of_job(page, row, sampled=True) if row.logs_read else None,
        numeric=True,
        hint="The job's executions that the rate is based on",
    )


def caches_table(page: Page, costs: Sequence[CacheCost]) -> HtmlTable[CacheRate]:
    known = {(row.workflow, row.job, row.step, row.tool): row for row in costs}

    def cost(row: CacheRate) -> CacheCost:
        return known[row.workflow, row.job, row.step, row.tool]

    def results(key: str, title: str, result: str) -> Column[CacheRate]:
        return columns.count_column(key, title, lambda row: _restores_url(page, row, result))

    shown: list[Column[CacheRate]] = [
        *_name_columns(page),
        Column(
            "hit_rate",
            "Hit rate",
            text=lambda row: formats.rate(row.hits, row.hits + row.partial_hits + row.misses + row.errors),
            numeric=True,
            bar="hit",
            whole=1,
            note=_rate_note,
        ),
        results("partial_hits", "Partial", "partial"),
        results("misses", "Misses", "miss"),
        results("errors", "Errors", "error"),
        columns.duration_column(
            "miss_cost_seconds",
            "A miss costs",
            value=lambda row: cost(row).miss_cost_seconds,
            hint="The job's median duration with a miss, minus its median with a hit",
            note=lambda row: _cost_basis(cost(row)),
        ),
        columns.gpu_hours_column(
            page,
            "gpu_hours_lost",
            "GPU-hours wasted",
            value=lambda row: cost(row).gpu_hours_lost,
            hint="Caches that miss together are each charged in full, so rows do not add up",
        ),
        Column("size_bytes", "Size", numeric=True, format=lambda size: formats.size(size) if size else columns.NONE),
        _logs_column(page),
        *columns.hidden("hits", "restore_rate", "executions", "hit_rate_margin"),
    ]
    empty = "No log that was read shows a cache being restored."
    return HtmlTable("caches", shown, caches(page.window), page.request, "-gpu_hours_lost", empty, title="Caches")


def _cost_basis(cost: CacheCost) -> str:
    if cost.miss_cost_seconds is None:
        return f"too few passes that {'missed' if cost.miss_p50_seconds is None else 'hit'}"
    return wording.from_to(cost.hit_p50_seconds, cost.miss_p50_seconds) if cost.miss_cost_seconds else "within noise"


def _drops_table(page: Page, drops: Sequence[CacheDrop]) -> HtmlTable[CacheDrop]:
    def missed(row: CacheDrop) -> str:
        return _restores_url(page, row, "miss", since=row.since.date(), until=page.window.filters.until)

    def rate_column(side: str) -> Column[CacheDrop]:
        def restores(row: CacheDrop) -> str:
            return f"of {formats.plural(getattr(row, f'restores_{side}'), 'restore')}"

        return Column(
            f"rate_{side}", side.title(), numeric=True, format=formats.percent, bar="hit", whole=1, note=restores
        )

    shown: list[Column[CacheDrop]] = [
        *_name_columns(page),
        Column("since", "Since", link=missed),
        Column("measure", "Rate", format=lambda measure: measure.replace("_", " ")),
        rate_column("before"),
        rate_column("after"),
    ]
    return HtmlTable("drops", shown, drops, page.request, title="Caches whose hit rate fell", page_size=5)


def _reasons_table(page: Page) -> HtmlTable[MissReason]:
    shown: list[Column[MissReason]] = [
        *_name_columns(page),
        Column("reason", "Reason", format=_REASONS.__getitem__, note=lambda row: row.advice),
        Column("misses", "Misses", text=lambda row: f"{row.misses} of the last {row.examined}", numeric=True),
        Column(
            "key",
            "Newest key",
            link=lambda row: page.execution_url(row.execution_id),
            note=lambda row: row.ref and f"saved on {row.ref}",
            is_name=True,
        ),
        *columns.hidden("examined", "ref", "advice"),
    ]
    about, rows = (
        "Only what keys and GitHub's entries show. A new key's first miss is normal.",
        miss_reasons(page.window),
    )
    return HtmlTable("reasons", shown, rows, page.request, title="Why they miss", description=about, page_size=10)


def compilers_table(page: Page) -> HtmlTable[CompilerCacheRate]:
    shown: list[Column[CompilerCacheRate]] = [
        *columns.job_columns(page),
        Column("tool", "Tool"),
        Column(
            "hit_rate",
            "Hit rate",
            text=lambda row: formats.rate(row.hits, row.hits + row.misses),
            numeric=True,
            bar="hit",
            whole=1,
            note=_rate_note,
        ),
        Column("misses", "Misses", numeric=True),
        _logs_column(page),
        *columns.hidden("hits", "executions", "hit_rate_margin"),
    ]
    about, rows = "They count compiled files, so they are never added to restores.", compiler_caches(page.window)
    return HtmlTable("compilers", shown, rows, page.request, title="Compiler caches", description=about, page_size=10)
