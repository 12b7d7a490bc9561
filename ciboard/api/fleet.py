"""The routes across repositories."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import Any, get_args

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from ciboard.api import replies
from ciboard.api.callers import visible_to_caller
from ciboard.api.paging import Pager
from ciboard.api.parameters import PageParameters, refuse_unknown
from ciboard.metrics.fleet.load import FleetPool, PoolLoad, fleet_load, fleet_pools
from ciboard.metrics.fleet.totals import FleetDimension, FleetUsage, fleet_usage
from ciboard.metrics.fleet.view import FleetView
from ciboard.metrics.parameters import Day, Text, WindowParameters, optional
from ciboard.rollups.coverage import Coverage
from ciboard.rollups.window import DEFAULT_DAYS

router = Router(tags=["Fleet"])


class FleetParameters(PageParameters):
    since: Day = optional(f"The first day, in UTC. By default the window has {DEFAULT_DAYS} days.")
    until: Day = optional("The last day, included. Today by default.")


class LoadParameters(FleetParameters):
    pool: Text = optional("Only the pools of this name.")


class FleetContext(BaseModel):
    since: date
    until: date
    coverage: dict[str, Coverage] = Field(description="Of each repository that the caller may see.")


def _add(
    path: str,
    metric: Callable[..., Sequence[Any]],
    row: type,
    key: str,
    description: str,
    parameters: type[FleetParameters] = FleetParameters,
) -> None:
    def answer(request: HttpRequest, query: Any) -> HttpResponse:
        visible = visible_to_caller(request)
        refuse_unknown(request, parameters)
        filters = WindowParameters.model_construct(since=query.since, until=query.until).filters()
        options = {name: value for name, value in query if name not in FleetParameters.model_fields}
        rows = metric(FleetView(visible, filters), **options)
        figures = replies.page_json(row, *Pager(request, query.limit, filters).ranked(rows, key.split()))
        return replies.fleet_reply(request, figures, visible, filters)

    answer.__annotations__["query"] = Query[parameters]  # type: ignore[misc, valid-type]
    name, schema = f"fleet_{path}".replace("-", "_"), replies.page_schema(row, FleetContext)
    router.get(f"/fleet/{path}", response=schema, operation_id=name, url_name=name, summary=description)(answer)


for _by in get_args(FleetDimension):
    _metric = partial(fleet_usage, by=_by)
    _add(f"by-{_by}", _metric, FleetUsage, "name owner other_work", f"GPU-hours, cost and waste by {_by}")
_add("pools", fleet_pools, FleetPool, "host owner pool", "Each pool's capacity, busy share and waits")
_add("load", fleet_load, PoolLoad, "host owner pool at", "Each pool's running and waiting jobs", LoadParameters)
