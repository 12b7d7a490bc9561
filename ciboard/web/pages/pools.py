"""Runner pools: who waits, whether another runner would help, which runner is bad, and what is stuck."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go
from django.http import HttpResponse

from ciboard.metrics.runners.live import StuckJob, stuck_jobs, waiting_jobs
from ciboard.metrics.runners.never_started import never_started
from ciboard.metrics.runners.pools import DayWaits, Pool, PoolHour, daily_waits, pool_hours, pools
from ciboard.metrics.runners.schedules import SilentSchedule, silent_schedules
from ciboard.metrics.runners.suspects import Runner, runners
from ciboard.text import formats
from ciboard.text.formats import class_words
from ciboard.text.names import shorten
from ciboard.web.charts import COLORS, NAME_AXIS, Chart, duration_axis, figure, heat_scale, labels, plain
from ciboard.web.pages import pools_tables
from ciboard.web.pages.parts.figures import day_axis, day_label
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.pools_tables import pool_name
from ciboard.web.tables import HtmlTable

_MOST_LINES = 5
# Of fewer waits, the p95 is little more than the longest one.
_LEAST_FOR_P95 = 20
_MOST_NAMED = 3
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class _Remark(NamedTuple):
    topic: str
    tone: str
    text: str
    anchor: str


@repository_page("pools", "Pools and runners", needs_executions=False)
def show(page: Page) -> HttpResponse:
    window = page.window
    every, stuck, silent = pools(window), stuck_jobs(window), silent_schedules(window)
    if not (every or stuck or silent):
        return page.render("pages/repository.html")
    machines, waited = runners(window), [pool for pool in every if pool.wait_p95_seconds is not None]
    lists: list[HtmlTable[Any]] = [
        pools_tables.waiting(page, waiting_jobs(window)),
        pools_tables.stuck(page, stuck),
        pools_tables.silent(page, silent),
        pools_tables.unstarted(page, never_started(window)),
    ]
    charts = []
    if waited:
        charts = [_daily_chart(page, waited, daily_waits(window)), _week_chart(page, waited[0], pool_hours(window))]
    return page.render(
        "pages/pools.html",
        answer=_answer(page, every),
        remarks=[_capacity(every), _suspects(machines), _stuck(stuck, silent)],
        charts=charts,
        tables=[
            pools_tables.pools(page, every),
            pools_tables.runners(page, machines),
            *(table for table in lists if table.rows),
        ],
    )


def _answer(page: Page, every: list[Pool]) -> str:
    names = [pool.pool for pool in every]
    said = [
        f"The pool {_quoted(pool.pool, names)} is backed up: {formats.plural(pool.waiting_now, 'job')} are waiting, "
        f"the oldest for {formats.duration(pool.oldest_queued_seconds)}."
        for pool in every
        if pool.backed_up and not pool.dead
    ][:_MOST_NAMED]
    if not said:
        waiting = any(pool.waiting_now for pool in every)
        job = "matching job" if page.window.filters.is_narrowed else "job"
        said.append("No working pool is backed up now." if waiting else f"No {job} is waiting for a runner now.")
        used = [pool for pool in every if pool.executions >= _LEAST_FOR_P95]
        slowest = max(used, key=lambda pool: pool.wait_p95_seconds or 0, default=None)
        if slowest and slowest.wait_p95_seconds:
            wait, count = formats.duration(slowest.wait_p95_seconds), formats.plural(slowest.executions, "execution")
            said.append(f"Waits were longest on {_quoted(slowest.pool, names)}, with a p95 of {wait} over {count}.")
    if dead := [pool.pool for pool in every if pool.dead]:
        said.append(f"No runner is picking up jobs for {_listed(dead, names)}.")
    return " ".join(said)


def _listed(names: list[str], among: Sequence[str] = ()) -> str:
    return formats.first_of((_quoted(name, among or names) for name in names[:_MOST_NAMED]), len(names))


def _quoted(name: str, among: Iterable[str] = ()) -> str:
    """A pool's name has commas of its own."""
    return f"“{shorten(pool_name(name), among)}”"


def _capacity(every: list[Pool]) -> _Remark:
    if helped := [pool for pool in every if pool.another_runner_helps]:
        best = max(helped, key=lambda pool: pool.wait_hours or 0)
        name = _quoted(best.pool, (pool.pool for pool in every))
        more = f" It would help {formats.plural(len(helped) - 1, 'other pool')} too." if helped[1:] else ""
        text = (
            f"Another runner would help {name}: its {formats.hours(best.wait_hours)} of "
            f"waiting would have been about {formats.hours(best.wait_hours_with_one_more)}.{more}"
        )
        return _Remark("capacity", "warning", text, "pools")
    if doubted := next((pool for pool in every if pool.doubt), None):
        name = _quoted(doubted.pool, (pool.pool for pool in every))
        return _Remark(
            "capacity", "wait", f"A replay cannot tell if another runner would help {name}. {doubted.doubt}", "pools"
        )
    if any(pool.another_runner_helps is False for pool in every):
        text = "Another runner would not shorten waits much in any pool whose capacity is known."
        return _Remark("capacity", "success", text, "pools")
    text = "Whether another runner would help is not measured: that needs a known capacity and 20 executions."
    return _Remark("capacity", "wait", text, "pools")


def _suspects(machines: list[Runner]) -> _Remark:
    if suspects := [runner for runner in machines if runner.suspect]:
        worst, names = suspects[0], [runner.runner for runner in suspects]
        cause = f" Main cause: {class_words(worst.main_cause)}." if worst.main_cause not in (None, "other") else ""
        more = f" Also suspect: {_listed(names[1:], names)}." if suspects[1:] else ""
        text = (
            f"The runner {_quoted(worst.runner, names)} is suspect: "
            f"it failed {formats.rate(worst.failures, worst.executions)}, where "
            f"other runners would have about {formats.plural(worst.expected_failures, 'failure')}.{cause}{more}"
        )
        return _Remark("runners", "danger", text, "runners")
    if compared := sum(runner.p_value is not None for runner in machines):
        text = (
            f"No runner fails much more often than the others, of the {formats.count(compared)} that can be compared."
        )
        return _Remark("runners", "success", text, "runners")
    return _Remark("runners", "wait", "Runners cannot be compared: too few of them ran the same jobs.", "runners")


def _stuck(stuck: list[StuckJob], silent: list[SilentSchedule]) -> _Remark:
    said = []
    if stuck:
        first, more = stuck[0], f" So {'are' if stuck[2:] else 'is'} {len(stuck) - 1:,} more." if stuck[1:] else ""
        what = _quoted(first.job) if first.job else f"A run of {_quoted(workflow_label(first.workflow))}"
        said.append(f"{what} has been stuck for {formats.duration(first.age_seconds)}.{more}")
    if silent:
        said.append(f"{_listed([workflow_label(each.workflow) for each in silent])} stopped running on schedule.")
    if not said:
        return _Remark("nothing stuck", "success", "Nothing is stuck, and no schedule was seen to stop.", "")
    return _Remark("stuck", "warning", " ".join(said), "stuck" if stuck else "silent")


def _daily_chart(page: Page, waited: list[Pool], days: list[DayWaits]) -> Chart:
    names = [pool.pool for pool in waited[:_MOST_LINES]]
    traces, longest = [], 0.0
    for name, label in zip(names, labels(map(pool_name, names), 36), strict=True):
        rows = [row for row in days if row.pool == name and row.wait_p95_seconds is not None]
        longest = max(longest, *(row.wait_p95_seconds or 0 for row in rows))
        traces.append(
            go.Scatter(
                name=label,
                mode="lines+markers",
                marker={"size": 5},
                x=[row.day for row in rows],
                y=[row.wait_p95_seconds for row in rows],
                hovertext=[f"{label}<br>{day_label(row.day)}: {_waits(row)}{_unstarted(row)}" for row in rows],
                hoverinfo="text",
                customdata=[page.executions_url(row.day, pool=name) for row in rows],
            )
        )
    drawing = figure(*traces, height=320, showlegend=True, xaxis=day_axis(page), yaxis=duration_axis(longest))
    return Chart("daily", "Wait for a runner, p95", drawing, "By day, for the pools with most waiting.")


def _week_chart(page: Page, pool: Pool, hours: list[PoolHour]) -> Chart:
    cells = {(row.weekday, row.hour): row for row in hours if row.pool == pool.pool and row.executions}
    grid = [[cells.get((weekday, hour)) for hour in range(24)] for weekday in range(7)]
    longest = max(row.wait_p95_seconds or 0 for row in cells.values())
    ticks = duration_axis(longest)
    heat = go.Heatmap(
        y=_WEEKDAYS,
        z=[[cell and cell.wait_p95_seconds for cell in row] for row in grid],
        zmin=0,
        zmax=max(longest, 60),
        colorscale=heat_scale(COLORS["accent"]),
        colorbar={"tickvals": ticks["tickvals"], "ticktext": ticks["ticktext"]},
        hovertext=[[_hour_hover(cell) if cell else "" for cell in row] for row in grid],
        hoverinfo="text",
        customdata=[[page.executions_url(pool=pool.pool)] * 24] * 7,
    )
    drawing = figure(heat, height=320, xaxis={"tickvals": [0, 6, 12, 18], "ticksuffix": ":00"}, yaxis=NAME_AXIS)
    description = f"p95 wait on {_quoted(pool.pool)}, in UTC. Filter by pool for another."
    return Chart("week", "Wait by hour of the week", drawing, description)


def _hour_hover(cell: PoolHour) -> str:
    busy = "" if cell.busy_share is None else f"<br>runners busy {plain(formats.percent(cell.busy_share))} of the time"
    return f"{_WEEKDAYS[cell.weekday]} {cell.hour}:00: {_waits(cell)}{busy}"


def _waits(row: DayWaits | PoolHour) -> str:
    p50, p95 = (plain(formats.duration(wait)) for wait in (row.wait_p50_seconds, row.wait_p95_seconds))
    return f"{formats.plural(row.executions, 'execution')}<br>median {p50}, p95 {p95}"


def _unstarted(row: DayWaits) -> str:
    return f"<br>{row.never_started:,} more never started" if row.never_started else ""
