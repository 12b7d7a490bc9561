"""The fleet page: GPU-hours, cost, waste and queues across all the repositories that the visitor may see."""

from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from ciboard.access.visibility import visible_repositories
from ciboard.metrics.fleet.load import FleetPool, fleet_pools, pool_load
from ciboard.metrics.fleet.totals import OTHER_WORK, FleetDimension, FleetUsage, fleet_usage, total_usage
from ciboard.metrics.fleet.view import FleetView
from ciboard.metrics.parameters import BadParameterError
from ciboard.rollups.coverage import coverage
from ciboard.rollups.window import Filters
from ciboard.text import formats
from ciboard.text.paths import page_path
from ciboard.web.pages.parts.basis import basis
from ciboard.web.pages.parts.columns import NONE, duration_column, hidden, hours_column
from ciboard.web.pages.parts.filters import PERIOD, controls, has_dates_swapped, read_filters
from ciboard.web.pages.parts.wording import assumed_part, notes
from ciboard.web.pages.pools_figures import load_chart
from ciboard.web.pages.pools_tables import capacity_words, pool_name
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable, render_page
from ingest.models import Repository

_TITLES: dict[FleetDimension, str] = {"repository": "Repository", "model": "GPU model", "pool": "Pool"}
_POOLS_ON_A_PAGE = 8
_MOST_NAMED = 3


def show(request: HttpRequest) -> HttpResponse:
    visible = list(visible_repositories(request.user))
    if not visible:
        return (
            render(request, "fleet.html")
            if request.user.is_authenticated
            else redirect_to_login(request.get_full_path())
        )
    try:
        filters, given = read_filters(request.GET)
    except BadParameterError as error:
        return render(request, "fleet.html", {"error": error}, status=400)
    view, period = FleetView(visible, filters), {name: given[name] for name in PERIOD if name in given}
    rows, total = fleet_pools(view), total_usage(view.windows)
    pools, seen = _pools_table(request, rows, period), {(pool.host, pool.owner, pool.name): pool for pool in view.pools}
    charts = [
        load_chart(f"load-{at}", _pool_title(row, rows), load, row.capacity, _pool_url(row, period))
        for at, row in enumerate(pools.page)
        if (load := pool_load(view, seen[row.host, row.owner, row.pool]))
    ]
    context = {
        "filters": filters,
        "bar": {
            "controls": controls(view.windows[0], request.GET, PERIOD),
            "has_dates_swapped": has_dates_swapped(request.GET),
        },
        **_notices(visible),
        "basis": basis(Filters(filters.since, filters.until)),
        "answer": _answer(total, rows) if total.executions else "",
        "stats": _stats(view, total),
        "tables": [*(_usage_table(request, view, by, period) for by in _TITLES), pools] if total.executions else [],
        "charts": charts,
    }
    return render_page(request, "fleet.html", context)


def _notices(repositories: list[Repository]) -> dict[str, object]:
    """A fault that is not one repository's own holds for all, so it is told once."""
    known = {each.full_name: coverage(each) for each in repositories}
    return {
        "failing": next((each for each in known.values() if each.error_kind in ("unreachable", "storage")), None),
        "stale": _some([name for name, each in known.items() if each.state in ("error", "stalled")]),
        "behind": _some([name for name, each in known.items() if each.behind or each.days_pending]),
    }


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + " and others" * (len(names) > _MOST_NAMED)


def _answer(total: FleetUsage, pools: list[FleetPool]) -> str:
    users = formats.plural(len({name for pool in pools for name in pool.repositories}), "repository")
    said = f"{users} ran {formats.plural(total.executions, 'execution')}."
    if total.gpu_hours:
        wasted = f"wasted {'at least ' * total.may_waste_more}{formats.percent(total.wasted_share)}"
        wasted = "the wasted part is not measured" if total.wasted_share is None else wasted
        said = f"{users} used {formats.count(total.gpu_hours)} GPU-hours, and {wasted}."
    if pools and pools[0].wait_hours:
        said += f" Jobs waited most on “{_pool_title(pools[0], pools)}”: {formats.hours(pools[0].wait_hours)}."
    return said


def _stats(view: FleetView, total: FleetUsage) -> list[Stat]:
    others, other_hours = view.other_work
    priced = _priced(total) if total.cost is not None else "needs prices in the rules file, in one currency"
    if total.cost is None and any(window.repository.hides_money for window in view.windows):
        priced = "for members only"
    stats = [
        Stat("GPU-hours", formats.hours(total.gpu_hours), _assumed(total)),
        Stat("Wasted", formats.hours(total.gpu_hours_wasted), "flakes, timeouts, superseded or cancelled"),
        Stat("Cost", _cost(total), priced),
    ]
    note = "GPU-hours on the same machines, by repositories that you may not see"
    return stats + [Stat(OTHER_WORK.capitalize(), formats.hours(other_hours), note)] * bool(others)


def _assumed(row: FleetUsage) -> str:
    return assumed_part(row.gpu_hours or 0, row.gpu_hours_assumed or 0)


def _cost(row: FleetUsage) -> str:
    return NONE if row.other_work else formats.money(row.cost, row.currency or "")


def _waste_note(row: FleetUsage) -> str:
    cost = formats.money(row.cost_wasted, row.currency or "") if row.cost_wasted else ""
    return notes(formats.percent(row.wasted_share) + " or more" * row.may_waste_more, cost) if row.wasted_share else ""


def _priced(row: FleetUsage) -> str:
    return "" if row.priced_share in (None, 1) else f"for {formats.percent(row.priced_share)} of the GPU-hours"


def _usage_table(request: HttpRequest, view: FleetView, by: FleetDimension, period: dict[str, str]) -> HtmlTable[Any]:
    rows = fleet_usage(view, by)
    has_owners = len({row.owner for row in rows if row.owner}) > 1

    def link(row: FleetUsage) -> str | None:
        return page_path(row.name or "", "usage", **period) if by == "repository" and not row.other_work else None

    columns: list[Column[FleetUsage]] = [
        Column(
            "name",
            _TITLES[by],
            format=lambda name: "unknown model" if name is None else pool_name(name),
            link=link,
            note=lambda row: row.owner if has_owners else None,
        ),
        hours_column("gpu_hours", "GPU-hours", bar=True, note=_assumed),
        hours_column(
            "gpu_hours_wasted",
            "Wasted",
            text=lambda row: NONE if row.other_work else formats.hours(row.gpu_hours_wasted),
            note=_waste_note,
        ),
        Column("cost", "Cost", text=_cost, numeric=True, note=_priced, hidden=all(row.cost is None for row in rows)),
        Column("executions", "Executions", numeric=True),
        *hidden("owner", "other_work", "gpu_hours_assumed", "currency", "priced_share"),
    ]
    title = "By GPU model" if by == "model" else f"By {by}"
    return HtmlTable(f"by_{by}", columns, rows, request, empty="No GPU job ran.", title=title, page_size=10)


def _pool_title(row: FleetPool, among: list[FleetPool]) -> str:
    has_owners = any(other.owner != row.owner for other in among)
    return f"{row.owner}: " * has_owners + pool_name(row.pool)


def _pool_url(row: FleetPool, period: dict[str, str]) -> str:
    return page_path(row.repositories[0], "pool", pool=row.pool, **period) if row.repositories else ""


def _pools_table(request: HttpRequest, rows: list[FleetPool], period: dict[str, str]) -> HtmlTable[FleetPool]:
    def users(row: FleetPool) -> str:
        return formats.first_of(row.repositories[:_MOST_NAMED], len(row.repositories))

    columns: list[Column[FleetPool]] = [
        Column("pool", "Pool", format=pool_name, link=lambda row: _pool_url(row, period), note=users),
        Column(
            "capacity", "Capacity", text=lambda row: capacity_words(row.capacity, row.capacity_source), numeric=True
        ),
        Column("busy_share", "Busy", numeric=True, format=formats.percent, hint="With all the work on its machines"),
        hours_column("wait_hours", "Waiting", bar=True),
        duration_column("wait_p95_seconds", "p95 wait"),
        Column("never_started", "Never started", numeric=True),
        hours_column(
            "other_gpu_hours", "Other work", hint="GPU-hours", hidden=not any(row.other_gpu_hours for row in rows)
        ),
        *hidden("owner", "capacity_source", "executions", "gpu_hours"),
    ]
    description = "Open a pool to replay it with more or fewer runners. The charts below are for the pools listed here."
    return HtmlTable(
        "pools", columns, rows, request, title="Queues", description=description, page_size=_POOLS_ON_A_PAGE
    )
